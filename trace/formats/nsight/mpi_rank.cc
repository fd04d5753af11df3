// Turns a process's MPI events into calls. A non-blocking call lasts until its wait returns:
//
//   thread   [ Irecv ][ Isend ]   computes   [ Waitall        ]
//   calls    [ recv                                           ]
//                     [ send                                  ]

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/nsight/mpi_communicators.h"
#include "trace/formats/nsight/mpi_functions.h"
#include "trace/formats/nsight/rank_work.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

using Kind = MpiFunction::Kind;
using Mode = MpiFunction::Mode;
using mpi_recording::Function;

// A transfer with MPI_PROC_NULL has no peer and no bytes. Old ranges have no arguments at all.
bool IsNullTransfer(const MpiEvent& event, Op op, bool has_arguments) {
  if (!IsPointToPoint(op) || !has_arguments) return false;
  return event.peer ? op == Op::kSend && *event.peer < 0 : event.size_bytes.value_or(0) == 0;
}

// CUDA-aware MPI copies and waits inside its calls. That is the call's time, not work around it.
void DropWorkInside(std::span<const MpiEvent> events, ProfileWork& work) {
  std::map<int64_t, std::map<int64_t, int64_t>> ends_ns;  // By thread, and then by start.
  for (const MpiEvent& event : events)
    ends_ns[event.extent.thread][event.extent.start] = event.extent.end;
  const auto is_inside = [&](const Extent& call) {
    const auto& own = ends_ns[call.thread];
    const auto after = own.upper_bound(call.start);
    return after != own.begin() && call.start < std::prev(after)->second;
  };
  std::erase_if(work.device, [&](const DeviceActivity& activity) {
    return activity.launch && is_inside(work.runtime_calls[*activity.launch].extent);
  });
  for (RuntimeCall& call : work.runtime_calls) {
    if (is_inside(call.extent)) call.kind = RuntimeCall::Kind::kOther;
  }
}

// A test that another test or a wait follows did not find its request complete.
void DropFailedTests(std::vector<MpiEvent>& events) {
  std::map<int64_t, MpiEvent*> last_by_request;
  for (MpiEvent& event : events) {
    if (!event.request) continue;
    MpiEvent* previous = std::exchange(last_by_request[*event.request], &event);
    if (previous != nullptr && previous->function.starts_with("Test") &&
        MpiFunctionNamed(event.function).kind == Kind::kWait) {
      previous->request = {};
    }
  }
}

int32_t BusiestDevice(const CapturedProcess& process) {
  const auto busiest = std::ranges::max_element(process.devices, {},
                                                [](const auto& one) { return one.second.size(); });
  return busiest == process.devices.end() ? 0 : busiest->first;
}

class MpiRankBuilder {
 public:
  MpiRankBuilder(NsightCapture& capture, CapturedProcess& process)
      : capture_(capture),
        process_(process),
        communicators_(process),
        has_arguments_(std::ranges::any_of(
            process.mpi, [](const MpiEvent& event) { return event.communicator.has_value(); })),
        rank_{.placed = {.pid = process.pid, .device = BusiestDevice(process)}, .uses_mpi = true} {}

  CapturedRank Build() && {
    for (const MpiEvent& event : process_.mpi) Add(event);
    rank_.placed.communicators = communicators_.communicators();
    RankRecording& recording = rank_.placed.recording;
    recording.clock = Clock::kHost;
    CapturedMpi& mpi = rank_.mpi;
    mpi.origin_ns = capture_.origin_ns;
    mpi.has_initialized =
        !process_.mpi.empty() && process_.mpi.front().function.starts_with("Init");
    mpi.has_finalized = std::ranges::count(process_.mpi, "Finalize", &MpiEvent::function) > 0;
    mpi.work = TakeWork(capture_, process_, rank_.placed.device);
    DropWorkInside(process_.mpi, mpi.work);
    PlaceInRegions(process_.pid, mpi.work, calls_, recording.blocks);
    if (!calls_.empty() && !mpi.work.compute_stream) AddComputation(mpi.work);
    for (size_t index = 0; index < calls_.size(); ++index)
      mpi.calls[index].place = calls_[index].place;
    RecordCalls(capture_, calls_, std::nullopt, recording);
    return std::move(rank_);
  }

 private:
  // Without a GPU, all the time between MPI_Init and MPI_Finalize in which the rank does not wait.
  void AddComputation(ProfileWork& work) const {
    const MpiEvent& first = process_.mpi.front();
    const MpiEvent& last = process_.mpi.back();
    int64_t start_ns = first.function.starts_with("Init") ? first.extent.end : first.extent.start;
    const int64_t end_ns = last.function == "Finalize" ? last.extent.start : last.extent.end;
    const auto name = static_cast<NameId>(work.names.size());
    work.names.emplace_back("outside MPI");
    for (const Extent& skipped : skipped_) {
      if (skipped.thread != *work.main_thread || skipped.start >= end_ns) continue;
      if (skipped.start > start_ns) {
        work.operators.push_back({{skipped.thread, start_ns, skipped.start}, name});
      }
      start_ns = std::max(start_ns, skipped.end);
    }
    work.operators.push_back({{*work.main_thread, start_ns, std::max(start_ns, end_ns)}, name});
  }

