#include "report/compare/sides.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

void Keep(const LoadedResult& run, bool has_dropped_reruns, bool is_often_slow, Side& side) {
  side.kept.push_back(&run);
  for (const auto& [key, cell] : CellsOf(run.result)) {
    if (cell->latency_us().p50() > 0) {
      side.cells[key].push_back({&run, cell, has_dropped_reruns, is_often_slow});
    } else {
      ++side.untimed_cells;
    }
  }
}

// A folder may well hold runs at several scales. Only runs that share a cell must be alike.
std::set<std::string> MixedWithinCells(const Side& side) {
  std::set<std::vector<const LoadedResult*>> pools;
  for (const auto& [key, samples] : side.cells) {
    std::vector<const LoadedResult*> pool;
    for (const Side::Sample& sample : samples) pool.push_back(sample.run);
    pools.insert(std::move(pool));
  }
  std::set<std::string> mixed;
  for (const std::vector<const LoadedResult*>& pool : pools) {
    for (const auto& [name, values] : ValuesAmong(pool, TraitsOf)) {
      if (values.size() > 1) mixed.insert(fmt::format("{} ({})", name, Join(values, ", ")));
    }
  }
  return mixed;
}

// No two measured runs agree to the last digit.
void WarnOfCopies(const Side& side, std::vector<std::string>& warnings) {
  if (IsAll(side, Source::kSimulated)) return;
  std::map<std::vector<double>, const LoadedResult*> seen;
  for (const LoadedResult* run : side.kept) {
    std::vector<double> times_us;
    for (const auto& [key, cell] : CellsOf(run->result)) {
      times_us.push_back(cell->latency_us().mean());
    }
    const auto [first, is_new] = seen.emplace(std::move(times_us), run);
    if (is_new) continue;
    warnings.push_back(
        fmt::format("{} and {} hold the same times. A copy is no rerun, and hides the noise.",
                    first->second->path, run->path));
    return;
  }
}

// A configuration keeps its slow runs if they are `share_to_keep` of its runs, or more.
Side SideOf(std::string name, std::span<const LoadedResult> runs, double max_slowdown,
            Maybe<double> share_to_keep) {
  Side side{.name = std::move(name)};
  std::vector<const LoadedResult*> finished;
  for (const LoadedResult& run : runs) {
    (run.result.status() == kStatusOk ? finished : side.failed).push_back(&run);
  }
  for (const std::vector<Rerun>& reruns : GroupReruns(finished, max_slowdown, ByLabel::kNo)) {
    const auto slow = static_cast<double>(std::ranges::count(reruns, true, &Rerun::dropped));
    const bool keep = share_to_keep && slow / static_cast<double>(reruns.size()) >= *share_to_keep;
    for (const Rerun& rerun : reruns) {
      if (rerun.dropped) (keep ? side.slow_but_kept : side.slow).push_back(rerun);
      if (!rerun.dropped || keep) Keep(*rerun.run, slow > 0 && !keep, keep, side);
    }
  }
  return side;
}

}  // namespace

Side BaselineOf(std::span<const LoadedResult> runs, double max_slowdown) {
  return SideOf("baseline", runs, max_slowdown, {});
}

Side CandidateOf(std::span<const LoadedResult> runs, double max_slowdown, const Side& baseline) {
  Maybe<double> share_to_keep;
  // Against a simulation, there is no regression to hide.
  if (!baseline.kept.empty() && !IsAll(baseline, Source::kSimulated)) {
    const auto slow = static_cast<double>(baseline.slow.size());
    share_to_keep = std::max(0.5, 2 * slow / (slow + static_cast<double>(baseline.kept.size())));
  }
  return SideOf("candidate", runs, max_slowdown, share_to_keep);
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

std::vector<std::string> WarningsAbout(const Side& side) {
  std::vector<std::string> warnings;
  if (const std::vector<Rerun>& slow = side.slow_but_kept; !slow.empty()) {
    warnings.push_back(fmt::format(
        "The {} is slow in too many runs to drop them, so the figures include {}. {}: {}{}",
        side.name, Plural(std::ssize(slow), "slow run"), slow[0].run->path,
        WhyDropped(*slow[0].slowdown), slow.size() > 1 ? "; ..." : "."));
  }
  if (const std::set<std::string> mixed = MixedWithinCells(side); !mixed.empty()) {
    warnings.push_back(fmt::format("The {}'s runs are taken as reruns, but differ in {}.",
                                   side.name,
                                   Join(std::vector(mixed.begin(), mixed.end()), " and ")));
  }
  WarnOfCopies(side, warnings);
  for (const LoadedResult* run : side.kept) {
    if (const std::string ranks = SlowGpusOf(run->result); !ranks.empty()) {
      warnings.push_back(fmt::format("{} ran with a slow GPU on {}.", run->path, ranks));
    }
  }
  return warnings;
}

}  // namespace commreplay
