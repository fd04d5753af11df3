#include "replay/engine.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace commreplay {
namespace {

// From the first known start to the last known end.
CallSpan Hull(std::span<const CallSpan> intervals) {
  CallSpan hull;
  for (const auto& [start_ns, end_ns] : intervals) {
    if (start_ns) hull.start_ns = std::min(*start_ns, hull.start_ns.value_or(*start_ns));
    if (end_ns) hull.end_ns = std::max(*end_ns, hull.end_ns.value_or(*end_ns));
  }
  return hull;
}

// Aligning the members is the replay's own doing, so that time is taken out of a drained pass.
void CloseGaps(const RankPlan& plan, std::span<CallSpan> intervals) {
  int64_t now_ns = 0;
  for (const PlannedLaunch& launch : plan.launches) {
    const std::span<CallSpan> calls =
        intervals.subspan(launch.first_call, launch.end_call - launch.first_call);
    const CallSpan hull = Hull(calls);
    const int64_t gap_ns = *hull.start_ns - now_ns;
    for (CallSpan& call : calls) call = {*call.start_ns - gap_ns, *call.end_ns - gap_ns};
    now_ns = *hull.end_ns - gap_ns;
  }
}

RankTimes TimesFrom(std::span<const CallSpan> intervals, const ReplayOptions& options) {
  RankTimes times{.total_ns = Hull(intervals).end_ns.value_or(0)};
  if (options.time_calls) {
    for (const CallSpan& call : intervals) {
      times.calls.push_back({call.start_ns, *call.end_ns - *call.start_ns});
    }
    return times;
  }
  while (options.calls_per_batch > 0 && !intervals.empty()) {
    const size_t calls = std::min<size_t>(options.calls_per_batch, intervals.size());
    const CallSpan batch = Hull(intervals.first(calls));
    times.batches_ns.push_back(*batch.end_ns - *batch.start_ns);
    intervals = intervals.subspan(calls);
  }
  return times;
}

// From this launch on, or `end_launch`.
int32_t NextDelayed(const RankPlan& plan, int32_t launch, int32_t end_launch) {
  while (launch < end_launch && plan.launches[launch].delay_ns == 0) ++launch;
  return launch;
}

std::vector<int64_t> LatenessNs(const RankPlan& plan, std::span<const CallSpan> calls) {
  std::vector<int64_t> late_ns;
  for (size_t launch = 0; launch < plan.work->recorded_starts_ns.size(); ++launch) {
    if (const Maybe<int64_t> recorded_ns = plan.work->recorded_starts_ns[launch]) {
      const int64_t start_ns = *calls[plan.launches[launch].first_call].start_ns;
      late_ns.push_back(std::max<int64_t>(0, start_ns - *recorded_ns));
    }
  }
  return late_ns;
}

}  // namespace

Engine::Engine(Job& job, Backend& backend, const RankPlan& plan, const ReplayOptions& options,
               Progress& progress)
    : job_(job), backend_(backend), plan_(plan), options_(options), progress_(progress) {}

PassReport Engine::RunPass() {
  Maybe<int64_t> end_of_work_ns;
  backend_.BeginPass();
  if (options_.mode == Mode::kChained) IssueChained();
  if (options_.mode == Mode::kDrained) IssueDrained();
  if (options_.mode == Mode::kPaced) end_of_work_ns = IssuePaced();
  PassTimes measured = backend_.EndPass();
  progress_.At(Progress::kNowhere);

  PassReport report{.gpu = measured.gpu, .early_starts = measured.early_starts};
  if (options_.mode == Mode::kDrained) CloseGaps(plan_, measured.calls);
  report.times = TimesFrom(measured.calls, options_);
  if (end_of_work_ns) {
    report.times.total_ns = std::max(*report.times.total_ns, *end_of_work_ns);
    report.times.late_ns = LatenessNs(plan_, measured.calls);
  }
  return report;
}

void Engine::IssueChained() {
  int32_t first = 0;
  for (const int32_t end : plan_.window_ends) IssueWindow(std::exchange(first, end), end);
}

// A launch with a delay is staged alone, and the others in runs.
void Engine::IssueWindow(int32_t first_launch, int32_t end_launch) {
  int32_t end = NextDelayed(plan_, first_launch, end_launch);
  backend_.Stage(first_launch, end);
  if (first_launch == 0) progress_.At(Progress::kNowhere);
  job_.Barrier();
  backend_.Start();
  for (int32_t first = end; first < end_launch; first = end) {
    end = std::max(first + 1, NextDelayed(plan_, first, end_launch));
    backend_.Stage(first, end);
    StartStaged(first);
  }
}

void Engine::IssueDrained() {
  if (NextDelayed(plan_, 0, LaunchCount(plan_)) == 0) {  // The clock must run before a delay does.
    backend_.Stage(0, 0);
    backend_.Start();
  }
  for (int32_t launch = 0; launch < LaunchCount(plan_); ++launch) {
    progress_.At(plan_.launches[launch].first_call);
    backend_.Stage(launch, launch + 1);
    job_.Align(TransfersOf(plan_, plan_.launches[launch]));
    StartStaged(launch);
    backend_.Await(launch);
  }
}

// The work is only reckoned, so a rank that waits for one launch loses no time on the rest of it.
int64_t Engine::IssuePaced() {
  std::vector<int32_t> ready;  // Not needed, as launches are issued in order.
  ready.reserve(plan_.launches.size());
  PacingWalk walk(plan_.work->pacing, plan_.work->start_ns, ready);
  const auto await_all_before = [&](int32_t launch) {
    for (const int32_t awaited : plan_.awaited[launch]) {
      walk.End(awaited, backend_.AwaitEndNs(awaited), ready);
    }
  };

  backend_.Stage(0, 0);
  job_.Barrier();
  backend_.Start();
  for (int32_t launch = 0; launch < LaunchCount(plan_); ++launch) {
    backend_.Stage(launch, launch + 1);
    await_all_before(launch);
    const int64_t ready_ns = *walk.ReadyNs(launch);
    ComputeUntil(ready_ns, plan_.launches[launch].first_call);
    StartStaged(launch, ready_ns);
  }
  await_all_before(LaunchCount(plan_));
  const int64_t end_ns = *walk.EndOfWorkNs();
  ComputeUntil(end_ns,
               plan_.launches.empty() ? Progress::kNowhere : plan_.launches.back().first_call);
  return end_ns;
}

void Engine::StartStaged(int32_t first_launch, Maybe<int64_t> ready_ns) {
  if (plan_.launches[first_launch].delay_ns > 0) backend_.Delay(ready_ns);
  backend_.Start();
}

void Engine::ComputeUntil(int64_t time_ns, int32_t call) {
  progress_.ComputeAround(call);
  while (backend_.PresentNs() < time_ns) {
    backend_.Poll();
    progress_.Beat();
  }
  progress_.ComputeAround(Progress::kNowhere);
}

}  // namespace commreplay
