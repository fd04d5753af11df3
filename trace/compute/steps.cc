#include "trace/compute/steps.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "trace/compute/breakdown.h"
#include "trace/compute/played_pass.h"

namespace commreplay {
namespace {

enum Side : uint8_t { kHostSide, kDeviceSide };

Side SideOf(const WorkGraph& graph, const Activity& activity) {
  return RunsBesideGpu(graph, activity.kind) ? kHostSide : kDeviceSide;
}

struct Extent {
  ActivityTime time;
  // The end of the other work that precedes the step's first kernel. A copy or a call that the host
  // issued ahead may start long before that.
  int64_t earlier_end_ns = 0;
  bool computes = false;
};

std::map<int32_t, Extent> ExtentsOf(const WorkGraph& graph, std::span<const ActivityTime> times,
                                    Side side) {
  std::map<int32_t, Extent> extents;
  auto current = extents.end();
  int64_t stepless_end_ns = std::numeric_limits<int64_t>::min();
  for (size_t id = 0; id < times.size(); ++id) {
    const Activity& activity = graph.activities[id];
    if (SideOf(graph, activity) != side) continue;
    if (!activity.step) {
      if (side == kDeviceSide) stepless_end_ns = std::max(stepless_end_ns, times[id].end_ns);
      continue;
    }
    if (current == extents.end() || current->first != *activity.step) {
      current = extents.try_emplace(*activity.step, Extent{times[id], stepless_end_ns}).first;
    }
    Extent& extent = current->second;
    extent.time.start_ns = std::min(extent.time.start_ns, times[id].start_ns);
    extent.time.end_ns = std::max(extent.time.end_ns, times[id].end_ns);
    if (activity.kind == WorkKind::kCompute && !std::exchange(extent.computes, true)) {
      extent.earlier_end_ns = stepless_end_ns;
    }
  }
  return extents;
}

std::vector<StepTime> StepsOn(const WorkGraph& graph, std::span<const ActivityTime> times,
                              Side side) {
  std::vector<StepTime> steps;
  for (const auto& [step, extent] : ExtentsOf(graph, times, side)) {
    int64_t start_ns = std::clamp(extent.earlier_end_ns, extent.time.start_ns, extent.time.end_ns);
    if (!steps.empty()) {
      const StepTime& before = steps.back();
      start_ns = before.step + 1 == step ? before.end_ns : std::max(start_ns, before.end_ns);
    }
    steps.push_back({step, start_ns, std::max(start_ns, extent.time.end_ns)});
  }
  // Calls alone do not show how long before the first of them its step began.
  if (graph.source == WorkSource::kInferred && steps.size() > 1) steps.erase(steps.begin());
  return steps;
}

Maybe<double> StepTimeNs(const PlayedPass& pass) {
  if (pass.trace().coverage.partial_steps) return {};
  JobSteps job;
  for (const std::vector<int32_t>& alike : pass.AlikeRanks()) {
    job.AddRank(pass.GraphOf(alike.front()), pass.Play(alike.front()));
  }
  return MeanPeriodNs(job.Steps());
}

}  // namespace

std::vector<StepTime> DeviceSteps(const WorkGraph& graph, std::span<const ActivityTime> times) {
  return StepsOn(graph, times, kDeviceSide);
}

void JobSteps::AddRank(const WorkGraph& graph, std::span<const ActivityTime> times) {
  for (const Side side : {kHostSide, kDeviceSide}) {
    for (const StepTime& time : StepsOn(graph, times, side)) {
      Tally& tally = tallies_[side].try_emplace(time.step, Tally{time}).first->second;
      tally.latest.start_ns = std::max(tally.latest.start_ns, time.start_ns);
      tally.latest.end_ns = std::max(tally.latest.end_ns, time.end_ns);
      ++tally.ranks;
    }
  }
}

std::vector<StepTime> JobSteps::Steps() const {
  std::vector<StepTime> slower;
  for (const std::map<int32_t, Tally>& tallies : tallies_) {
    int32_t most_ranks = 0;
    for (const auto& [step, tally] : tallies) most_ranks = std::max(most_ranks, tally.ranks);
    std::vector<StepTime> steps;
    for (const auto& [step, tally] : tallies) {
      if (tally.ranks == most_ranks) steps.push_back(tally.latest);
    }
    if (MeanPeriodNs(steps).value_or(-1) > MeanPeriodNs(slower).value_or(-1)) {
      slower = std::move(steps);
    }
  }
  return slower;
}

Maybe<double> MeanPeriodNs(std::span<const StepTime> steps) {
  if (steps.empty()) return {};
  double sum_ns = 0;
  for (const StepTime& time : steps) sum_ns += static_cast<double>(time.end_ns - time.start_ns);
  return sum_ns / static_cast<double>(steps.size());
}

Maybe<double> RecordedStepTimeNs(const Trace& trace) { return StepTimeNs(PlayedPass(trace)); }

Maybe<double> StepTimeNs(const Trace& trace, const Pass& pass) {
  return StepTimeNs(PlayedPass(trace, pass));
}

}  // namespace commreplay
