#include "trace/formats/pytorch/kineto/rank_events.h"

#include <algorithm>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {

void RankEvents::AddCall(const ProfileEvent& event, ParsedEvent parsed) {
  Cover(event);
  if (!process_id_) process_id_ = event.process_id;
  has_cpu_calls_ |= parsed.role == Role::kCpuBackend;
  has_gpu_calls_ |= parsed.role == Role::kGpuBackend;
  HostEvent& added = AddEvent(timeline_, std::move(parsed));
  added.extent = event.extent();
  added.external_id = event.external_id;
  added.record_id = event.record_id;
  regions_.NoteMoment(event.start_ns);
  regions_.NoteThread(event.thread);
}

void RankEvents::AddKernel(const ProfileEvent& event, std::string_view name,
                           std::optional<ParsedEvent> call) {
  Cover(event);
  runtime_calls_.NoteCorrelation(event.correlation);
  const std::optional<Traffic>& traffic = CachedTrafficOf(name);
  const Maybe<int32_t> activity = work_.AddActivity(
      call || traffic ? WorkKind::kFixedCommunication : WorkKind::kCompute, event, name);
  Kernel kernel{.time = event.time(),
                .stream = event.stream,
                .correlation = event.correlation,
                .external_id = event.external_id,
                .activity = activity};
  if (call) {
    kernel.fields = EnterGroup(timeline_, std::move(*call));
  } else if (traffic) {
    kernel.fields = {
        .op = traffic->op, .library = traffic->library, .group_size = RanksInKernelName(name)};
  } else {
    return;
  }
  (call ? timeline_.kernels : timeline_.other_kernels).push_back(std::move(kernel));
  regions_.NoteMoment(event.time().start_ns.value_or(0));
  correlations_of_traffic_.push_back(event.correlation);
}

void RankEvents::AddOtherEssential(const ProfileEvent& event, std::string_view name) {
  Cover(event);
  if (event.kind == EventKind::kCopy) {
    AddCopy(event, name);
  } else if (event.kind == EventKind::kStatedWait) {
    work_.AddStatedWait(event, name);
    runtime_calls_.NoteCorrelation(event.correlation);
    if (event.awaited_correlation) runtime_calls_.NoteAwaitedRecord(*event.awaited_correlation);
  } else if (event.kind == EventKind::kGradientOperator) {
    work_.AddGradientOperator(event, name);
  } else if (event.kind == EventKind::kTensorParallelOperator) {
    work_.AddModule(name, event.extent());
  } else if (event.kind == EventKind::kAnnotation) {
    timeline_.annotations.push_back({Printable(name), event.extent()});
  } else if (event.kind == EventKind::kOtherLibrarysOperator) {
    AddLibraryOperator(event, name);
  }
}

void RankEvents::EndFirstRound() {
  timeline_.main_thread = process_id_;
  if (const Maybe<int64_t> thread = MainThread(timeline_)) regions_.NoteThread(*thread);
  runtime_calls_.Sort();
}

void RankEvents::SurveyRuntimeCall(const ProfileEvent& event) {
  Cover(event);
  has_launches_ = true;
  if (event.correlation &&
      runtime_calls_.PickActive({event.runtime_kind, event.extent(), *event.correlation})) {
    regions_.NoteThread(event.thread);
  }
}

void RankEvents::SurveyOperator(const ProfileEvent& event, std::string_view name) {
  Cover(event);
  if (IsBackwardOperator(name)) regions_.NoteThread(event.thread);
}

void RankEvents::EndSecondRound() {
  runtime_calls_.Sort();
  for (const Maybe<int64_t> correlation : correlations_of_traffic_) {
    regions_.NoteMoment(runtime_calls_.StartNs(correlation));
  }
  regions_.Sort();
}

void RankEvents::PickRuntimeCall(const ProfileEvent& event) {
  if (!event.correlation) return;
  // A wait for a call that runs on CPUs shows only as silence, which any runtime call breaks.
  const bool breaks_silence = has_cpu_calls_ && !has_gpu_calls_ && regions_.MayRunJob(event.thread);
  runtime_calls_.PickIdle({event.runtime_kind, event.extent(), *event.correlation}, breaks_silence);
}

