#include "record/mpi/recorder.h"

#include <cerrno>
#include <utility>

namespace commreplay::record::mpi {
namespace {

struct ThreadState {
  int32_t number = -1;
  bool is_wait_long = false;
  int64_t polling_since_ns = 0;
  int64_t failed_test_end_ns = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread;

uint16_t ThreadNumber() {
  static constinit std::atomic<int32_t> threads = 0;
  if (this_thread.number < 0) this_thread.number = threads++;
  return static_cast<uint16_t>(this_thread.number);
}

}  // namespace

void Recorder::SetData(CallRecord& call, int64_t count, Word type_argument) {
  if (count <= 0) return;  // The type may then be anything.
  const Datatype& datatype = datatypes.Of(abi.Handle(type_argument));
  call.bytes += count * datatype.bytes;
  call.element = datatype.element;
  call.element_bytes = datatype.element_bytes;
}

Pending Recorder::Begin(CallRecord& call, Communicator* communicator) {
  if (communicator != nullptr) {
    call.communicator = communicator->reference;
    if (IsCollective(call.function)) call.sequence = communicator->collectives++;
  }
  if (writer.InWindow(call.start_ns)) {
    has_window_opened_ = true;
    call.thread = ThreadNumber();
    return {.record = writer.Append(call)};
  }
  if (has_window_opened_) return {};
  if (IsSend(call.function)) CountEarlier(call.communicator, call.peer, call.tag, false);
  return {.count_on = call.function == Function::kRecv ? call.communicator : 0};
}

int Recorder::Perform(Invocation& call, CallRecord& record, Communicator* communicator,
                      std::unique_lock<std::mutex> lock, int status_argument) {
  if (call.form != Form::kBlocking) record.flags |= CallRecord::kNonBlocking;
  const Pending begun = call.form == Form::kPersistent ? Pending() : Begin(record, communicator);
  lock = {};

  int code = 0;
  if (call.form == Form::kBlocking && status_argument >= 0) {
    const LentStatus status(abi, call.arguments[status_argument]);
    code = call.Forward();
    lock = Lock();
    if (code == kSuccess) Resolve(begun, status.Read());
  } else if (code = call.Forward(); code == kSuccess && call.form != Form::kBlocking) {
    lock = Lock();
    if (Request* const request = Track(abi.HandleAt(call.Pointer(call.last())))) {
      request->call = begun;
      if (call.form == Form::kPersistent) {
        request->Defer(record, *communicator);
      }
    }
  }
  if (begun.record == nullptr) return code;
  // Posting a receive takes too little time to be worth reading the clock.
  const bool is_quick = call.form != Form::kBlocking && record.function == Function::kRecv;
  MarkReturned(begun.record, code, is_quick ? record.start_ns : NowNs());
  return code;
}

Request* Recorder::Track(Word handle) {
  Request* const request = requests.Add(handle);
  if (request == nullptr) writer.StopBecause(Stop::kCannotWrite, ENOBUFS);
  return request;
}

void Recorder::Resolve(const Pending& call, const Status& status) {
  if (call.count_on != 0 && !status.is_cancelled) {
    CountEarlier(call.count_on, status.source, status.tag, true);
  }
  CallRecord* const record = call.record;
  if (record == nullptr || IsCollective(record->function)) return;
  if (status.is_cancelled) {
    record->flags |= CallRecord::kVoid;
  } else if (!IsSend(record->function)) {
    record->peer = status.source;
    record->tag = status.tag;
    record->bytes = status.bytes;
    record->flags |= CallRecord::kResolved;
  }
}

void Recorder::CountEarlier(Reference communicator, int32_t peer, int32_t tag, bool is_received) {
  if (peer < 0 || tag < 0) return;
  const auto tag_class = static_cast<uint16_t>(tag % EarlierMessagesRecord::kTagClasses);
  const std::tuple key(communicator, peer, tag_class, is_received);
  if (const auto known = earlier_.find(key); known != earlier_.end()) {
    ++known->second->count;
  } else if (auto* const record = writer.Append(EarlierMessagesRecord{.is_received = is_received,
                                                                      .tag_class = tag_class,
                                                                      .communicator = communicator,
                                                                      .peer = peer,
                                                                      .count = 1})) {
    earlier_.emplace(key, record);
  }
}

int64_t Polling::Since(int64_t test_start_ns) {
  constexpr int64_t kLongestGapNs = 2000;  // Enough for a turn of a loop in Python.
  if (test_start_ns - this_thread.failed_test_end_ns > kLongestGapNs) {
    this_thread.polling_since_ns = test_start_ns;
    this_thread.is_wait_long = false;
  }
  return this_thread.polling_since_ns;
}

bool Polling::Failed(int64_t test_end_ns) {
  constexpr int64_t kLongWaitNs = 100'000;
  this_thread.failed_test_end_ns = test_end_ns;
  return test_end_ns - this_thread.polling_since_ns > kLongWaitNs &&
         !std::exchange(this_thread.is_wait_long, true);
}

void Polling::Succeeded() { this_thread.failed_test_end_ns = 0; }

}  // namespace commreplay::record::mpi
