#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "trace/call.h"
#include "trace/work.h"

namespace commreplay {

// An activity that waits for another may be stamped a little before that one's end.
inline constexpr int64_t kStampErrorNs = 5000;
// The tolerance of an order that holds whatever the clocks say, such as a launch's and its
// kernel's.
inline constexpr int64_t kCertain = std::numeric_limits<int64_t>::max();

// Builds a graph that plays back exactly as a timeline was recorded. Of an activity's dependencies,
// the one that held it back carries the recorded gap, and the others a typical latency:
//
//   [ launch ]-5us- . . . . . . . . . . .
//   [ kernel          ]-1us- . . . . . . [ kernel ]
//   [ all_reduce                   ]-7us-/
class RecordedWork {
 public:
  // An activity, numbered in the order of adding. The graph has other numbers.
  using Node = int32_t;

  struct Result {
    WorkGraph graph;
    int64_t origin_ns = 0;  // The first start.
  };

  explicit RecordedWork(WorkSource source);

  // The values of Activity::lane and Activity::label for these names.
  int16_t Lane(std::string_view name);
  int32_t Label(std::string_view name);

  // Anything but a call, in any order. `issued_ns` is when the host handed it to the device.
  Node Add(const Activity& activity, int64_t start_ns, Maybe<int64_t> issued_ns = {});
  // The program's next call, which takes its kind and duration from here. An untimed one takes no
  // time, as soon as it is ready. Coalesced calls start with the last of them, and end as recorded.
  Node AddCall(Activity activity, const CallTime& time, bool is_coalesced_with_previous,
               Maybe<int64_t> issued_ns = {});

  // `after` waits for `before`, unless it was seen to start more than the tolerance too early, or
  // the calls' order forbids it.
  void Order(Node before, Node after, int64_t tolerance_ns = kStampErrorNs);

  // To be added in the order in which they were ready.
  void AddGradient(Node after, int64_t bytes) { graph_.gradients.push_back({after, bytes}); }

  // Where the orders leave a device idle without a cause, it is taken to have waited for whatever
  // had been issued before and ended last.
  Result Finish() &&;

 private:
  struct Entry {
    Activity activity;
    Maybe<int64_t> start_ns;
    Maybe<int64_t> issued_ns;
    Node leader = 0;  // The first of coalesced calls, which has their dependencies; else itself.
  };
  struct Edge {
    Node before = 0;
    Node after = 0;
    int64_t tolerance_ns = 0;
  };

  [[nodiscard]] int64_t EndNs(Node node) const;
  [[nodiscard]] int64_t GapNs(const Edge& edge) const;
  [[nodiscard]] bool IsContradicted(const Edge& edge) const;
  [[nodiscard]] size_t ClassOf(const Edge& edge) const;

  void AlignCoalesced();
  void ExplainIdleTime();
  [[nodiscard]] std::vector<int64_t> TypicalLatenciesNs() const;
  [[nodiscard]] std::vector<Node> Sort() const;
  void Emit(const std::vector<Node>& order, int64_t origin_ns);

  WorkGraph graph_;
  std::vector<Entry> entries_;
  std::vector<Edge> edges_;
  std::vector<Node> calls_;
  std::map<std::string, int32_t, std::less<>> lanes_ = {{"", 0}};
  std::map<std::string, int32_t, std::less<>> labels_ = {{"", 0}};
};

}  // namespace commreplay
