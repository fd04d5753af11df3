#include "trace/formats/common/communicators.h"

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

// Sets of ranks that belong together, by their indices.
class RankSets {
 public:
  explicit RankSets(size_t ranks) : leaders_(ranks) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  void Join(size_t a, size_t b) {
    const size_t leader = LeaderOf(b);
    leaders_[LeaderOf(a)] = leader;
  }

  std::optional<size_t> OneApartFromTheFirst() {
    for (size_t index = leaders_.size(); index-- > 1;) {
      if (LeaderOf(index) != LeaderOf(0)) return index;
    }
    return std::nullopt;
  }

 private:
  size_t LeaderOf(size_t index) {
    while (leaders_[index] != index) index = leaders_[index] = leaders_[leaders_[index]];
    return index;
  }

  std::vector<size_t> leaders_;
};

// Where ids are missing, a communicator that is large enough for all ranks is taken to hold them.
RankSets SetsThatCommunicate(std::span<const NcclRank> ranks) {
  RankSets sets(ranks.size());
  std::map<std::string_view, size_t> first_members;
  bool lacks_ids = false;
  for (size_t index = 0; index < ranks.size(); ++index) {
    for (const Communicator& communicator : ranks[index].communicators) {
      lacks_ids = lacks_ids || communicator.id.empty();
      if (communicator.id.empty()) continue;
      sets.Join(index, first_members.try_emplace(communicator.id, index).first->second);
    }
  }
  const int32_t largest = LargestSize(ranks);
  if (lacks_ids && (largest == 0 || std::ssize(ranks) <= largest)) {
    for (size_t index = 1; index < ranks.size(); ++index) sets.Join(index, 0);
  }
  return sets;
}

// A second run on a host would have the first one's GPUs. Where bus ids are known,
// RefuseSeveralRuns has ruled that out; elsewhere the devices' numbers must.
void JoinRanksOfAHost(std::span<const NcclRank> ranks, RankSets& sets) {
  std::map<std::string_view, std::vector<size_t>> by_host;
  for (size_t index = 0; index < ranks.size(); ++index) {
    by_host[ranks[index].recording.host].push_back(index);
  }
  for (auto& [host, indices] : by_host) {
    std::set<int32_t> devices;
    for (const size_t index : indices) devices.insert(ranks[index].device);
    if (devices.size() < indices.size()) {
      std::erase_if(indices, [&](size_t index) { return ranks[index].bus_id.empty(); });
    }
    for (const size_t index : indices) sets.Join(index, indices.front());
  }
}

void JoinRanksThatLivedTogether(std::span<const NcclRank> ranks, RankSets& sets) {
  std::vector<std::tuple<std::string_view, int64_t, int64_t, size_t>> lives;
  for (size_t index = 0; index < ranks.size(); ++index) {
    if (const std::optional<Lifetime>& life = ranks[index].lifetime) {
      lives.emplace_back(life->axis, life->first, life->last, index);
    }
  }
  std::ranges::sort(lives);
  for (size_t at = 1; at < lives.size(); ++at) {
    const auto& [earlier_axis, earlier_first, earlier_last, earlier] = lives[at - 1];
    auto& [axis, first, last, index] = lives[at];
    if (axis != earlier_axis || first > earlier_last) continue;
    sets.Join(index, earlier);
    last = std::max(last, earlier_last);
  }
}

// A requeued job leaves both runs in one log or folder, where they look like one larger job.
void RefuseUnrelatedRanks(std::span<const NcclRank> ranks, RankSets sets) {
  if (!ranks.front().lifetime) return;
  JoinRanksOfAHost(ranks, sets);
  JoinRanksThatLivedTogether(ranks, sets);
  const std::optional<size_t> other = sets.OneApartFromTheFirst();
  if (!other) return;
  const auto name = [](const NcclRank& rank) {
    return fmt::format("{} (process {} of {})", rank.recording.path, rank.pid,
                       Printable(rank.recording.host));
  };
  throw Error(
      "{} and {} may be from two runs, as after a requeue: no recorded communicator joins them, "
      "and nothing shows that they ran at the same time; give the logs of one run, or read them "
      "as one job with --salvage",
      name(ranks.front()), name(ranks[*other]));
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

void NumberRanks(std::span<NcclRank> ranks, int32_t largest, Notes& notes) {
  const bool largest_is_job = NumberAsLargest(ranks, largest);
  // Ranks may share a GPU if their positions tell them apart, which these lack.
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

// The communicators without an id that calls use, where a rank has several.
int64_t CountMatchedByOrder(std::span<const NcclRank> ranks) {
  int64_t count = 0;
  for (const NcclRank& rank : ranks) {
    const std::vector<bool> used = UsedSlots(rank.recording.program, rank.communicators.size());
    for (size_t slot = 0; slot < used.size(); ++slot) {
      if (used[slot] && rank.communicators[slot].id.empty() && used.size() > 1) ++count;
    }
  }
  return count;
}

}  // namespace

void NameGroups(NcclRank& rank) {
  std::map<std::string, int> earlier;
  for (const Communicator& communicator : rank.communicators) {
    std::string name = communicator.id;
    if (name.empty()) name = communicator.size ? fmt::format("size {}", *communicator.size) : "?";
    if (const int repeats = earlier[name]++; repeats > 0) name += fmt::format(" #{}", repeats + 1);
    rank.recording.groups.push_back({.name = std::move(name), .size = communicator.size});
    rank.recording.hints.push_back({.name_is_unique = communicator.size && !communicator.id.empty(),
                                    .position = communicator.position});
  }
}

Recording PlaceRanks(std::vector<NcclRank> ranks, Notes notes, const ReadOptions& options) {
  Recording recording{.notes = std::move(notes)};
  if (std::all_of(ranks.begin(), ranks.end(),
                  [](const NcclRank& rank) { return rank.recording.program.calls.empty(); })) {
    return recording;
  }
  if (std::ranges::all_of(ranks,
                          [](const NcclRank& own) { return own.recording.rank.has_value(); })) {
    for (NcclRank& rank : ranks) {
      NameGroups(rank);
      recording.ranks.push_back(std::move(rank.recording));
    }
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
  if (!options.rank_from_name) NumberRanks(ranks, largest, recording.notes);
  const bool names_a_higher_rank =
      options.rank_from_name && std::any_of(ranks.begin(), ranks.end(), [&](const NcclRank& rank) {
        return RankFromFileName(rank.recording.path).value_or(0) >= largest;
      });
  recording.notes.Add(NoteId::kLargestCommunicatorIsJob,
                      "The largest communicator is taken to be the whole job.",
                      std::ssize(ranks) < largest && !names_a_higher_rank ? 1 : 0);
  RankSets sets = SetsThatCommunicate(ranks);
  if (!options.salvage && !options.rank_from_name) RefuseUnrelatedRanks(ranks, sets);
  recording.notes.Add(NoteId::kDisjointRankSets,
                      "The ranks fall into sets that share no recorded communicator. If these are "
                      "several runs, as after a requeue, they are counted as one larger job; give "
                      "the logs of one run.",
                      sets.OneApartFromTheFirst() ? 1 : 0);
  recording.notes.Add(NoteId::kCommunicatorsMatchedByOrder,
                      "Communicators without a recorded id are matched across ranks by size and by "
                      "order of appearance.",
                      ranks.size() > 1 ? CountMatchedByOrder(ranks) : 0);
  recording.groups_span_job = true;
  for (NcclRank& rank : ranks) recording.ranks.push_back(std::move(rank.recording));
  return recording;
}

}  // namespace commreplay
