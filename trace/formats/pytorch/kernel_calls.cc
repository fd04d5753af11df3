// Makes calls of the traffic that torch.distributed did not record: other libraries' kernels, and
// NCCL's from a CUDA graph or a wrapper. The kernel gives the op and the time, and an operator
// around its launch may give the size:
//
//   host    [ vllm::all_reduce, bfloat16[888, 2880]  [ launch ] ]
//   device                                                    [ cross_device_reduce_1stage<T, 4> ]

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {
namespace {

std::pair<int64_t, int64_t> PlaceOf(const Extent& extent) { return {extent.thread, extent.start}; }

// The operators around a launch, innermost first. They are sorted by place.
std::vector<const LibraryOperator*> OperatorsAround(std::span<const LibraryOperator> operators,
                                                    const std::optional<Extent>& launch) {
  constexpr int kMostLookedAt = 8;
  std::vector<const LibraryOperator*> around;
  if (!launch) return around;
  auto next =
      std::ranges::upper_bound(operators, PlaceOf(*launch), {},
                               [](const LibraryOperator& one) { return PlaceOf(one.extent); });
  for (int looked = 0; looked < kMostLookedAt && next != operators.begin(); ++looked) {
    --next;
    if (next->extent.thread == launch->thread && launch->start <= next->extent.end) {
      around.push_back(&*next);
    }
  }
  return around;
}

class KernelCallMaker {
 public:
  KernelCallMaker(Timeline& timeline, HostRank& rank) : timeline_(timeline), rank_(rank) {
    std::ranges::stable_sort(timeline.library_operators, {},
                             [](const LibraryOperator& one) { return PlaceOf(one.extent); });
    for (const DeviceCopy& copy : timeline.copies) {
      const auto around = OperatorsAround(timeline.library_operators, AsKernel(copy).launch);
      for (const LibraryOperator* one : around) contents_[one].copies.push_back(&copy);
      if (around.empty() && copy.is_between_gpus)
        rank.other_traffic.push_back({Library::kPeerCopies});
    }
  }

  // In order of issue.
  std::vector<HostCall> Make(std::span<const Kernel* const> kernels) && {
    for (const Kernel* kernel : kernels) {
      if (kernel->fields.op == Op::kBarrier) continue;
      for (const LibraryOperator* one :
           OperatorsAround(timeline_.library_operators, kernel->launch)) {
        contents_[one].has_transfer_kernel |= kernel->fields.op.has_value();
      }
    }
    for (const auto& [one, contents] : contents_) {
      if (one->may_only_copy && !contents.has_transfer_kernel) AddCopies(*one);
    }
    for (const Kernel* kernel : kernels) Add(*kernel);
    std::ranges::stable_sort(made_, {}, &Made::order);
    std::vector<HostCall> calls;
    calls.reserve(made_.size());
    for (Made& made : made_) calls.push_back(std::move(made.call));
    return calls;
  }

 private:
  struct Contents {
    std::vector<const DeviceCopy*> copies;
    bool has_transfer_kernel = false;
    Maybe<int32_t> call;  // That its copies make.
  };
  struct Made {
    std::pair<int64_t, int64_t> order;  // The kernels of a graph have one correlation.
    HostCall call;
  };

  [[nodiscard]] Kernel AsKernel(const DeviceCopy& copy) const {
    const DeviceActivity& activity = timeline_.work.device[copy.activity];
    Kernel kernel{.time = {activity.start_ns, activity.end_ns - activity.start_ns},
                  .stream = activity.stream,
                  .activity = copy.activity};
    if (activity.launch) {
      kernel.launch = timeline_.work.runtime_calls[*activity.launch].extent;
      kernel.correlation = timeline_.work.runtime_calls[*activity.launch].correlation;
    }
    return kernel;
  }

  HostCall& Begin(const Kernel& kernel, CallFields fields) {
    const int64_t start_ns = kernel.time.start_ns.value_or(0);
    const Extent own{kernel.stream.value_or(0), start_ns, start_ns};
    made_.push_back({{kernel.correlation.value_or(0), start_ns},
                     {.fields = std::move(fields),
                      .extent = kernel.launch.value_or(own),
                      .seen_on_host = kernel.launch.has_value()}});
    return made_.back().call;
  }

  // Each copy is one member's share, or a staged all_reduce's whole message.
  void TakeSize(const LibraryOperator& from, CallFields& fields) {
    if (fields.op != from.traffic.op || fields.op == Op::kAllToAll) return;
    FillIn(fields, {.dtype = from.dtype, .in_elements = from.in_elements});
    if (fields.op != Op::kAllReduce && !from.may_only_copy) return;
    for (const DeviceCopy* copy : contents_[&from].copies) {
      if (copy->bytes.value_or(0) > fields.share_bytes.value_or(0))
        fields.share_bytes = copy->bytes;
    }
  }

  // Asynchronous tensor parallelism has no kernel of its own: its operators copy from the peers'
  // buffers between their matrix products. Those are mapped here, so a copy may seem to be local.
  void AddCopies(const LibraryOperator& one) {
    Contents& contents = contents_[&one];
    if (contents.copies.empty()) return;
    if (!one.traffic.op) {
      rank_.other_traffic.push_back(one.traffic);
      return;
    }
    contents.call = static_cast<int32_t>(made_.size());
    HostCall& call =
        Begin(AsKernel(*contents.copies.front()),
              {.op = one.traffic.op, .library = one.traffic.library, .blocking = true});
    call.extent = one.extent;
    TakeSize(one, call.fields);
    for (const DeviceCopy* copy : contents.copies) {
      AddKernel(call, AsKernel(*copy), timeline_.work.compute_stream);
      timeline_.work.device[copy->activity].kind = WorkKind::kFixedCommunication;
    }
  }

  // Without ProfilerActivity.CPU, torch.distributed's own kernels have no call either.
  [[nodiscard]] bool BypassedBackend(const Kernel& kernel) const {
    if (!timeline_.events.empty() || !timeline_.library_operators.empty()) return true;
    const ProfileWork& work = timeline_.work;
    const Maybe<int32_t> launch =
        kernel.activity ? work.device[*kernel.activity].launch : Maybe<int32_t>();
    return launch && work.runtime_calls[*launch].kind == RuntimeCall::Kind::kGraphLaunch;
  }

  void Add(const Kernel& kernel) {
    const auto around = OperatorsAround(timeline_.library_operators, kernel.launch);
    for (const LibraryOperator* one : around) {
      if (const Maybe<int32_t> call = contents_[one].call) {
        AddKernel(made_[*call].call, kernel, timeline_.work.compute_stream);
        return;
      }
    }
    CallFields fields = kernel.fields;
    const bool is_nccl = fields.library == Library::kBackend;
    if (!is_nccl && (!fields.op || IsPointToPoint(*fields.op))) {
      rank_.other_traffic.push_back({fields.library, fields.op});
      return;
    }
    if (!fields.op) {
      rank_.notes.Add(NoteId::kUnnamedKernels,
                      "NCCL kernels that have no recorded call and no op in their name are no "
                      "calls; record with ProfilerActivity.CPU as well, and without CUDA graphs.");
      return;
    }
    if (is_nccl && !fields.group) {
      if (BypassedBackend(kernel)) fields.library = Library::kDirectNccl;
      rank_.notes.Add(
          NoteId::kCallsFromKernelNames,
          "No call was recorded for some NCCL kernels, as with CUDA graphs, pynccl or "
          "without ProfilerActivity.CPU; each counts as one call of the op in its name.");
    }
    for (const LibraryOperator* one : around) TakeSize(*one, fields);
    AddKernel(Begin(kernel, std::move(fields)), kernel, timeline_.work.compute_stream);
  }

  Timeline& timeline_;
  HostRank& rank_;
  std::map<const LibraryOperator*, Contents> contents_;
  std::vector<Made> made_;
};

}  // namespace

void AddCallsOfKernels(Timeline& timeline, std::vector<const Kernel*> kernels, HostRank& rank) {
  // Other ranks' recordings need not hold what was launched before this one began.
  const std::vector<RuntimeCall>& launches = timeline.work.runtime_calls;
  for (const Kernel& kernel : timeline.other_kernels) {
    if (!launches.empty() && kernel.correlation &&
        *kernel.correlation < launches.front().correlation) {
      NoteEarlyKernel(rank.notes);
    } else {
      kernels.push_back(&kernel);
    }
  }
  InsertCalls(KernelCallMaker(timeline, rank).Make(kernels), rank.calls,
              [](const HostCall& call) -> Maybe<int64_t> { return call.extent.start; });
  // Without the device's events, the operators are all that shows the traffic.
  if (!timeline.work.device.empty()) return;
  for (const LibraryOperator& one : timeline.library_operators) {
    if (one.bypasses_nccl) rank.other_traffic.push_back(one.traffic);
  }
}

void InsertCalls(std::vector<HostCall> more, std::vector<HostCall>& calls,
                 Maybe<int64_t> (*time_of)(const HostCall&)) {
  if (more.empty()) return;
  std::vector<HostCall> all;
  all.reserve(calls.size() + more.size());
  auto next = more.begin();
  Maybe<int32_t> previous;
  for (HostCall& call : calls) {
    const bool joins_previous = call.coalesced && call.coalesced == previous;
    const int64_t time = time_of(call).value_or(std::numeric_limits<int64_t>::min());
    for (; !joins_previous && next != more.end() && time_of(*next).value_or(time) < time; ++next) {
      all.push_back(std::move(*next));
    }
    previous = call.coalesced;
    // Coalesced calls have the index of their first.
    if (call.coalesced)
      call.coalesced = joins_previous ? *all.back().coalesced : static_cast<int32_t>(all.size());
    all.push_back(std::move(call));
  }
  std::move(next, more.end(), std::back_inserter(all));
  calls = std::move(all);
}

}  // namespace commreplay
