#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "trace/compute/play.h"
#include "trace/timings.h"

namespace commreplay {

// The work of all ranks in one pass, on one clock. It holds no activity's time: a large job's would
// not fit in memory. The trace and the pass must outlive it. Ranks are indices into Trace::ranks.
class PlayedPass {
 public:
  explicit PlayedPass(const Trace& trace);           // As recorded.
  PlayedPass(const Trace& trace, const Pass& pass);  // Of a paced run.

  [[nodiscard]] const Trace& trace() const { return *trace_; }
  [[nodiscard]] bool as_recorded() const { return pass_ == nullptr; }

  // Whether the rank's activities can be timed. As recorded, that takes a graph that was not
  // inferred and times for its calls; a stated graph has none if the job never ran.
  [[nodiscard]] bool CanPlay(int32_t rank_index) const;

  // These are only for ranks that can be played.
  [[nodiscard]] const WorkGraph& GraphOf(int32_t rank_index) const;
  [[nodiscard]] int64_t StartNs(int32_t rank_index) const { return starts_ns_[rank_index]; }
  [[nodiscard]] std::vector<ActivityTime> Play(int32_t rank_index) const;

  // The ranks that can be played, in sets that play alike, so that one can stand for each set.
  // Most of a large simulation's ranks are copies.
  [[nodiscard]] std::vector<std::vector<int32_t>> AlikeRanks() const;

 private:
  [[nodiscard]] double SlowdownOf(int32_t rank_index) const;
  [[nodiscard]] std::span<const CallTime> CallTimesOf(int32_t rank_index) const;

  const Trace* trace_;
  const Pass* pass_ = nullptr;
  std::vector<int64_t> starts_ns_;
  std::map<std::pair<int32_t, double>, WorkGraph> slowed_;  // By graph and slowdown.
};

}  // namespace commreplay