void RankEvents::PickOperator(const ProfileEvent& event, std::string_view name) {
  if (regions_.MayRunJob(event.thread)) work_.AddOperator(name, event.extent());
}

void RankEvents::PickRegion(const ProfileEvent& event, std::string_view name) {
  const Extent extent = event.extent();
  if (event.kind == EventKind::kDeviceAnnotation) {
    // They stand in for the host's where that was not recorded.
    if (!timeline_.events.empty() || has_launches_) return;
    if (!std::exchange(has_only_device_annotations_, true)) timeline_.annotations.clear();
    timeline_.annotations.push_back({Printable(name), extent});
    return;
  }
  const bool is_frame = event.kind == EventKind::kFrame;
  const bool names_work = !is_frame || IsGarbageCollection(name);
  if (!regions_.MayHoldCall(extent) && !(names_work && regions_.MayHoldWork(extent, window_))) {
    return;
  }
  if (is_frame) {
    work_.AddFrame(name, extent);
  } else if (!has_only_device_annotations_) {
    timeline_.annotations.push_back({Printable(name), extent});
  }
}

HostRank RankEvents::Finish() && {
  std::move(work_).Finish(std::move(runtime_calls_).Finish(), timeline_);
  HostRank rank = BuildCalls(std::move(timeline_));
  rank.process_id = process_id_;
  rank.window = window_;
  for (const HostCall& call : rank.calls) {
    if (call.step.value_or(-1) > rank.window.last_step.value_or(-1)) {
      rank.window.last_step = call.step;
    }
  }
  for (const WholeStep& step : rank.work.steps) {
    rank.window.last_step = std::max(step.number, rank.window.last_step.value_or(-1));
  }
  // These stay until every rank's file has been read.
  const auto shrink = [](auto&... lists) { (lists.shrink_to_fit(), ...); };
  shrink(rank.calls, rank.waits, rank.work.device, rank.work.annotations, rank.work.operators,
         rank.work.names);
  return rank;
}

void RankEvents::AddCopy(const ProfileEvent& event, std::string_view name) {
  runtime_calls_.NoteCorrelation(event.correlation);
  const Maybe<int32_t> activity = work_.AddActivity(WorkKind::kCopy, event, name);
  const bool is_between_gpus = Contains(name, "PtoP");
  if (!activity || (!is_between_gpus && !Contains(name, "DtoD"))) return;
  const bool is_possible = event.bytes.value_or(0) <= kMaxMessageBytes;
  timeline_.copies.push_back(
      {*activity, is_between_gpus, is_possible ? event.bytes : Maybe<int64_t>()});
}

void RankEvents::AddLibraryOperator(const ProfileEvent& event, std::string_view name) {
  const std::optional<Traffic>& traffic = CachedTrafficOf(name);
  if (!traffic) return;
  timeline_.library_operators.push_back(
      {.traffic = *traffic,
       .extent = event.extent(),
       .bypasses_nccl = IsOtherLibrarysOperator(name),
       .may_only_copy = traffic->library == Library::kSymmetricMemory,
       .dtype = event.dtype,
       .in_elements = event.elements});
  regions_.NoteMoment(event.start_ns);
}

// Annotations other than steps do not count: they may begin long before the capture, or never end.
void RankEvents::Cover(const ProfileEvent& event) {
  if (!event.duration_ns) return;
  const Extent extent = event.extent();
  window_.start_ns = std::min(extent.start, window_.start_ns.value_or(extent.start));
  window_.end_ns = std::max(extent.end, window_.end_ns.value_or(extent.end));
}

const std::optional<Traffic>& RankEvents::CachedTrafficOf(std::string_view name) {
  // Further on come only template arguments and parameters.
  constexpr size_t kLongestFunctionName = 128;
  name = name.substr(0, kLongestFunctionName);
  auto entry = traffic_by_name_.find(name);
  if (entry == traffic_by_name_.end())
    entry = traffic_by_name_.emplace(name, TrafficOf(name)).first;
  return entry->second;
}

}  // namespace commreplay
