#include "sim/trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "sim/recorded_job.h"
#include "trace/base/error.h"
#include "trace/base/parallel.h"
#include "trace/compute/breakdown.h"

namespace commreplay {
namespace {

// Recorded ranks still wait for each other: no network takes a pipeline's bubble away.
JobTime TimeWithoutCommunication(Schedule schedule, const System& system) {
  for (WorkGraph& graph : schedule.trace.work) {
    for (Activity& activity : graph.activities) {
      if (IsCommunication(activity.kind)) activity.duration_ns = activity.unseen_wait_ns = 0;
    }
  }
  return JobTimeOf(schedule, Simulate(schedule, system, {.mode = Mode::kPaced, .instant = true}));
}

Candidate FasterNetwork(const RecordedJob& job, const System& system, const TrialOptions& options) {
  const double nic_gbps = std::min(2 * system.network.nic_gbps, kMaxNicGbps);
  Candidate candidate{.remedy = Remedy::kNetwork,
                      .what_ifs = options.what_ifs,
                      .nic_gbps = nic_gbps,
                      .flags = {"--nic-gbps", fmt::format("{}", nic_gbps)}};
  // Or else `simulate` would take the faster network for the one of the recording.
  if (!job.system && !job.assumptions.recorded_on.empty()) {
    candidate.flags.insert(candidate.flags.end(), {"--recorded-on", options.system_word});
  }
  return candidate;
}

bool IsFaster(const JobTime& time, const JobTime& other) {
  return time.total_ns < other.total_ns || time.step_ns.value_or(0) < other.step_ns.value_or(0);
}

void Try(const RecordedJob& job, System system, const JobTime& unchanged, Trial& trial) {
  const Candidate& candidate = trial.candidate;
  system.network.nic_gbps = candidate.nic_gbps.value_or(system.network.nic_gbps);
  try {
    const PredictionOptions options{.simulation = {.mode = Mode::kPaced},
                                    .what_ifs = candidate.what_ifs,
                                    .with_range = false,
                                    .side_by_side = false};
    Prediction prediction = Predict(job, system, options);
    const JobTime time = JobTimeOf(prediction.schedule, prediction.timings);
    if (IsFaster(time, unchanged)) AddRange(system, options, prediction);
    trial.time = time;
    trial.range = prediction.assumptions.range;
  } catch (const Error& error) {
    trial.obstacle = error.what();
  } catch (const Finding& finding) {
    trial.obstacle = finding.what();
  }
}

}  // namespace

TriedJob TryRemedies(Trace trace, const System& system, const TrialOptions& options) {
  const RecordedJob job =
      ExamineJob(std::move(trace), Mode::kPaced, options.recorded_on, {&system, 1});
  Prediction unchanged =
      Predict(job, system, {.simulation = {.mode = Mode::kPaced}, .what_ifs = options.what_ifs});

  std::vector<Trial> trials;
  for (Candidate& candidate : CandidatesFor(unchanged.schedule.trace, options.what_ifs)) {
    trials.push_back({std::move(candidate)});
  }
  if (unchanged.schedule.trace.world_size > *unchanged.timings.environment.nvlink_domain_size) {
    trials.push_back({FasterNetwork(job, system, options)});
  }
  std::mutex progress_mutex;
  int64_t done = 0;
  ParallelFor(trials.size(), [&](size_t index) {
    Try(job, system, unchanged.assumptions.range->expected, trials[index]);
    const std::lock_guard lock(progress_mutex);
    if (options.progress) options.progress(++done, std::ssize(trials));
  });
  const JobTime floor = TimeWithoutCommunication(unchanged.schedule, system);
  return {std::move(unchanged), {std::move(trials), floor}};
}

}  // namespace commreplay
