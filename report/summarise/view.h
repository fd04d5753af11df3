#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "report/summarise/launch_shares.h"
#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

inline double Microseconds(int64_t time_ns) { return static_cast<double>(time_ns) / 1e3; }

// The ranks that a report is about, as indices into Trace::ranks: all of them, or one.
struct RankRange {
  int32_t begin = 0;
  int32_t end = 0;

  [[nodiscard]] bool Holds(int32_t rank_index) const {
    return rank_index >= begin && rank_index < end;
  }
};

// An Error if the trace does not hold `only_rank`.
RankRange RanksShown(const Trace& trace, Maybe<int32_t> only_rank);

inline bool ShowsAll(const Trace& trace, RankRange ranks) {
  return ranks.end - ranks.begin == std::ssize(trace.ranks);
}

// The ranks shown: by class if the pass is folded, and else one by one.
std::vector<RankClass> ClassesShown(const Trace& trace, const Pass& pass, RankRange ranks);

// The completed passes or else one without times, so that a failed run still shows its calls.
std::span<const Pass> PassesOrUntimed(const Timings& timings);

// Whether the calls of a group of this size stay out of pooled latencies. A group of one rank moves
// nothing, but a job of one rank has no other times to report.
inline bool IsLocal(const Trace& trace, Maybe<int32_t> group_size) {
  return group_size.value_or(0) == 1 && trace.world_size > 1;
}

// The rank of a call's root or peer, if both it and the group's members are known.
Maybe<int32_t> PeerRank(const Group& group, const Call& call);

// Unknown if the pass has no times for the rank.
inline CallTime TimeOf(const Pass& pass, CallRef ref) {
  const RankTimes* rank = pass.Find(ref.rank_index);
  return rank == nullptr || rank->calls.empty() ? CallTime() : rank->calls[ref.call];
}

// A call's duration. A send may return once a buffer has taken its data, and is taken to last until
// the receive ends, so that the operation's shortest call is still its transfer.
Maybe<int64_t> SendUntilReceivedNs(const MatchedTrace& matched, const Pass& pass, CallRef ref);

// A call's latency: that in a simulation, and otherwise the duration as it was measured.
Maybe<int64_t> UntilDeliveredNs(const MatchedTrace& matched, const Pass& pass, Source source,
                                CallRef ref);

struct TimedCall {
  const Call* call = nullptr;
  int32_t rank_index = 0;
  Maybe<int64_t> duration_ns;  // Until delivered.
  // What counts towards the rank's time: the duration, or the call's share of its launch.
  double time_us = 0;
  // Folded, it stands for so many members of its operation, and so many of those are shown.
  int32_t members = 1;
  int32_t shown_members = 1;

  // The part of `time_us` beyond the operation's shortest call. The call must have been timed.
  [[nodiscard]] double WaitingUs(int64_t shortest_ns) const;
};

// An operation in one pass.
struct TimedOperation {
  OperationId id = 0;
  GroupId group = 0;
  int32_t count = 1;  // Folded, it stands for so many of the operations shown.
  std::span<const TimedCall> members;
  std::span<const TimedCall> shown;  // The members among the ranks shown; never empty.
  Maybe<int64_t> latency_ns;         // The longest of those.
  // Among all members, and only if every one was timed.
  Maybe<int64_t> shortest_ns;
  Maybe<int64_t> skew_ns;
  bool shares_links = false;  // On some member; see LaunchShare.
  bool local = false;         // See IsLocal.
  // A sender or a root was done before another member began, so the shortest call is no transfer.
  bool buffered = false;

  // How many of the calls shown one of `shown` stands for.
  [[nodiscard]] double WeightOf(const TimedCall& call) const {
    return static_cast<double>(count) * call.shown_members;
  }
};

// Goes through the operations in which the ranks shown take part.
class OperationWalk {
 public:
  OperationWalk(const MatchedTrace& matched, const Pass& pass, Source source, RankRange ranks)
      : matched_(matched),
        pass_(pass),
        source_(source),
        ranks_(ranks),
        shows_all_(ShowsAll(matched.trace, ranks)),
        shares_(matched.trace, pass) {}

  // Null after the last. What it points to lasts until the next call.
  const TimedOperation* Next();

 private:
  void Gather(const Operation& operation);
  [[nodiscard]] bool IsShown(int32_t rank_index) const;
  [[nodiscard]] bool MissEachOther(const Operation& operation) const;

  const MatchedTrace& matched_;
  const Pass& pass_;
  Source source_;
  RankRange ranks_;
  bool shows_all_;
  LaunchShares shares_;
  OperationId next_ = 0;
  std::vector<TimedCall> members_;
  TimedOperation current_;
};

// What sums over a whole run are divided by.
struct Divisors {
  int32_t passes = 1;  // One, if none was completed and the calls are only counted.
  int32_t ranks = 1;   // Of those shown, without any whose calls all lack a time.

  [[nodiscard]] double PerRankAndPass(double sum) const { return sum / ranks / passes; }
  [[nodiscard]] double CountPerPass(int64_t count) const {
    return std::floor(static_cast<double>(count) / passes);
  }
};

}  // namespace commreplay
