#include "trace/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "trace/base/hasher.h"
#include "trace/base/units.h"
#include "trace/splits.h"

namespace commreplay {
namespace {

uint64_t HashTraffic(const Program& program) {
  Hasher hasher;
  for (const Call& call : program.calls) {
    hasher.Add(call.op, call.dtype, call.group_slot, call.in_bytes.value_or(-1),
               call.out_bytes.value_or(-1), call.peer.value_or(-1), call.source.value_or(-1));
    if (!call.splits) continue;
    for (const int64_t bytes : program.splits[*call.splits].send_bytes) hasher.Add(bytes);
  }
  return hasher.value();
}

// Ranks with equal traffic may differ in the rest, so that alone would make a poor hash.
uint64_t HashProgram(const Program& program) {
  Hasher hasher;
  hasher.Add(HashTraffic(program));
  for (const Call& call : program.calls) {
    hasher.Add(call.stream.value_or(-1), call.coalesced.value_or(-1), call.wait_after.value_or(-1),
               call.step.value_or(-1), call.block, call.sequence.value_or(-1));
  }
  return hasher.value();
}

uint64_t HashWork(const WorkGraph& graph) {
  Hasher hasher;
  for (const Activity& activity : graph.activities) {
    hasher.Add(activity.kind, activity.end_dependency, activity.duration_ns);
  }
  for (const Dependency& dependency : graph.dependencies) hasher.Add(dependency.lag_ns);
  return hasher.value();
}

void ShareWork(Trace& trace) {
  std::vector<WorkGraph> kept;
  std::vector<Maybe<int32_t>> new_index(trace.work.size());
  std::unordered_multimap<uint64_t, int32_t> by_hash;
  const auto keep = [&](WorkGraph& graph) {
    const uint64_t hash = trace.work.size() == 1 ? 0 : HashWork(graph);
    for (auto [same, end] = by_hash.equal_range(hash); same != end; ++same) {
      if (kept[same->second] == graph) return same->second;
    }
    kept.push_back(std::move(graph));
    return by_hash.emplace(hash, kept.size() - 1)->second;
  };
  for (RankTrace& rank : trace.ranks) {
    if (!rank.work) continue;
    Maybe<int32_t>& index = new_index[*rank.work];
    if (!index) index = keep(trace.work[*rank.work]);
    rank.work = index;
  }
  trace.work = std::move(kept);
}

void SharePrograms(Trace& trace) {
  std::vector<Program> kept;
  std::vector<Maybe<int32_t>> new_index(trace.programs.size());
  std::unordered_multimap<uint64_t, int32_t> by_hash;
  const auto keep = [&](Program& program) {
    if (!program.splits.empty()) KeepUsedSplits(std::exchange(program.splits, {}), program);
    // A lone program has nothing to be compared with.
    const uint64_t hash = trace.programs.size() == 1 ? 0 : HashProgram(program);
    for (auto [same, end] = by_hash.equal_range(hash); same != end; ++same) {
      if (kept[same->second] == program) return same->second;
    }
    kept.push_back(std::move(program));
    return by_hash.emplace(hash, kept.size() - 1)->second;
  };
  for (RankTrace& rank : trace.ranks) {
    Maybe<int32_t>& index = new_index[rank.program];
    if (!index) index = keep(trace.programs[rank.program]);
    rank.program = *index;
  }
  trace.programs = std::move(kept);
}

void DropUnusedGroups(Trace& trace) {
  std::vector<Group> kept;
  std::vector<Maybe<GroupId>> new_id(trace.groups.size());
  for (RankTrace& rank : trace.ranks) {
    for (GroupId& group : rank.groups) {
      if (!new_id[group]) {
        new_id[group] = static_cast<GroupId>(kept.size());
        kept.push_back(std::move(trace.groups[group]));
      }
      group = *new_id[group];
    }
  }
  trace.groups = std::move(kept);
}

}  // namespace

std::string_view Name(RecordingEnd end) {
  constexpr std::array kNames = {"window", "snapshot", "process_exit"};
  return kNames.at(static_cast<size_t>(end));
}

std::string_view Name(Clock clock) {
  return std::array{"none", "host", "device"}.at(static_cast<size_t>(clock));
}

std::string_view Name(ExpertBasis basis) {
  return std::array{"unknown", "per-assignment", "rank-deduplicated"}.at(
      static_cast<size_t>(basis));
}

Maybe<int32_t> IndexOfRank(const Trace& trace, int32_t rank) {
  if (rank >= 0 && rank < std::ssize(trace.ranks) && trace.ranks[rank].rank == rank) return rank;
  const auto found =
      std::partition_point(trace.ranks.begin(), trace.ranks.end(),
                           [&](const RankTrace& other) { return other.rank < rank; });
  if (found == trace.ranks.end() || found->rank != rank) return {};
  return static_cast<int32_t>(found - trace.ranks.begin());
}

int64_t CountCalls(const Trace& trace) {
  int64_t calls = 0;
  for (const RankTrace& rank : trace.ranks) calls += std::ssize(CallsOf(trace, rank));
  return calls;
}

Maybe<int64_t> TraceStartNs(const Trace& trace) {
  Maybe<int64_t> start_ns;
  for (const RankTrace& rank : trace.ranks) {
    for (const CallTime& time : rank.times) {
      if (time.start_ns) start_ns = std::min(*time.start_ns, start_ns.value_or(*time.start_ns));
    }
  }
  return start_ns;
}

bool IsUnfinished(const Trace& trace, const Call& call) {
  return trace.coverage.end == RecordingEnd::kSnapshot &&
         trace.blocks.name(call.block) == kUnfinishedBlock;
}

int64_t CountUnfinished(const Trace& trace) {
  int64_t count = 0;
  for (const RankTrace& rank : trace.ranks) {
    for (const Call& call : CallsOf(trace, rank)) count += IsUnfinished(trace, call) ? 1 : 0;
  }
  return count;
}

Group StridedGroup(std::string name, int32_t first, int32_t stride, int32_t size) {
  Group group{.name = std::move(name), .size = size, .members = std::vector<int32_t>(size)};
  for (int32_t position = 0; position < size; ++position) {
    group.members[position] = static_cast<int32_t>(first + int64_t{position} * stride);
  }
  return group;
}

Maybe<int32_t> PositionInGroup(const Group& group, int32_t rank) {
  const std::vector<int32_t>& members = group.members;
  if (members.size() > 1 && members[1] != members[0]) {
    const int64_t guess = (int64_t{rank} - members[0]) / (int64_t{members[1]} - members[0]);
    if (guess >= 0 && guess < std::ssize(members) && members[guess] == rank) {
      return static_cast<int32_t>(guess);
    }
  }
  const auto found = std::find(members.begin(), members.end(), rank);
  if (found == members.end()) return {};
  return static_cast<int32_t>(found - members.begin());
}

Maybe<int32_t> Stride(const Group& group) {
  const std::vector<int32_t>& members = group.members;
  if (members.empty()) return {};
  if (members.size() == 1) return 1;
  const int32_t stride = members[1] - members[0];
  for (size_t position = 2; position < members.size(); ++position) {
    if (members[position] - members[position - 1] != stride) return 0;
  }
  return std::abs(stride);
}

std::string Describe(const Group& group) {
  const std::string members = !group.members.empty() ? FormatRanks(group.members)
                              : group.size           ? Plural(*group.size, "rank")
                                                     : "unknown size";
  return group.name.empty() ? fmt::format("the group of {}", members)
                            : fmt::format("group \"{}\" ({})", group.name, members);
}

void Compact(Trace& trace) {
  SharePrograms(trace);
  ShareWork(trace);
  DropUnusedGroups(trace);
}

std::string Fingerprint(const Trace& trace) {
  std::vector<uint64_t> programs;
  for (const Program& program : trace.programs) programs.push_back(HashTraffic(program));
  std::vector<uint64_t> groups;
  for (const Group& group : trace.groups) {
    Hasher members;
    members.Add(group.size.value_or(-1));
    for (const int32_t member : group.members) members.Add(member);
    groups.push_back(members.value());
  }
  Hasher hasher;
  hasher.Add(trace.world_size);
  for (const RankTrace& rank : trace.ranks) {
    hasher.Add(rank.rank, programs[rank.program]);
    for (const GroupId group : rank.groups) hasher.Add(groups[group]);
  }
  return fmt::format("{:016x}", hasher.value());
}

}  // namespace commreplay
