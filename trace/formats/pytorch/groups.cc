#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/formats/common/printed_lists.h"
#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/tensor_parallel.h"

namespace commreplay {
namespace {

// The rank's declared groups, indexed.
struct Declared {
  std::map<std::string_view, const Group*> by_name;
  // The members of the rank's own groups of each size; none if those groups differ.
  std::map<int32_t, std::vector<int32_t>> members_by_size;
};

Declared IndexDeclared(const HostRank& rank) {
  Declared declared;
  for (const Group& group : rank.declared_groups) {
    if (!group.name.empty()) declared.by_name.try_emplace(group.name, &group);
    if (!group.size || !rank.rank || !PositionInGroup(group, *rank.rank)) continue;
    std::vector<int32_t>& members =
        declared.members_by_size.try_emplace(*group.size, group.members).first->second;
    if (members != group.members) members.clear();
  }
  return declared;
}

// From the surest source: a whole list, the declaration, the stride, and then a shortened list.
std::vector<int32_t> MembersFrom(const GroupFields& fields, const Group* declared,
                                 Maybe<int32_t> size) {
  const std::optional<PrintedList> printed = ParsePrintedList(fields.printed_ranks);
  if (printed && !printed->shortened && !printed->items.empty()) return MembersOf(*printed);
  if (declared != nullptr && !declared->members.empty() && declared->size == size) {
    return declared->members;
  }
  if (size && fields.first_rank >= 0 && fields.stride > 0 &&
      fields.first_rank + int64_t{fields.stride} * (*size - 1) < kMaxRanks) {
    return StridedGroup({}, fields.first_rank, fields.stride, *size).members;
  }
  return printed ? MembersOf(*printed, size) : std::vector<int32_t>();
}

Group StatedGroup(const HostRank& rank, const Declared& all_declared, const GroupFields& fields) {
  const auto named = rank.names_of_handles.find(fields.handle);
  Group group{.name = named == rank.names_of_handles.end() ? fields.name : named->second};
  const auto found = all_declared.by_name.find(group.name);
  const Group* declared = found == all_declared.by_name.end() ? nullptr : found->second;
  if (declared != nullptr) {
    group.size = declared->size;
    group.role = declared->role;
  }
  if (fields.size > 0) group.size = fields.size;
  group.members = MembersFrom(fields, declared, group.size);
  if (!group.members.empty() && !group.size) group.size = std::ssize(group.members);
  return group;
}

// What a call's buffers say about the size of its group.
Maybe<int32_t> ImpliedSize(const CallFields& fields) {
  if (fields.op == Op::kAllToAll && fields.splits) {
    const size_t shares = std::max(fields.splits->in.size(), fields.splits->out.size());
    return shares == 0 ? Maybe<int32_t>() : AsRank(static_cast<int64_t>(shares));
  }
  if (!fields.op) return {};
  return GroupSizeFromBuffers(*fields.op, fields.in_elements, fields.out_elements);
}

// Calls that are sure to share a group: those that state the same one, and else those on one
// stream, since the versions of PyTorch that do not state groups give each its own stream.
using Family = std::tuple<int32_t, int32_t, int32_t>;

Family FamilyOf(const HostCall& call) {
  if (call.fields.group) return {*call.fields.group, -1, -1};
  if (call.stream) return {-1, *call.stream, -1};
  return {-1, -1, ImpliedSize(call.fields).value_or(-1)};
}

// The size that all of a family's calls imply, or 0 if they disagree.
std::map<Family, int32_t> ImpliedSizes(const HostRank& rank) {
  std::map<Family, int32_t> sizes;
  for (const HostCall& call : rank.calls) {
    if (const Maybe<int32_t> size = ImpliedSize(call.fields)) {
      int32_t& common = sizes.try_emplace(FamilyOf(call), *size).first->second;
      if (common != *size) common = 0;
    }
  }
  return sizes;
}

bool ServesExperts(Library library) {
  return library == Library::kDeepEp || library == Library::kHybridEp ||
         library == Library::kNvshmem;
}

// The smallest of several neighbouring ranks, this one among them.
const Group* SmallestOfNeighbours(const HostRank& rank, std::span<const Group> groups) {
  const Group* smallest = nullptr;
  for (const Group& group : groups) {
    if (group.size.value_or(1) == 1 || Stride(group) != 1) continue;
    if (!rank.rank || !PositionInGroup(group, *rank.rank)) continue;
    if (smallest == nullptr || *group.size < *smallest->size) smallest = &group;
  }
  return smallest;
}

const Group* DeclaredFor(const HostRank& rank, GroupRole role) {
  const auto found = std::ranges::find_if(rank.declared_groups, [&](const Group& group) {
    return group.role == role && group.size.value_or(1) > 1 && rank.rank &&
           PositionInGroup(group, *rank.rank);
  });
  return found == rank.declared_groups.end() ? nullptr : &*found;
}

Group ExpertParallelGroup(const HostRank& rank) {
  const Group* declared = DeclaredFor(rank, GroupRole::kExpert);
  Group group = declared == nullptr ? Group{.size = rank.world_size} : *declared;
  group.role = GroupRole::kExpert;
  return group;
}

// Other libraries' reductions are those of tensor parallelism, whose ranks are neighbours. The
// evidence is a kernel's name, a group's description, the recorded collectives' groups, and the
// declared ones, in that order.
Group TensorParallelGroup(const HostRank& rank, const Declared& declared) {
  std::set<int32_t> used;
  for (const HostCall& call : rank.calls) {
    if (const Maybe<int32_t> size = call.fields.group_size;
        size && rank.world_size.value_or(*size) % *size == 0) {
      return rank.rank && rank.world_size ? StridedGroup({}, *rank.rank / *size * *size, 1, *size)
                                          : Group{.size = size};
    }
    if (call.fields.group && call.fields.op && !IsPointToPoint(*call.fields.op))
      used.insert(*call.fields.group);
  }
  std::vector<Group> recorded;
  recorded.reserve(used.size());
  for (const int32_t group : used)
    recorded.push_back(StatedGroup(rank, declared, rank.groups[group]));
  const Group* group = DeclaredFor(rank, GroupRole::kTensor);
  if (group == nullptr) group = SmallestOfNeighbours(rank, recorded);
  if (group == nullptr) group = SmallestOfNeighbours(rank, rank.declared_groups);
  return group == nullptr ? Group{.size = rank.world_size} : *group;
}

void NoteAssumedGroups(const HostRank& rank, int64_t calls, RankRecording& recording,
                       Notes& notes) {
  if (rank.world_size == 1) return;
  if (rank.declared_groups.empty()) {
    notes.Add(NoteId::kWholeJobAssumed,
              "Some calls' groups were not recorded, and are taken to be the whole job; a "
              "call on a smaller group may then seem not to match.",
              calls);
  } else if (std::any_of(rank.declared_groups.begin(), rank.declared_groups.end(),
                         [&](const Group& group) { return group.size != rank.world_size; })) {
    recording.groups_guessed = calls > 0;
    notes.Add(NoteId::kGroupsGuessed,
              "The job has subgroups, but some calls do not say which group they are on, as with "
              "gloo, and "
              "are taken to be on the whole job. Flight Recorder dumps name each call's group.",
              calls);
  }
}

// Most of its calls must be such, since a group that was not recorded may stand for several.
void MarkTensorParallelGroups(const HostRank& rank, std::span<const int32_t> slots,
                              RankRecording& recording) {
  std::vector<bool> is_such_site;
  is_such_site.reserve(rank.work.names.size());
  for (const std::string& name : rank.work.names)
    is_such_site.push_back(IsTensorParallelSite(name));
  std::map<int32_t, int64_t> majorities;  // By slot.
  for (size_t call = 0; call < slots.size(); ++call) {
    majorities[slots[call]] += is_such_site.at(rank.calls[call].place.site) ? 1 : -1;
  }
  for (const auto& [slot, majority] : majorities) {
    GroupRole& role = recording.groups[slot].role;
    if (majority > 0 && role == GroupRole::kUnknown) role = GroupRole::kTensor;
  }
}

class GroupAssigner {
 public:
  GroupAssigner(const HostRank& rank, RankRecording& recording)
      : rank_(rank),
        recording_(recording),
        declared_(IndexDeclared(rank)),
        implied_sizes_(ImpliedSizes(rank)) {}

