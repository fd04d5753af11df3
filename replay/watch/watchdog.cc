#include "replay/watch/watchdog.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <memory>

#include "replay/clock.h"
#include "replay/watch/exit_timer.h"

namespace commreplay {
namespace {

constexpr int64_t kTickNs = 50 * kMillisecondNs;
constexpr int64_t kNudgeAfterNs = 200 * kMillisecondNs;
// Rank 0 stops asking when no further rank has answered for this long.
constexpr int64_t kAnswersEndAfterNs = 2 * kSecondNs;
constexpr int64_t kLeaderAnswersWithinNs = 5 * kSecondNs;
constexpr int64_t kTrafficStopsWithinNs = 5 * kSecondNs;
// Rank 0 reads the trace and writes results alone, and cannot say how far it has come.
constexpr int64_t kLeaderWorksAloneNs = 3600 * kSecondNs;
constexpr int64_t kLeaderReportsWithinNs = 600 * kSecondNs;
constexpr int kCopies = 3;  // Of a datagram that nobody answers.
// After the time-out, so that the others have reported it first.
constexpr int64_t kStoppedRankIsKilledAfterNs = 8 * kSecondNs;

// Launchers and schedulers send SIGUSR1 to warn of a dead rank or of the end of the job's time.
constexpr std::pair<int, std::string_view> kSignals[] = {
    {SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}, {SIGUSR1, "SIGUSR1"}};

std::atomic<int> received_signal;

void HandleSignals(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const auto& [number, name] : kSignals) sigaction(number, &action, nullptr);
}

void CopyText(std::string_view text, std::span<char> field) {
  text.copy(field.data(), field.size() - 1);
}

// How long ago any rank made progress, if nothing but stalls is the matter.
Maybe<int64_t> JobIdleNs(std::span<const std::optional<Datagram>> statuses) {
  Maybe<int64_t> idle_ns;
  for (const std::optional<Datagram>& status : statuses) {
    if (!status || status->trouble > Trouble::kStalled) return {};
    idle_ns = std::min(status->idle_ns, idle_ns.value_or(status->idle_ns));
  }
  return idle_ns;
}

}  // namespace

Watchdog::Watchdog(Job& job, const SideChannel& channel, CrashReporter& crash_reporter,
                   const Progress& progress, const RankPlan& plan, double timeout_seconds,
                   Hooks hooks)
    : job_(job),
      channel_(channel),
      crash_reporter_(crash_reporter),
      progress_(progress),
      plan_(plan),
      timeout_seconds_(timeout_seconds),
      timeout_ns_(static_cast<int64_t>(timeout_seconds * kSecondNs)),
      hooks_(std::move(hooks)),
      own_progress_ns_(NowNs()),
      thread_(job.is_leader() ? &Watchdog::Lead : &Watchdog::Follow, this) {
  crash_reporter.KillIfStoppedFor(timeout_ns_ + kStoppedRankIsKilledAfterNs);
  HandleSignals([](int number) { received_signal = number; });
}

Watchdog::~Watchdog() {
  dismissed_ = true;
  thread_.join();
  HandleSignals(SIG_DFL);
}

void Watchdog::Fail(std::string error) {
  error_ = std::move(error);
  has_error_ = true;
  while (true) pause();
}

Datagram Watchdog::OwnStatus() {
  const int64_t now_ns = NowNs();
  if (const uint64_t beats = progress_.beats(); beats != seen_beats_) {
    seen_beats_ = beats;
    own_progress_ns_ = now_ns;
  }
  if (now_ns - own_progress_ns_ > kNudgeAfterNs) hooks_.nudge();
  const bool works_alone =
      progress_.phase() == Phase::kReading || progress_.phase() == Phase::kSaving;
  const int64_t allowed_ns = works_alone ? kLeaderWorksAloneNs : 0;

  Datagram status{.rank = job_.place().rank,
                  .idle_ns = std::max<int64_t>(0, now_ns - own_progress_ns_ - allowed_ns)};
  const bool is_in_pass =
      progress_.phase() >= Phase::kValidating && progress_.phase() <= Phase::kTiming;
  if (const int32_t call = progress_.item(); is_in_pass && call != Progress::kNowhere)
    status.call = call;
  CopyText(Whereabouts(progress_, plan_), status.whereabouts);
  crash_reporter_.Remember(channel_.Seal(0, status));
  if (std::min(status.idle_ns, now_ns - job_progress_ns_) > timeout_ns_) {
    status.trouble = Trouble::kStalled;
  }
  if (has_error_) {
    status.trouble = Trouble::kFailed;
    CopyText(error_, status.detail);
    return status;
  }
  if (const Maybe<int32_t> lost = job_.LostRank()) {
    status.trouble = Trouble::kFailed;
    CopyText(fmt::format("lost the connection to rank {}", *lost), status.detail);
    return status;
  }
  for (const auto& [number, name] : kSignals) {
    if (number != received_signal) continue;
    status.trouble = Trouble::kSignalled;
    CopyText(name, status.detail);
  }
  return status;
}

void Watchdog::CarryOn(int64_t idle_ns) { job_progress_ns_ = NowNs() - idle_ns; }

