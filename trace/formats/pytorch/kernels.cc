#include <algorithm>
#include <limits>
#include <unordered_map>

#include "trace/base/note_ids.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {
namespace {

bool IsTransfer(const HostCall& call) { return call.fields.op && IsPointToPoint(*call.fields.op); }

// Finds calls by thread and time.
class CallIndex {
 public:
  CallIndex(const Timeline& timeline, const std::vector<HostCall>& calls) : calls_(calls) {
    for (int32_t index = 0; index < std::ssize(calls); ++index) {
      by_thread_[calls[index].extent.thread].push_back(index);
      all_.push_back(index);
    }
    for (const HostEvent& event : timeline.events) {
      if (event.external_id) events_by_id_.emplace(*event.external_id, event.extent);
    }
  }

  // The calls that began on a thread up to that moment. A thread without calls is one that
  // launches for others, or one that the profiler has numbered in another way.
  [[nodiscard]] std::span<const int32_t> Before(const Extent& moment) const {
    const auto thread = by_thread_.find(moment.thread);
    const std::vector<int32_t>& indexes = thread == by_thread_.end() ? all_ : thread->second;
    return {indexes.begin(), std::partition_point(indexes.begin(), indexes.end(), [&](int32_t i) {
              return calls_[i].extent.start <= moment.start;
            })};
  }

  [[nodiscard]] Maybe<int32_t> Around(const Extent& moment) const {
    const std::span<const int32_t> before = Before(moment);
    if (before.empty() || moment.start > calls_[before.back()].extent.end) return {};
    return before.back();
  }

  // Where the kernel was launched. Old profiles repeat the correlation as its external id.
  [[nodiscard]] std::optional<Extent> Origin(const Kernel& kernel) const {
    if (kernel.launch || !kernel.external_id || kernel.external_id == kernel.correlation) {
      return kernel.launch;
    }
    const auto event = events_by_id_.find(*kernel.external_id);
    return event == events_by_id_.end() ? std::nullopt : std::optional(event->second);
  }

 private:
  const std::vector<HostCall>& calls_;
  std::vector<int32_t> all_;
  std::map<int64_t, std::vector<int32_t>> by_thread_;
  std::unordered_map<int64_t, Extent> events_by_id_;
};

// Coalesced calls launch nothing themselves. One kernel follows them all, inside a
// "nccl:coalesced" annotation or, in old versions, on its own.
class CoalescedCallFinder {
 public:
  CoalescedCallFinder(const Timeline& timeline, std::vector<HostCall>& calls,
                      const CallIndex& index)
      : timeline_(timeline), calls_(calls), index_(index) {}

  void CloseAtAnnotations() {
    std::map<int64_t, int64_t> last_waits;  // By thread.
    for (const HostEvent& event : timeline_.events) {
      if (event.role == Role::kWait) last_waits[event.extent.thread] = event.extent.start;
      if (event.role != Role::kCoalescedEnd || index_.Around(event.extent)) continue;
      // Without kernels, nothing shows which collectives were held back.
      const std::span<const int32_t> coalesced =
          Close(event.extent, last_waits[event.extent.thread], !timeline_.kernels.empty());
      if (!coalesced.empty()) ends_[coalesced.back()] = {coalesced, event.extent};
    }
  }

  // The coalesced calls that a kernel launched outside any call belongs to, if there are any.
  std::span<const int32_t> CallsLaunchedAt(const Extent& launch) {
    const std::span<const int32_t> before = index_.Before(launch);
    if (before.empty()) return {};
    const auto end = ends_.find(before.back());
    if (end == ends_.end()) return Close(launch, std::numeric_limits<int64_t>::min(), false);
    const auto& [coalesced, annotation] = end->second;
    const bool is_first_kernel = !calls_[coalesced.back()].launched;
    return is_first_kernel || launch.start <= annotation.end ? coalesced
                                                             : std::span<const int32_t>();
  }

 private:
  std::span<const int32_t> Close(const Extent& end, int64_t since, bool may_be_collectives) {
    const std::span<const int32_t> before = index_.Before(end);
    if (before.empty()) return {};
    const HostCall& last = calls_[before.back()];
    if (!IsTransfer(last) && !may_be_collectives) return {};
    const auto outsider = std::find_if_not(before.rbegin(), before.rend(), [&](int32_t index) {
      const HostCall& call = calls_[index];
      return !call.launched && !call.coalesced && call.extent.start >= since &&
             IsTransfer(call) == IsTransfer(last) && call.annotated == last.annotated &&
             call.fields.group == last.fields.group;
    });
    const std::span<const int32_t> coalesced(outsider.base(), before.end());
    for (const int32_t index : coalesced) {
      calls_[index].coalesced = coalesced.front();
      calls_[index].on_gpu = true;
    }
    return coalesced;
  }

