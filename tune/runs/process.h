#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tune/search/measurement.h"

namespace commreplay::tune {

struct ProcessEnd {
  enum Cause : uint8_t { kByItself, kDeadline, kInterrupt };
  Cause cause = kByItself;
  int exit_status = 0;  // 128 plus the signal, if one ended it.
  double wall_seconds = 0;
};

// Runs commands, one at a time. While it lives, SIGINT, SIGTERM and SIGHUP end the command and not
// this process. There is at most one.
class Supervisor {
 public:
  Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  // Starts the command, found on the PATH, as a new process group with `variables` added and all
  // its output in `log_path`. That group, and nothing else, is ended before this returns. An Error
  // if it cannot be started.
  ProcessEnd Run(std::span<const std::string> command, const Settings& variables,
                 const std::string& log_path, std::optional<double> limit_seconds);

  [[nodiscard]] static bool WasInterrupted();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};

  std::array<struct sigaction, kSignals.size()> earlier_actions_{};
};

}  // namespace commreplay::tune
