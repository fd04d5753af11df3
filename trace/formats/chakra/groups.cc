#include "trace/formats/chakra/groups.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/pg_config.h"
#include "trace/json/scan.h"
#include "trace/json/value.h"

namespace commreplay::chakra {
namespace {

std::vector<int32_t> ReadRanks(JsonValue list) {
  std::vector<int32_t> ranks;
  for (const JsonValue rank : list.Array()) {
    ranks.push_back(static_cast<int32_t>(rank.Integer(0, kMaxRanks - 1)));
  }
  return ranks;
}

// The groups that the graphs declare and the group files list.
class ListedGroups {
 public:
  ListedGroups(std::span<const Graph> graphs, std::span<const GroupFile> files, Notes& notes) {
    std::set<std::string_view> used;
    bool needs_network = false;
    for (const Graph& graph : graphs) {
      Add(graph.declared, graph.path);
      for (const GroupUse& use : graph.uses) {
        used.insert(use.name);
        needs_network = needs_network || !use.dimensions.empty();
      }
    }
    // Other settings files may have the same shape.
    for (const GroupFile& file : files) {
      if (needs_network && !file.network.empty()) {
        SetNetwork(file);
      } else if (std::ranges::any_of(
                     file.groups, [&](const auto& group) { return used.contains(group.first); })) {
        Add(file.groups, file.path);
      } else {
        notes.Add(NoteId::kGroupFileUnused, fmt::format("Skipped {}: no node uses its groups.",
                                                        Printable(FileName(file.path))));
      }
    }
  }

  [[nodiscard]] bool empty() const { return by_name_.empty() && network_ == nullptr; }
  [[nodiscard]] int32_t last_rank() const { return last_rank_; }

  [[nodiscard]] Group GroupOf(const GroupUse& use, const Graph& graph) const {
    Group group{.name = use.name};
    const auto listed = by_name_.find(use.name);
    if (use.unlisted_size) {
      if (*use.unlisted_size > 0) group.size = use.unlisted_size;
    } else if (!use.name.empty() && listed != by_name_.end()) {
      group.members = listed->second.members;
    } else if (!use.dimensions.empty() && network_ != nullptr) {
      if (!graph.rank || *graph.rank >= RanksIn(network_->network)) {
        throw Error("{}: its name must be PREFIX.RANK.et, with one of the {} of {}", graph.path,
                    Plural(RanksIn(network_->network), "rank"), network_->path);
      }
      group.members = MembersAlong(network_->network, use.dimensions, *graph.rank);
    }
    if (!group.members.empty()) group.size = static_cast<int32_t>(group.members.size());
    return group;
  }

 private:
  struct Listing {
    std::vector<int32_t> members;
    std::string_view path;
  };

  void Add(const GroupMembers& groups, std::string_view path) {
    for (const auto& [name, members] : groups) {
      if (members.empty()) continue;
      const auto [entry, is_new] = by_name_.try_emplace(name, Listing{members, path});
      if (is_new) last_rank_ = std::max(last_rank_, std::ranges::max(members));
      if (entry->second.members == members) continue;
      throw Error("{} and {} give group \"{}\" different members; give the files of one job",
                  entry->second.path, path, Printable(name));
    }
  }

  void SetNetwork(const GroupFile& file) {
    if (network_ != nullptr && network_->network != file.network) {
      throw Error("{} and {} are different networks; give one of them", network_->path, file.path);
    }
    network_ = &file;
    last_rank_ = std::max(last_rank_, RanksIn(file.network) - 1);
  }

