#include "trace/formats/chakra/groups.h"

#include <algorithm>
#include <set>

#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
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

// What all the files together say about the job.
class Job {
 public:
  Job(std::span<const Graph> graphs, std::span<const GroupFile> files, Notes& notes)
      : notes_(notes) {
    std::set<int32_t> ranks;
    for (const Graph& graph : graphs) {
      Define(graph.declared, graph.path);
      if (graph.world_size) world_size_ = graph.world_size;
      ranks.insert(graph.rank.value_or(0));
      for (const GroupUse& use : graph.uses) users_[use.name].insert(graph.rank.value_or(0));
      for (const Envelope& envelope : graph.envelopes) Include(envelope.peer_rank.value_or(0));
    }
    for (const GroupFile& file : files) DefineIfUsed(file);
    Include(*ranks.rbegin());
    // One file alone says nothing about the size of its job.
    size_is_assumed_ = !world_size_ && definitions_.empty();
    if (!world_size_ && (graphs.size() > 1 || !definitions_.empty())) world_size_ = least_size_;
    all_present_ = world_size_ == static_cast<int32_t>(ranks.size());
  }

  [[nodiscard]] Maybe<int32_t> world_size() const { return world_size_; }

  void NoteAssumedSize() const {
    if (!size_is_assumed_) return;
    notes_.Add(world_size_ ? NoteId::kJobSizeInferred : NoteId::kJobSizeUnknown,
               world_size_
                   ? fmt::format("Chakra files do not state the job's size; it is taken to "
                                 "be {} ranks, the least that fits them.",
                                 *world_size_)
                   : "One Chakra file does not tell the size of its job or its groups; give the "
                     "files of all ranks.");
  }

  // The whole job is left for Assemble() to list, once for all ranks.
  Group Resolve(const GroupUse& use, const Graph& graph) {
    Group group{.name = use.name};
    if (use.unlisted_size) {
      if (*use.unlisted_size > 0) group.size = use.unlisted_size;
      return group;
    }
    if (use.name.empty() || !world_size_) return {.name = use.name, .size = world_size_};
    if (!definitions_.contains(use.name)) DefineByUsers(use.name, graph);
    group.members = definitions_.at(use.name).members;
    group.size = static_cast<int32_t>(group.members.size());
    return group;
  }

 private:
  struct Definition {
    std::vector<int32_t> members;
    std::string_view path;
  };

  void Include(int32_t rank) { least_size_ = std::max(least_size_, rank + 1); }

  void Define(const GroupMembers& groups, std::string_view path) {
    for (const auto& [name, members] : groups) {
      if (members.empty()) continue;
      const auto [entry, is_new] = definitions_.try_emplace(name, Definition{members, path});
      if (is_new) Include(*std::max_element(members.begin(), members.end()));
      if (entry->second.members == members) continue;
      throw Error("{} and {} give group \"{}\" different members; give the files of one job",
                  entry->second.path, path, Printable(name));
    }
  }

  // Other settings files may have the same shape.
  void DefineIfUsed(const GroupFile& file) {
    if (std::any_of(file.groups.begin(), file.groups.end(),
                    [&](const auto& group) { return users_.contains(group.first); })) {
      Define(file.groups, file.path);
    } else {
      notes_.Add(NoteId::kGroupFileUnused, fmt::format("Skipped {}: no node uses its groups.",
                                                       Printable(FileName(file.path))));
    }
  }

  void DefineByUsers(const std::string& name, const Graph& graph) {
    if (!all_present_) {
      throw Error(
          "{}: nothing lists the members of group \"{}\"; give the group file too, which is JSON "
          "such as {{\"{}\": [0, 1]}}, or the files of all ranks",
          graph.path, Printable(name), Printable(name));
    }
    const std::set<int32_t>& users = users_.at(name);
    definitions_[name].members.assign(users.begin(), users.end());
    notes_.Add(NoteId::kMembersFromUsers,
               "A group that no group file lists is taken to be the ranks that use it.");
  }

  Notes& notes_;
  std::map<std::string, Definition> definitions_;
  std::map<std::string, std::set<int32_t>> users_;
  int32_t least_size_ = 1;
  Maybe<int32_t> world_size_;
  bool size_is_assumed_ = false;
  bool all_present_ = false;
};

// A peer is a rank of the job, whichever group the node names.
void SetPeer(int32_t peer_rank, Call& call, RankRecording& rank) {
  const Group& group = rank.groups[call.group_slot];
  call.peer = PositionInGroup(group, peer_rank);
  if (call.peer) return;
  if (!group.name.empty()) call.group_slot = GroupSlot(rank, {.size = rank.world_size});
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

Recording ResolveGroups(std::span<Graph> graphs, std::span<const GroupFile> files) {
  Recording recording;
  Job job(graphs, files, recording.notes);
  job.NoteAssumedSize();
  for (Graph& graph : graphs) {
    RankRecording rank{.path = graph.path,
                       .rank = graph.rank,
                       .world_size = graph.world_size ? graph.world_size : job.world_size()};
    for (const GroupUse& use : graph.uses) rank.groups.push_back(job.Resolve(use, graph));
    for (size_t index = 0; index < graph.envelopes.size(); ++index) {
      Call& call = graph.program.calls[index];
      const Maybe<int32_t> peer_rank = graph.envelopes[index].peer_rank;
      if (peer_rank && IsPointToPoint(call.op)) SetPeer(*peer_rank, call, rank);
      if (const auto size = rank.groups[call.group_slot].size) SetScaledOutput(*size, call);
    }
    recording.ranks.push_back(std::move(rank));
  }
  return recording;
}

}  // namespace commreplay::chakra
