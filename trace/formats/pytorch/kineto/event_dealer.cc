#include "trace/formats/pytorch/kineto/event_dealer.h"

#include <functional>
#include <optional>

#include "trace/base/error.h"
#include "trace/formats/pytorch/kineto/event.h"

namespace commreplay {

// Nearly all events are of no interest, so this looks at as little as it can.
void EventDealer::Add(JsonValue event) {
  const std::string_view phase = event["ph"].IfString();
  if (phase == "M" && event["name"].IfString().starts_with("process_")) {
    sorter_.AddProcessName(event);
  }
  if (phase != "X") return;
  const std::string_view category = event["cat"].IfString();
  const std::string_view name = event["name"].IfString();
  if (const std::optional<EventKind> kind = KindOfEvent(category, name)) {
    if (kind == EventKind::kOperator) {
      AddOperator(name, event);
    } else {
      Log(*kind, name, event);
    }
  } else if (category == "Trace" && name.starts_with("PyTorch Profiler")) {
    sorter_.AddCaptureSpan(ExtentOf(event));
  }
}

// A fault in one is no reason to refuse a profile that turns out not to need them.
void EventDealer::AddOperator(std::string_view name, JsonValue event) {
  if (has_kernels_) return;
  try {
    Log(EventKind::kOperator, name, event);
  } catch (const Error& error) {
    if (fault_of_operator_.empty()) fault_of_operator_ = error.what();
  }
}

void EventDealer::Log(EventKind kind, std::string_view name, JsonValue event) {
  if (IsBackground(kind) && !event["ts"].is_number()) return;
  const JsonValue args = event["args"];
  ProfileEvent read = ReadProfileEvent(kind, name, event, args);
  read.source = sorter_.SourceOf(kind, name, event, args);

  std::optional<ParsedEvent> parsed;
  if (kind == EventKind::kCall) {
    has_cpu_calls_ = has_cpu_calls_ || IsCpuBackendsEvent(name);
    parsed = ParseHostEvent(name, args);
  } else if (kind == EventKind::kKernel) {
    has_kernels_ = true;
    if (RunsCall(name, args)) parsed = ParseKernel(name, args);
  }
  read.is_part_of_call = parsed.has_value();
  if (parsed) parsed_.push_back(std::move(*parsed));

  const bool is_step = kind == EventKind::kAnnotation && name.starts_with(kStepPrefix);
  if (kind == EventKind::kLaunch) {
    runtime_calls_.Append(read, {});
  } else if (kind == EventKind::kFrame || kind == EventKind::kDeviceAnnotation ||
             (kind == EventKind::kAnnotation && !is_step)) {
    regions_.Append(read, name);
  } else {
    if (kind != EventKind::kOperator) essentials_.Append(read, name);
    const bool is_operator = IsBackground(kind) || kind == EventKind::kOtherLibrarysOperator;
    if (is_operator && !has_kernels_) operators_.Append(read, name);
  }
}

EventDealer::Parts EventDealer::Deal() {
  sorter_.Settle();
  const bool reads_operators = has_cpu_calls_ && !has_kernels_;
  if (reads_operators && !fault_of_operator_.empty()) {
    throw Error("an operator cannot be read: {}", fault_of_operator_);
  }
  Parts parts;
  // Neighbouring events nearly always belong to the same part.
  auto latest = parts.end();
  const auto deal = [&](const EventLog& log, const auto& add) {
    log.ForEach([&](const ProfileEvent& event, std::string_view name) {
      const Key key(sorter_.OwnerOf(event), sorter_.CaptureOf(event));
      if (latest == parts.end() || latest->first != key) latest = parts.try_emplace(key).first;
      std::invoke(add, latest->second, event, name);
    });
  };

  deal(essentials_, [&](RankEvents& part, const ProfileEvent& event, std::string_view name) {
    DealEssential(event, name, part);
  });
  for (auto& [key, part] : parts) part.EndFirstRound();

  deal(runtime_calls_, [](RankEvents& part, const ProfileEvent& event, std::string_view) {
    part.SurveyRuntimeCall(event);
  });
  if (reads_operators) deal(operators_, &RankEvents::SurveyOperator);
  for (auto& [key, part] : parts) part.EndSecondRound();

  deal(runtime_calls_, [](RankEvents& part, const ProfileEvent& event, std::string_view) {
    part.PickRuntimeCall(event);
  });
  if (reads_operators) deal(operators_, &RankEvents::PickOperator);
  deal(regions_, &RankEvents::PickRegion);
  return parts;
}

void EventDealer::DealEssential(const ProfileEvent& event, std::string_view name,
                                RankEvents& part) {
  std::optional<ParsedEvent> parsed;
  if (event.is_part_of_call) {
    parsed = std::move(parsed_.front());
    parsed_.pop_front();
  }
  if (event.kind == EventKind::kKernel) {
    part.AddKernel(event, name, std::move(parsed));
  } else if (parsed) {
    part.AddCall(event, std::move(*parsed));
  } else {
    part.AddOtherEssential(event, name);
  }
}

}  // namespace commreplay
