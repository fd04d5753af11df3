#include "sim/recorded_job.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/catalog.h"
#include "sim/job_nccl.h"
#include "sim/parameters.h"
#include "sim/system.h"
#include "sim/unseen_waits.h"
#include "trace/base/note_ids.h"
#include "trace/compute/played_pass.h"
#include "trace/compute/steps.h"
#include "trace/match/clocks.h"
#include "trace/transform/fit.h"

namespace commreplay {
namespace {

bool HasTimedCall(const Trace& trace) {
  return std::ranges::any_of(trace.ranks, [](const RankTrace& rank) {
    return std::ranges::any_of(rank.times,
                               [](const CallTime& time) { return time.duration_ns.has_value(); });
  });
}

std::string GpuOf(const Trace& trace) {
  for (const WorkGraph& graph : trace.work) {
    if (!graph.gpu_model.empty()) return graph.gpu_model;
  }
  return {};
}

std::optional<JobTime> TimeAsRecorded(const Trace& trace) {
  const PlayedPass pass(trace);
  const std::vector<std::vector<int32_t>> ranks = pass.AlikeRanks();
  if (ranks.empty()) return std::nullopt;
  int64_t end_ns = 0;
  for (const std::vector<int32_t>& alike : ranks) {
    for (const ActivityTime& time : pass.Play(alike.front())) {
      end_ns = std::max(end_ns, time.end_ns);
    }
  }
  return JobTime{static_cast<double>(end_ns), RecordedStepTimeNs(trace)};
}

// With the wiring that it was fitted or calibrated with, whatever flags or edits say now.
System AsMeasured(System system) {
  const System::Calibrated& seen = system.calibrated;
  if (seen.gpus_used == 0) return BaseSystem(system.base);
  system.node.gpus = system.node.own_gpus.value_or(system.node.gpus);
  const auto [fabric, nics_per_node, nic_gbps, oversubscription] = seen.network;
  return WithOverrides(WithoutNcclWhatIfs(system),
                       {seen.gpus_used, fabric, nics_per_node, nic_gbps, oversubscription});
}

bool IsSameMachine(const System& a, const System& b) {
  return FingerprintOf(a) == FingerprintOf(b) && NetworkOf(a) == NetworkOf(b);
}

std::optional<size_t> TargetThatIs(const System& machine, std::span<const System> targets) {
  for (size_t index = 0; index < targets.size(); ++index) {
    const System& target = targets[index];
    if (target.base == machine.base && IsSameMachine(AsMeasured(target), machine)) return index;
  }
  return std::nullopt;
}

// The machines on which a profile of that built-in system's GPU may have run. A target counts as
// it was measured, since its flags are what-ifs.
std::vector<System> MachinesWithGpuOf(const System& built_in, std::span<const System> targets) {
  std::vector<System> machines = {built_in};
  for (const System& target : targets) {
    if (GpuNameOf(target.base) != GpuNameOf(built_in.base)) continue;
    System machine = AsMeasured(target);
    const auto is_it = [&](const System& other) { return IsSameMachine(other, machine); };
    if (std::ranges::none_of(machines, is_it)) machines.push_back(std::move(machine));
  }
  return machines;
}

// `machines` are where the job may have run.
void KeepUnseenWaits(std::vector<System> machines, RecordedJob& job) {
  for (System& machine : machines) {
    machine.nccl.keeps_recorded_choices =
        ChoosesAsRecorded(job.trace, job.system ? std::optional(machine) : std::nullopt, machine);
  }
  std::vector<bool> is_recorded(job.trace.world_size);
  for (const RankTrace& rank : job.trace.ranks) is_recorded[rank.rank] = true;
  Schedule schedule = PrepareFolded(std::move(job.trace));
  std::vector<double> unexplained_ns(machines.size());
  for (size_t index = 0; machines.size() > 1 && index < machines.size(); ++index) {
    unexplained_ns[index] = UnexplainedNs(machines[index], is_recorded, schedule);
  }
  const System& recorded_on =
      machines[std::ranges::min_element(unexplained_ns) - unexplained_ns.begin()];
  if (job.system) job.system = recorded_on;
  const int64_t waiting = SetUnseenWaits(recorded_on, is_recorded, schedule);
  job.trace = std::move(schedule.trace);
  job.assumptions.recorded_on = recorded_on.name;
  job.trace.notes.Add(
      NoteId::kUnseenWaitsKept,
      fmt::format("Calls that took longer than they would on {} are taken to have waited for ranks "
                  "that were not recorded. Profile all ranks to know, or name the machine with "
                  "--recorded-on.",
                  recorded_on.name),
      waiting);
}

// Recorded times, summed over ranks.
struct CommunicationTime {
  double total_ns = 0;
  double unsized_ns = 0;
  double fixed_ns = 0;
  double unseen_wait_ns = 0;

