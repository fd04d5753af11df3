#include "replay/watch/crash_reporter.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <limits>
#include <new>
#include <string>

#include "replay/clock.h"
#include "replay/watch/diagnosis.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

constexpr int kAnnouncements = 100;
constexpr int64_t kBetweenAnnouncementsNs = 100 * kMillisecondNs;
constexpr int64_t kBetweenLooksNs = kSecondNs;

// By a signal, not by a debugger. The file starts "PID (NAME) STATE".
bool IsStopped(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  const size_t name_end = line.rfind(')');
  return name_end != std::string::npos && line.compare(name_end, 3, ") T") == 0;
}

void Require(bool succeeded) {
  if (!succeeded) throw Error("cannot start a process: {}", std::strerror(errno));
}

}  // namespace

struct CrashReporter::Shared {
  std::atomic<bool> has_status = false;
  SideChannel::Envelope status;
  std::atomic<int64_t> longest_stop_ns = std::numeric_limits<int64_t>::max();
};

CrashReporter::CrashReporter(const std::function<void(std::string_view)>& print)
    : rank_process_(getpid()) {
  void* page =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(page != MAP_FAILED);
  shared_ = new (page) Shared;
  std::array<int, 2> ends{};
  Require(pipe2(ends.data(), O_CLOEXEC) == 0);
  child_ = fork();
  Require(child_ >= 0);
  const bool is_child = child_ == 0;
  lifeline_ = ends[is_child ? 0 : 1];
  close(ends[is_child ? 1 : 0]);
  if (is_child) WaitForDeath(print);
}

CrashReporter::~CrashReporter() {
  Disarm();
  close(lifeline_);
  waitpid(child_, nullptr, 0);
  munmap(shared_, sizeof(Shared));
}

void CrashReporter::Remember(const SideChannel::Envelope& status_for_leader) {
  shared_->status = status_for_leader;
  shared_->has_status = true;
}

void CrashReporter::Disarm() { shared_->has_status = false; }

void CrashReporter::KillIfStoppedFor(int64_t time_ns) { shared_->longest_stop_ns = time_ns; }

bool CrashReporter::AwaitEndOfRank() const {
  bool has_killed = false;
  int64_t stopped_ns = 0;
  pollfd closed{.fd = lifeline_, .events = POLLIN};
  while (poll(&closed, 1, kBetweenLooksNs / kMillisecondNs) <= 0) {
    if (getppid() != rank_process_) break;  // Its number may be another's by now.
    stopped_ns = IsStopped(rank_process_) ? stopped_ns + kBetweenLooksNs : 0;
    if (stopped_ns >= shared_->longest_stop_ns) has_killed = kill(rank_process_, SIGKILL) == 0;
  }
  return has_killed;
}

void CrashReporter::WaitForDeath(const std::function<void(std::string_view)>& print) const {
  for (const int number : {SIGINT, SIGTERM, SIGUSR1}) std::signal(number, SIG_IGN);
  const bool was_stopped = AwaitEndOfRank();
  if (!shared_->has_status) _exit(0);
  SideChannel::Envelope envelope = shared_->status;
  envelope.datagram.trouble = Trouble::kDied;
  for (int count = 0; envelope.datagram.rank != 0 && count < kAnnouncements; ++count) {
    if (SideChannel::Post(envelope, kBetweenAnnouncementsNs)) continue;
    if (count == 0) break;
    _exit(0);  // Rank 0 has heard, reported and ended.
  }
  print(was_stopped ? fmt::format("rank {} stayed frozen past --timeout, and was killed",
                                  envelope.datagram.rank)
                    : DescribeDeath(envelope.datagram));
  _exit(0);
}

}  // namespace commreplay
