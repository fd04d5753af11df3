#include "record/writer.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <new>
#include <span>
#include <string>

namespace commreplay::record {
namespace {

constexpr uint64_t kGrowthBytes = 256 << 10;
constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr uint64_t kClosed = uint64_t{1} << 62;  // A record number that no file has room for.

std::atomic<Writer*> newest_writer = nullptr;
struct sigaction earlier_bus_action;
struct sigaction earlier_window_action;

// The job may be about to read errno.
class KeepErrno {
 public:
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

std::array<char, sizeof(FileHeader::host)> HostName() {
  std::array<char, sizeof(FileHeader::host)> name{};
  gethostname(name.data(), name.size() - 1);
  return name;
}

// Returns 0, or why one of them could not be made.
int MakeFolders(std::string folder) {
  int error = 0;
  folder += '/';
  for (size_t end = folder.find('/', 1); end != std::string::npos;
       end = folder.find('/', end + 1)) {
    folder[end] = '\0';
    if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST && errno != ENOENT) error = errno;
    folder[end] = '/';
  }
  return error;
}

// Containers may share a host name and a pid, and a file is never written over.
int CreateFile(const std::string& folder, Source source, std::span<char> path) {
  constexpr int kMostNamesakes = 1 << 16;
  auto host = HostName();
  std::ranges::replace(host, '/', '_');
  for (int namesake = 0; namesake < kMostNamesakes; ++namesake) {
    std::array<char, 16> suffix{};
    if (namesake > 0) std::snprintf(suffix.data(), suffix.size(), "-%d", namesake);
    const int length =
        std::snprintf(path.data(), path.size(), "%s/%s.%d%s.%s%s", folder.c_str(), host.data(),
                      getpid(), suffix.data(), Name(source).data(), kFileExtension.data());
    errno = ENAMETOOLONG;
    if (length >= std::ssize(path)) break;
    const int file = open(path.data(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 || errno != EEXIST) return file;
  }
  return -1;
}

// Writing, unlike a store to the mapping, fails gently on a full disk. Returns 0 or the error.
int WriteZeros(int file, uint64_t from, uint64_t to) {
  static std::array<char, 64 << 10> zeros;
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur) return EFBIG;  // No SIGXFSZ.
  while (from < to) {
    const ssize_t written = pwrite(file, zeros.data(), std::min<uint64_t>(zeros.size(), to - from),
                                   static_cast<off_t>(from));
    if (written <= 0 && errno != EINTR) return errno;
    from += static_cast<uint64_t>(std::max<ssize_t>(written, 0));
  }
  return 0;
}

void Handle(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& earlier) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  struct sigaction replaced = {};
  if (sigaction(signal, &action, &replaced) == 0 && replaced.sa_sigaction != handler) {
    earlier = replaced;
  }
}

// False if the action is not a function.
bool CallHandler(const struct sigaction& action, int signal, siginfo_t* info, void* context) {
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return false;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
  return true;
}

}  // namespace

Writer* Writer::Open(Source source, const Settings& settings) {
  const KeepErrno keep_errno;
  const int folder_error = MakeFolders(settings.folder);
  std::array<char, PATH_MAX> path{};
  const int file = CreateFile(settings.folder, source, path);
  int error = file < 0 ? errno : WriteZeros(file, 0, sizeof(FileHeader));
  if (error == ENOENT && folder_error != 0) error = folder_error;
  const auto max_bytes = static_cast<uint64_t>(settings.max_bytes) / kRecordBytes * kRecordBytes;
  Writer* writer = nullptr;
  if (error == 0) {
    void* const mapping = mmap(nullptr, max_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping != MAP_FAILED) {
      writer = new (std::nothrow) Writer(settings, file, static_cast<char*>(mapping), max_bytes);
    }
    error = errno;
  }
  if (writer == nullptr) {
    Say("%s: %s, so process %d is not recorded", path.data(), std::strerror(error), getpid());
    if (file >= 0) {
      unlink(path.data());
      close(file);
    }
    return nullptr;
  }
  writer->Register();
  writer->WriteHeader(source);
  return writer;
}

Writer::Writer(const Settings& settings, int file, char* mapping, uint64_t max_bytes)
    : header_(reinterpret_cast<FileHeader*>(mapping)),
      records_(mapping + sizeof(FileHeader)),
      file_(file),
      max_bytes_(max_bytes),
      file_bytes_(sizeof(FileHeader)),
      delay_ns_(settings.delay_ms * 1'000'000),
      duration_ns_(settings.duration_ms * 1'000'000),
      signal_(settings.signal) {
  struct stat status = {};
  fstat(file_, &status);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  madvise(mapping, max_bytes_, MADV_DONTDUMP);
}

