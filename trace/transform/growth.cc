#include "trace/transform/growth.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {
namespace {

// Of the groups along it. The model's own count first.
GroupRole RoleOf(const GridAxis& axis, const Trace& trace) {
  GroupRole role = GroupRole::kUnknown;
  for (const Group& group : trace.groups) {
    if (group.role == GroupRole::kUnknown || !Spans(group, axis, trace.world_size)) continue;
    if (DividesModel(group.role)) return group.role;
    role = group.role;
  }
  return role;
}

GridAxis Repetition(const Trace& trace) { return {.stride = trace.world_size}; }

// Data-parallel dimensions first, and the model's last.
std::vector<GridAxis> ByPreference(std::vector<GridAxis> axes, const Trace& trace) {
  std::ranges::stable_sort(axes, {}, [&](const GridAxis& axis) {
    const GroupRole role = RoleOf(axis, trace);
    return DividesModel(role) ? 2 : role == GroupRole::kUnknown ? 1 : 0;
  });
  return axes;
}

std::vector<GridAxis> DefaultAxes(const Trace& trace, int32_t ranks) {
  std::vector<GridAxis> axes = ByPreference(AxesOf(trace), trace);
  if (ranks < trace.world_size) return axes;
  if (axes.empty() || DividesModel(RoleOf(axes.front(), trace))) return {Repetition(trace)};
  if (axes.front().kind == GridAxis::kRing) return {axes.front(), Repetition(trace)};
  return {axes.front()};
}

// An undescribed dimension holds replicas only if there is another inside it.
GridAxis ReplicaAxis(const Trace& trace) {
  for (const GridAxis& axis : ByPreference(AxesOf(trace), trace)) {
    const GroupRole role = RoleOf(axis, trace);
    if (role == GroupRole::kData ||
        (role == GroupRole::kUnknown && axis.kind == GridAxis::kSlices && axis.stride > 1)) {
      return axis;
    }
  }
  GridAxis axis = Repetition(trace);
  axis.repeats_job_groups = std::ranges::none_of(trace.groups, [&](const Group& group) {
    return *group.size > 1 && (*group.size < trace.world_size || DividesModel(group.role));
  });
  return axis;
}

std::string ListGroups(const Trace& trace) {
  constexpr size_t kMaxListed = 12;
  std::set<std::string> known;
  std::vector<std::string> names = {kGrowReplicas};
  for (const Group& group : trace.groups) {
    const std::string name =
        group.role == GroupRole::kUnknown ? group.name : std::string(Name(group.role));
    if (name.empty() || names.size() > kMaxListed || !known.insert(name).second) continue;
    names.push_back(fmt::format("\"{}\" ({})", name, Plural(*group.size, "rank")));
  }
  return Join(names, ", ");
}

GridAxis AxisOfGroup(const Trace& trace, std::string_view name) {
  auto group = std::ranges::find(trace.groups, name, &Group::name);
  if (group == trace.groups.end()) {
    group = std::ranges::find_if(trace.groups, [&](const Group& one) {
      return one.role != GroupRole::kUnknown && Name(one.role) == name;
    });
  }
  if (group == trace.groups.end()) {
    throw Error("--grow: no call is on a group \"{}\"; the choices are {}", name,
                ListGroups(trace));
  }
  if (group->role == GroupRole::kData) return ReplicaAxis(trace);
  for (const GridAxis& axis : AxesOf(trace)) {
    if (Spans(*group, axis, trace.world_size)) return axis;
  }
  if (Spans(*group, Repetition(trace), trace.world_size)) return Repetition(trace);
  throw Error(
      "--grow: {} is no dimension of the job that can change, as a pipeline or a lone rank is not; "
      "use --grow replicas, or `commreplay generate llm`",
      Describe(*group));
}

bool AnyCallCrosses(const GridAxis& axis, const Trace& trace) {
  if (axis.kind != GridAxis::kSlices) return true;
  std::set<std::pair<int32_t, GroupId>> tried;  // With a program.
  for (const RankTrace& rank : trace.ranks) {
    for (int32_t slot = 0; slot < std::ssize(rank.groups); ++slot) {
      const auto is_collective_on_it = [&](const Call& call) {
        return call.group_slot == slot && !HasPeer(call.op);
      };
      if (tried.emplace(rank.program, rank.groups[slot]).second &&
          Spans(trace.groups[rank.groups[slot]], axis, trace.world_size) &&
          std::ranges::any_of(CallsOf(trace, rank), is_collective_on_it)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::vector<GridAxis> AxesToFit(const Trace& trace, int32_t ranks, std::string_view grow) {
  const int32_t world_size = trace.world_size;
  const std::vector<GridAxis> axes =
      grow.empty()
          ? DefaultAxes(trace, ranks)
          : std::vector{grow == kGrowReplicas ? ReplicaAxis(trace) : AxisOfGroup(trace, grow)};
  std::vector<GridAxis> fitting;
  for (GridAxis axis : axes) {
    const int32_t slice_ranks = world_size / axis.size;
    axis.new_size = ranks / slice_ranks;
    if (ranks % slice_ranks == 0) fitting.push_back(axis);
  }
  if (ranks < world_size && grow.empty()) fitting.push_back({GridAxis::kCut, 1, world_size, ranks});
  if (!fitting.empty()) return fitting;
  const int32_t slice_ranks = world_size / axes.front().size;
  const int32_t below = ranks / slice_ranks * slice_ranks;
  throw Error(
      "this job of {} grows by {} at a time, so it cannot have {}; try {}{}, or another --grow",
      Plural(world_size, "rank"), slice_ranks, ranks, below > 0 ? fmt::format("{} or ", below) : "",
      below + slice_ranks);
}

Growth GrowthAlong(const GridAxis& axis, const Trace& trace) {
  if (axis.kind == GridAxis::kCut) {
    return {.kind = Growth::kCut, .from_size = axis.size, .to_size = axis.new_size};
  }
  return {.kind = axis.size == 1                  ? Growth::kReplicas
                  : axis.size == trace.world_size ? Growth::kAllGroups
                                                  : Growth::kDimension,
          .from_size = axis.size,
          .to_size = axis.new_size,
          .role = RoleOf(axis, trace),
          .communicates = AnyCallCrosses(axis, trace)};
}

}  // namespace commreplay
