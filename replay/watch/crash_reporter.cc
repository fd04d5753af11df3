#include "replay/watch/crash_reporter.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>

#include "replay/clock.h"
#include "replay/watch/diagnosis.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

constexpr int kAnnouncements = 100;
constexpr int64_t kBetweenAnnouncementsNs = 100 * kMillisecondNs;

void Require(bool succeeded) {
  if (!succeeded) throw Error("cannot start a process: {}", std::strerror(errno));
}

}  // namespace

struct CrashReporter::Shared {
  std::atomic<bool> has_status = false;
  SideChannel::Envelope status;
};

CrashReporter::CrashReporter(const std::function<void(std::string_view)>& print) {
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

void CrashReporter::WaitForDeath(const std::function<void(std::string_view)>& print) const {
  for (const int number : {SIGINT, SIGTERM, SIGUSR1}) std::signal(number, SIG_IGN);
  char nothing = 0;
  while (read(lifeline_, &nothing, 1) < 0 && errno == EINTR) {
  }
  if (!shared_->has_status) _exit(0);
  SideChannel::Envelope envelope = shared_->status;
  envelope.datagram.trouble = Trouble::kDied;
  for (int count = 0; envelope.datagram.rank != 0 && count < kAnnouncements; ++count) {
    if (SideChannel::Post(envelope, kBetweenAnnouncementsNs)) continue;
    if (count == 0) break;
    _exit(0);  // Rank 0 has heard, reported and ended.
  }
  print(DescribeDeath(envelope.datagram));
  _exit(0);
}

}  // namespace commreplay
