#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string_view>

#include "replay/watch/side_channel.h"

namespace commreplay {

// A child process that sleeps until its rank dies, by a crash or a kill, and then
// tells rank 0 where the rank was last seen.
//
// MPICH's launcher kills a whole job the moment a rank's descriptors close, which leaves no time to
// report. The crash reporter shares them, and holds them open until rank 0 has ended, or for ten
// seconds.
class CrashReporter {
 public:
  // Forks, so it must come before MPI and any thread. `print` is for when rank 0 does not end the
  // job, or is the one that died.
  explicit CrashReporter(const std::function<void(std::string_view)>& print);
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter();

  // Until the first of these, and after Disarm(), the crash reporter has nothing to say.
  void Remember(const SideChannel::Envelope& status_for_leader);
  void Disarm();

  // A rank that a signal has stopped cannot exit with its job, and no launcher may be there to end
  // it. Time in which the crash reporter is stopped too, as in a suspended job, does not count.
  void KillIfStoppedFor(int64_t time_ns);

 private:
  struct Shared;
  // Returns whether it had to kill the rank.
  [[nodiscard]] bool AwaitEndOfRank() const;
  [[noreturn]] void WaitForDeath(const std::function<void(std::string_view)>& print) const;

  Shared* shared_;
  int lifeline_ = -1;  // The rank holds one end of a pipe, and the crash reporter reads the other.
  pid_t rank_process_;
  pid_t child_ = 0;
};

}  // namespace commreplay
