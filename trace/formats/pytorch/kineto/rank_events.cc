#include "trace/formats/pytorch/kineto/rank_events.h"

#include <algorithm>
#include <functional>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/pytorch/kineto/event.h"

namespace commreplay {

int64_t IdOf(JsonValue id) {
  if (const Maybe<int64_t> number = id.IfInteger()) return *number;
  const std::string_view text = id.IfString();
  return ParseInteger(text).value_or(static_cast<int64_t>(std::hash<std::string_view>()(text) / 2));
}

Extent ExtentOf(JsonValue event) {
  const int64_t start_ns = Nanoseconds(event["ts"].Real());
  // An event that never ended can have any duration.
  const double duration_us =
      std::clamp(event["dur"].IfReal().value_or(0), 0.0, kMaxDurationNs / 1e3);
  return {IdOf(event["tid"]), start_ns, start_ns + Nanoseconds(duration_us)};
}

void RankEvents::Add(EventKind kind, std::string_view name, JsonValue event, JsonValue args) {
  if (kind == EventKind::kKernel) {
    AddKernel(name, event, args);
    return;
  }
  if (kind == EventKind::kCopy) {
    AddCopy(name, event, args);
    return;
  }
  if (kind == EventKind::kStatedWait) {
    work_.AddStatedWait(name, args);
    return;
  }
  const Extent extent = ExtentOf(event);
  if (kind == EventKind::kDeviceAnnotation) {
    device_annotations_.push_back({Printable(name), extent});
    return;
  }
  if (kind == EventKind::kFrame) {
    work_.AddFrame(name, extent);
    return;
  }
  // Other regions may begin long before the capture, or never end.
  if (kind != EventKind::kAnnotation || name.starts_with(kStepPrefix)) {
    Cover({extent.start, extent.end - extent.start});
  }
  if (kind == EventKind::kLaunch) {
    work_.AddRuntimeCall(name, extent, args);
    has_launches_ = true;
  } else if (kind == EventKind::kOperator || kind == EventKind::kGradientOperator) {
    work_.AddOperator(name, extent);
    if (kind == EventKind::kGradientOperator) work_.AddGradientOperator(name, extent, args);
  } else if (kind == EventKind::kTensorParallelOperator) {
    work_.AddOperator(name, extent);
    work_.AddModule(name, extent);
  } else if (kind == EventKind::kCall) {
    AddCall(name, extent, event, args);
  } else if (kind == EventKind::kAnnotation) {
    timeline_.annotations.push_back({Printable(name), extent});
  } else {
    AddLibraryOperator(name, extent, args);
  }
}

HostRank RankEvents::Finish() && {
  if (timeline_.events.empty() && !has_launches_ && !device_annotations_.empty()) {
    timeline_.annotations = std::move(device_annotations_);
  }
  timeline_.main_thread = process_id_;
  std::move(work_).Finish(timeline_);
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
  return rank;
}

void RankEvents::AddCall(std::string_view name, const Extent& extent, JsonValue event,
                         JsonValue args) {
  std::optional<ParsedEvent> parsed = ParseHostEvent(name, args);
  if (!parsed) return;
  if (!process_id_) {
    // A merge tool may have put a label in front, as in "[TP01] 4242".
    const JsonValue id = event["pid"];
    const std::string_view text = id.IfString();
    process_id_ = ParseInteger(text.substr(text.rfind(' ') + 1)).value_or(IdOf(id));
  }
  HostEvent& added = AddEvent(timeline_, std::move(*parsed));
  added.extent = extent;
  added.external_id = args["External id"].IfInteger();
  added.record_id = args["Record function id"].IfInteger();
}

void RankEvents::AddKernel(std::string_view name, JsonValue event, JsonValue args) {
  const CallTime time = KernelTime(event["ts"].IfReal(), event["dur"].IfReal());
  Cover(time);
  const bool runs_call = RunsCall(name, args);
  const std::optional<Traffic>& traffic = CachedTrafficOf(name);
  const Maybe<int32_t> activity =
      work_.AddActivity(runs_call || traffic ? WorkKind::kFixedCommunication : WorkKind::kCompute,
                        name, time, event, args);
  if (!runs_call && !traffic) return;
  (runs_call ? timeline_.kernels : timeline_.other_kernels)
      .push_back({.fields = runs_call ? EnterGroup(timeline_, ParseKernel(name, args))
                                      : CallFields{.op = traffic->op,
                                                   .library = traffic->library,
                                                   .group_size = RanksInKernelName(name)},
                  .time = time,
                  .stream = StreamOf(args),
                  .correlation = args["correlation"].IfInteger(),
                  .external_id = args["External id"].IfInteger(),
                  .activity = activity});
}

void RankEvents::AddCopy(std::string_view name, JsonValue event, JsonValue args) {
  const CallTime time = KernelTime(event["ts"].IfReal(), event["dur"].IfReal());
  Cover(time);
  const Maybe<int32_t> activity = work_.AddActivity(WorkKind::kCopy, name, time, event, args);
  const bool is_between_gpus = Contains(name, "PtoP");
  if (!activity || (!is_between_gpus && !Contains(name, "DtoD"))) return;
  const Maybe<int64_t> bytes = args["bytes"].IfInteger();
  timeline_.copies.push_back({*activity, is_between_gpus,
                              bytes.value_or(0) <= kMaxMessageBytes ? bytes : Maybe<int64_t>()});
}

void RankEvents::AddLibraryOperator(std::string_view name, const Extent& extent, JsonValue args) {
  work_.AddOperator(name, extent);
  const std::optional<Traffic>& traffic = CachedTrafficOf(name);
  if (!traffic) return;
  // Where a product is scattered, the operands are not the message.
  const bool has_message = traffic->op != Op::kReduceScatter || !Contains(name, "matmul");
  const Argument input = has_message ? FirstTensor(args) : Argument();
  timeline_.library_operators.push_back(
      {.traffic = *traffic,
       .extent = extent,
       .bypasses_nccl = IsOtherLibrarysOperator(name),
       .may_only_copy = traffic->library == Library::kSymmetricMemory,
       .dtype = input.dtype,
       .in_elements = ElementsOf(input)});
}

void RankEvents::Cover(const CallTime& time) {
  if (!time.start_ns) return;
  const int64_t end_ns = *time.start_ns + *time.duration_ns;
  window_.start_ns = std::min(*time.start_ns, window_.start_ns.value_or(*time.start_ns));
  window_.end_ns = std::max(end_ns, window_.end_ns.value_or(end_ns));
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
