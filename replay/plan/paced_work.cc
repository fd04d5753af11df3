#include "replay/plan/paced_work.h"

#include <algorithm>

namespace commreplay {

std::vector<Maybe<int64_t>> RecordedStartsNs(const RankTrace& rank, int64_t start_ns,
                                             std::span<const Launch> launches) {
  std::vector<Maybe<int64_t>> starts_ns;
  if (rank.times.empty() || !rank.work_origin_ns) return starts_ns;
  for (const Launch& launch : launches) {
    Maybe<int64_t>& first_ns = starts_ns.emplace_back();
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      if (!rank.times[call].start_ns) continue;
      const int64_t in_pass_ns = *rank.times[call].start_ns - *rank.work_origin_ns + start_ns;
      first_ns = std::min(in_pass_ns, first_ns.value_or(in_pass_ns));
    }
  }
  return starts_ns;
}

void AwaitAsPaced(const Pacing& pacing, std::span<Launch> launches) {
  // By node, the first launch that it leads to through joins alone.
  std::vector<int32_t> first_launch(pacing.input_counts.size(), pacing.launches);
  // A join leads only to launches, later joins and the end.
  for (auto node = static_cast<int32_t>(first_launch.size()) - 1; node >= 0; --node) {
    for (int32_t edge = pacing.first_edges[node]; edge < pacing.first_edges[node + 1]; ++edge) {
      const int32_t to = pacing.edges[edge].to;
      first_launch[node] =
          std::min(first_launch[node], to < pacing.launches ? to : first_launch[to]);
    }
    if (node < pacing.launches) launches[node].awaited_before = first_launch[node];
  }
}

Standstill LongestStandstill(const PacedWork& work) {
  const Pacing& pacing = work.pacing;
  std::vector<int32_t> ready;
  PacingWalk walk(pacing, work.start_ns, ready);
  Standstill longest;
  int64_t now_ns = 0;
  for (int32_t launch = 0; launch <= pacing.launches; ++launch) {
    const bool is_end = launch == pacing.launches;
    const int64_t ready_ns = *(is_end ? walk.EndOfWorkNs() : walk.ReadyNs(launch));
    if (ready_ns - now_ns > longest.duration_ns) longest = {launch, ready_ns - now_ns};
    now_ns = std::max(now_ns, ready_ns);
    if (!is_end) walk.End(launch, now_ns, ready);
  }
  return longest;
}

}  // namespace commreplay
