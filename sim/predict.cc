#include "sim/predict.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "sim/conditions.h"
#include "sim/job_nccl.h"
#include "sim/places.h"
#include "sim/recorded_job.h"
#include "sim/slow_ranks.h"
#include "sim/system.h"
#include "trace/base/error.h"
#include "trace/base/parallel.h"
#include "trace/compute/steps.h"
#include "trace/fill/recorded_times.h"

namespace commreplay {
namespace {

constexpr double kMostUnsizedShare = 0.5;

// As far as a job of so many ranks can tell: within one node, the network does not count.
bool AreAlike(const System& a, const System& b, int32_t world_size) {
  const Environment first = EnvironmentOf(a, world_size);
  const Environment second = EnvironmentOf(b, world_size);
  return first.gpus_per_node == second.gpus_per_node && first.settings == second.settings;
}

void RequireSizes(const Schedule& schedule, const System& system,
                  const std::optional<System>& recorded_on, bool is_resized) {
  const double share = UnsizedShare(schedule);
  if (share <= kMostUnsizedShare) return;
  if (!is_resized && recorded_on && AreAlike(system, *recorded_on, schedule.trace.world_size)) {
    return;
  }
  throw Error(
      "{:.0f}% of the communication time is in calls without a size, which cannot be priced on "
      "another {}. {} They keep their recorded time only as the job ran: {}",
      100 * share, is_resized ? "number of ranks" : "system", HowToRecordSizes(schedule.trace),
      is_resized ? "without --ranks." : "give that system as both --system and --recorded-on.");
}

// Up to here, one more simulation takes a few hundred MiB at most.
constexpr int64_t kMostCallsSideBySide = 4'000'000;

bool HasBands(const Timings& timings) {
  return std::ranges::any_of(timings.explanations, [](const Explanation& why) {
    return why.low_factor != 1 || why.high_factor != 1;
  });
}

JobTime PacedTimeAt(Prices prices, const Schedule& schedule, const System& system,
                    const PredictionOptions& options) {
  SimulationOptions simulation = options.simulation;
  simulation.progress = {};
  simulation.prices = prices;
  return JobTimeOf(schedule, Simulate(schedule, system, simulation));
}

std::array<JobTime, 2> TimesAt(std::array<Prices, 2> prices, const Schedule& schedule,
                               const System& system, const PredictionOptions& options) {
  std::array<JobTime, 2> times;
  const auto simulate = [&](size_t index) {
    times[index] = PacedTimeAt(prices[index], schedule, system, options);
  };
  if (options.side_by_side && CountCalls(schedule.trace) <= kMostCallsSideBySide) {
    ParallelFor(times.size(), simulate);
  } else {
    for (size_t index = 0; index < times.size(); ++index) simulate(index);
  }
  return times;
}

}  // namespace

Prediction Predict(Trace trace, const System& system, const PredictionOptions& options,
                   const System* recorded_on) {
  const std::optional<System> origin =
      recorded_on != nullptr ? std::optional(*recorded_on) : std::nullopt;
  const Mode mode = options.simulation.mode;
  return Predict(ExamineJob(std::move(trace), mode, origin, {&system, 1}), system, options);
}

Prediction Predict(RecordedJob job, const System& target, const PredictionOptions& options) {
  const SimulationOptions& simulation = options.simulation;
  const int32_t recorded_size = job.trace.world_size;
  const std::optional<System> recorded_on = job.system;
  System system = target;
  system.nccl.keeps_recorded_choices = ChoosesAsRecorded(job.trace, job.system, target);
  auto [schedule, assumptions] = PrepareFoldedJob(std::move(job), options.what_ifs);
  RequireSizes(schedule, system, recorded_on, schedule.trace.world_size != recorded_size);
  if (options.check) options.check(schedule);
  schedule = FoldForSystem(std::move(schedule), system, simulation.slow_ranks);
  Timings timings = Simulate(schedule, system, simulation);
  Prediction prediction{std::move(schedule), std::move(timings), std::move(assumptions),
                        system.nccl.keeps_recorded_choices};
  if (options.with_range && simulation.mode == Mode::kPaced) AddRange(system, options, prediction);
  return prediction;
}

void AddRange(System system, const PredictionOptions& options, Prediction& prediction) {
  auto& [schedule, timings, assumptions, keeps_recorded_choices] = prediction;
  system.nccl.keeps_recorded_choices = keeps_recorded_choices;
  const JobTime expected = JobTimeOf(schedule, timings);
  JobTimeRange& range = assumptions.range.emplace(JobTimeRange{expected, expected, expected});
  if (assumptions.unseen_wait_share == 0) {
    if (!HasBands(timings)) return;
    const auto [low, high] = TimesAt({Prices::kLow, Prices::kHigh}, schedule, system, options);
    range = {expected, low, high};
    return;
  }
  range.high = PacedTimeAt(Prices::kHigh, schedule, system, options);
  std::vector<WorkGraph> with_waits = schedule.trace.work;
  for (WorkGraph& graph : schedule.trace.work) {
    for (Activity& activity : graph.activities) activity.unseen_wait_ns = 0;
  }
  const auto [low, without_waits] =
      TimesAt({Prices::kLow, Prices::kExpected}, schedule, system, options);
  schedule.trace.work = std::move(with_waits);
  range.low = low;
  assumptions.without_unseen_waits = without_waits;
}

JobTime JobTimeOf(const Schedule& schedule, const Timings& timings) {
  return {static_cast<double>(PassNs(timings)), StepTimeNs(schedule.trace, timings.passes[0])};
}

}  // namespace commreplay
