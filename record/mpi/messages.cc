#include <utility>

#include "record/mpi/recorder.h"

namespace commreplay::record::mpi {
namespace {

// The numbers of the arguments that describe a message.
struct Message {
  int count = 0;
  int type = 0;
  int peer = 0;
  int tag = 0;
};

int32_t PeerOf(const Abi& abi, int32_t argument) {
  return argument == abi.any_source ? kAny : argument;
}

CallRecord Describe(Recorder& recorder, const Invocation& call, Function function,
                    const Message& message, int64_t start_ns) {
  CallRecord record{.function = function,
                    .peer = PeerOf(recorder.abi, call.Int(message.peer)),
                    .tag = call.Int(message.tag),
                    .start_ns = start_ns};
  recorder.SetData(record, call.Count(message.count), call.arguments[message.type]);
  return record;
}

Communicator* CommunicatorAt(Recorder& recorder, const Invocation& call, int argument) {
  return recorder.communicators.Find(recorder.abi.Handle(call.arguments[argument]));
}

// buffer, count, type, peer, tag, communicator, and a receive's status
int OnMessage(Recorder& recorder, Invocation& call, int status_argument) {
  if (call.Int(3) == recorder.abi.proc_null) return call.Forward();
  const int64_t start_ns = NowNs();
  auto lock = recorder.Lock();
  Communicator* const communicator = CommunicatorAt(recorder, call, 5);
  if (communicator == nullptr) {
    lock = {};
    return call.Forward();
  }
  CallRecord record = Describe(recorder, call, call.function, {1, 2, 3, 4}, start_ns);
  return recorder.Perform(call, record, communicator, std::move(lock), status_argument);
}

// The last two arguments are the communicator, and the status or the request.
int OnExchange(Recorder& recorder, Invocation& call, const Message& sent, const Message& received) {
  const int64_t start_ns = NowNs();
  const auto begin = [&](Function function, const Message& message) {
    const auto lock = recorder.Lock();
    Communicator* const communicator = CommunicatorAt(recorder, call, call.last() - 1);
    if (communicator == nullptr || call.Int(message.peer) == recorder.abi.proc_null) {
      return Pending();
    }
    CallRecord record = Describe(recorder, call, function, message, start_ns);
    if (call.form == Form::kNonBlocking) record.flags |= CallRecord::kNonBlocking;
    return recorder.Begin(record, communicator);
  };
  const Pending send = begin(Function::kSend, sent);
  const Pending receive = begin(Function::kRecv, received);

  int code = 0;
  if (call.form == Form::kBlocking) {
    const LentStatus status(recorder.abi, call.arguments[call.last()]);
    code = call.Forward();
    const auto lock = recorder.Lock();
    if (code == kSuccess) recorder.Resolve(receive, status.Read());
  } else if (code = call.Forward(); code == kSuccess) {
    // MPICH 4.0 leaves this request's status unset, so the reader finds the receive's message.
    const auto lock = recorder.Lock();
    recorder.Resolve({.count_on = receive.count_on},
                     {.source = call.Int(received.peer), .tag = call.Int(received.tag)});
    if (Request* const request = recorder.Track(recorder.abi.HandleAt(call.Pointer(call.last())))) {
      request->unresolved = {send.record, receive.record};
    }
  }
  const int64_t returned_ns = NowNs();
  MarkReturned(send.record, code, returned_ns);
  MarkReturned(receive.record, code, returned_ns);
  return code;
}

}  // namespace

int OnSend(Recorder& recorder, Invocation& call) { return OnMessage(recorder, call, -1); }

int OnRecv(Recorder& recorder, Invocation& call) { return OnMessage(recorder, call, 6); }

int OnSendrecv(Recorder& recorder, Invocation& call) {
  return OnExchange(recorder, call, {1, 2, 3, 4}, {6, 7, 8, 9});
}

int OnSendrecvReplace(Recorder& recorder, Invocation& call) {
  return OnExchange(recorder, call, {1, 2, 3, 4}, {1, 2, 5, 6});
}

// source, tag, communicator, the non-blocking form's flag, ..., status
int OnProbe(Recorder& recorder, Invocation& call) {
  if (call.Int(0) == recorder.abi.proc_null) return call.Forward();
  CallRecord record{.function = Function::kProbe,
                    .peer = PeerOf(recorder.abi, call.Int(0)),
                    .tag = call.Int(1),
                    .start_ns = NowNs()};
  if (call.form == Form::kBlocking) {
    auto lock = recorder.Lock();
    Communicator* const communicator = CommunicatorAt(recorder, call, 2);
    return recorder.Perform(call, record, communicator, std::move(lock), call.last());
  }
  record.start_ns = Polling::Since(record.start_ns);
  const LentStatus status(recorder.abi, call.arguments[call.last()]);
  const int code = call.Forward();
  if (code != kSuccess || *call.Pointer<int32_t>(3) == 0) {
    Polling::Failed(NowNs());
    return code;
  }
  Polling::Succeeded();
  const auto lock = recorder.Lock();
  const Pending found = recorder.Begin(record, CommunicatorAt(recorder, call, 2));
  recorder.Resolve(found, status.Read());
  MarkReturned(found.record, code, NowNs());
  return code;
}

// The message comes just before the status.
int OnMatchingProbe(Recorder& recorder, Invocation& call) {
  const LentStatus status(recorder.abi, call.arguments[call.last()]);
  const int code = OnProbe(recorder, call);
  if (code != kSuccess || call.Int(0) == recorder.abi.proc_null ||
      (call.form == Form::kNonBlocking && *call.Pointer<int32_t>(3) == 0)) {
    return code;
  }
  const auto lock = recorder.Lock();
  if (Request* const message =
          recorder.Track(recorder.abi.HandleAt(call.Pointer(call.last() - 1)))) {
    const Status found = status.Read();
    message->Defer({.function = Function::kRecv, .peer = found.source, .tag = found.tag},
                   *CommunicatorAt(recorder, call, 2));
  }
  return code;
}

// buffer, count, type, message, and the status or the request
int OnMatchedRecv(Recorder& recorder, Invocation& call) {
  if (call.Pointer(3) == nullptr) return call.Forward();
  const int64_t start_ns = NowNs();
  const Word handle = recorder.abi.HandleAt(call.Pointer(3));
  auto lock = recorder.Lock();
  Request* const found = recorder.requests.Find(handle);
  if (found == nullptr || !found->deferred) {
    lock = {};
    return call.Forward();
  }
  Deferred message = std::move(*found->deferred);
  recorder.requests.Remove(handle);
  message.record.start_ns = start_ns;
  recorder.SetData(message.record, call.Count(1), call.arguments[2]);
  return recorder.Perform(call, message.record, message.communicator.get(), std::move(lock), 4);
}

}  // namespace commreplay::record::mpi
