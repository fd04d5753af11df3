#include "sim/predict.h"

#include <utility>
#include <vector>

#include "sim/conditions.h"
#include "sim/recorded_job.h"
#include "sim/slow_ranks.h"
#include "sim/system.h"
#include "trace/base/error.h"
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

JobTime TimeWithoutUnseenWaits(Schedule& schedule, const System& system,
                               const SimulationOptions& options) {
  std::vector<WorkGraph> with_waits = schedule.trace.work;
  for (WorkGraph& graph : schedule.trace.work) {
    for (Activity& activity : graph.activities) activity.unseen_wait_ns = 0;
  }
  const JobTime time = JobTimeOf(schedule, Simulate(schedule, system, options));
  schedule.trace.work = std::move(with_waits);
  return time;
}

}  // namespace

Prediction Predict(Trace trace, const System& system, const PredictionOptions& options,
                   const System* recorded_on) {
  const std::optional<System> origin =
      recorded_on != nullptr ? std::optional(*recorded_on) : std::nullopt;
  const Mode mode = options.simulation.mode;
  return Predict(ExamineJob(std::move(trace), mode, origin, system), system, options);
}

Prediction Predict(RecordedJob job, const System& system, const PredictionOptions& options) {
  const SimulationOptions& simulation = options.simulation;
  const int32_t recorded_size = job.trace.world_size;
  const std::optional<System> recorded_on = job.system;
  auto [schedule, assumptions] = PrepareJob(std::move(job), options.what_ifs);
  RequireSizes(schedule, system, recorded_on, schedule.trace.world_size != recorded_size);
  if (options.check) options.check(schedule);
  Timings timings = Simulate(schedule, system, simulation);
  if (options.with_range && assumptions.unseen_wait_share > 0) {
    assumptions.without_unseen_waits = TimeWithoutUnseenWaits(
        schedule, system, {.mode = simulation.mode, .slow_ranks = simulation.slow_ranks});
  }
  return {std::move(schedule), std::move(timings), std::move(assumptions)};
}

JobTime JobTimeOf(const Schedule& schedule, const Timings& timings) {
  return {static_cast<double>(PassNs(timings)), StepTimeNs(schedule.trace, timings.passes[0])};
}

}  // namespace commreplay
