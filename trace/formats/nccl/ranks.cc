#include "trace/formats/nccl/ranks.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Gives each communicator the name of its group, which is equal on all members. Without an id, the
// best guess is that ranks create communicators of one size in the same order.
void NameGroups(NcclRank& rank) {
  std::map<std::string, int> earlier;
  for (const Communicator& communicator : rank.communicators) {
    std::string name = communicator.id;
    if (name.empty()) name = communicator.size ? fmt::format("size {}", *communicator.size) : "?";
    if (const int repeats = earlier[name]++; repeats > 0) name += fmt::format(" #{}", repeats + 1);
    rank.recording.groups.push_back({.name = std::move(name), .size = communicator.size});
  }
}

int32_t LargestSize(std::span<const NcclRank> ranks) {
  int32_t largest = 0;
  for (const NcclRank& rank : ranks) {
    for (const Communicator& communicator : rank.communicators) {
      largest = std::max(largest, communicator.size.value_or(0));
    }
  }
  return largest;
}

// Each rank's place in a communicator of this size: where it has several, the most widely used.
std::vector<const Communicator*> PlacesIn(std::span<const NcclRank> ranks, int32_t size) {
  std::map<std::string_view, std::pair<int, int>> popularity;
  for (const NcclRank& rank : ranks) {
    for (const Group& group : rank.recording.groups) {
      const int earliness = -static_cast<int>(popularity.size());
      ++popularity.try_emplace(group.name, 0, earliness).first->second.first;
    }
  }
  std::vector<const Communicator*> places;
  for (const NcclRank& rank : ranks) {
    const Communicator* place = nullptr;
    std::pair<int, int> best;
    for (size_t slot = 0; slot < rank.communicators.size(); ++slot) {
      const Communicator& communicator = rank.communicators[slot];
      const std::pair<int, int> score = popularity[rank.recording.groups[slot].name];
      if (communicator.size != size || !communicator.position || score <= best) continue;
      place = &communicator;
      best = score;
    }
    places.push_back(place);
  }
  return places;
}

// False if the largest communicator cannot be the whole job.
bool NumberAsLargest(std::span<NcclRank> ranks, int32_t size) {
  const std::vector<const Communicator*> places = PlacesIn(ranks, size);
  std::map<int32_t, const Communicator*> holders;
  for (const Communicator* place : places) {
    if (place == nullptr) continue;
    const auto [holder, is_new] = holders.emplace(*place->position, place);
    // Two holders of one place in one communicator are copies, which Assemble() refuses.
    if (!is_new && (place->id.empty() || place->id != holder->second->id)) return false;
  }
  if (std::count(places.begin(), places.end(), nullptr) + std::ssize(holders) > size) return false;
  for (size_t index = 0; index < ranks.size(); ++index) {
    if (places[index] != nullptr) ranks[index].recording.rank = places[index]->position;
  }
  return true;
}

[[noreturn]] void RefuseSharedGpu(const NcclRank& first, const NcclRank& second) {
  const bool may_be_rotated =
      first.pid == second.pid && first.recording.path != second.recording.path;
  throw Error(
      "{} (process {}) and {} (process {}) use the same GPU of {}, so they are from two runs or "
      "are copies; give the logs of one run, each once{}",
      first.recording.path, first.pid, second.recording.path, second.pid,
      Printable(second.recording.host),
      may_be_rotated
          ? ". If they are parts of one log, join them with cat, the oldest first; if they are "
            "from containers with one host name, log with NCCL_DEBUG_SUBSYS=INIT,COLL"
          : "");
}

void RefuseSeveralRuns(std::span<const NcclRank> ranks) {
  std::map<std::pair<std::string_view, std::string_view>, const NcclRank*> by_bus;
  std::map<std::tuple<std::string_view, int64_t, int32_t>, const NcclRank*> by_process;
  for (const NcclRank& rank : ranks) {
    const std::string_view host = rank.recording.host;
    // Only one part of a rotated log may have the bus id.
    const NcclRank& twin =
        *by_process.try_emplace({host, rank.pid, rank.device}, &rank).first->second;
    if (&twin != &rank && (twin.bus_id.empty() || rank.bus_id.empty())) RefuseSharedGpu(twin, rank);
    if (rank.bus_id.empty()) continue;
    const auto [user, is_new] = by_bus.try_emplace({host, rank.bus_id}, &rank);
    if (!is_new) RefuseSharedGpu(*user->second, rank);
  }
}

