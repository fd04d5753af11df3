#include "tune/runs/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <vector>

#include "trace/base/descriptor.h"
#include "trace/base/error.h"

namespace commreplay::tune {
namespace {

using WallClock = std::chrono::steady_clock;

// Only the launcher can end the ranks on other hosts, so it gets time to.
constexpr double kGraceSeconds = 10;

std::atomic<bool> was_interrupted = false;
std::atomic<int> wake_up = -1;  // Readable after any signal, whichever thread took it.

void OnSignal(int number) {
  const int earlier_error = errno;
  if (number != SIGCHLD) was_interrupted = true;
  eventfd_write(wake_up, 1);
  errno = earlier_error;
}

double SecondsSince(WallClock::time_point start) {
  return std::chrono::duration<double>(WallClock::now() - start).count();
}

// It is left a zombie, so that the number of its group cannot pass to another.
bool HasEnded(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == child;
}

void WaitUntil(const auto& is_over, std::optional<double> limit_seconds) {
  const WallClock::time_point start = WallClock::now();
  while (!is_over()) {
    const double left_seconds = limit_seconds ? *limit_seconds - SecondsSince(start) : 1;
    if (left_seconds <= 0) return;
    pollfd signals{.fd = wake_up, .events = POLLIN, .revents = 0};
    poll(&signals, 1, static_cast<int>(1000 * std::min(left_seconds, 1.0)) + 1);
    eventfd_t count = 0;
    eventfd_read(wake_up, &count);
  }
}

// Returns only if it fails.
void Become(char* const* words, const Settings& variables, int log) {
  setsid();  // With no terminal, a prompt for a password fails instead of hanging.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);  // Ignored by main().
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  execvp(words[0], words);
}

pid_t Start(std::span<const std::string> command, const Settings& variables, int log) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  // The child sends its errno through this, or closes it by starting the command.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot start {}: {}", command.front(), std::strerror(errno));
  }
  const Descriptor reader(ends[0]);
  const pid_t child = fork();
  int error = child < 0 ? errno : 0;
  if (child == 0) {
    Become(words.data(), variables, log);
    error = errno;
    std::ignore = write(ends[1], &error, sizeof error);
    _exit(EXIT_FAILURE);
  }
  close(ends[1]);
  std::ignore = read(reader.get(), &error, sizeof error);  // Our signals restart it.
  if (error == 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  throw Error("cannot start {}: {}; check --launcher", command.front(), std::strerror(error));
}

}  // namespace

Supervisor::Supervisor() {
  was_interrupted = false;
  wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  struct sigaction action {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  for (size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], nullptr, &earlier_actions_[index]);
    // nohup and a shell's background jobs ignore some on purpose.
    if (earlier_actions_[index].sa_handler == SIG_IGN && kSignals[index] != SIGCHLD) continue;
    sigaction(kSignals[index], &action, nullptr);
  }
}

Supervisor::~Supervisor() {
  for (size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], &earlier_actions_[index], nullptr);
  }
  close(wake_up.exchange(-1));
}

bool Supervisor::WasInterrupted() { return was_interrupted; }

ProcessEnd Supervisor::Run(std::span<const std::string> command, const Settings& variables,
                           const std::string& log_path, std::optional<double> limit_seconds) {
  if (was_interrupted) return {.cause = ProcessEnd::kInterrupt};
  const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!log.is_open()) throw Error("{}: cannot be written: {}", log_path, std::strerror(errno));
  const WallClock::time_point start = WallClock::now();
  const pid_t child = Start(command, variables, log.get());

  WaitUntil([&] { return was_interrupted || HasEnded(child); }, limit_seconds);
  ProcessEnd end;
  if (!HasEnded(child)) {
    end.cause = ProcessEnd::kDeadline;
    kill(-child, SIGTERM);
    kill(-child, SIGCONT);
    WaitUntil([&] { return HasEnded(child); }, kGraceSeconds);
  }
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  // A scheduler signals the ranks along with us, and their failure is then not the candidate's.
  if (was_interrupted) end.cause = ProcessEnd::kInterrupt;
  end.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  end.wall_seconds = SecondsSince(start);
  return end;
}

}  // namespace commreplay::tune
