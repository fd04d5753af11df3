#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "trace/compute/play.h"
#include "trace/match/matched_trace.h"

namespace commreplay {

// Some sources time an asynchronous call until its wait returned. If the rank computed meanwhile,
// the data may have arrived long before:
//
//   thread   [ Irecv ][ computes                ][ Wait ]
//   call     [ recv                                     ]
class Slack {
 public:
  explicit Slack(const Trace& trace);

  // How much of the call's last `span_ns` may lie after its end.
  int64_t InLastNs(CallRef ref, int64_t span_ns);

 private:
  struct Timeline {
    std::vector<int64_t> call_ends_ns;
    std::vector<ActivityTime> compute;  // In order, and none overlap.
    std::vector<int64_t> computed_ns;   // Up to the end of each of those.

    explicit Timeline(const WorkGraph& graph);
    [[nodiscard]] int64_t ComputedByNs(int64_t time_ns) const;
  };

  const Trace& trace_;
  bool is_possible_;
  std::map<int32_t, Timeline> timelines_;  // By graph.
};

}  // namespace commreplay
