#include "report/compare/sides.h"

#include <fmt/core.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <utility>

namespace commreplay {
namespace {

void Keep(const LoadedResult& run, Side& side) {
  const auto index = static_cast<int32_t>(side.kept.size());
  side.kept.push_back(&run);
  for (const auto& [key, cell] : CellsOf(run.result)) {
    if (cell->latency_us().mean() <= 0) {
      ++side.untimed_cells;
      continue;
    }
    side.cells[key].push_back({&run, index, cell, &cell->latency_us()});
    if (cell->in_place_latency_us().mean() <= 0) continue;
    CellKey in_place = key;
    in_place.in_place = true;
    side.cells[in_place].push_back({&run, index, cell, &cell->in_place_latency_us()});
  }
}

// `may_drop` is asked about each configuration, with the share of its runs that are slow.
Side SideOf(std::string name, std::span<const LoadedResult> runs, double max_slowdown,
            const auto& may_drop) {
  Side side{.name = std::move(name)};
  std::vector<const LoadedResult*> finished;
  for (const LoadedResult& run : runs) {
    (run.result.status() == kStatusOk ? finished : side.failed).push_back(&run);
  }
  for (const std::vector<Rerun>& reruns : GroupReruns(finished, max_slowdown, ByLabel::kNo)) {
    const auto slow = static_cast<double>(std::ranges::count(reruns, true, &Rerun::dropped));
    const bool drop = may_drop(slow / static_cast<double>(reruns.size()));
    for (const Rerun& rerun : reruns) {
      if (drop && rerun.dropped) {
        side.dropped.push_back(rerun);
      } else {
        Keep(*rerun.run, side);
      }
    }
  }
  return side;
}

// Of a size that `side` timed both ways, keeps the timings that `other` has too, or else the first.
void KeepTimingsInCommon(Side& side, const Side& other) {
  std::vector<CellKey> unused;
  for (const auto& [in_place, samples] : side.cells) {
    if (!side.IsSecondTiming(in_place)) continue;
    CellKey out_of_place = in_place;
    out_of_place.in_place = false;
    if (!other.cells.contains(in_place)) {
      unused.push_back(in_place);
    } else if (!other.cells.contains(out_of_place)) {
      unused.push_back(out_of_place);
    }
  }
  for (const CellKey& key : unused) side.cells.erase(key);
}

bool AreSameRuns(std::span<const LoadedResult> some, std::span<const LoadedResult> others) {
  return std::ranges::is_permutation(
      some, others, [](const LoadedResult& a, const LoadedResult& b) {
        return a.result.time_per_rank_us() == b.result.time_per_rank_us() &&
               google::protobuf::util::MessageDifferencer::Equals(a.result, b.result);
      });
}

}  // namespace

bool Side::IsSecondTiming(CellKey key) const {
  return std::exchange(key.in_place, false) && cells.contains(key);
}

Sides SidesOf(std::span<const LoadedResult> baseline_runs,
              std::span<const LoadedResult> candidate_runs, Maybe<double> max_slowdown) {
  const double limit = max_slowdown.value_or(kDefaultMaxSlowdown);
  // Where most runs are slow, it is the fast one that is odd.
  Side baseline =
      SideOf("baseline", baseline_runs, limit, [](double share) { return share <= 0.5; });
  // Against a simulation or themselves, runs have no regression to hide.
  const bool like_baseline =
      IsAll(baseline, Source::kSimulated) || AreSameRuns(baseline_runs, candidate_runs);
  Side candidate = SideOf("candidate", candidate_runs, limit, [&](double share) {
    return like_baseline ? share <= 0.5 : max_slowdown && share < 0.5;
  });
  KeepTimingsInCommon(baseline, candidate);
  KeepTimingsInCommon(candidate, baseline);
  return {std::move(baseline), std::move(candidate)};
}

bool IsAll(const Side& side, Source source) {
  return !side.kept.empty() &&
         std::all_of(side.kept.begin(), side.kept.end(),
                     [&](const LoadedResult* run) { return run->result.source() == Name(source); });
}

std::vector<std::string> ConflictsBetween(const Side& baseline, const Side& candidate) {
  std::vector<const LoadedResult*> runs = baseline.kept;
  runs.insert(runs.end(), candidate.kept.begin(), candidate.kept.end());
  std::vector<std::string> conflicts = MixedAmong(runs, QuantityOf);
  for (const Side* side : {&baseline, &candidate}) {
    for (const std::string& sources : MixedAmong(side->kept, SourceOf)) {
      conflicts.push_back(fmt::format("{} within the {}", sources, side->name));
    }
  }
  return conflicts;
}

}  // namespace commreplay