void Watchdog::Lead() {
  while (!dismissed_) {
    const std::optional<Datagram> received = channel_.Receive(kTickNs);
    Datagram first = OwnStatus();
    // A stall that has just been forgiven may still be in the socket.
    const bool is_forgiven = NowNs() - job_progress_ns_ <= timeout_ns_;
    if (received && received->trouble > (is_forgiven ? Trouble::kStalled : Trouble::kNone) &&
        received->trouble > first.trouble) {
      first = *received;
    }
    if (first.trouble == Trouble::kNone) continue;

    const std::vector<std::optional<Datagram>> statuses = AskAllRanks(first);
    if (const Maybe<int64_t> idle_ns = JobIdleNs(statuses); idle_ns && *idle_ns < timeout_ns_) {
      CarryOn(*idle_ns);
      TellOthers({.kind = Datagram::kCarryOn, .idle_ns = *idle_ns});
      continue;
    }
    for (const std::optional<Datagram>& status : statuses) {
      // A death explains whatever else has happened, and anything explains a stall.
      if (!status || status->trouble <= first.trouble) continue;
      if (first.trouble == Trouble::kStalled || status->trouble == Trouble::kDied) first = *status;
    }
    for (int copy = 0; copy < kCopies; ++copy) TellOthers({.kind = Datagram::kStop});
    hooks_.report(Diagnose(first, statuses, timeout_seconds_));
    StopTraffic();
    EndJob();
  }
}

std::vector<std::optional<Datagram>> Watchdog::AskAllRanks(const Datagram& first) {
  std::vector<std::optional<Datagram>> statuses(job_.place().ranks);
  statuses[0] = OwnStatus();
  statuses[first.rank] = first;
  auto missing = std::count(statuses.begin(), statuses.end(), std::nullopt);
  int64_t answered_ns = NowNs();
  const auto listen = [&](int64_t wait_ns) {
    const std::optional<Datagram> status = channel_.Receive(wait_ns);
    if (!status || statuses[status->rank]) return;
    statuses[status->rank] = status;
    answered_ns = NowNs();
    --missing;
  };
  while (missing > 0 && NowNs() - answered_ns < kAnswersEndAfterNs) {
    for (int32_t rank = 1; rank < job_.place().ranks; ++rank) {
      if (statuses[rank]) continue;
      channel_.Send(rank, {.kind = Datagram::kStatusRequest});
      listen(0);  // Thousands of answers at once would overflow the socket.
    }
    for (const int64_t until_ns = NowNs() + kTickNs; missing > 0 && NowNs() < until_ns;) {
      listen(kTickNs);
    }
  }
  return statuses;
}

void Watchdog::TellOthers(const Datagram& datagram) const {
  for (int32_t rank = 1; rank < job_.place().ranks; ++rank) channel_.Send(rank, datagram);
}

void Watchdog::Follow() {
  // Staggered, so that a thousand ranks do not all print that rank 0 is lost.
  const int64_t patience_ns =
      kLeaderAnswersWithinNs + std::bit_width<uint32_t>(job_.place().rank) * kSecondNs;
  int64_t last_calm_ns = NowNs();
  while (!dismissed_) {
    const std::optional<Datagram> order = channel_.Receive(kTickNs);
    if (order && order->kind == Datagram::kStop) {
      crash_reporter_.Disarm();
      StopTraffic();
      AwaitLeadersReport();
      EndJob();
    }
    if (order && order->kind == Datagram::kCarryOn) CarryOn(order->idle_ns);
    const Datagram status = OwnStatus();
    const bool is_asked = order && order->kind == Datagram::kStatusRequest;
    if (is_asked || status.trouble != Trouble::kNone) channel_.Send(0, status);
    if (order || status.trouble == Trouble::kNone) last_calm_ns = NowNs();
    const bool has_lost_patience = NowNs() - last_calm_ns > patience_ns;
    if (!has_lost_patience && !HasLeaderEnded(status)) continue;
    // Each host may have a log of its own.
    if (has_lost_patience || job_.place().rank_on_host == 0 || job_.place().rank == 1) {
      hooks_.print(DiagnoseWithoutLeader(status, timeout_seconds_));
    }
    StopTraffic();
    EndJob();
  }
}

bool Watchdog::HasLeaderEnded(const Datagram& status) const {
  return job_.LostRank() && !SideChannel::Post(channel_.Seal(0, status), kTickNs);
}

// A launcher may end all ranks as soon as one exits, so none does before rank 0 has reported.
void Watchdog::AwaitLeadersReport() const {
  for (const int64_t until_ns = NowNs() + kLeaderReportsWithinNs; NowNs() < until_ns;) {
    const std::optional<Datagram> order = channel_.Receive(kTickNs);
    if ((order && order->kind == Datagram::kExit) || HasLeaderEnded({})) return;
  }
}

void Watchdog::StopTraffic() const {
  const auto has_stopped = std::make_shared<std::atomic<bool>>(false);
  std::thread([this, has_stopped] {
    hooks_.stop_traffic();
    *has_stopped = true;
  }).detach();
  const int64_t until_ns = NowNs() + kTrafficStopsWithinNs;
  while (!*has_stopped && NowNs() < until_ns) SleepNs(kTickNs);
}

void Watchdog::EndJob() {
  crash_reporter_.Disarm();
  const ExitTimer exit_timer(10, "commreplay: MPI_Abort did not return; exiting\n");
  // A launcher that is told to abort drops the output that it has not passed on yet.
  SleepNs(5 * kTickNs);
  job_.Abort(1);
  for (int copy = 0; job_.is_leader() && copy < kCopies; ++copy) {
    TellOthers({.kind = Datagram::kExit});
  }
  _exit(1);
}

}  // namespace commreplay
