#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "trace/compute/recorded.h"

namespace commreplay {

// A time in which the host did nothing but wait. It is empty if all had ended by then.
struct HostWait {
  int64_t from_ns = 0;
  int64_t until_ns = 0;
  std::vector<int32_t> awaited;  // Device activities or calls; whoever finds the waits says which.
};

// The host's time as one chain of activities. The main thread and the autograd thread take turns,
// so the chain runs through both.
//
//   [ forward ][ forward ][ backward ][ backward ] . . wait . . [ optimizer ]
//              ^ launch   ^ launch    ^ call
class HostThread {
 public:
  using Node = RecordedWork::Node;
  // The activity between two times, all but its duration.
  using Describe = std::function<Activity(int64_t start_ns, int64_t end_ns)>;

  // The chain reaches from the first cut to the last. There must be one, and the waits must begin
  // between them.
  HostThread(std::vector<int64_t> cuts_ns, std::span<const HostWait> waits,
             const Describe& describe, RecordedWork& work);

  // What the host had just finished, and what it did next, at the time of a cut or a wait's end.
  [[nodiscard]] Node EndingBy(int64_t time_ns) const;
  [[nodiscard]] Node StartingFrom(int64_t time_ns) const;

 private:
  struct Link {
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    Node node = 0;
  };

  std::vector<Link> links_;
};

}  // namespace commreplay
