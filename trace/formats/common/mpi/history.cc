#include "trace/formats/common/mpi/history.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <set>
#include <tuple>
#include <utility>

namespace commreplay::mpi_recording {
namespace {

// Between hosts, times alone do not prove that a send was buffered. MPIs buffer at least this much.
constexpr int64_t kEagerBytes = 8 << 10;

// A post, or the end of a wait.
struct Moment {
  int64_t time_ns = 0;
  int32_t call = 0;
  bool is_wait = false;

  friend auto operator<=>(const Moment&, const Moment&) = default;
};

std::vector<Moment> MomentsOf(const Process& process) {
  std::vector<Moment> moments;
  moments.reserve(2 * process.calls.size());
  for (int32_t index = 0; index < std::ssize(process.calls); ++index) {
    const MpiCall& call = process.calls[index];
    moments.push_back({call.start_ns, index, false});
    if (call.completed_ns) moments.push_back({*call.completed_ns, index, true});
  }
  std::ranges::sort(moments);
  return moments;
}

class Player {
 public:
  Player(std::span<const Process> processes, std::span<const MpiOperation> operations)
      : processes_(processes),
        operations_(operations),
        posts_(operations.size()),
        next_(processes.size()),
        histories_(processes.size()) {
    for (const Process& process : processes) moments_.push_back(MomentsOf(process));
  }

  std::vector<std::vector<Event>> Play() && {
    for (int32_t process = 0; process < std::ssize(processes_); ++process) Schedule(process);
    while (!ready_.empty() || !blocked_.empty()) {
      if (ready_.empty()) {  // Yet the job went on, so one of these calls did not need its partner.
        Pass(std::get<2>(blocked_.extract(blocked_.begin()).value()), Event::kLeave);
        continue;
      }
      const int32_t process = ready_.top().second;
      ready_.pop();
      Step(process);
    }
    return std::move(histories_);
  }

 private:
  [[nodiscard]] const Moment& NextOf(int32_t process) const {
    return moments_[process][next_[process]];
  }
  [[nodiscard]] bool IsDone(int32_t process) const {
    return next_[process] == moments_[process].size();
  }
  [[nodiscard]] const MpiCall& At(Member member) const {
    return processes_[member.process].calls[member.call];
  }
  [[nodiscard]] bool HasMet(int32_t operation) const {
    return operations_[operation].is_whole &&
           posts_[operation] == std::ssize(operations_[operation].members);
  }

  // A receive always needs its partner, so it is the last to be let go.
  [[nodiscard]] std::tuple<bool, int64_t, int32_t> BlockedKey(int32_t process) const {
    const Moment& moment = NextOf(process);
    return {At({process, moment.call}).function == Function::kRecv, moment.time_ns, process};
  }

  [[nodiscard]] bool WasBuffered(Member send) const {
    const MpiCall& call = At(send);
    if (call.function == Function::kBufferedSend) return true;
    if (call.function != Function::kSend) return false;
    const Member receive = operations_[*call.operation].members.back();
    return At(receive).start_ns > *call.completed_ns &&
           (*call.bytes <= kEagerBytes ||
            processes_[send.process].host == processes_[receive.process].host);
  }

  void Schedule(int32_t process) {
    if (!IsDone(process)) ready_.emplace(NextOf(process).time_ns, process);
  }

  void Pass(int32_t process, Event::Kind kind) {
    histories_[process].push_back({kind, NextOf(process).call});
    ++next_[process];
    Schedule(process);
  }

  void Step(int32_t process) {
    const Moment moment = NextOf(process);
    const MpiCall& call = At({process, moment.call});
    if (!moment.is_wait) {
      Pass(process, Event::kPost);
      if (call.is_replayed) Arrive(*call.operation);
    } else if (call.is_replayed && HasMet(*call.operation)) {
      Pass(process, Event::kAwait);
    } else if (!call.is_replayed || WasBuffered({process, moment.call})) {
      Pass(process, Event::kLeave);
    } else {
      blocked_.insert(BlockedKey(process));
    }
  }

  void Arrive(int32_t operation) {
    ++posts_[operation];
    if (!HasMet(operation)) return;
    for (const auto [process, call] : operations_[operation].members) {
      histories_[process].push_back({Event::kMeet, call});
      if (!IsDone(process) && NextOf(process).call == call && blocked_.erase(BlockedKey(process))) {
        Schedule(process);
      }
    }
  }

  using Ready = std::pair<int64_t, int32_t>;  // A process, after the time of its next moment.

  std::span<const Process> processes_;
  std::span<const MpiOperation> operations_;
  std::vector<int32_t> posts_;  // By operation.
  std::vector<std::vector<Moment>> moments_;
  std::vector<size_t> next_;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready_;
  std::set<std::tuple<bool, int64_t, int32_t>> blocked_;
  std::vector<std::vector<Event>> histories_;
};

}  // namespace

std::vector<std::vector<Event>> PlayHistory(std::span<const Process> processes,
                                            std::span<const MpiOperation> operations) {
  return Player(processes, operations).Play();
}

}  // namespace commreplay::mpi_recording
