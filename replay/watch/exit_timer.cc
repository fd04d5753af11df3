#include "replay/watch/exit_timer.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

namespace commreplay {
namespace {

std::atomic<const char*> exit_message;

void Exit(int /*signal*/) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, exit_message, std::strlen(exit_message));
  _exit(1);
}

}  // namespace

ExitTimer::ExitTimer(unsigned seconds, const char* message) {
  exit_message = message;
  std::signal(SIGALRM, Exit);
  alarm(seconds);
}

ExitTimer::~ExitTimer() { alarm(0); }

}  // namespace commreplay