  std::map<std::string, Listing> by_name_;
  const GroupFile* network_ = nullptr;
  int32_t last_rank_ = 0;
};

// Borrows the graph's calls.
RankRecording EvidenceOf(Graph& graph, const ListedGroups& listed) {
  RankRecording rank{.path = graph.path,
                     .rank = graph.rank,
                     .world_size = graph.world_size,
                     .program = std::move(graph.program)};
  for (const GroupUse& use : graph.uses) {
    const Group& group = rank.groups.emplace_back(listed.GroupOf(use, graph));
    rank.hints.push_back(
        {.name_is_unique = !use.name.empty() && !use.unlisted_size && !group.size});
  }
  int32_t last_rank = std::max(listed.last_rank(), graph.rank.value_or(0));
  for (const Envelope& envelope : graph.envelopes) {
    last_rank = std::max(last_rank, envelope.peer_rank.value_or(0));
  }
  rank.least_world_size = last_rank + 1;
  return rank;
}

// The ranks that use a name are its members only if no rank's file is missing.
void RefuseUnlistedGroups(const Graph& graph, const RankRecording& rank, bool all_ranks_present) {
  for (size_t slot = 0; slot < graph.uses.size(); ++slot) {
    if (!rank.hints[slot].name_is_unique) continue;
    if (!graph.uses[slot].dimensions.empty()) {
      throw Error(
          "{}: a collective spans only some of the network's dimensions (involved_dim), so its "
          "ranks are unknown; give ASTRA-sim's network file too, which has a line such as "
          "npus_count: [ 4, 2 ]",
          graph.path);
    }
    if (all_ranks_present) continue;
    throw Error(
        "{0}: nothing lists the members of group \"{1}\"; give the group file too, which is JSON "
        "such as {{\"{1}\": [0, 1]}}, or the files of all ranks",
        rank.path, Printable(rank.groups[slot].name));
  }
}

void NoteAssumedSize(const ResolvedJob& job, Notes& notes) {
  if (job.size_is_known) {
    notes.Add(NoteId::kJobSizeInferred,
              fmt::format("Chakra files do not state the job's size; it is taken to be {} ranks, "
                          "the least that fits them.",
                          job.size));
  } else {
    notes.Add(NoteId::kJobSizeUnknown,
              "One Chakra file does not tell the size of its job or its groups; give the files of "
              "all ranks.");
  }
}

// A peer is a rank of the job, whichever group the node names.
void SetPeer(int32_t peer_rank, const ResolvedJob& job, Call& call, RankRecording& rank) {
  const Group& group = rank.groups[call.group_slot];
  call.peer = PositionInGroup(group, peer_rank);
  if (call.peer) return;
  const bool is_whole_job = group.name.empty() || (group.members.empty() && group.size == job.size);
  if (!is_whole_job) call.group_slot = GroupSlot(rank, {});
  call.peer = peer_rank;
}

void SetScaledOutput(int32_t group_size, Call& call) {
  if (!call.in_bytes || call.out_bytes) return;
  if (call.op == Op::kAllGather || call.op == Op::kGather) {
    call.out_bytes = std::min(*call.in_bytes, kMaxMessageBytes / group_size + 1) * group_size;
  } else if (call.op == Op::kReduceScatter || call.op == Op::kScatter) {
    call.out_bytes = *call.in_bytes / group_size;
  }
}

void FinishCalls(std::span<const Envelope> envelopes, const ResolvedJob& job, RankRecording& rank) {
  for (size_t index = 0; index < envelopes.size(); ++index) {
    Call& call = rank.program.calls[index];
    const Maybe<int32_t> peer_rank = envelopes[index].peer_rank;
    if (peer_rank && IsPointToPoint(call.op)) SetPeer(*peer_rank, job, call, rank);
    if (const Maybe<int32_t> size = SizeOf(rank.groups[call.group_slot], job)) {
      SetScaledOutput(*size, call);
    }
  }
}

}  // namespace

bool IsGroupFile(std::string_view text) {
  const size_t opening = SkipJsonSpace(text, 0);
  if (!text.substr(opening).starts_with('{')) return false;
  size_t at = ScanJsonValue(text, SkipJsonSpace(text, opening + 1)).end;
  for (const char expected : {':', '['}) {
    at = SkipJsonSpace(text, at);
    if (!text.substr(at++).starts_with(expected)) return false;
  }
  // What follows the first key is names and lists of numbers, whether or not it is well formed.
  bool in_name = false;
  bool in_list = true;
  for (const char c : text.substr(at)) {
    if (c == '"' && !in_list) in_name = !in_name;
    if (in_name) continue;
    if (c == '[' && in_list) return false;
    if (c == '[' || c == ']') in_list = c == '[';
    if (!Contains(in_list ? "[-0123456789, \t\r\n" : "]\":,} \t\r\n", {&c, 1})) return false;
  }
  return true;
}

GroupMembers ParseGroupFile(std::string_view text) {
  JsonParser parser;
  GroupMembers groups;
  for (const JsonValue group : parser.Parse(text).Object()) {
    if (!groups.try_emplace(std::string(group.key()), ReadRanks(group)).second) {
      throw Error("group \"{}\" is listed twice", Printable(group.key()));
    }
  }
  return groups;
}

// The values are a Python list around JSON: ['[{"pg_name": "0", "ranks": [], "group_size": 8}]'].
void ReadDeclaredGroups(std::string_view input_values, Graph& graph) {
  if (!input_values.starts_with("['[") || !input_values.ends_with("]']")) return;
  JsonParser parser;
  const JsonValue table = parser.TryParse(input_values.substr(2, input_values.size() - 4));
  for (Group& group : ReadGroupTable(table)) {
    // PyTorch lists no ranks for the whole job, and may shorten other lists beyond recovery.
    if (group.members.empty() && group.size && !Contains(input_values, "...")) {
      graph.world_size = group.size;
      group = StridedGroup(group.name, 0, 1, *group.size);
    }
    graph.declared[group.name] = std::move(group.members);
  }
}

ResolvedJob ResolveGroups(std::span<Graph> graphs, std::span<const GroupFile> files,
                          Recording& recording) {
  const ListedGroups listed(graphs, files, recording.notes);
  for (Graph& graph : graphs) recording.ranks.push_back(EvidenceOf(graph, listed));
  recording.groups_span_job = !listed.empty();
  // --rank-from-name does not apply: PREFIX.RANK.et is a stricter rule for the same names.
  const ResolvedJob job = ResolveJob(recording, {});
  if (job.size > 0 && !job.size_is_stated && listed.empty()) NoteAssumedSize(job, recording.notes);
  for (size_t index = 0; index < graphs.size(); ++index) {
    Graph& graph = graphs[index];
    RankRecording& rank = recording.ranks[index];
    if (job.size_is_known) RefuseUnlistedGroups(graph, rank, std::ssize(graphs) == job.size);
    FinishCalls(graph.envelopes, job, rank);
    graph.rank = rank.rank;
    graph.program = std::exchange(rank.program, {});
  }
  return job;
}

}  // namespace commreplay::chakra
