#include "record/job/child.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "trace/base/error.h"

namespace commreplay::record {
namespace {

// All but those that stop a process, which a terminal sends to the child too, and faults.
sigset_t AwaitedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGUSR1, SIGUSR2,
                           SIGALRM, SIGCONT, SIGURG, SIGXCPU, SIGWINCH, SIGPWR}) {
    sigaddset(&signals, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&signals, signal);
  return signals;
}

[[noreturn]] void Become(std::span<const std::string> command, const Variables& variables,
                         const sigset_t& mask, pid_t parent) {
  // SIGKILL cannot be passed on in any other way.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
  for (const int signal : {SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_DFL);  // main() ignores these.
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  const int error = errno;
  Say("cannot run %s: %s", words.front(), std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

}  // namespace

int RunChild(std::span<const std::string> command, const Variables& variables, int own_signal,
             const std::function<void()>& on_own_signal) {
  const sigset_t awaited = AwaitedSignals();
  sigset_t mask;
  sigprocmask(SIG_BLOCK, &awaited, &mask);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, the child's status is lost.
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start {}: {}", command.front(), std::strerror(errno));
  if (child == 0) Become(command, variables, mask, parent);

  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&awaited, &info);
    if (signal <= 0 || signal == SIGCHLD) continue;
    // A terminal's signals reach the child by themselves, but for a session leader's hang-up.
    const bool child_has_it = info.si_code == SI_KERNEL && signal != SIGHUP;
    if (signal == own_signal) {
      on_own_signal();
    } else if (!child_has_it && info.si_pid != child) {
      kill(child, signal);
    }
  }
  return status;
}

void EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) std::exit(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  const rlimit no_core{};  // Ours would replace the child's.
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  std::exit(128 + signal);  // A container's first process survives its own signals.
}

}  // namespace commreplay::record
