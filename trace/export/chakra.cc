#include "trace/export/chakra.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/export/chakra_nodes.h"
#include "trace/json/writer.h"
#include "trace/pacing.h"

namespace commreplay {
namespace {

using chakra::GroupEncoding;

void WriteGroupFile(const Trace& trace, std::span<const GroupEncoding> encodings,
                    const std::string& path) {
  JsonWriter json;
  json.BeginObject(JsonLayout::kItemPerLine);
  bool has_groups = false;
  for (size_t id = 0; id < encodings.size(); ++id) {
    if (encodings[id].pg_name.empty() || trace.groups[id].members.empty()) continue;
    json.List(encodings[id].pg_name, trace.groups[id].members);
    has_groups = true;
  }
  if (has_groups) WriteFile(path, json.End().Take());
}

using NodeIds = std::vector<uint64_t>;

// What a rank has waited for, and its next launch therefore depends on. What an awaited launch
// itself depended on is dropped, so that blocking calls form a plain chain.
class Frontier {
 public:
  void AddAwaited(int32_t launch, const NodeIds& nodes, int32_t before_launch) {
    while (!entries_.empty() && entries_.front().since_launch <= launch) entries_.pop_front();
    for (const uint64_t node : nodes) entries_.push_back({node, before_launch});
  }
  void ReplaceBy(uint64_t node, int32_t before_launch) { entries_ = {{node, before_launch}}; }

  [[nodiscard]] NodeIds nodes() const {
    NodeIds nodes;
    for (const Entry& entry : entries_) nodes.push_back(entry.node);
    return nodes;
  }

 private:
  struct Entry {
    uint64_t node = 0;
    int32_t since_launch = 0;
  };
  std::deque<Entry> entries_;
};

// States the streams and waits of trace/launch.h as dependencies. A communicator's order is left to
// the library that runs the file: stated, it would read as a wait of the whole rank.
std::string EncodeRank(const Trace& trace, const RankTrace& rank,
                       std::span<const GroupEncoding> encodings, Maybe<int64_t> origin_ns) {
  // Past this many, an empty compute node stands for them, which keeps the file's size linear.
  constexpr size_t kMaxSharedDependencies = 16;
  const LaunchGraph graph = GraphOf(trace.programs[rank.program]);
  const std::vector<Launch>& launches = graph.launches;
  const std::vector<Hold> holds = Holds(CallsOf(trace, rank), rank.times, launches, origin_ns);
  std::vector<NodeIds> nodes_of(launches.size());
  chakra::Encoder encoder(trace, rank, encodings);
  const auto join = [&](NodeIds nodes) {
    return nodes.size() > kMaxSharedDependencies ? NodeIds{encoder.AddCompute(0, nodes)} : nodes;
  };
  Frontier frontier;
  int64_t owed_ns = 0;  // Durations are whole microseconds; the rest passes to the next gap.
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    const Launch& launch = launches[index];
    for (const int32_t awaited : graph.awaited[index]) {
      frontier.AddAwaited(awaited, nodes_of[awaited], index);
    }
    owed_ns += holds[index].gap_ns.value_or(0);
    NodeIds dependencies = frontier.nodes();
    if (owed_ns >= 1000 || dependencies.size() > kMaxSharedDependencies) {
      dependencies = {encoder.AddCompute(owed_ns / 1000, dependencies)};
      frontier.ReplaceBy(dependencies.front(), index);
      owed_ns %= 1000;
    }
    if (const int64_t overlap_ns = holds[index].overlap_ns; overlap_ns >= 1000) {
      frontier.ReplaceBy(encoder.AddCompute(overlap_ns / 1000, dependencies), index + 1);
    }
    owed_ns += holds[index].overlap_ns % 1000;
    for (const int32_t before : graph.predecessors[index]) {
      if (launches[before].stream != launch.stream) continue;
      dependencies.insert(dependencies.end(), nodes_of[before].begin(), nodes_of[before].end());
    }
    std::sort(dependencies.begin(), dependencies.end());
    dependencies.erase(std::unique(dependencies.begin(), dependencies.end()), dependencies.end());
    NodeIds nodes;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      encoder.AddCall(call, dependencies, nodes);
    }
    nodes_of[index] = join(std::move(nodes));
  }
  if (launches.empty()) encoder.AddCompute(0, {});  // ASTRA-sim refuses a file without nodes.
  return std::move(encoder).Finish();
}