// Whether the ranks fall into sets that share no communicator. Where ids are missing, the only
// sign is that no communicator is large enough for all.
bool MayBeSeveralJobs(std::span<const NcclRank> ranks) {
  std::vector<size_t> leaders(ranks.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t index) {
    while (leaders[index] != index) index = leaders[index] = leaders[leaders[index]];
    return index;
  };
  std::map<std::string_view, size_t> first_members;
  size_t sets = ranks.size();
  bool lacks_ids = false;
  for (size_t index = 0; index < ranks.size(); ++index) {
    for (const Communicator& communicator : ranks[index].communicators) {
      lacks_ids = lacks_ids || communicator.id.empty();
      if (communicator.id.empty()) continue;
      const size_t own = leader_of(index);
      const size_t other =
          leader_of(first_members.try_emplace(communicator.id, index).first->second);
      if (own != other) --sets;
      leaders[own] = other;
    }
  }
  const int32_t largest = LargestSize(ranks);
  return sets > 1 && (!lacks_ids || (largest > 0 && std::ssize(ranks) > largest));
}

// Gives the free numbers to the ranks that have none, in the order that launchers use.
int64_t NumberTheRest(std::span<NcclRank> ranks) {
  std::set<int32_t> taken;
  std::vector<NcclRank*> rest;
  for (NcclRank& rank : ranks) {
    if (rank.recording.rank) {
      taken.insert(*rank.recording.rank);
    } else {
      rest.push_back(&rank);
    }
  }
  const auto order = [](const NcclRank* rank) {
    const std::string_view host = rank->recording.host;
    return std::tuple(host.size(), host, rank->device, rank->pid);  // node9 comes before node10.
  };
  std::sort(rest.begin(), rest.end(), [&](auto* a, auto* b) { return order(a) < order(b); });
  int32_t next = 0;
  for (NcclRank* rank : rest) {
    while (taken.contains(next)) ++next;
    rank->recording.rank = next++;
  }
  return std::ssize(rest);
}

// Returns the world size.
int32_t NumberRanks(std::span<NcclRank> ranks, const ReadOptions& options, Notes& notes) {
  const int32_t largest = LargestSize(ranks);
  if (options.rank_from_name) {
    for (NcclRank& rank : ranks) {
      rank.recording.rank = RankFromFileName(rank.recording.path).value_or(0);  // Or it is refused.
    }
  } else {
    const bool largest_is_job = NumberAsLargest(ranks, largest);
    // Ranks may share a GPU if a communicator vouches for them; nothing vouches for these.
    const auto is_anonymous = [](const NcclRank& rank) {
      return !rank.recording.rank && rank.bus_id.empty();
    };
    if (!largest_is_job || std::any_of(ranks.begin(), ranks.end(), is_anonymous)) {
      RefuseSeveralRuns(ranks);
    }
    notes.Add(NoteId::kRanksNumberedByHost,
              "Ranks with no recorded place in a communicator of the whole job are numbered by "
              "host, device and process id; --rank-from-name takes the files' names instead.",
              NumberTheRest(ranks));
  }
  int32_t world_size = largest;
  for (const NcclRank& rank : ranks) world_size = std::max(world_size, *rank.recording.rank + 1);
  if (world_size == largest && std::ssize(ranks) < largest) {
    notes.Add(NoteId::kLargestCommunicatorIsJob,
              "The largest communicator is taken to be the whole job.");
  }
  return world_size;
}

// A rank's use of a communicator in which its position is known.
struct Seat {
  int32_t rank = 0;
  int32_t position = 0;
  bool has_id = false;
  Group* group = nullptr;
};

// Empty unless the seats are exactly one communicator's.
std::vector<int32_t> MembersIfAllSeated(std::span<const Seat> seats, int32_t size) {
  if (std::ssize(seats) != size) return {};
  std::vector<int32_t> members(size, -1);
  for (const Seat& seat : seats) members[seat.position] = seat.rank;
  if (std::find(members.begin(), members.end(), -1) != members.end()) return {};
  return members;
}

