// Starts, waits and tests. They write no records of their own, but amend those of their requests.

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "record/mpi/recorder.h"

namespace commreplay::record::mpi {
namespace {

// Room for some words, which for a few costs no allocation. Null if there is no memory.
class Scratch {
 public:
  Word* Take(size_t words) {
    if (words <= few_.size()) return few_.data();
    many_.reset(new (std::nothrow) Word[words]);
    return many_.get();
  }

 private:
  std::array<Word, 96> few_;
  std::unique_ptr<Word[]> many_;
};

void ForEachRecord(const Request& request, const auto& action) {
  for (CallRecord* record : {request.call.record, request.unresolved[0], request.unresolved[1]}) {
    if (record != nullptr) action(*record);
  }
}

// One wait or test. It keeps the handles, which MPI overwrites, and lends statuses.
class Completion {
 public:
  Completion(Recorder& recorder, Invocation& call, int32_t count, int requests_argument,
             int32_t status_count)
      : recorder_(recorder),
        call_(call),
        requests_(call.Pointer(requests_argument)),
        is_test_(call.form == Form::kNonBlocking) {
    if (count <= 0 || requests_ == nullptr) return;
    Word& statuses = call.arguments[call.last()];
    const bool lends = statuses == recorder.abi.status_ignore;
    const size_t status_words = lends ? status_count * kLargestStatusBytes / sizeof(Word) : 0;
    handles_ = scratch_.Take(count + status_words);
    if (handles_ == nullptr) return;
    count_ = count;
    for (int32_t index = 0; index < count; ++index) {
      handles_[index] = recorder.abi.HandleAt(requests_, index);
    }
    if (lends) {
      std::fill_n(handles_ + count, status_words, 0);
      statuses = reinterpret_cast<Word>(handles_ + count);
    }
    awaited_ns_ = is_test_ ? Polling::Since(NowNs()) : NowNs();
    if (!is_test_) MarkAwaited();
  }

  // After MPI has returned, `find_ended` must call Ended for each request that has.
  int Perform(const auto& find_ended) {
    const int code = call_.Forward();
    if (count_ == 0) return code;
    now_ns_ = NowNs();
    {
      const auto lock = recorder_.Lock();
      code == kSuccess ? find_ended() : DropFailed();
    }
    if (is_test_ && has_ended_) Polling::Succeeded();
    if (is_test_ && !has_ended_ && Polling::Failed(now_ns_)) MarkAwaited();
    return code;
  }

  void Ended(int32_t index, int32_t status_index) {
    if (index < 0 || index >= count_) return;  // MPI_UNDEFINED.
    has_ended_ = true;
    Request* const request = recorder_.requests.Find(handles_[index]);
    if (request == nullptr) return;
    recorder_.Resolve(request->call,
                      recorder_.abi.StatusAt(call_.Pointer(call_.last()), status_index));
    ForEachRecord(*request, [&](CallRecord& record) {
      record.awaited_ns = awaited_ns_;
      record.completed_ns = now_ns_;
    });
    request->call = {};
    if (!request->deferred) recorder_.requests.Remove(handles_[index]);
  }

  // A wait's flag is always set.
  [[nodiscard]] bool IsFlagSet(int argument) const {
    return !is_test_ || *call_.Pointer<int32_t>(argument) != 0;
  }

 private:
  // So that a job that is killed in the wait shows it.
  void MarkAwaited() {
    const auto lock = recorder_.Lock();
    for (int32_t index = 0; index < count_; ++index) {
      if (const Request* const request = recorder_.requests.Find(handles_[index])) {
        ForEachRecord(*request, [&](CallRecord& record) { record.awaited_ns = awaited_ns_; });
      }
    }
  }

  // After an error, the requests that MPI has freed are over, and their calls stay unresolved.
  void DropFailed() {
    for (int32_t index = 0; index < count_; ++index) {
      if (recorder_.abi.HandleAt(requests_, index) == handles_[index]) continue;
      if (const Request* const request = recorder_.requests.Find(handles_[index])) {
        ForEachRecord(*request, [&](CallRecord& record) { record.completed_ns = now_ns_; });
        recorder_.requests.Remove(handles_[index]);
      }
    }
  }

  Recorder& recorder_;
  Invocation& call_;
  const void* const requests_;
  const bool is_test_;
  bool has_ended_ = false;
  int32_t count_ = 0;
  Word* handles_ = nullptr;
  int64_t awaited_ns_ = 0;
  int64_t now_ns_ = 0;
  Scratch scratch_;
};

int Start(Recorder& recorder, const Invocation& call, int32_t count, const void* requests) {
  if (requests == nullptr) return call.Forward();
  const auto for_each_request = [&](const auto& action) {
    const auto lock = recorder.Lock();
    for (int32_t index = 0; index < count; ++index) {
      Request* const request = recorder.requests.Find(recorder.abi.HandleAt(requests, index));
      if (request != nullptr && request->deferred) action(*request);
    }
  };
  const int64_t start_ns = NowNs();
  for_each_request([&](Request& request) {
    auto& [record, communicator] = *request.deferred;
    record.start_ns = start_ns;
    request.call = recorder.Begin(record, communicator.get());
  });
  const int code = call.Forward();
  const int64_t returned_ns = NowNs();
  for_each_request([&](Request& request) { MarkReturned(request.call.record, code, returned_ns); });
  return code;
}

}  // namespace

int OnStart(Recorder& recorder, Invocation& call) {
  return Start(recorder, call, 1, call.Pointer(0));
}

int OnStartAll(Recorder& recorder, Invocation& call) {
  return Start(recorder, call, call.Int(0), call.Pointer(1));
}

// request, a test's flag, status
int OnWait(Recorder& recorder, Invocation& call) {
  Completion wait(recorder, call, 1, 0, 1);
  return wait.Perform([&] {
    if (wait.IsFlagSet(1)) wait.Ended(0, 0);
  });
}

// count, requests, a test's flag, statuses
int OnWaitAll(Recorder& recorder, Invocation& call) {
  Completion wait(recorder, call, call.Int(0), 1, call.Int(0));
  return wait.Perform([&] {
    for (int32_t index = 0; index < call.Int(0) && wait.IsFlagSet(2); ++index) {
      wait.Ended(index, index);
    }
  });
}

// count, requests, index, a test's flag, status
int OnWaitAny(Recorder& recorder, Invocation& call) {
  Completion wait(recorder, call, call.Int(0), 1, 1);
  return wait.Perform([&] {
    if (wait.IsFlagSet(3)) wait.Ended(*call.Pointer<int32_t>(2), 0);
  });
}

// count, requests, how many ended, their indices, statuses
int OnWaitSome(Recorder& recorder, Invocation& call) {
  Completion wait(recorder, call, call.Int(0), 1, call.Int(0));
  return wait.Perform([&] {
    for (int32_t ended = 0; ended < *call.Pointer<int32_t>(2); ++ended) {
      wait.Ended(call.Pointer<int32_t>(3)[ended], ended);
    }
  });
}

int OnRequestFree(Recorder& recorder, Invocation& call) {
  if (call.Pointer(0) != nullptr) {
    const auto lock = recorder.Lock();
    recorder.requests.Remove(recorder.abi.HandleAt(call.Pointer(0)));
  }
  return call.Forward();
}

}  // namespace commreplay::record::mpi
