#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// An operation in which every member was timed. The shortest call shows who arrived last, which
// needs no agreement between the hosts' clocks.
struct Meeting {
  int64_t transfer_ns = 0;
  int64_t longest_wait_ns = 0;  // Of a member for the last.
};

// Who waited for whom in one pass. The trace and the pass must outlive it.
class Meetings {
 public:
  Meetings(const MatchedTrace& matched, const Pass& pass, Source source);

  // Whether any call between ranks can be divided into waiting and transfer.
  [[nodiscard]] bool any() const { return any_; }

  [[nodiscard]] Source source() const { return source_; }
  [[nodiscard]] const Folding* folding() const { return matched_.folding(); }

  // Null unless every member was timed, and none was done before another began.
  [[nodiscard]] const Meeting* Of(CallRef ref) const;

  // Several members may arrive last together.
  [[nodiscard]] bool ArrivedLast(CallRef ref) const;
  // The first of them, for a call that has a meeting.
  [[nodiscard]] CallRef LastToArrive(CallRef ref) const;

  // For other members and for ranks that were not recorded.
  [[nodiscard]] Maybe<int64_t> WaitNs(CallRef ref) const;
  [[nodiscard]] std::vector<Maybe<int64_t>> WaitsNs(int32_t rank_index) const;

  // Members are taken to end together, but for a simulated send, which may end before its receive.
  [[nodiscard]] int64_t OutlastsNs(CallRef ref, CallRef other) const;

 private:
  [[nodiscard]] const Activity* ActivityOf(CallRef ref) const;  // Null if the rank has no graph.
  [[nodiscard]] int64_t SinceArrivalNs(CallRef ref) const;

  const MatchedTrace& matched_;
  const Pass& pass_;
  Source source_;
  std::vector<std::vector<ActivityId>> call_activities_;  // By graph.
  std::vector<std::optional<Meeting>> meetings_;          // By operation.
  bool any_ = false;
};

}  // namespace commreplay
