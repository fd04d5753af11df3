#include "trace/transform/axis.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace commreplay {
namespace {

std::vector<int32_t> DivisorsDownwards(int32_t number) {
  std::vector<int32_t> divisors;
  for (int32_t divisor = number; divisor >= 1; --divisor) {
    if (number % divisor == 0) divisors.push_back(divisor);
  }
  return divisors;
}

using Link = std::pair<int32_t, int32_t>;  // A sending rank and the receiving one.

std::vector<Link> LinksOf(const Trace& trace) {
  std::vector<std::set<std::pair<int32_t, int32_t>>> slots_and_peers;
  for (const Program& program : trace.programs) {
    auto& destinations = slots_and_peers.emplace_back();
    for (const Call& call : program.calls) {
      const bool sends = call.op == Op::kSend || call.op == Op::kPermute;
      if (sends && call.peer) destinations.emplace(call.group_slot, *call.peer);
    }
  }
  std::vector<Link> links;
  for (const RankTrace& rank : trace.ranks) {
    for (const auto& [slot, peer] : slots_and_peers[rank.program]) {
      links.emplace_back(rank.rank, trace.groups[rank.groups[slot]].members[peer]);
    }
  }
  return links;
}

bool LiesInOneSlice(const Group& group, const GridAxis& axis) {
  return std::all_of(group.members.begin(), group.members.end(), [&](int32_t member) {
    return axis.SliceOf(member) == axis.SliceOf(group.members.front());
  });
}

// A pipeline's ends send less than its middle. With only two slices, the order has to tell.
bool AllSlicesRunTheSameOps(const Trace& trace, const GridAxis& axis) {
  std::vector<std::vector<Op>> ops_by_program;
  for (const Program& program : trace.programs) {
    std::vector<Op>& ops = ops_by_program.emplace_back();
    for (const Call& call : program.calls) ops.push_back(call.op);
    if (axis.size > 2) std::ranges::sort(ops);
  }
  return std::ranges::all_of(trace.ranks, [&](const RankTrace& rank) {
    const RankTrace& first = trace.ranks[axis.LineOf(rank.rank)];
    return ops_by_program[rank.program] == ops_by_program[first.program];
  });
}

// Nothing if the job has no such dimension, or if it is a pipeline's.
std::optional<GridAxis::Kind> KindOf(const GridAxis& axis, const Trace& trace,
                                     std::span<const Link> links) {
  for (const Group& group : trace.groups) {
    if (!LiesInOneSlice(group, axis) && !Spans(group, axis, trace.world_size)) return std::nullopt;
  }
  bool any_crosses = false;
  for (const auto& [sender, receiver] : links) {
    if (axis.SliceOf(sender) == axis.SliceOf(receiver)) continue;
    if (axis.LineOf(sender) != axis.LineOf(receiver)) return std::nullopt;
    any_crosses = true;
  }
  if (!any_crosses) return GridAxis::kSlices;
  if (AllSlicesRunTheSameOps(trace, axis)) return GridAxis::kRing;
  return std::nullopt;
}

}  // namespace

std::vector<GridAxis> AxesOf(const Trace& trace) {
  const std::vector<Link> links = LinksOf(trace);
  std::vector<GridAxis> axes;
  for (const int32_t extent : DivisorsDownwards(trace.world_size)) {
    for (const int32_t size : DivisorsDownwards(extent)) {
      GridAxis axis{.stride = extent / size, .size = size};
      const bool is_part_of_longer =
          std::any_of(axes.begin(), axes.end(), [&](const GridAxis& other) {
            return axis.stride % other.stride == 0 && other.stride * other.size % extent == 0;
          });
      if (size == 1 || is_part_of_longer) continue;
      if (const std::optional<GridAxis::Kind> kind = KindOf(axis, trace, links)) {
        axis.kind = *kind;
        axes.push_back(axis);
      }
    }
  }
  std::stable_partition(axes.begin(), axes.end(),
                        [](const GridAxis& axis) { return axis.kind != GridAxis::kRing; });
  return axes;
}

bool Spans(const Group& group, const GridAxis& axis, int32_t world_size) {
  if (axis.size == 1) {
    return group.role == GroupRole::kData || (group.role == GroupRole::kUnknown &&
                                              group.size == world_size && !axis.repeats_job_groups);
  }
  if (group.size == world_size) return true;
  if (*group.size % axis.size != 0) return false;
  std::map<int32_t, int32_t> members_by_line;
  for (const int32_t member : group.members) {
    ++members_by_line[axis.LineOf(member)];
  }
  return std::ssize(members_by_line) == *group.size / axis.size;
}

}  // namespace commreplay
