#pragma once

namespace commreplay {

// While it lives, the process exits with 1 once so many seconds have passed, whatever its threads
// are doing. For the stretches in which no watchdog runs. There may be one at a time.
class ExitTimer {
 public:
  // `message` is a literal.
  ExitTimer(unsigned seconds, const char* message);
  ExitTimer(const ExitTimer&) = delete;
  ExitTimer& operator=(const ExitTimer&) = delete;
  ~ExitTimer();
};

}  // namespace commreplay