  const Timeline& timeline_;
  std::vector<HostCall>& calls_;
  const CallIndex& index_;
  std::map<int32_t, std::pair<std::span<const int32_t>, Extent>> ends_;  // By the last call.
};

// A call that launched nothing still has its place on the stream of others like it.
void InheritStreams(std::vector<HostCall>& calls) {
  std::map<std::pair<int32_t, std::optional<Op>>, int32_t> streams;
  for (HostCall& call : calls) {
    if (IsTransfer(call)) continue;
    const std::pair kind(call.fields.group.value_or(-1), call.fields.op);
    if (call.stream) {
      streams[kind] = *call.stream;
    } else if (const auto found = streams.find(kind); found != streams.end()) {
      call.stream = found->second;
    }
  }
}

std::vector<const Kernel*> AttachToCalls(const Timeline& timeline, HostRank& rank) {
  std::vector<HostCall>& calls = rank.calls;
  const CallIndex index(timeline, calls);
  std::vector<std::pair<Extent, const Kernel*>> outside;
  for (const Kernel& kernel : timeline.kernels) {
    const std::optional<Extent> origin = index.Origin(kernel);
    if (!origin) {
      NoteEarlyKernel(rank.notes);
    } else if (const Maybe<int32_t> call = index.Around(*origin)) {
      AddKernel(calls[*call], kernel, timeline.work.compute_stream);
      calls[*call].fields.choice = kernel.fields.choice;
      // A profile that was thinned out may have kept the metadata only on the kernel.
      if (calls[*call].fields.op == kernel.fields.op) FillIn(calls[*call].fields, kernel.fields);
    } else {
      outside.emplace_back(*origin, &kernel);
    }
  }
  std::stable_sort(outside.begin(), outside.end(),
                   [](const auto& a, const auto& b) { return a.first.start < b.first.start; });
  CoalescedCallFinder finder(timeline, calls, index);
  finder.CloseAtAnnotations();
  // The last of the coalesced calls gathers their kernels, and the others then copy it.
  std::map<int32_t, std::span<const int32_t>> launches;
  std::vector<const Kernel*> without_call;
  for (const auto& [launch, kernel] : outside) {
    const std::span<const int32_t> coalesced = finder.CallsLaunchedAt(launch);
    if (coalesced.empty()) {
      without_call.push_back(kernel);
      continue;
    }
    AddKernel(calls[coalesced.back()], *kernel, timeline.work.compute_stream);
    launches[coalesced.back()] = coalesced;
  }
  for (const auto& [last, coalesced] : launches) {
    const Kernel all{.time = calls[last].time, .stream = calls[last].stream};
    for (const int32_t call : coalesced) {
      AddKernel(calls[call], all, timeline.work.compute_stream);
      if (calls[call].place.activities.empty())
        calls[call].place.activities = calls[last].place.activities;
    }
  }
  InheritStreams(calls);
  return without_call;
}

}  // namespace

void AddKernel(HostCall& call, const Kernel& kernel, Maybe<int32_t> compute_stream) {
  if (!call.launched) call.time = {};
  call.launched = call.on_gpu = true;
  if (!call.stream) call.stream = kernel.stream;
  if (kernel.activity) call.place.activities.push_back(*kernel.activity);
  // A kernel among the compute kernels holds them up, whether or not anything waits for it.
  if (kernel.stream && kernel.stream == compute_stream) call.fields.blocking = true;
  if (!kernel.time.start_ns) return;
  if (!call.time.start_ns) call.time = kernel.time;
  const int64_t start_ns = std::min(*call.time.start_ns, *kernel.time.start_ns);
  const int64_t end_ns = std::max(*call.time.start_ns + *call.time.duration_ns,
                                  *kernel.time.start_ns + *kernel.time.duration_ns);
  call.time = {start_ns, end_ns - start_ns};
}

void NoteEarlyKernel(Notes& notes) {
  notes.Add(NoteId::kKernelsBeforeRecording,
            "Communication kernels launched before the recording began are no calls.");
}

std::vector<const Kernel*> AttachKernels(const Timeline& timeline, HostRank& rank) {
  if (std::ranges::any_of(rank.calls, &HostCall::on_gpu)) return AttachToCalls(timeline, rank);
  std::vector<const Kernel*> all;
  all.reserve(timeline.kernels.size());
  for (const Kernel& kernel : timeline.kernels) all.push_back(&kernel);
  return all;
}

}  // namespace commreplay