  void Add(const MpiEvent& event) {
    const auto [known, is_new] = functions_.try_emplace(event.function);
    if (is_new) known->second = MpiFunctionNamed(event.function);
    const MpiFunction function = known->second;
    const Extent& extent = event.extent;
    if (function.kind == Kind::kSendrecv) {
      AddHalfOfSendrecv(event, function);
    } else if (function.kind == Kind::kCall && function.mode == Mode::kPersistent) {
      persistent_[event.request.value_or(0)] = {&event, function};
    } else if (function.kind == Kind::kCall) {
      const Maybe<int32_t> call = Issue(event, function, extent);
      if (call && function.mode == Mode::kBlocking) Await(*call, extent);
    } else if (function.kind == Kind::kStart) {
      const auto request = persistent_.find(event.request.value_or(0));
      if (request != persistent_.end())
        Issue(*request->second.first, request->second.second, extent);
      capture_.notes.Add(NoteId::kCallsBeforeRecording,
                         "Skipped persistent requests that were set up before the capture began.",
                         request == persistent_.end() ? 1 : 0);
    } else if (function.kind == Kind::kWait) {
      if (!AwaitRequest(event)) skipped_.push_back(extent);
    } else if (function.kind == Kind::kLocal) {
      skipped_.push_back(extent);
    } else if (function.kind == Kind::kUnreplayable) {
      skipped_.push_back(extent);
      capture_.notes.Add(NoteId::kUnknownOp,
                         fmt::format("Skipped calls of MPI_{}, which is not a known op.",
                                     Printable(event.function.substr(0, 40))));
    }
  }

  void AddHalfOfSendrecv(const MpiEvent& event, MpiFunction function) {
    const Extent& extent = event.extent;
    if (!sends_.contains(extent.thread)) {
      sends_[extent.thread] = Issue(event, function, extent);
      if (has_arguments_) return;
    }
    const Maybe<int32_t> send = sends_.extract(extent.thread).mapped();
    function.function = Function::kRecv;
    for (const Maybe<int32_t> call : {send, Issue(event, function, extent)}) {
      if (call && function.mode == Mode::kBlocking) Await(*call, extent);
    }
  }

  // MPI_Mrecv names no communicator, and the probe that did has no row.
  int32_t SlotOf(const MpiEvent& event) {
    const bool is_missing = has_arguments_ && !event.communicator;
    if (is_missing && !communicators_.communicators().empty()) {
      rank_.placed.recording.groups_guessed = true;
      return latest_slot_.value_or(0);
    }
    latest_slot_ = communicators_.SlotOf(event);
    return *latest_slot_;
  }

  Maybe<int32_t> Issue(const MpiEvent& event, const MpiFunction& function, const Extent& extent) {
    const Op op = mpi_recording::OpOf(function.function);
    if (IsNullTransfer(event, op, has_arguments_)) return {};
    const auto index = static_cast<int32_t>(calls_.size());
    Call call{
        .op = op, .even = function.function == Function::kAlltoall, .group_slot = SlotOf(event)};
    if (HasRoot(op) || IsPointToPoint(op)) call.peer = AsSmallCount(event.peer);
    calls_.push_back(
        {call,
         {},
         {.thread = extent.thread, .issued_ns = extent.start, .returned_ns = extent.end}});
    const bool blocks = function.mode == Mode::kBlocking;
    const int64_t tag = event.tag.value_or(-1);
    rank_.mpi.calls.push_back(
        {.call = {.function = function.function,
                  .is_blocking = blocks,
                  .is_replayed = true,
                  .thread = threads_.try_emplace(extent.thread, threads_.size()).first->second,
                  .peer = call.peer,
                  .tag = tag < 0 || tag > INT32_MAX ? Maybe<int32_t>() : static_cast<int32_t>(tag),
                  .start_ns = capture_.origin_ns + extent.start,
                  .posted_ns = capture_.origin_ns + (blocks ? extent.start : extent.end)},
         .size_bytes = event.size_bytes,
         .received_bytes = event.received_bytes});
    if (!blocks && event.request) pending_[*event.request].push_back(index);
    return index;
  }

  // Requests that are complete from the start may all have one handle. False if it ends no call.
  bool AwaitRequest(const MpiEvent& wait) {
    if (!wait.request) return false;
    const auto request = pending_.extract(*wait.request);
    if (request.empty()) return false;
    for (const int32_t call : request.mapped()) Await(call, wait.extent);
    capture_.notes.Add(NoteId::kAsyncTimesIncludeSlack,
                       "A non-blocking MPI call's time lasts until its wait returns, though it may "
                       "have ended sooner.",
                       std::ssize(request.mapped()));
    return true;
  }

  void Await(int32_t index, const Extent& wait) {
    mpi_recording::MpiCall& call = rank_.mpi.calls[index].call;
    call.awaited_ns = capture_.origin_ns + wait.start;
    call.completed_ns = capture_.origin_ns + wait.end;
  }

  NsightCapture& capture_;
  CapturedProcess& process_;
  MpiCommunicatorTable communicators_;
  bool has_arguments_;
  CapturedRank rank_;
  std::vector<PlacedCall> calls_;
  std::vector<Extent>
      skipped_;  // Time inside MPI that is no call's, as in a scan or a failed test.
  Maybe<int32_t> latest_slot_;
  std::map<int64_t, uint16_t> threads_;  // Their numbers.

  std::map<std::string_view, MpiFunction> functions_;
  std::map<int64_t, std::vector<int32_t>> pending_;                        // By request.
  std::map<int64_t, std::pair<const MpiEvent*, MpiFunction>> persistent_;  // By request.
  std::map<int64_t, Maybe<int32_t>> sends_;  // By thread: of an MPI_Sendrecv that is half read.
};

}  // namespace

CapturedRank MpiRankOf(NsightCapture& capture, CapturedProcess& process) {
  DropFailedTests(process.mpi);
  return MpiRankBuilder(capture, process).Build();
}

int64_t CountMpiCalls(const CapturedProcess& process) {
  return std::ranges::count_if(process.mpi, [](const MpiEvent& event) {
    const Kind kind = MpiFunctionNamed(event.function).kind;
    return kind == Kind::kCall || kind == Kind::kSendrecv;
  });
}

}  // namespace commreplay
