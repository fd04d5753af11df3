#include "replay/engine.h"

#include <algorithm>
#include <optional>

#include "replay/clock.h"

namespace commreplay {
namespace {

// From the first known start to the last known end.
Interval Hull(std::span<const Interval> intervals) {
  Interval hull;
  for (const auto& [start_ns, end_ns] : intervals) {
    if (start_ns) hull.start_ns = std::min(*start_ns, hull.start_ns.value_or(*start_ns));
    if (end_ns) hull.end_ns = std::max(*end_ns, hull.end_ns.value_or(*end_ns));
  }
  return hull;
}

// Aligning the members is the replay's own doing, so that time is taken out of a drained pass.
void CloseGaps(const RankPlan& plan, std::span<Interval> intervals) {
  int64_t now_ns = 0;
  for (const PlannedLaunch& launch : plan.launches) {
    const std::span<Interval> calls =
        intervals.subspan(launch.first_call, launch.end_call - launch.first_call);
    const Interval hull = Hull(calls);
    const int64_t gap_ns = *hull.start_ns - now_ns;
    for (Interval& call : calls) call = {*call.start_ns - gap_ns, *call.end_ns - gap_ns};
    now_ns = *hull.end_ns - gap_ns;
  }
}

RankTimes TimesFrom(std::span<const Interval> intervals, const ReplayOptions& options) {
  RankTimes times{.total_ns = Hull(intervals).end_ns.value_or(0)};
  if (options.time_calls) {
    for (const Interval& call : intervals) {
      times.calls.push_back({call.start_ns, *call.end_ns - *call.start_ns});
    }
    return times;
  }
  while (options.calls_per_batch > 0 && !intervals.empty()) {
    const size_t calls = std::min<size_t>(options.calls_per_batch, intervals.size());
    const Interval batch = Hull(intervals.first(calls));
    times.batches_ns.push_back(*batch.end_ns - *batch.start_ns);
    intervals = intervals.subspan(calls);
  }
  return times;
}

}  // namespace

Engine::Engine(Job& job, Backend& backend, const RankPlan& plan, const ReplayOptions& options,
               Progress& progress)
    : job_(job), backend_(backend), plan_(plan), options_(options), progress_(progress) {
  if (options.mode == Mode::kPaced) late_ns_.reserve(plan.launches.size());
}

PassReport Engine::RunPass() {
  std::optional<Computed> computed;
  backend_.BeginPass();
  if (options_.mode == Mode::kChained) IssueChained();
  if (options_.mode == Mode::kDrained) IssueDrained();
  if (options_.mode == Mode::kPaced) computed = IssuePaced();
  PassTimes measured = backend_.EndPass();
  progress_.At(Progress::kNowhere);

  PassReport report{.gpu = measured.gpu, .early_starts = measured.early_starts};
  if (options_.mode == Mode::kDrained) CloseGaps(plan_, measured.calls);
  report.times = TimesFrom(measured.calls, options_);
  report.times.late_ns = late_ns_;
  if (computed) {
    const int64_t total_ns = std::max(*report.times.total_ns, computed->end_ns);
    report.times.total_ns = total_ns;
    report.times.exposed_ns = std::max<int64_t>(0, total_ns - computed->total_ns);
  }
  return report;
}

void Engine::IssueChained() {
  backend_.Stage(0, LaunchCount(plan_));
  progress_.At(Progress::kNowhere);
  job_.Barrier();
  backend_.Start();
}

void Engine::IssueDrained() {
  for (int32_t launch = 0; launch < LaunchCount(plan_); ++launch) {
    progress_.At(plan_.launches[launch].first_call);
    backend_.Stage(launch, launch + 1);
    job_.Align(TransfersOf(plan_, plan_.launches[launch]));
    backend_.Start();
    backend_.Await(launch);
  }
}

Engine::Computed Engine::IssuePaced() {
  late_ns_.clear();
  backend_.Stage(0, 0);
  job_.Barrier();
  backend_.Start();
  const int64_t origin_ns = NowNs();
  int64_t free_ns = origin_ns;
  int64_t compute_ns = 0;
  for (int32_t launch = 0; launch < LaunchCount(plan_); ++launch) {
    backend_.Stage(launch, launch + 1);
    for (const int32_t awaited : plan_.awaited[launch]) {
      backend_.Await(awaited);
      free_ns = NowNs();
    }
    const Hold& hold = plan_.holds[launch];
    const int64_t issue_ns = origin_ns + IssueNs(hold, free_ns - origin_ns);
    HoldUntil(issue_ns, plan_.launches[launch].first_call);
    if (hold.due_ns) late_ns_.push_back(std::max<int64_t>(0, NowNs() - origin_ns - *hold.due_ns));
    backend_.Start();
    compute_ns += issue_ns - free_ns + hold.overlap_ns;
    free_ns = issue_ns + hold.overlap_ns;
    HoldUntil(free_ns, plan_.launches[launch].first_call);
  }
  return {.total_ns = compute_ns, .end_ns = free_ns - origin_ns};
}

void Engine::HoldUntil(int64_t time_ns, int32_t call) {
  progress_.ComputeAround(call);
  while (NowNs() < time_ns) {
    backend_.Poll();
    progress_.Beat();
  }
  progress_.ComputeAround(Progress::kNowhere);
}

}  // namespace commreplay