  [[nodiscard]] double ShareOf(double part_ns) const {
    return total_ns > 0 ? part_ns / total_ns : 0;
  }
};

CommunicationTime CommunicationTimeOf(const Schedule& schedule) {
  // By graph and program: one of the ranks that have them, and how many do.
  std::map<std::pair<int32_t, int32_t>, std::pair<int32_t, double>> kinds;
  for (const auto [index, ranks] : RankClasses(schedule.folding(), schedule.trace.ranks.size())) {
    const RankTrace& rank = schedule.trace.ranks[index];
    kinds.try_emplace({*rank.work, rank.program}, index, 0).first->second.second += ranks;
  }
  CommunicationTime time;
  for (const auto& [kind, ranks] : kinds) {
    const auto [rank, count] = ranks;
    auto operation = schedule.operation_of[rank].begin();
    for (const Activity& activity : schedule.trace.work[kind.first].activities) {
      const double all_ns =
          count * static_cast<double>(std::max(activity.duration_ns, activity.unseen_wait_ns));
      if (activity.kind == WorkKind::kFixedCommunication) {
        time.total_ns += all_ns;
        time.fixed_ns += all_ns;
      } else if (activity.kind == WorkKind::kCall) {
        time.total_ns += all_ns;
        time.unseen_wait_ns += count * static_cast<double>(activity.unseen_wait_ns);
        if (schedule.KeptNs(*operation++)) time.unsized_ns += all_ns;
      }
    }
  }
  return time;
}

PreparedJob WithShares(Schedule schedule, Assumptions assumptions) {
  const CommunicationTime time = CommunicationTimeOf(schedule);
  assumptions.kept_share = time.ShareOf(time.unsized_ns + time.fixed_ns);
  assumptions.unseen_wait_share = time.ShareOf(time.unseen_wait_ns);
  return {std::move(schedule), std::move(assumptions)};
}

}  // namespace

RecordedJob ExamineJob(Trace trace, Mode mode, std::optional<System> recorded_on,
                       std::span<const System> targets) {
  const bool is_told = recorded_on.has_value();
  const std::string gpu = GpuOf(trace);
  RecordedJob job{.trace = std::move(trace), .system = std::move(recorded_on)};
  if (!job.system) job.system = BuiltInSystemOf(gpu);
  if (mode != Mode::kPaced) return job;
  job.assumptions.compute_gpu = gpu;
  if (!HasTimedCall(job.trace)) return job;
  job.trace = AlignClocks(std::move(job.trace));
  job.assumptions.recorded = TimeAsRecorded(job.trace);

  const std::vector<Group>& groups = job.trace.groups;
  const bool lacks_sizes = std::ranges::count(groups, Maybe<int32_t>(), &Group::size) > 0;
  if (!lacks_sizes && std::ssize(job.trace.ranks) == job.trace.world_size) return job;
  if (job.system && !lacks_sizes) {
    KeepUnseenWaits(is_told ? std::vector{*job.system} : MachinesWithGpuOf(*job.system, targets),
                    job);
    if (!is_told) job.target = TargetThatIs(*job.system, targets);
    return job;
  }
  if (!targets.empty() && !lacks_sizes) {
    KeepUnseenWaits({WithoutNcclWhatIfs(targets.front())}, job);
    return job;
  }
  job.trace.notes.Add(
      NoteId::kRecordedOnUnknown,
      fmt::format("Waiting for ranks that were not recorded is left out, so the step may be too "
                  "short: {}.",
                  lacks_sizes ? "the trace does not say how large its groups were"
                              : "name the machine of the recording with --recorded-on"));
  return job;
}

PreparedJob PrepareJob(RecordedJob job, const WhatIfs& what_ifs, Maybe<int32_t> launched_ranks) {
  Trace trace = ApplyWhatIfs(std::move(job.trace), what_ifs);
  if (launched_ranks) trace = FitToRanks(std::move(trace), *launched_ranks, what_ifs.grow);
  return WithShares(PrepareToRun(std::move(trace)), std::move(job.assumptions));
}

PreparedJob PrepareFoldedJob(RecordedJob job, const WhatIfs& what_ifs) {
  return WithShares(PrepareFolded(ApplyWhatIfs(std::move(job.trace), what_ifs)),
                    std::move(job.assumptions));
}

double UnsizedShare(const Schedule& schedule) {
  if (!schedule.has_unsized_calls()) return 0;
  const CommunicationTime time = CommunicationTimeOf(schedule);
  return time.ShareOf(time.unsized_ns);
}

}  // namespace commreplay
