#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <tuple>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/torchcomms.h"

namespace commreplay {
namespace {

// Whole microseconds make ties common: the outer event comes first, and a wait before the call
// that follows it.
void SortOutermostFirst(std::vector<HostEvent>& events) {
  const auto key = [](const HostEvent& event) {
    return std::tuple(event.extent.start, event.role != Role::kWait, event.role, -event.extent.end);
  };
  std::stable_sort(events.begin(), events.end(),
                   [&](const HostEvent& a, const HostEvent& b) { return key(a) < key(b); });
}

// Gloo runs a reduce_scatter as one or more all_reduces.
bool MayDoWorkOf(const CallFields& work, const CallFields& call) {
  if (call.op == Op::kReduceScatter && work.op == Op::kAllReduce) return true;
  const bool sizes_differ =
      call.in_elements && work.in_elements && call.in_elements != work.in_elements;
  return call.op == work.op && !(work.op == Op::kAllReduce && sizes_differ);
}

// A barrier is recorded as an all_reduce too, and an uneven gather or scatter as its pieces.
bool Implements(std::optional<Op> inner, std::optional<Op> op) {
  return op == Op::kBarrier || (op == Op::kAllGather && inner == Op::kBroadcast) ||
         (op == Op::kReduceScatter && inner == Op::kReduce);
}

// Joins each thread's nested events into calls.
class CallBuilder {
 public:
  explicit CallBuilder(HostRank& rank) : rank_(rank) {}

  void Add(const HostEvent& event) {
    if (event.role == Role::kCoalescedEnd) return;
    if (event.role == Role::kWait) {
      rank_.waits.push_back(event);
    } else if (HostCall* call = OwnerOf(event)) {
      Absorb(*call, event);
    } else {
      Begin(event);
    }
  }

 private:
  struct OpenCall {
    size_t index = 0;
    Role role = Role::kOperator;  // Of its outermost event.
  };

  HostCall* OwnerOf(const HostEvent& event) {
    const std::optional<Op> op = event.fields.op;
    const bool is_queued_work = event.role == Role::kCpuBackend && op && !IsPointToPoint(*op);
    return is_queued_work ? CallOfQueuedWork(event.fields) : EnclosingCall(event);
  }

  // A back end's annotation may outlast its call, so only an event's start counts, and nothing is
  // taken to lie inside an annotation.
  HostCall* EnclosingCall(const HostEvent& event) {
    const auto open = open_.find(event.extent.thread);
    if (open == open_.end() || open->second.role > Role::kParamComms) return nullptr;
    HostCall& call = rank_.calls[open->second.index];
    // An operator is inside another only where it is dispatched again, for a tensor subclass.
    const bool is_dispatched = call.annotated || call.on_gpu || call.fields.op != event.fields.op;
    if (event.role == Role::kOperator && is_dispatched) return nullptr;
    const bool is_first_annotation = event.role > Role::kParamComms && !call.annotated;
    const bool inside = event.extent.start < call.extent.end ||
                        (event.extent.start == call.extent.end && is_first_annotation);
    return inside ? &call : nullptr;
  }

  // Gloo's workers take calls in order, though several at a time and from several groups.
  HostCall* CallOfQueuedWork(const CallFields& work) {
    constexpr size_t kMaxOvertaken = 256;
    const auto is_served = [&](size_t index) {
      return rank_.calls[index].annotated || rank_.calls[index].on_gpu;
    };
    while (!queued_.empty() && is_served(queued_.front())) queued_.pop_front();
    for (size_t place = 0; place < std::min(queued_.size(), kMaxOvertaken); ++place) {
      const size_t index = queued_[place];
      if (is_served(index) || !MayDoWorkOf(work, rank_.calls[index].fields)) continue;
      if (rank_.calls[index].fields.op != work.op)
        last_reduce_scatter_ = static_cast<int64_t>(index);
      // A call that so many have overtaken has no annotation.
      if (place + 1 == kMaxOvertaken) queued_.pop_front();
      return &rank_.calls[index];
    }
    if (work.op != Op::kAllReduce || !last_reduce_scatter_) return nullptr;
    return &rank_.calls[*last_reduce_scatter_];
  }

  void Begin(const HostEvent& event) {
    open_[event.extent.thread] = {rank_.calls.size(), event.role};
    if (event.role == Role::kOperator) queued_.push_back(rank_.calls.size());
    Absorb(rank_.calls.emplace_back(HostCall{.extent = event.extent, .record_id = event.record_id}),
           event);
  }

  static void Absorb(HostCall& call, const HostEvent& event) {
    CallFields parsed = event.fields;
    if (event.role == Role::kOperator) {
      FillIn(call.fields, parsed);
    } else if (event.role == Role::kParamComms) {
      // Its op and sizes are those that reached the library, but only the operator's root holds in
      // every version.
      if (call.fields.op && (call.on_gpu || Implements(parsed.op, call.fields.op))) {
        parsed.op = call.fields.op;
      }
      if (call.fields.peer) parsed.peer = call.fields.peer;
      if (call.fields.sequence) parsed.sequence = call.fields.sequence;
      FillIn(parsed, call.fields);
      call.fields = std::move(parsed);
      call.on_gpu = true;
    } else if (event.role == Role::kPiece && parsed.op && call.fields.op &&
               call.fields.op != parsed.op) {
      call.pieces.push_back(std::move(parsed));
      call.on_gpu = call.annotated = true;
    } else {
      if (call.fields.takes_tensor_per_peer || (call.fields.op && call.fields.op != parsed.op)) {
        parsed = {.dtype = parsed.dtype};
      }
      FillIn(call.fields, parsed);
      call.annotated = true;
      call.on_gpu = call.on_gpu || event.role != Role::kCpuBackend;
      if (!call.on_gpu) ExtendWork(call.time, event.extent);
    }
  }

