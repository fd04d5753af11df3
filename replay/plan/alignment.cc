#include "replay/plan/alignment.h"

#include <utility>

namespace commreplay {
namespace {

// Plays a drained pass without times, and gives up a meeting whenever nothing else can move.
class AlignmentCheck {
 public:
  AlignmentCheck(const Schedule& schedule, const LaunchesByRank& launches)
      : schedule_(schedule),
        launches_(launches),
        ranks_(launches.size()),
        arrived_(schedule.operations.size()),
        started_(schedule.operations.size()),
        aligned_(schedule.operations.size(), true) {}

  std::vector<bool> Run() && {
    for (int32_t rank = 0; rank < std::ssize(ranks_); ++rank) Arrive(rank);
    do {
      while (!woken_.empty()) {
        const int32_t rank = woken_.back();
        woken_.pop_back();
        Advance(rank);
      }
      for (const int32_t rank : std::exchange(awaited_, {})) GiveUpMeetings(rank);
    } while (!woken_.empty());
    return std::move(aligned_);
  }

 private:
  struct Rank {
    size_t launch = 0;
    bool has_started = false;
    bool is_awaited = false;  // All members have come to one of its operations.
    size_t ready = 0;         // So many of its operations are known not to hold it back.
  };

  // Those of the rank's current launch; none once it is through.
  [[nodiscard]] std::span<const OperationId> OperationsOf(int32_t rank) const {
    if (ranks_[rank].launch == launches_[rank].size()) return {};
    const Launch& launch = launches_[rank][ranks_[rank].launch];
    return std::span(schedule_.operation_of[rank])
        .subspan(launch.first_call, launch.end_call - launch.first_call);
  }

  [[nodiscard]] bool All(const std::vector<int32_t>& members, OperationId operation) const {
    return members[operation] == schedule_.operations[operation].member_count;
  }

  void WakeMembers(OperationId operation) {
    for (const CallRef member : MembersOf(schedule_, schedule_.operations[operation])) {
      woken_.push_back(member.rank_index);
    }
  }

  void Start(int32_t rank) {
    for (const OperationId operation : OperationsOf(rank)) {
      ++started_[operation];
      if (All(started_, operation)) WakeMembers(operation);
    }
    woken_.push_back(rank);
  }

  void Arrive(int32_t rank) {
    for (const OperationId operation : OperationsOf(rank)) {
      ++arrived_[operation];
      if (!All(arrived_, operation)) continue;
      for (const CallRef member : MembersOf(schedule_, schedule_.operations[operation])) {
        woken_.push_back(member.rank_index);
        if (!std::exchange(ranks_[member.rank_index].is_awaited, true)) {
          awaited_.push_back(member.rank_index);
        }
      }
    }
    woken_.push_back(rank);
  }

  void Advance(int32_t rank) {
    const std::span<const OperationId> operations = OperationsOf(rank);
    Rank& state = ranks_[rank];
    const auto is_ready = [&](OperationId operation) {
      return state.has_started ? All(started_, operation)
                               : !aligned_[operation] || All(arrived_, operation);
    };
    while (state.ready < operations.size() && is_ready(operations[state.ready])) ++state.ready;
    if (operations.empty() || state.ready < operations.size()) return;
    if (state.has_started) {
      state = {.launch = state.launch + 1};
      Arrive(rank);
    } else {
      state.has_started = true;
      state.ready = 0;
      Start(rank);
    }
  }

  // If the rank holds up an operation whose members are all there, it stops waiting for the rest.
  void GiveUpMeetings(int32_t rank) {
    if (ranks_[rank].has_started || !std::exchange(ranks_[rank].is_awaited, false)) return;
    for (const OperationId operation : OperationsOf(rank)) {
      if (All(arrived_, operation)) continue;
      aligned_[operation] = false;
      WakeMembers(operation);
    }
  }

  const Schedule& schedule_;
  const LaunchesByRank& launches_;
  std::vector<Rank> ranks_;
  std::vector<int32_t> woken_;
  std::vector<int32_t> awaited_;  // Ranks that may have become so since the last standstill.
  std::vector<int32_t> arrived_;  // These three are by operation.
  std::vector<int32_t> started_;
  std::vector<bool> aligned_;
};

}  // namespace

std::vector<bool> FindAlignable(const Schedule& schedule, const LaunchesByRank& launches) {
  return AlignmentCheck(schedule, launches).Run();
}

}  // namespace commreplay
