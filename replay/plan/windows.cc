#include "replay/plan/windows.h"

#include <span>
#include <utility>

namespace commreplay {
namespace {

// Each rank takes as many launches as fit, and then gives back all from the first whose operation
// some member has not taken.
class WindowCutter {
 public:
  WindowCutter(const Schedule& schedule, const LaunchesByRank& launches)
      : schedule_(schedule),
        launches_(launches),
        firsts_(launches.size()),
        ends_(launches.size()),
        taken_by_(schedule.operations.size()) {}

  [[nodiscard]] bool IsDone() const {
    for (size_t rank = 0; rank < launches_.size(); ++rank) {
      if (ends_[rank] < std::ssize(launches_[rank])) return false;
    }
    return true;
  }

  // By rank, the end of the next window.
  const std::vector<int32_t>& Cut(int64_t most_calls) {
    firsts_ = ends_;
    for (; ends_ == firsts_ && !IsDone(); most_calls *= 2) {
      std::vector<OperationId> taken;
      for (int32_t rank = 0; rank < std::ssize(launches_); ++rank) Take(rank, most_calls, taken);
      GiveBackIncomplete(taken);
    }
    return ends_;
  }

 private:
  [[nodiscard]] std::span<const OperationId> OperationsOf(int32_t rank, int32_t index) const {
    const Launch& launch = launches_[rank][index];
    return std::span(schedule_.operation_of[rank]).subspan(launch.first_call, launch.call_count());
  }

  void Take(int32_t rank, int64_t most_calls, std::vector<OperationId>& taken) {
    int64_t calls = 0;
    for (int32_t& end = ends_[rank]; end < std::ssize(launches_[rank]); ++end) {
      int32_t call = launches_[rank][end].first_call;
      for (const OperationId id : OperationsOf(rank, end)) {
        calls += CountNcclCalls(CallAt(schedule_.trace, {rank, call++}).op,
                                schedule_.operations[id].member_count);
      }
      if (calls > most_calls && end > firsts_[rank]) return;
      for (const OperationId id : OperationsOf(rank, end)) {
        if (taken_by_[id]++ == 0) taken.push_back(id);
      }
    }
  }

  void GiveBackIncomplete(std::span<const OperationId> taken) {
    std::vector<OperationId> incomplete;
    const auto give_back = [&](OperationId id) {
      if (std::exchange(taken_by_[id], 0) > 0) incomplete.push_back(id);
    };
    for (const OperationId id : taken) {
      if (taken_by_[id] < schedule_.operations[id].member_count) give_back(id);
    }
    while (!incomplete.empty()) {
      const Operation& operation = schedule_.operations[incomplete.back()];
      incomplete.pop_back();
      for (const auto [rank, call] : MembersOf(schedule_, operation)) {
        int32_t& end = ends_[rank];
        while (end > firsts_[rank] && launches_[rank][end - 1].end_call > call) {
          for (const OperationId id : OperationsOf(rank, --end)) give_back(id);
        }
      }
    }
  }

  const Schedule& schedule_;
  const LaunchesByRank& launches_;
  std::vector<int32_t> firsts_;  // These two are by rank: the launches of the present window.
  std::vector<int32_t> ends_;
  std::vector<int32_t> taken_by_;  // By operation, how many members have it in a window.
};

}  // namespace

std::vector<std::vector<int32_t>> CutIntoWindows(const Schedule& schedule,
                                                 const LaunchesByRank& launches,
                                                 int64_t most_calls) {
  std::vector<std::vector<int32_t>> window_ends(launches.size());
  WindowCutter cutter(schedule, launches);
  do {
    const std::vector<int32_t>& ends = cutter.Cut(most_calls);
    for (size_t rank = 0; rank < ends.size(); ++rank) window_ends[rank].push_back(ends[rank]);
  } while (!cutter.IsDone());
  return window_ends;
}

}  // namespace commreplay
