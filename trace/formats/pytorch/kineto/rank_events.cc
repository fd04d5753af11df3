#include "trace/formats/pytorch/kineto/rank_events.h"

#include <algorithm>
#include <functional>
#include <iterator>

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
    const CallTime time = KernelTime(event["ts"].IfReal(), event["dur"].IfReal());
    const Maybe<int32_t> activity = work_.AddActivity(WorkKind::kCopy, name, time, event, args);
    if (Contains(name, "PtoP") || Contains(name, "DtoD"))
      copies_.push_back({Contains(name, "PtoP"), time, activity});
    Cover(time);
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
  } else if (kind == EventKind::kCall) {
    AddCall(name, extent, event, args);
  } else if (kind == EventKind::kAnnotation) {
    timeline_.annotations.push_back({Printable(name), extent});
  } else if (const std::optional<Traffic>& traffic = CachedTrafficOf(name)) {
    other_operators_.push_back({*traffic, extent});
  }
}

HostRank RankEvents::Finish() && {
  if (timeline_.events.empty() && !has_launches_ && !device_annotations_.empty()) {
    timeline_.annotations = std::move(device_annotations_);
  }
  timeline_.main_thread = process_id_;
  std::move(work_).Finish(timeline_);
  AddOperatorsAndCopies();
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
  std::ranges::move(other_traffic_, std::back_inserter(rank.other_traffic));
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
  if (runs_call) {
    timeline_.kernels.push_back({.fields = EnterGroup(timeline_, ParseKernel(name, args)),
                                 .time = time,
                                 .stream = StreamOf(args),
                                 .correlation = args["correlation"].IfInteger(),
                                 .external_id = args["External id"].IfInteger(),
                                 .activity = activity});
  } else if (traffic) {
    other_traffic_.push_back({*traffic, time});
  }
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

std::optional<Extent> RankEvents::LaunchOf(Maybe<int32_t> activity) const {
  const ProfileWork& work = timeline_.work;
  if (!activity || !work.device[*activity].launch) return {};
  return work.runtime_calls[*work.device[*activity].launch].extent;
}

// Asynchronous tensor parallelism has no kernel of its own: its operators copy from the peers'
// buffers between their matrix products. Those are mapped here, so a copy may seem to be local.
void RankEvents::AddOperatorsAndCopies() {
  const auto place_of = [](const Extent& extent) { return std::pair(extent.thread, extent.start); };
  const auto place_of_operator = [&](const OtherOperator& one) { return place_of(one.extent); };
  std::ranges::sort(other_operators_, {}, place_of_operator);
  const auto operator_around = [&](const std::optional<Extent>& launch) -> const OtherOperator* {
    if (!launch) return nullptr;
    const auto after =
        std::ranges::upper_bound(other_operators_, place_of(*launch), {}, place_of_operator);
    if (after == other_operators_.begin()) return nullptr;
    const OtherOperator& last = *std::prev(after);
    return last.extent.thread == launch->thread && launch->start <= last.extent.end ? &last
                                                                                    : nullptr;
  };
  for (const Copy& copy : copies_) {
    if (const OtherOperator* around = operator_around(LaunchOf(copy.activity))) {
      other_traffic_.push_back({around->traffic, copy.time});
    } else if (copy.between_gpus) {
      other_traffic_.push_back({{Library::kPeerCopies}, copy.time});
    }
  }
  // Without the device's events, the operators are all that shows the traffic.
  if (!other_traffic_.empty()) return;
  for (const OtherOperator& one : other_operators_) other_traffic_.push_back({one.traffic});
}

}  // namespace commreplay
