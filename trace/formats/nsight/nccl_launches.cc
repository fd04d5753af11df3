#include "trace/formats/nsight/nccl_launches.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace commreplay {
namespace {

using Kind = NcclRange::Kind;
using Ranges = std::span<const NcclRange* const>;  // One thread's, in order.

bool Encloses(const NcclRange* outer, const NcclRange& inner) {
  return outer != nullptr && outer->extent.start <= inner.extent.start &&
         inner.extent.start < outer->extent.end && inner.extent.end <= outer->extent.end;
}

// Coalesces the calls between ncclGroupStart and the outermost ncclGroupEnd. A range in which a
// kernel was launched ends its launch whatever the count says, as ranges may have been lost.
class GroupParser {
 public:
  GroupParser(const std::set<int64_t>& launch_times_ns, std::vector<IssuedLaunch>& launches)
      : launch_times_ns_(launch_times_ns), launches_(launches) {}

  void Parse(Ranges ranges) {
    int64_t depth = DepthAtStart(ranges);
    for (size_t index = 0; index < ranges.size(); ++index) {
      const NcclRange& range = *ranges[index];
      if (range.kind == Kind::kGroupStart) {
        ++depth;
        continue;
      }
      if (range.kind == Kind::kCall) {
        // ncclBcast calls ncclBroadcast, and a program may put a range of its own around a call.
        if (index + 1 < ranges.size() && Encloses(&range, *ranges[index + 1])) continue;
        pending_.push_back({.op = range.op, .payload = range.payload});
      } else if (depth > 0) {
        --depth;
      }
      if (Launches(range)) depth = 0;
      if (depth == 0) Close(range.extent);
    }
    if (!ranges.empty()) Close(ranges.back()->extent);
  }

 private:
  [[nodiscard]] bool Launches(const NcclRange& range) const {
    const auto next = launch_times_ns_.lower_bound(range.extent.start);
    return next != launch_times_ns_.end() && *next < range.extent.end;
  }

  // The capture may have begun inside a group.
  [[nodiscard]] int64_t DepthAtStart(Ranges ranges) const {
    int64_t depth = 0;
    int64_t lowest = 0;
    for (const NcclRange* range : ranges) {
      if (range->kind != Kind::kCall) depth += range->kind == Kind::kGroupStart ? 1 : -1;
      lowest = std::min(lowest, depth);
      if (Launches(*range)) break;
    }
    return -lowest;
  }

  void Close(const Extent& extent) {
    if (pending_.empty()) return;
    launches_.push_back({.calls = std::exchange(pending_, {}),
                         .extent = extent,
                         .may_launch_later = extent.end == extent.start});
  }

  const std::set<int64_t>& launch_times_ns_;
  std::vector<IssuedLaunch>& launches_;
  std::vector<IssuedCall> pending_;
};

// NCCL's own range around the plugin's row has the peer and the reduction.
IssuedCall CallOfPluginRow(const NcclRange& row, const NcclRange* function,
                           const CapturedProcess& process) {
  IssuedCall call{.op = row.op, .payload = row.payload};
  if (Encloses(function, row) && function->op == row.op) {
    call.payload.peer = function->payload.peer;
    call.payload.reduction = function->payload.reduction;
  }
  const auto runs = process.plugin_runs.find(PluginCallIdOf(row.payload));
  if (runs != process.plugin_runs.end()) ApplyRun(runs->second.begin()->second, call);
  return call;
}

void ParsePluginRows(Ranges ranges, const CapturedProcess& process,
                     std::vector<IssuedLaunch>& launches) {
  const bool has_groups = std::ranges::any_of(
      process.nccl, [](const NcclRange& range) { return range.kind == Kind::kPluginGroup; });
  std::map<Kind, const NcclRange*> latest;
  const NcclRange* previous = nullptr;
  for (const NcclRange* range : ranges) {
    const NcclRange*& of_kind = latest[range->kind];
    if (!Encloses(of_kind, *range)) of_kind = range;
    if (range->kind != Kind::kPluginCall) continue;
    const NcclRange* group = latest[Kind::kPluginGroup];
    const bool is_in_group = Encloses(group, *range);
    // Without payloads, only its place tells a call's row from those of its execution.
    if (!range->payload.call_id &&
        (Encloses(latest[Kind::kPluginLaunch], *range) || (has_groups && !is_in_group))) {
      continue;
    }
    const Maybe<int64_t> id = range->payload.api_group;
    const bool is_coalesced =
        previous != nullptr &&
        (id ? id == previous->payload.api_group : is_in_group && Encloses(group, *previous));
    if (!is_coalesced) launches.emplace_back();
    IssuedLaunch& launch = launches.back();
    launch.calls.push_back(CallOfPluginRow(*range, latest[Kind::kCall], process));
    launch.extent = is_in_group ? group->extent : range->extent;
    launch.may_launch_later = !is_in_group;
    launch.is_captured = range->payload.is_captured;
    previous = range;
  }
}

}  // namespace

void ApplyRun(const PluginRun& run, IssuedCall& call) {
  call.on_gpu = run.on_gpu;
  call.payload.choice = run.choice;
  if (run.peer) call.payload.peer = run.peer;
}

std::vector<IssuedLaunch> LaunchesOfRanges(const CapturedProcess& process) {
  // Where both recorded the calls, the plugin says more, if its payloads were exported.
  const auto has = [&](const auto& test) { return std::ranges::any_of(process.nccl, test); };
  const bool by_plugin =
      has([](const NcclRange& range) { return range.payload.call_id.has_value(); }) ||
      !has([](const NcclRange& range) { return range.kind == Kind::kCall; });
  std::map<int64_t, std::vector<const NcclRange*>> by_thread;
  for (const NcclRange& range : process.nccl) {
    if (by_plugin || range.kind < Kind::kPluginCall)
      by_thread[range.extent.thread].push_back(&range);
  }
  std::map<int64_t, std::set<int64_t>> launch_times_ns;  // By thread.
  for (const TrafficKernel& kernel : process.kernels) {
    const Maybe<int32_t> launch = ActivityOf(process, kernel).launch;
    if (!launch) continue;
    const Extent& extent = process.host.runtime_calls[*launch].extent;
    launch_times_ns[extent.thread].insert(extent.start);
  }
  std::vector<IssuedLaunch> launches;
  for (auto& [thread, ranges] : by_thread) {
    std::ranges::stable_sort(ranges, {}, [](const NcclRange* range) {
      return std::pair(range->extent.start, -range->extent.end);
    });
    if (by_plugin) {
      ParsePluginRows(ranges, process, launches);
    } else {
      GroupParser(launch_times_ns[thread], launches).Parse(ranges);
    }
  }
  std::ranges::stable_sort(launches, {},
                           [](const IssuedLaunch& launch) { return launch.extent->start; });
  return launches;
}

}  // namespace commreplay
