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
#include "trace/compute/profile/graph.h"
#include "trace/formats/nsight/mpi_communicators.h"
#include "trace/formats/nsight/mpi_functions.h"
#include "trace/formats/nsight/rank_work.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

using Kind = MpiFunction::Kind;
using Mode = MpiFunction::Mode;

// A send that returns this soon was buffered, and what follows this soon follows at once.
constexpr int64_t kAtOnceNs = 100'000;

// A transfer with MPI_PROC_NULL has no peer, and moves nothing. Old ranges have no arguments at
// all.
bool IsNullTransfer(const MpiEvent& event, Op op, bool has_arguments) {
  if (!IsPointToPoint(op) || !has_arguments) return false;
  return !event.peer || (op == Op::kSend && *event.peer < 0);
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
    const auto calls = static_cast<int32_t>(calls_.size());
    int64_t unfinished = 0;
    for (int32_t index = 0; index < calls; ++index) {
      if (calls_[index].call.wait_after) continue;
      calls_[index].call.wait_after = calls - index - 1;
      ++unfinished;
    }
    capture_.notes.Add(NoteId::kUntimedCalls,
                       "Non-blocking calls whose wait was not recorded have no time.", unfinished);
    RankRecording& recording = rank_.placed.recording;
    recording.clock = Clock::kHost;
    ProfileWork work = TakeWork(capture_, process_, rank_.placed.device);
    DropWorkInside(process_.mpi, work);
    PlaceInRegions(process_.pid, work, calls_, recording.blocks);
    std::optional<RecordedWork::Result> graph;
    if (calls > 0) {
      if (!work.compute_stream) AddComputation(work);
      graph = GraphOfCpuCalls(work, calls_, waits_);
    }
    RecordCalls(capture_, calls_, std::move(graph), recording);
    return std::move(rank_);
  }

 private:
  // Without a GPU, all the time between MPI_Init and MPI_Finalize in which the rank does not wait.
  void AddComputation(ProfileWork& work) const {
    const MpiEvent& first = process_.mpi.front();
    const MpiEvent& last = process_.mpi.back();
    const int64_t start_ns =
        first.function.starts_with("Init") ? first.extent.end : first.extent.start;
    const int64_t end_ns = last.function == "Finalize" ? last.extent.start : last.extent.end;
    work.operators.push_back({{*work.main_thread, start_ns, std::max(start_ns, end_ns)},
                              static_cast<NameId>(work.names.size())});
    work.names.emplace_back("outside MPI");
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
      AwaitRequest(event);
    } else if (function.kind == Kind::kUnreplayable) {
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
    function.op = Op::kRecv;
    for (const Maybe<int32_t> call : {send, Issue(event, function, extent)}) {
      if (call && function.mode == Mode::kBlocking) Await(*call, extent);
    }
  }

  // MPI's transfers in flight progress together, as only coalesced ones do here. So does a buffered
  // send with the next transfer: two ranks that both send first would else seem to deadlock.
  [[nodiscard]] bool JoinsPrevious(Op op, const Extent& extent) const {
    if (calls_.empty() || !IsPointToPoint(op)) return false;
    const auto& [call, time, place] = calls_.back();
    if (!IsPointToPoint(call.op)) return false;
    if (!call.wait_after) return !waited_since_issue_;
    return call.op == Op::kSend && extent.start - *place.issued_ns < kAtOnceNs;
  }

  Maybe<int32_t> Issue(const MpiEvent& event, const MpiFunction& function, const Extent& extent) {
    if (IsNullTransfer(event, function.op, has_arguments_)) return {};
    const auto index = static_cast<int32_t>(calls_.size());
    Call call{.op = function.op,
              .even = function.op == Op::kAllToAll && !function.is_uneven,
              .group_slot = communicators_.SlotOf(event)};
    if (HasRoot(call.op) || IsPointToPoint(call.op)) call.peer = AsSmallCount(event.peer);
    if (JoinsPrevious(call.op, extent)) {
      Maybe<int32_t>& previous = calls_.back().call.coalesced;
      call.coalesced = previous = previous.value_or(index - 1);
    }
    calls_.push_back(
        {call,
         {},
         {.thread = extent.thread, .issued_ns = extent.start, .returned_ns = extent.end}});
    const bool blocks = function.mode == Mode::kBlocking;
    rank_.mpi.push_back({.size_bytes = event.size_bytes,
                         .received_bytes = event.received_bytes,
                         .tag = event.tag.value_or(-1) < 0 ? Maybe<int64_t>() : event.tag,
                         .issued_ns = extent.start + capture_.origin_ns,
                         .is_uneven = function.is_uneven,
                         .size_is_capacity = call.op == Op::kRecv && !blocks});
    if (!blocks && event.request) pending_[*event.request].push_back(index);
    waited_since_issue_ = false;
    return index;
  }

  // Requests that are complete from the start may all have one handle.
  void AwaitRequest(const MpiEvent& wait) {
    if (!wait.request) return;
    const auto request = pending_.extract(*wait.request);
    if (request.empty()) return;
    for (const int32_t call : request.mapped()) Await(call, wait.extent);
    capture_.notes.Add(NoteId::kAsyncTimesIncludeSlack,
                       "A non-blocking MPI call's time lasts until its wait returns, though it may "
                       "have ended sooner.",
                       std::ssize(request.mapped()));
  }

  void Await(int32_t index, const Extent& wait) {
    auto& [call, time, place] = calls_[index];
    time = {place.issued_ns, wait.end - *place.issued_ns};
    call.wait_after = static_cast<int32_t>(calls_.size()) - index - 1;
    waited_since_issue_ = true;
    if (waits_.empty() || waits_.back().from_ns != wait.start)
      waits_.push_back({wait.start, wait.end});
    waits_.back().awaited.push_back(index);
  }

  NsightCapture& capture_;
  CapturedProcess& process_;
  MpiCommunicatorTable communicators_;
  bool has_arguments_;
  CapturedRank rank_;
  std::vector<PlacedCall> calls_;
  std::vector<HostWait> waits_;
  bool waited_since_issue_ = false;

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
