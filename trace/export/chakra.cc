#include "trace/export/chakra.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/compute/infer.h"
#include "trace/compute/play.h"
#include "trace/export/chakra_nodes.h"
#include "trace/json/writer.h"
#include "trace/launch.h"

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

// Writes a rank's work as nodes, with its streams' order as further dependencies. A communicator's
// order is left to the library that runs the file: stated, it would read as a wait of the whole
// rank.
class RankEncoder {
 public:
  RankEncoder(const Trace& trace, const RankTrace& rank, const WorkGraph& work, int64_t start_ns,
              std::span<const GroupEncoding> encodings)
      : work_(work),
        times_(PlayWork(work, start_ns)),
        launches_(GraphOf(trace.programs[rank.program])),
        launch_nodes_(launches_.size()),
        encoder_(trace, rank, encodings) {}

  std::string Encode() && {
    int32_t call = 0;
    for (ActivityId id = 0; id < std::ssize(work_.activities); ++id) {
      NodeIds after;
      int64_t ready_ns = 0;
      for (const auto& [on, lag_ns] : DependenciesOf(work_, id)) {
        if (on == kStartOfWork) continue;
        after.insert(after.end(), nodes_[on].begin(), nodes_[on].end());
        ready_ns = std::max(ready_ns, times_[on].end_ns);
      }
      after = Fewest(std::move(after));
      const Activity& activity = work_.activities[id];
      if (activity.kind != WorkKind::kCall) {
        nodes_.push_back(Compute(ready_ns, times_[id].end_ns, activity, after));
        continue;
      }
      // A launch's latency is no reason to queue behind the device's compute.
      constexpr int64_t kLongestLatencyNs = 50'000;
      if (times_[id].start_ns - ready_ns > kLongestLatencyNs) {
        after = Compute(ready_ns, times_[id].start_ns, activity, after);
      }
      nodes_.push_back(AddCall(call++, after));
    }
    // ASTRA-sim refuses a file without nodes.
    if (waits_.empty()) encoder_.AddCompute(0, {});
    return std::move(encoder_).Finish();
  }

 private:
  // Leaves out what another of the nodes waits for, so that blocking calls form a plain chain. If
  // many are left, an empty node stands for them, which keeps the file's size linear.
  NodeIds Fewest(NodeIds nodes) {
    constexpr size_t kMaxSharedDependencies = 16;
    std::set<uint64_t> needed(nodes.begin(), nodes.end());
    for (const uint64_t node : nodes) {
      for (const uint64_t earlier : waits_[node]) needed.erase(earlier);
    }
    nodes.assign(needed.begin(), needed.end());
    if (nodes.size() <= kMaxSharedDependencies) return nodes;
    waits_.emplace_back();
    return {encoder_.AddCompute(0, nodes)};
  }

  // Chakra has no lags, so they are part of the time. That is in whole microseconds, and rounding
  // both ends keeps the errors from adding up.
  NodeIds Compute(int64_t from_ns, int64_t until_ns, const Activity& activity,
                  const NodeIds& after) {
    const int64_t duration_us = until_ns / 1000 - from_ns / 1000;
    if (duration_us <= 0) return after;
    waits_.push_back(after);
    return {
        encoder_.AddCompute(duration_us, after, activity.kind == WorkKind::kHost, activity.step)};
  }

  NodeIds AddCall(int32_t call, const NodeIds& after) {
    const int32_t launch = launches_.launch_of_call[call];
    std::set<uint64_t> all(after.begin(), after.end());
    for (const int32_t before : launches_.predecessors[launch]) {
      if (launches_.launches[before].stream != launches_.launches[launch].stream) continue;
      all.insert(launch_nodes_[before].begin(), launch_nodes_[before].end());
    }
    NodeIds added;
    encoder_.AddCall(call, NodeIds(all.begin(), all.end()), added);
    waits_.resize(waits_.size() + added.size(), after);
    NodeIds& of_launch = launch_nodes_[launch];
    of_launch.insert(of_launch.end(), added.begin(), added.end());
    if (call + 1 == launches_.launches[launch].end_call) of_launch = Fewest(std::move(of_launch));
    return added;
  }

  const WorkGraph& work_;
  std::vector<ActivityTime> times_;
  LaunchGraph launches_;
  std::vector<NodeIds> nodes_;         // By activity: those that end with it.
  std::vector<NodeIds> launch_nodes_;  // The same by launch.
  std::vector<NodeIds> waits_;         // By node: its dependencies, other than on its stream.
  chakra::Encoder encoder_;
};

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
  Trace paced = trace;
  InferMissingWork(paced);
  const std::vector<int64_t> starts_ns = WorkStartsNs(paced);
  for (size_t index = 0; index < paced.ranks.size(); ++index) {
    const RankTrace& rank = paced.ranks[index];
    WriteFile(
        fmt::format("{}.{}.et", prefix, rank.rank),
        RankEncoder(paced, rank, paced.work[*rank.work], starts_ns[index], encodings).Encode());
  }
  WriteGroupFile(trace, encodings, prefix + ".groups.json");
  NoteLimits(trace, notes);
}

}  // namespace commreplay
