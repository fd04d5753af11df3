#include "replay/plan/alignment.h"

#include <algorithm>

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
      for (int32_t rank = 0; rank < std::ssize(ranks_); ++rank) GiveUpMeetings(rank);
    } while (!woken_.empty());
    return std::move(aligned_);
  }

 private:
  struct Rank {
    size_t launch = 0;
    bool has_started = false;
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

  void Count(std::vector<int32_t>& members, int32_t rank) {
    for (const OperationId operation : OperationsOf(rank)) {
      ++members[operation];
      if (All(members, operation)) WakeMembers(operation);
    }
    woken_.push_back(rank);
  }

  void Arrive(int32_t rank) { Count(arrived_, rank); }

  void Advance(int32_t rank) {
    const std::span<const OperationId> operations = OperationsOf(rank);
    Rank& state = ranks_[rank];
    const auto is_ready = [&](OperationId operation) {
      return state.has_started ? All(started_, operation)
                               : !aligned_[operation] || All(arrived_, operation);
    };
    if (operations.empty() || !std::all_of(operations.begin(), operations.end(), is_ready)) return;
    if (state.has_started) {
      state = {.launch = state.launch + 1};
      Arrive(rank);
    } else {
      state.has_started = true;
      Count(started_, rank);
    }
  }

  // If the rank holds up an operation whose members are all there, it stops waiting for the rest.
  void GiveUpMeetings(int32_t rank) {
    const std::span<const OperationId> operations = OperationsOf(rank);
    const auto has_met = [&](OperationId operation) { return All(arrived_, operation); };
    if (ranks_[rank].has_started || std::none_of(operations.begin(), operations.end(), has_met)) {
      return;
    }
    for (const OperationId operation : operations) {
      if (has_met(operation)) continue;
      aligned_[operation] = false;
      WakeMembers(operation);
    }
  }

  const Schedule& schedule_;
  const LaunchesByRank& launches_;
  std::vector<Rank> ranks_;
  std::vector<int32_t> woken_;
  std::vector<int32_t> arrived_;  // These three are by operation.
  std::vector<int32_t> started_;
  std::vector<bool> aligned_;
};

}  // namespace

std::vector<bool> FindAlignable(const Schedule& schedule, const LaunchesByRank& launches) {
  return AlignmentCheck(schedule, launches).Run();
}

}  // namespace commreplay
