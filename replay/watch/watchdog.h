#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "replay/job.h"
#include "replay/watch/crash_reporter.h"
#include "replay/watch/diagnosis.h"
#include "replay/watch/side_channel.h"

namespace commreplay {

// A thread on every rank that puts a deadline on all waits, so that the timed calls can block.
//
// A rank is in trouble if it stalls, is sent a signal, fails or dies. It tells rank 0, which asks
// every rank where it is. A stall is forgiven while all answer and any of them is getting on, as
// when a pipeline's last stage waits for the others. Otherwise rank 0 reports, and aborts the job.
// If it is rank 0 that does not answer, the first rank to lose patience does that.
//
// Where no launcher aborts the job, each rank exits by itself once rank 0 has: when it is told to,
// or else when it has lost a neighbour.
class Watchdog {
 public:
  // All are called on the watchdog's thread.
  struct Hooks {
    std::function<void()> nudge;
    std::function<void()> stop_traffic;          // May hang.
    std::function<void(const Failure&)> report;  // On rank 0.
    std::function<void(std::string_view)> print;
  };

  Watchdog(Job& job, const SideChannel& channel, CrashReporter& crash_reporter,
           const Progress& progress, const RankPlan& plan, double timeout_seconds, Hooks hooks);
  // Does not return if the job is being ended.
  ~Watchdog();

  // For the main thread, after an error from which the ranks cannot recover together.
  [[noreturn]] void Fail(std::string error);

 private:
  void Lead();
  void Follow();
  Datagram OwnStatus();
  std::vector<std::optional<Datagram>> AskAllRanks(const Datagram& first);
  void TellOthers(const Datagram& datagram) const;
  void CarryOn(int64_t idle_ns);
  [[nodiscard]] bool HasLeaderEnded(const Datagram& status) const;
  void AwaitLeadersReport() const;
  void StopTraffic() const;
  [[noreturn]] void EndJob();

  Job& job_;
  const SideChannel& channel_;
  CrashReporter& crash_reporter_;
  const Progress& progress_;
  const RankPlan& plan_;
  double timeout_seconds_;
  int64_t timeout_ns_;
  Hooks hooks_;

  uint64_t seen_beats_ = 0;
  int64_t own_progress_ns_;
  int64_t job_progress_ns_ = 0;  // The last that is known of any rank.
  std::string error_;            // Written once, before `has_error_`.
  std::atomic<bool> has_error_ = false;
  std::atomic<bool> dismissed_ = false;
  std::thread thread_;
};

}  // namespace commreplay