void NoteLimits(const Trace& trace, Notes& notes) {
  const auto note_calls = [&](NoteId id, std::string_view text, const auto& applies) {
    int64_t count = 0;
    for (const RankTrace& rank : trace.ranks) {
      for (const Call& call : CallsOf(trace, rank)) {
        count += applies(call, GroupOf(trace, rank, call)) ? 1 : 0;
      }
    }
    notes.Add(id, text, count);
  };
  notes.Add(NoteId::kAstraSimNeedsAllRanks,
            "ASTRA-sim needs a file for every rank, and some were not recorded; --fill adds them.",
            trace.world_size - std::ssize(trace.ranks));
  notes.Add(NoteId::kAstraSimNeedsMembers,
            "ASTRA-sim needs the members of groups, and some were not recorded.",
            std::count_if(trace.groups.begin(), trace.groups.end(),
                          [](const Group& group) { return group.members.empty(); }));
  note_calls(
      NoteId::kAstraSimNeedsSizes, "ASTRA-sim needs sizes and peers, and some were not recorded.",
      [](const Call& call, const Group&) {
        return (call.op != Op::kBarrier && !Bytes(call)) || (IsPointToPoint(call.op) && !call.peer);
      });
  note_calls(NoteId::kAstraSimLacksRootedOps,
             "ASTRA-sim stops at a reduce, gather or scatter; --ops leaves them out.",
             [](const Call& call, const Group& group) {
               return HasRoot(call.op) && chakra::StatedOp(call.op, group) != Op::kBroadcast;
             });
  note_calls(
      NoteId::kAstraSimLacksBroadcast,
      "ASTRA-sim gives a broadcast its recorded duration, or none, and does not simulate it.",
      [](const Call& call, const Group&) { return call.op == Op::kBroadcast; });
  note_calls(
      NoteId::kExportedOpSubstituted,
      "Other tools read a barrier as an all_reduce, and a collective of one rank as a broadcast.",
      [](const Call& call, const Group& group) {
        return !IsPointToPoint(call.op) && call.op != Op::kPermute &&
               chakra::StatedOp(call.op, group) != call.op;
      });
  note_calls(NoteId::kExportedSplitsEvened,
             "Other tools read an uneven all_to_all as an even one of the same total.",
             [](const Call& call, const Group&) { return call.op == Op::kAllToAll && !call.even; });
  note_calls(NoteId::kExportedPermuteSplit, "Other tools read a permute as a send and a receive.",
             [](const Call& call, const Group&) { return call.op == Op::kPermute; });
  note_calls(NoteId::kExportedWithoutBlocks, "Chakra has no place for the blocks around calls.",
             [](const Call& call, const Group&) { return call.block != kNoBlock; });
}

}  // namespace

void WriteChakra(const Trace& trace, const std::string& prefix, Notes& notes) {
  const std::vector<GroupEncoding> encodings = chakra::EncodeGroups(trace);
  const Maybe<int64_t> origin_ns = PacingOriginNs(trace);
  for (const RankTrace& rank : trace.ranks) {
    WriteFile(fmt::format("{}.{}.et", prefix, rank.rank),
              EncodeRank(trace, rank, encodings, origin_ns));
  }
  WriteGroupFile(trace, encodings, prefix + ".groups.json");
  NoteLimits(trace, notes);
}

}  // namespace commreplay
