#include "report/step/summarise.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/step/bound.h"
#include "report/step/breakdowns.h"
#include "report/step/call_sites.h"
#include "report/step/causes.h"
#include "report/step/timeline.h"

namespace commreplay {
namespace {

// Ranks that play alike and wait alike, and those of them that the report is about.
struct RankSet {
  std::vector<int32_t> all;
  std::vector<int32_t> shown;
};

// Figures of one pass add up, which medians over passes would not.
const Pass& MedianPass(const Timings& timings, const Result& result) {
  if (result.pass_total_time_us_size() != std::ssize(timings.passes)) return timings.passes.front();
  std::vector<int> order(timings.passes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int pass) { return result.pass_total_time_us(pass); });
  return timings.passes[order[(order.size() - 1) / 2]];
}

std::vector<RankSet> RankSets(const PlayedPass& played, const Meetings& meetings, RankRange ranks) {
  std::vector<RankSet> sets;
  std::vector<Maybe<int32_t>> set_of_class(played.trace().ranks.size());
  for (const std::vector<int32_t>& alike : played.AlikeRanks()) {
    // Equal times divide differently in groups whose transfers differ.
    const int64_t first_set = std::ssize(sets);
    std::vector<std::vector<Maybe<int64_t>>> kinds_of_waits;
    for (const int32_t index : alike) {
      Maybe<int32_t>& known = set_of_class[ClassOfRank(meetings.folding(), index)];
      if (!known) {
        std::vector<Maybe<int64_t>> waits_ns = meetings.WaitsNs(index);
        const auto kind = std::ranges::find(kinds_of_waits, waits_ns) - kinds_of_waits.begin();
        if (kind == std::ssize(kinds_of_waits)) {
          kinds_of_waits.push_back(std::move(waits_ns));
          sets.emplace_back();
        }
        known = static_cast<int32_t>(first_set + kind);
      }
      sets[*known].all.push_back(index);
      if (ranks.Holds(index)) sets[*known].shown.push_back(index);
    }
  }
  return sets;
}

std::vector<StepTime> StepsOf(const PlayedPass& played, std::span<const RankSet> sets) {
  if (played.trace().coverage.partial_steps) return {};
  JobSteps job;
  for (const RankSet& set : sets) {
    if (set.shown.empty()) continue;
    job.AddRank(played.GraphOf(set.all.front()), played.Play(set.all.front()));
  }
  return job.Steps();
}

void Measure(const PlayedPass& played, const Meetings& meetings, RankRange ranks, WorkSource source,
             Result& result) {
  const Trace& trace = played.trace();
  const std::vector<RankSet> sets = RankSets(played, meetings, ranks);
  const std::vector<StepTime> steps = StepsOf(played, sets);
  BreakdownTally breakdowns(trace, ranks, steps);
  CallSiteTally sites;
  PathFinder finder(played, meetings);
  std::vector<int64_t> idle_ns(trace.ranks.size());
  for (const RankSet& set : sets) {
    const int32_t first = set.all.front();
    const WorkGraph& graph = played.GraphOf(first);
    const std::vector<ActivityTime> times = played.Play(first);
    const Occupancy occupancy(graph, times, meetings.WaitsNs(first));
    finder.Add(set.all, times);
    const Breakdown from_start = occupancy.Within({played.StartNs(first), occupancy.span().end_ns});
    for (const int32_t index : set.all) idle_ns[index] = from_start.idle_ns;
    if (set.shown.empty()) continue;
    breakdowns.Add(set.shown, occupancy, ShiftOfStepsNs(steps, DeviceSteps(graph, times)));
    sites.Add(graph, CallsOf(trace, trace.ranks[first]), times, occupancy.compute(),
              set.shown.size());
  }
  result.set_work_source(std::string(Name(source)));
  result.clear_step_time_us();
  if (const Maybe<double> step_ns = MeanPeriodNs(steps)) result.set_step_time_us(*step_ns / 1e3);
  breakdowns.Finish(meetings.any(), result);
  sites.Finish(result);

  // Time between calls that is only taken for compute says nothing of what bounds the job.
  if (source == WorkSource::kInferred || LacksCompute(result)) return;
  const std::vector<PathSegment> path = finder.PathTo(ranks);
  if (path.empty()) return;
  PeerComparison comparison(played);
  *result.mutable_critical_path() = SummarisePath(played, path, result.breakdown(), comparison);
  *result.mutable_step_timeline() = TimelineOf(played, meetings, ranks, steps, path);
  AddCauses(played, meetings, idle_ns, comparison, result);
}

}  // namespace

void SummariseStep(const MatchedTrace& matched, const Timings& timings, RankRange ranks,
                   Result& result) {
  const bool recorded = timings.source == Source::kRecorded;
  if (timings.passes.empty() || (!recorded && timings.mode != Mode::kPaced)) return;
  const Pass& pass = MedianPass(timings, result);
  const PlayedPass played = recorded ? PlayedPass(matched.trace) : PlayedPass(matched.trace, pass);
  // Of ranks whose work is known in different ways, the best known names the source.
  std::optional<WorkSource> source;
  for (const auto [index, alike] : ClassesShown(matched.trace, pass, ranks)) {
    if (played.CanPlay(index)) source = std::max(source, {played.GraphOf(index).source});
  }
  if (source) Measure(played, Meetings(matched, pass, timings.source), ranks, *source, result);
}

std::optional<results::RecordedStep> SummariseRecordedStep(const Trace& trace,
                                                           Maybe<int32_t> only_rank) {
  if (trace.work.empty() || std::ranges::none_of(trace.ranks, [&](const RankTrace& rank) {
        return !rank.times.empty() && rank.rank == only_rank.value_or(rank.rank);
      })) {
    return std::nullopt;
  }
  const MatchedTrace matched = MatchAsRecorded(trace);
  Result result;
  SummariseStep(matched, RecordedTimings(matched.trace), RanksShown(matched.trace, only_rank),
                result);
  if (!result.has_step_timeline()) return std::nullopt;
  results::RecordedStep recorded;
  *recorded.mutable_breakdown() = result.breakdown();
  if (result.has_step_breakdown()) *recorded.mutable_step_breakdown() = result.step_breakdown();
  *recorded.mutable_step_timeline() = result.step_timeline();
  return recorded;
}

}  // namespace commreplay