void Writer::WriteHeader(Source source) {
  const LauncherPlace place = LauncherPlaceFromEnvironment();
  timespec unix_time{};
  clock_gettime(CLOCK_REALTIME, &unix_time);
  const int64_t now_ns = NowNs();
  FileHeader header{.version = kLayoutVersion,
                    .source = source,
                    .pid = getpid(),
                    .launcher_rank = place.rank,
                    .launcher_size = place.size,
                    .rank = -1,
                    .world_size = -1,
                    .started_ns = now_ns,
                    .started_unix_ns = unix_time.tv_sec * 1'000'000'000 + unix_time.tv_nsec,
                    .file_bytes = file_bytes_,
                    .window_signal = signal_};
  std::ranges::copy(kMagic, header.magic);
  std::ranges::copy(HostName(), header.host);
  *header_ = header;
  MoveWindow(now_ns);
}

void Writer::Register() {
  older_ = newest_writer.load();
  while (!newest_writer.compare_exchange_weak(older_, this)) {
  }
  if (signal_ != 0) Handle(signal_, OnWindowSignal, earlier_window_action);
  if (older_ != nullptr) return;
  Handle(SIGBUS, OnBusError, earlier_bus_action);
  pthread_atfork(nullptr, nullptr, [] {
    for (Writer* writer = newest_writer; writer != nullptr; writer = writer->older_) {
      writer->is_inherited_ = true;
      writer->window_is_open_ = false;
      writer->LeaveFile();
    }
  });
}

void Writer::SetRank(int32_t rank, int32_t world_size) {
  header_->rank = rank;
  header_->world_size = world_size;
}

void Writer::SetLibraryVersion(std::string_view version) {
  const size_t length = version.copy(header_->library_version, sizeof header_->library_version - 1);
  header_->library_version[length] = '\0';
}

bool Writer::MakeRoom(uint64_t number) {
  if (!is_stopped_) {
    const KeepErrno keep_errno;
    const std::lock_guard lock(mutex_);
    while (!is_stopped_ && number >= room_) Grow();
    if (!is_stopped_) return true;
  }
  if (number < kClosed) std::atomic_ref(header_->dropped).fetch_add(1, std::memory_order_relaxed);
  return false;
}

void Writer::Grow() {
  const uint64_t start = file_bytes_ / kGrowthBytes * kGrowthBytes;
  const uint64_t end = std::min(start + kGrowthBytes, max_bytes_);
  if (end == file_bytes_) return Refuse(Stop::kCapReached, 0);
  const int error = OwnsDescriptor() ? WriteZeros(file_, file_bytes_, end) : EBADF;
  if (error != 0) return Refuse(Stop::kCannotWrite, error);

  char* const mapping = reinterpret_cast<char*>(header_);
#ifdef MADV_POPULATE_WRITE
  madvise(mapping + start, end - start, MADV_POPULATE_WRITE);  // Cheaper than a fault a page.
#endif
  if (start >= 2 * kGrowthBytes) {
    madvise(mapping + start - 2 * kGrowthBytes, kGrowthBytes, MADV_DONTNEED);
  }
  header_->file_bytes = file_bytes_ = end;
  room_.store((end - sizeof(FileHeader)) / kRecordBytes, std::memory_order_release);
}