  struct Slot {
    int32_t number = 0;
    bool is_assumed = false;
  };

  Slot SlotOf(const HostCall& call) {
    if (call.fields.library != Library::kBackend) return {LibrarysSlot(call.fields.library)};
    const Family family = FamilyOf(call);
    const auto common = implied_sizes_.find(family);
    int32_t size = common == implied_sizes_.end() ? 0 : common->second;
    if (size == 0 && !call.fields.group) size = ImpliedSize(call.fields).value_or(0);
    const auto [entry, is_new] = slots_.try_emplace({family, size});
    if (is_new) entry->second = NewSlot(call.fields.group, size);
    return entry->second;
  }

 private:
  // A library has its own communicator, so its calls do not queue behind torch.distributed's.
  int32_t LibrarysSlot(Library library) {
    const auto [slot, is_new] = library_slots_.try_emplace(library);
    if (!is_new) return slot->second;
    Group group =
        ServesExperts(library) ? ExpertParallelGroup(rank_) : TensorParallelGroup(rank_, declared_);
    // A CUDA graph may hold any group's calls.
    if (BypassesNccl(library) && !ServesExperts(library)) group.role = GroupRole::kTensor;
    group.name = Name(library);
    return slot->second = GroupSlot(recording_, group);
  }

  Slot NewSlot(Maybe<int32_t> stated, int32_t implied_size) {
    Group group = stated ? StatedGroup(rank_, declared_, rank_.groups[*stated]) : Group();
    if (!group.size && implied_size > 0) group.size = implied_size;
    const bool is_assumed = !group.size;
    if (is_assumed) group.size = rank_.world_size;
    if (group.name.empty() && group.members.empty() && group.size &&
        group.size != rank_.world_size) {
      group.members = declared_.members_by_size[*group.size];
    }
    // A handle differs from rank to rank, but the order of first use does not.
    if (stated && group.name.empty()) {
      group.name = fmt::format("unnamed {}", ++unnamed_[{group.size.value_or(0), group.members}]);
    }
    return {GroupSlot(recording_, group), is_assumed};
  }