  static void ExtendWork(CallTime& time, const Extent& work) {
    if (!time.start_ns) time = {work.start, 0};
    time.duration_ns = std::max(*time.duration_ns, work.end - *time.start_ns);
  }

  HostRank& rank_;
  std::map<int64_t, OpenCall> open_;  // By thread.
  std::deque<size_t> queued_;
  Maybe<int64_t> last_reduce_scatter_;
};

// Old profiles do not name a wait: it is a record_param_comms with nothing in or around it.
void SeparateUnnamedWaits(HostRank& rank) {
  const auto is_wait = [](const HostCall& call) {
    return !call.fields.op && !call.annotated && !call.fields.in_elements &&
           call.fields.collective_name.empty();
  };
  for (const HostCall& call : rank.calls) {
    if (!is_wait(call)) continue;
    rank.waits.push_back({Role::kWait, {.sequence = call.fields.sequence}, call.extent});
  }
  std::erase_if(rank.calls, is_wait);
  SortOutermostFirst(rank.waits);
}

void DropUnusableCalls(std::vector<HostCall>& calls, Notes& notes) {
  for (const HostCall& call : calls) {
    if (call.fields.op) continue;
    const std::string name = Printable(call.fields.collective_name.substr(0, 40));
    notes.Add(NoteId::kUnknownOp,
              fmt::format("Calls of {} are left out.", name.empty() ? "an unknown op" : name));
  }
  std::erase_if(calls, [](const HostCall& call) { return !call.fields.op; });
  if (std::none_of(calls.begin(), calls.end(), [](const auto& call) { return call.on_gpu; }))
    return;
  const size_t on_cpu = std::erase_if(calls, [](const HostCall& call) { return !call.on_gpu; });
  notes.Add(NoteId::kNonNcclCalls, "Calls that did not go to NCCL, such as gloo's, are left out.",
            static_cast<int64_t>(on_cpu));
}

HostCall PieceOf(const HostCall& call, const CallFields& parsed, int32_t root) {
  HostCall piece = call;
  CallFields& fields = piece.fields;
  const Maybe<int64_t> own_share =
      fields.op == Op::kAllGather ? fields.in_elements : fields.out_elements;
  fields.op = parsed.op;
  if (parsed.op && IsPointToPoint(*parsed.op)) {
    fields.in_elements = fields.out_elements = parsed.in_elements;
    return piece;
  }
  fields.peer = root;
  fields.buffers = Buffers::kOutOfPlace;
  fields.in_elements = fields.out_elements =
      fields.own_position == root ? own_share : Maybe<int64_t>();
  FillIn(fields, parsed);
  return piece;
}

// NCCL has no uneven all_gather or reduce_scatter. PyTorch makes one of coalesced broadcasts or
// reduces, one for each member, and these are what the ranks agree on. The pieces of torchcomms'
// batch_op_issue are its sends and receives.
void ExpandPieces(std::vector<HostCall>& calls, Notes& notes) {
  std::vector<HostCall> expanded;
  expanded.reserve(calls.size());
  int64_t uneven = 0;
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    HostCall& call = calls[index];
    if (call.pieces.empty()) {
      expanded.push_back(std::move(call));
      continue;
    }
    uneven += call.fields.op == Op::kSend ? 0 : 1;
    call.coalesced = call.coalesced.value_or(index);
    const std::vector<CallFields> pieces = std::exchange(call.pieces, {});
    for (int32_t root = 0; root < std::ssize(pieces); ++root) {
      expanded.push_back(PieceOf(call, pieces[root], root));
    }
  }
  calls = std::move(expanded);
  notes.Add(NoteId::kUnevenCollectiveSplit,
            "An uneven all_gather or reduce_scatter counts as the broadcasts or reduces that "
            "PyTorch runs for it.",
            uneven);
}

Timing SettleTimes(std::vector<HostCall>& calls, bool counts_nanoseconds) {
  const bool on_gpu = !calls.empty() && calls.front().on_gpu;
  const bool any_timed = std::any_of(calls.begin(), calls.end(), [](const HostCall& call) {
    return call.time.duration_ns.has_value();
  });
  if (on_gpu && any_timed) return Timing::kKernels;
  if (counts_nanoseconds && any_timed) return Timing::kCpuWork;
  for (HostCall& call : calls) {
    call.time = counts_nanoseconds
                    ? CallTime{call.extent.start, call.extent.end - call.extent.start}
                    : CallTime();
  }
  return counts_nanoseconds ? Timing::kEnqueue : Timing::kNone;
}

}  // namespace

HostRank BuildCalls(Timeline timeline) {
  HostRank rank;
  rank.groups.resize(timeline.groups.size());
  for (const auto& [group, index] : timeline.groups) rank.groups[index] = group;
  SortOutermostFirst(timeline.events);
  CallBuilder builder(rank);
  for (const HostEvent& event : timeline.events) builder.Add(event);
  SeparateUnnamedWaits(rank);
  AddCallsOfKernels(timeline, AttachKernels(timeline, rank), rank);
  DropUnusableCalls(rank.calls, rank.notes);
  CompleteTorchcommsCalls(rank);
  AssignRegions(timeline, rank);
  ExpandPieces(rank.calls, rank.notes);
  rank.timing = SettleTimes(rank.calls, timeline.counts_nanoseconds);
  if (timeline.counts_nanoseconds) {
    PlaceCalls(timeline, rank);
    MarkAwaited(rank);
    rank.work = std::move(timeline.work);
  }
  return rank;
}

}  // namespace commreplay