// A job may close descriptors that it did not open, and the number may then be a file of its own.
bool Writer::OwnsDescriptor() const {
  struct stat status = {};
  return fstat(file_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void Writer::MoveWindow(int64_t now_ns) {
  if (is_inherited_) return;
  const std::lock_guard lock(mutex_);
  const int signals = signals_;
  const int64_t opens_ns = header_->started_ns + delay_ns_;
  if (header_->opened_ns == 0 && (signal_ != 0 ? signals > 0 : now_ns >= opens_ns)) {
    header_->opened_ns = signal_ != 0 ? now_ns : opens_ns;
  }
  const int64_t closes_ns = duration_ns_ == 0 ? kNever : header_->opened_ns + duration_ns_;
  if (header_->opened_ns == 0) {
    next_change_ns_ = signal_ != 0 ? kNever : opens_ns;
  } else if (signals < 2 && now_ns < closes_ns && header_->stop != Stop::kWindowClosed) {
    window_is_open_ = true;
    next_change_ns_ = closes_ns;
  } else {
    window_is_open_ = false;
    next_change_ns_ = kNever;
    if (header_->stop == Stop::kNone) {
      header_->stop = Stop::kWindowClosed;
      header_->stopped_ns = std::min(now_ns, closes_ns);
    }
  }
  if (signals != signals_) next_change_ns_ = 0;  // Another came meanwhile.
}

void Writer::StopBecause(Stop reason, int error) {
  if (is_stopped_) return;
  const KeepErrno keep_errno;
  const std::lock_guard lock(mutex_);
  Refuse(reason, error);
}

void Writer::Refuse(Stop reason, int error) {
  if (is_stopped_.exchange(true)) return;
  room_ = 0;
  if (header_->stop != Stop::kNone) return;
  header_->stop = reason;
  header_->stop_errno = error;
  header_->stopped_ns = NowNs();
  if (reason == Stop::kCapReached) {
    Say("process %d on %s goes on unrecorded, as its file has reached the cap of %lu bytes; raise "
        "--max-size, or choose a window",
        getpid(), header_->host, max_bytes_);
  } else if (reason == Stop::kCannotWrite) {
    Say("process %d on %s goes on unrecorded, as it cannot write its file: %s", getpid(),
        header_->host, std::strerror(error));
  }
}

void Writer::Close() {
  if (is_inherited_) return;
  const KeepErrno keep_errno;
  header_->exited_ns = NowNs();
  // A signal's handler may call exit() on the thread that holds the lock.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  const uint64_t records = next_.exchange(kClosed);
  if (records >= kClosed) return;
  is_stopped_ = true;
  header_->file_bytes = std::min(file_bytes_, sizeof(FileHeader) + records * kRecordBytes);
  // If this fails, the zeros that stay do no harm.
  if (OwnsDescriptor() && ftruncate(file_, static_cast<off_t>(header_->file_bytes)) != 0) return;
}

void Writer::OnExit() {
  for (Writer* writer = newest_writer; writer != nullptr; writer = writer->older_) writer->Close();
}

// Puts private memory in the file's place, so that records' addresses stay valid.
void Writer::LeaveFile() {
  is_stopped_ = true;
  room_ = 0;
  static_cast<void>(mmap(header_, max_bytes_, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0));
}

void Writer::OnWindowSignal(int signal, siginfo_t* info, void* context) {
  // A signal to a whole process group comes twice: directly, and queued by `commreplay record`.
  constexpr int64_t kEchoNs = 1'000'000'000;
  static constinit std::array<std::atomic<int64_t>, 2> latest_ns{};
  const bool is_queued = info->si_code == SI_QUEUE;
  const int64_t other_ns = latest_ns[is_queued ? 0 : 1].exchange(0);
  const bool is_echo = other_ns != 0 && NowNs() - other_ns < kEchoNs;
  if (!is_echo) latest_ns[is_queued ? 1 : 0] = NowNs();
  for (Writer* writer = newest_writer; writer != nullptr; writer = writer->older_) {
    if (writer->signal_ != signal || is_echo) continue;
    ++writer->signals_;
    writer->next_change_ns_ = 0;
  }
  CallHandler(earlier_window_action, signal, info, context);
}

// A store still faults if somebody shortens the file, or a copy-on-write file system fills up.
void Writer::OnBusError(int signal, siginfo_t* info, void* context) {
  const KeepErrno keep_errno;
  const bool is_fault = info->si_code > 0;
  for (Writer* writer = newest_writer; is_fault && writer != nullptr; writer = writer->older_) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(info->si_addr) - reinterpret_cast<uintptr_t>(writer->header_);
    if (offset >= writer->max_bytes_) continue;
    if (offset >= sizeof(FileHeader) && writer->OwnsDescriptor()) {
      const int32_t reason[] = {static_cast<int32_t>(Stop::kCannotWrite), EIO};
      [[maybe_unused]] const ssize_t written =
          pwrite(writer->file_, reason, sizeof reason, offsetof(FileHeader, stop));
    }
    return writer->LeaveFile();
  }
  if (CallHandler(earlier_bus_action, signal, info, context)) return;
  sigaction(signal, &earlier_bus_action, nullptr);
  if (!is_fault) raise(signal);  // A fault recurs by itself.
}

}  // namespace commreplay::record
