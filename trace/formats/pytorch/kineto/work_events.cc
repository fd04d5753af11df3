#include "trace/formats/pytorch/kineto/work_events.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "trace/base/text.h"

namespace commreplay {
namespace {

using Kind = RuntimeCall::Kind;

constexpr std::string_view kBackwardPrefix = "autograd::engine::evaluate_function: ";

// The profiler cuts sys.path off a file's name, so only its first word shows whose it is. These are
// the parts of Python, and the frameworks, that stand between a program and its calls.
constexpr std::string_view kLibraryPaths[] = {"torch/",
                                              "threading.py",
                                              "contextlib.py",
                                              "functools.py",
                                              "typing.py",
                                              "runpy.py",
                                              "concurrent/",
                                              "asyncio/",
                                              "multiprocessing/",
                                              "accelerate/",
                                              "deepspeed/",
                                              "lightning/",
                                              "transformers/",
                                              "pytorch_lightning/",
                                              "lightning_fabric/",
                                              "torchcomms/",
                                              "triton/",
                                              "deep_ep/",
                                              "vllm/distributed/",
                                              "vllm/_custom_ops",
                                              "sglang/srt/distributed/"};

std::string OperatorName(std::string_view name) {
  return Printable(name.substr(name.starts_with(kBackwardPrefix) ? kBackwardPrefix.size() : 0));
}

}  // namespace

// A function is "train.py(12): step", and one without a file "<built-in function sleep>".
FrameKind KindOfFrame(std::string_view name) {
  if (name.starts_with("nn.Module: ")) return FrameKind::kModule;
  if (IsGarbageCollection(name)) return FrameKind::kGarbageCollection;
  const auto is_under = [&](std::string_view path) { return name.starts_with(path); };
  const bool is_library = name.starts_with('<') || std::ranges::any_of(kLibraryPaths, is_under) ||
                          Contains(name, "-packages/") || Contains(name, "/lib/python");
  return is_library ? FrameKind::kLibrary : FrameKind::kUsersFunction;
}

bool IsGarbageCollection(std::string_view frame) {
  return frame == "<built-in function collect>" || frame == "Python GC";
}

bool IsBackwardOperator(std::string_view name) { return name.starts_with(kBackwardPrefix); }

Maybe<int32_t> WorkEvents::AddActivity(WorkKind kind, const ProfileEvent& event,
                                       std::string_view name) {
  if (!event.duration_ns) return {};
  const int32_t stream = event.stream.value_or(
      static_cast<int32_t>(event.thread % std::numeric_limits<int32_t>::max()));
  if (kind == WorkKind::kCompute) ++kernels_by_stream_[stream];
  work_.device.push_back({.kind = kind,
                          .name = IdOfName(name, ShortKernelName),
                          .stream = stream,
                          .start_ns = event.start_ns,
                          .end_ns = event.extent().end});
  // Even an asynchronous copy returns only when pageable memory has been filled.
  origins_.push_back(
      {event.correlation, kind == WorkKind::kCopy && name.ends_with("-> Pageable)")});
  return static_cast<int32_t>(work_.device.size()) - 1;
}

void WorkEvents::AddStatedWait(const ProfileEvent& event, std::string_view name) {
  const int64_t record = event.awaited_correlation.value_or(-1);
  if (!event.correlation) return;
  if (name == "Stream Sync" && event.stream) {
    syncs_.push_back({*event.correlation, {}, *event.stream, *event.correlation});
  } else if (event.awaited_stream && record >= 0) {
    const Maybe<int32_t> stream = name == "Stream Wait Event" ? event.stream : Maybe<int32_t>();
    syncs_.push_back({*event.correlation, stream, *event.awaited_stream, record});
  }
}

void WorkEvents::AddOperator(std::string_view name, const Extent& extent) {
  // Most are parts of the one before.
  if (!work_.operators.empty()) {
    const CpuOperator& last = work_.operators.back();
    if (last.kind == CpuOperator::Kind::kAten && last.extent.thread == extent.thread &&
        last.extent.start <= extent.start && extent.end <= last.extent.end) {
      return;
    }
  }
  const CpuOperator::Kind kind = name.starts_with("aten::") ? CpuOperator::Kind::kAten
                                 : IsBackwardOperator(name) ? CpuOperator::Kind::kBackward
                                                            : CpuOperator::Kind::kOther;
  work_.operators.push_back({extent, IdOfName(name, OperatorName), kind});
}

void WorkEvents::AddGradientOperator(const ProfileEvent& event, std::string_view name) {
  if (IsBackwardOperator(name)) {
    sites_.gradient_hooks.push_back(
        {event.extent(), IdOfName("gradient hook in backward", Printable)});
  } else if (event.bytes) {
    work_.gradients.push_back({event.extent().end, *event.bytes});
  }
}

void WorkEvents::AddModule(std::string_view name, const Extent& extent) {
  sites_.modules.push_back({extent, IdOfName(name, Printable)});
}

void WorkEvents::AddFrame(std::string_view name, const Extent& extent) {
  const FrameKind kind = KindOfFrame(name);
  if (kind == FrameKind::kGarbageCollection) {
    work_.annotations.push_back({extent, IdOfName("garbage collection", Printable)});
  } else if (kind == FrameKind::kModule) {
    AddModule(name, extent);
  } else {
    sites_.functions.push_back({extent, IdOfName(name, Printable)});
  }
}

void WorkEvents::Finish(std::vector<RuntimeCall> runtime_calls, Timeline& timeline) && {
  work_.runtime_calls = std::move(runtime_calls);
  JoinRuntimeCalls(timeline);
  const auto busiest = std::ranges::max_element(kernels_by_stream_, {},
                                                [](const auto& entry) { return entry.second; });
  if (busiest != kernels_by_stream_.end()) work_.compute_stream = busiest->first;
  std::ranges::stable_sort(work_.gradients, {}, &ReadyGradient::ready_ns);
  work_.main_thread = MainThread(timeline);
  AddAnnotations(timeline);
  timeline.work = std::move(work_);
  timeline.sites = std::move(sites_);
}

NameId WorkEvents::IdOfName(std::string_view name, std::string (*shorten)(std::string_view)) {
  // Further on come only template arguments and parameters.
  constexpr size_t kLongestName = 160;
  name = name.substr(0, kLongestName);
  if (const auto known = name_ids_.find(name); known != name_ids_.end()) return known->second;
  work_.names.push_back(shorten(name));
  return name_ids_.emplace(name, static_cast<NameId>(work_.names.size()) - 1).first->second;
}

Maybe<int32_t> WorkEvents::RuntimeCallOf(Maybe<int64_t> correlation) const {
  if (!correlation) return {};
  const std::vector<RuntimeCall>& calls = work_.runtime_calls;
  const auto call = std::ranges::lower_bound(calls, *correlation, {}, &RuntimeCall::correlation);
  if (call == calls.end() || call->correlation != *correlation) return {};
  return static_cast<int32_t>(call - calls.begin());
}

void WorkEvents::JoinRuntimeCalls(Timeline& timeline) {
  std::vector<RuntimeCall>& calls = work_.runtime_calls;
  for (size_t index = 0; index < origins_.size(); ++index) {
    const Maybe<int32_t> launch = RuntimeCallOf(origins_[index].correlation);
    work_.device[index].launch = launch;
    if (launch && origins_[index].blocks_host && calls[*launch].kind == Kind::kCopy) {
      calls[*launch].kind = Kind::kBlockingCopy;
    }
  }
  for (std::vector<Kernel>* kernels : {&timeline.kernels, &timeline.other_kernels}) {
    for (Kernel& kernel : *kernels) {
      if (const Maybe<int32_t> launch = RuntimeCallOf(kernel.correlation))
        kernel.launch = calls[*launch].extent;
    }
  }
  for (const Sync& sync : syncs_) {
    const Maybe<int32_t> wait = RuntimeCallOf(sync.correlation);
    // Not every version records cudaEventRecord; the next call then gives its time.
    const auto record =
        std::ranges::lower_bound(calls, sync.record_correlation, {}, &RuntimeCall::correlation);
    if (!wait || record == calls.end()) continue;
    work_.stated_waits.push_back(
        {calls[*wait].extent.start, sync.stream, sync.awaited_stream, record->extent.start});
  }
}

void WorkEvents::AddAnnotations(const Timeline& timeline) {
  std::vector<WholeStep> steps;
  for (const auto& [name, extent] : timeline.annotations) {
    if (const Maybe<int32_t> step = StepInName(name)) {
      steps.push_back({*step, extent.start, extent.end});
    } else {
      work_.annotations.push_back({extent, IdOfName(name, Printable)});
    }
  }
  work_.steps = KeepWholeSteps(std::move(steps), work_);
}

}  // namespace commreplay
