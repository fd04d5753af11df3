#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>

#include "record/mpi/communicators.h"
#include "record/mpi/datatypes.h"
#include "record/mpi/invocation.h"
#include "record/mpi/requests.h"
#include "record/writer.h"

namespace commreplay::record::mpi {

// What is known of the process's MPI between MPI_Init and MPI_Finalize. Whatever takes or changes
// its tables needs Lock(), which is never held while a call is forwarded.
class Recorder {
 public:
  Recorder(const Abi& job_abi, Writer& file, bool has_threads)
      : abi(job_abi), writer(file), communicators(abi, file), has_threads_(has_threads) {}

  // Null while calls are only forwarded.
  static Recorder* Active() { return active_.load(std::memory_order_acquire); }
  static void SetActive(Recorder* recorder) { active_ = recorder; }

  [[nodiscard]] std::unique_lock<std::mutex> Lock() {
    return has_threads_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
  }

  // Adds `count` items of the type to the call's bytes, and gives it their element.
  void SetData(CallRecord& call, int64_t count, Word type_argument);

  // Numbers a call that starts now and, within the window, writes it. The communicator may be null.
  Pending Begin(CallRecord& call, Communicator* communicator);

  // Begins a described call, forwards it, and follows it in any of its forms. A blocking receive
  // names the argument that is its status. Gives up the lock.
  int Perform(Invocation& call, CallRecord& record, Communicator* communicator,
              std::unique_lock<std::mutex> lock, int status_argument = -1);

  // Stops the recording, and returns null, if the job holds too many requests.
  Request* Track(Word handle);

  // For a receive, or a request of any kind, that has ended.
  void Resolve(const Pending& call, const Status& status);

  const Abi abi;
  Writer& writer;
  Communicators communicators;
  Datatypes datatypes{abi};
  Requests requests;

 private:
  void CountEarlier(Reference communicator, int32_t peer, int32_t tag, bool is_received);

  static inline std::atomic<Recorder*> active_ = nullptr;

  const bool has_threads_;
  std::mutex mutex_;
  bool has_window_opened_ = false;
  std::map<std::tuple<Reference, int32_t, uint16_t, bool>, EarlierMessagesRecord*> earlier_;
};

// Notes that the forwarded call came back. The record may be null.
inline void MarkReturned(CallRecord* record, int code, int64_t now_ns) {
  if (record == nullptr) return;
  if (code != kSuccess) record->flags |= CallRecord::kVoid;
  record->returned_ns = now_ns;
}

// Lends MPI a status in place of MPI_STATUS_IGNORE, since only that tells what a receive got.
class LentStatus {
 public:
  LentStatus(const Abi& abi, Word& argument) : abi_(abi) {
    if (argument == abi.status_ignore) argument = reinterpret_cast<Word>(own_);
    status_ = reinterpret_cast<const void*>(argument);
  }
  LentStatus(const LentStatus&) = delete;
  LentStatus& operator=(const LentStatus&) = delete;

  [[nodiscard]] Status Read() const { return abi_.StatusAt(status_); }

 private:
  const Abi& abi_;
  const void* status_;
  alignas(int64_t) char own_[kLargestStatusBytes] = {};
};

// A thread that tests again at once is waiting, and one that works between its tests is not:
//
//   [test]   work   [test][test][test][test]
//                   ^ the wait starts here
class Polling {
 public:
  // When the wait started of which a test at this time is part.
  static int64_t Since(int64_t test_start_ns);
  // True once in each wait, when it has become long enough that the job may hang in it.
  static bool Failed(int64_t test_end_ns);
  static void Succeeded();
};

}  // namespace commreplay::record::mpi