// The spacings at which groups of this size cover the job and put each rank in its position.
std::vector<int32_t> FittingStrides(std::span<const Seat> seats, int32_t size, int32_t world_size) {
  std::vector<int32_t> strides;
  for (int32_t stride = 1; stride <= world_size / size; ++stride) {
    if (world_size % (stride * size) != 0) continue;
    const auto first_member = [&](const Seat& seat) { return seat.rank - seat.position * stride; };
    const bool fits = std::all_of(seats.begin(), seats.end(), [&](const Seat& seat) {
      return seat.rank / stride % size == seat.position &&
             (!seat.has_id || first_member(seat) == first_member(seats.front()));
    });
    if (fits) strides.push_back(stride);
  }
  return strides;
}

void FindMembers(std::span<const Seat> seats, int32_t size, int32_t world_size, Notes& notes) {
  const bool in_rank_order = std::all_of(
      seats.begin(), seats.end(), [](const Seat& seat) { return seat.rank == seat.position; });
  // The size says it all, and thousands of ranks need not each hold a list.
  if (size == 1 || (size == world_size && in_rank_order)) return;
  if (const std::vector<int32_t> members = MembersIfAllSeated(seats, size); !members.empty()) {
    for (const Seat& seat : seats) seat.group->members = members;
    return;
  }
  const std::vector<int32_t> strides = FittingStrides(seats, size, world_size);
  // Left without members, a group is run as neighbours, and reported without a stride.
  if (strides.empty() || (strides.size() > 1 && strides.front() == 1)) return;
  for (const Seat& seat : seats) {
    const int32_t first = seat.rank - seat.position * strides.front();
    seat.group->members = StridedGroup("", first, strides.front(), size).members;
  }
  notes.Add(NoteId::kMembersAssumed,
            "Communicators whose members were not all recorded are taken to be evenly spaced "
            "ranks that fit the recorded positions.");
}

void FindAllMembers(std::span<NcclRank> ranks, int32_t world_size, Notes& notes) {
  std::map<std::pair<std::string_view, int32_t>, std::vector<Seat>> seats;
  int64_t matched_by_order = 0;
  for (NcclRank& rank : ranks) {
    std::vector<bool> used(rank.communicators.size(), false);
    for (const Call& call : rank.recording.program.calls) used[call.group_slot] = true;
    for (size_t slot = 0; slot < used.size(); ++slot) {
      const Communicator& communicator = rank.communicators[slot];
      Group& group = rank.recording.groups[slot];
      if (used[slot] && communicator.id.empty() && used.size() > 1) ++matched_by_order;
      if (!communicator.position || !group.size) continue;
      seats[{group.name, *group.size}].push_back(
          {*rank.recording.rank, *communicator.position, !communicator.id.empty(), &group});
    }
  }
  for (const auto& [key, of_one] : seats) FindMembers(of_one, key.second, world_size, notes);
  notes.Add(NoteId::kCommunicatorsMatchedByOrder,
            "Communicators without a recorded id are matched across ranks by size and by order of "
            "appearance.",
            ranks.size() > 1 ? matched_by_order : 0);
}

}  // namespace

Recording PlaceRanks(std::vector<NcclRank> ranks, Notes notes, const ReadOptions& options) {
  Recording recording{.notes = std::move(notes)};
  if (std::all_of(ranks.begin(), ranks.end(),
                  [](const NcclRank& rank) { return rank.recording.program.calls.empty(); })) {
    return recording;
  }
  const int32_t largest = LargestSize(ranks);
  const size_t idle_processes = std::erase_if(ranks, [&](const NcclRank& rank) {
    return rank.recording.program.calls.empty() && LargestSize({&rank, 1}) < largest;
  });
  recording.notes.Add(
      NoteId::kIdleProcesses,
      "Skipped processes that make no call and are not in the largest communicator.",
      static_cast<int64_t>(idle_processes));
  for (NcclRank& rank : ranks) NameGroups(rank);
  const int32_t world_size = NumberRanks(ranks, options, recording.notes);
  recording.notes.Add(NoteId::kDisjointRankSets,
                      "The ranks fall into sets that share no recorded communicator. If these are "
                      "several runs, as after a requeue, they are counted as one larger job; give "
                      "the logs of one run.",
                      MayBeSeveralJobs(ranks) ? 1 : 0);
  FindAllMembers(ranks, world_size, recording.notes);
  for (NcclRank& rank : ranks) {
    if (LargestSize({&rank, 1}) > 0) rank.recording.world_size = world_size;
    recording.ranks.push_back(std::move(rank.recording));
  }
  return recording;
}

}  // namespace commreplay
