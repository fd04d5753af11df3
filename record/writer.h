#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <mutex>
#include <string_view>

#include "record/layout.h"
#include "record/settings.h"

namespace commreplay::record {

// The clock of all records.
inline int64_t NowNs() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Appends records to a mapped file, so that they outlive a killed process. It runs inside somebody
// else's job: any thread may call anything, nothing throws, and when it cannot go on it stops, says
// so once, and leaves the reason in the header.
//
// The whole cap is mapped at once, so a record keeps its address and may be amended later. The file
// grows ahead of the records, and pages behind them leave the process's memory.
//
// A writer is never destroyed, as the job's threads may still call while the process exits.
class Writer {
 public:
  // Makes the folder and a new file in it. Null, after a message, if that fails.
  static Writer* Open(Source source, const Settings& settings);

  // Whether to record a call that starts now. What later records refer to, such as a communicator,
  // and the end of a recorded call, are written without asking.
  bool InWindow(int64_t now_ns) {
    if (now_ns >= next_change_ns_.load(std::memory_order_relaxed)) [[unlikely]] {
      MoveWindow(now_ns);
    }
    return window_is_open_.load(std::memory_order_relaxed);
  }

  // The record's place in the file, or null if it was dropped. After one drop, all are dropped.
  template <Record T>
  T* Append(const T& record) {
    const uint64_t number = next_.fetch_add(1, std::memory_order_relaxed);
    if (number >= room_.load(std::memory_order_acquire) && !MakeRoom(number)) return nullptr;
    char* const place = records_ + number * kRecordBytes;
    std::memcpy(place + 1, reinterpret_cast<const char*>(&record) + 1, kRecordBytes - 1);
    std::atomic_ref(*place).store(static_cast<char>(record.kind), std::memory_order_release);
    return reinterpret_cast<T*>(place);
  }

  // Between a place that Append returned and the record's number in the file, from 0.
  [[nodiscard]] uint64_t NumberOf(const void* place) const {
    return static_cast<uint64_t>(static_cast<const char*>(place) - records_) / kRecordBytes;
  }
  template <Record T>
  [[nodiscard]] T* At(uint64_t number) const {
    return reinterpret_cast<T*>(records_ + number * kRecordBytes);
  }

  void SetRank(int32_t rank, int32_t world_size);
  void SetLibraryVersion(std::string_view version);

  // Drops all later records. Only the first reason counts.
  void StopBecause(Stop reason, int error = 0);

  // Marks the process as having exited, and cuts the file to its records. exit() does so too.
  void Close();

  // In a forked child the parent's writer drops everything; the child may open its own.
  [[nodiscard]] bool is_inherited() const { return is_inherited_; }

 private:
  Writer(const Settings& settings, int file, char* mapping, uint64_t max_bytes);

  void WriteHeader(Source source);
  void Register();
  bool MakeRoom(uint64_t number);
  void Grow();
  void MoveWindow(int64_t now_ns);
  void Refuse(Stop reason, int error);
  void LeaveFile();
  [[nodiscard]] bool OwnsDescriptor() const;

  [[gnu::destructor]] static void OnExit();  // After the job's own exit handlers.
  static void OnWindowSignal(int signal, siginfo_t* info, void* context);
  static void OnBusError(int signal, siginfo_t* info, void* context);

  FileHeader* const header_;
  char* const records_;
  std::atomic<uint64_t> next_ = 0;
  std::atomic<uint64_t> room_ = 0;  // Records that the file has room for; 0 once stopped.
  std::atomic<int64_t> next_change_ns_ = 0;
  std::atomic<bool> window_is_open_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<int> signals_ = 0;
  bool is_inherited_ = false;

  std::mutex mutex_;  // Held to grow the file, to move the window and to stop.
  const int file_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  const uint64_t max_bytes_;
  uint64_t file_bytes_ = 0;
  const int64_t delay_ns_;
  const int64_t duration_ns_;
  const int signal_;
  Writer* older_ = nullptr;  // The process's writers form a list, for signals, fork and exit.
};

}  // namespace commreplay::record