  const HostRank& rank_;
  RankRecording& recording_;
  Declared declared_;
  std::map<Family, int32_t> implied_sizes_;
  std::map<std::pair<Family, int32_t>, Slot> slots_;
  std::map<Library, int32_t> library_slots_;
  std::map<std::pair<int32_t, std::vector<int32_t>>, int> unnamed_;
};

}  // namespace

std::vector<int32_t> AssignGroups(const HostRank& rank, RankRecording& recording, Notes& notes) {
  GroupAssigner assigner(rank, recording);
  std::vector<int32_t> slots;
  int64_t assumed = 0;
  std::map<Library, std::pair<int32_t, int64_t>> of_libraries;  // Each one's slot and calls.
  for (const HostCall& call : rank.calls) {
    const GroupAssigner::Slot slot = assigner.SlotOf(call);
    slots.push_back(slot.number);
    if (call.fields.library != Library::kBackend && rank.world_size != 2) {
      ++of_libraries.try_emplace(call.fields.library, slot.number, 0).first->second.second;
    }
    // A call on one rank launches no kernel, so in a job of two a kernel settles the group.
    assumed += slot.is_assumed && !(call.launched && rank.world_size == 2) ? 1 : 0;
  }
  MarkTensorParallelGroups(rank, slots, recording);
  NoteAssumedGroups(rank, assumed, recording, notes);
  for (const auto& [library, calls] : of_libraries) {
    const Maybe<int32_t> size = recording.groups[calls.first].size;
    const bool is_whole_job = !size || size == rank.world_size;
    notes.Add(
        NoteId::kLibraryGroupAssumed,
        fmt::format("Calls through {} do not name their group, which is taken to be {}.",
                    Describe(library),
                    is_whole_job ? "the whole job" : fmt::format("{} neighbouring ranks", *size)),
        calls.second);
  }
  return slots;
}

Maybe<int32_t> RankFromCalls(const HostRank& rank) {
  const Declared declared = IndexDeclared(rank);
  std::vector<bool> tried(rank.groups.size());
  for (const HostCall& call : rank.calls) {
    const CallFields& fields = call.fields;
    if (!fields.group || !fields.own_position || tried[*fields.group]) continue;
    tried[*fields.group] = true;
    const Group group = StatedGroup(rank, declared, rank.groups[*fields.group]);
    if (*fields.own_position < std::ssize(group.members))
      return group.members[*fields.own_position];
    if (group.size && group.size == rank.world_size) return fields.own_position;
  }
  return {};
}

}  // namespace commreplay
