#include "trace/formats/pytorch/timeline.h"

#include <cmath>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {

Maybe<int32_t> StepInName(std::string_view name) {
  if (!name.starts_with(kStepPrefix)) return {};
  const auto step = ParseInteger(name.substr(kStepPrefix.size()));
  if (!step || *step < 0 || *step > std::numeric_limits<int32_t>::max()) return {};
  return static_cast<int32_t>(*step);
}

Maybe<int64_t> MainThread(const Timeline& timeline) {
  for (const Annotation& annotation : timeline.annotations) {
    if (StepInName(annotation.name)) return annotation.extent.thread;
  }
  return timeline.main_thread;
}

CallFields EnterGroup(Timeline& timeline, ParsedEvent event) {
  GroupFields& group = event.group;
  // A wait claims a group of one rank, so only the name is of use.
  if (event.role == Role::kWait) group = {.name = std::move(group.name)};
  if (group != GroupFields()) {
    event.fields.group =
        timeline.groups.try_emplace(std::move(group), timeline.groups.size()).first->second;
  }
  return std::move(event.fields);
}

HostEvent& AddEvent(Timeline& timeline, ParsedEvent event) {
  const Role role = event.role;
  return timeline.events.emplace_back(HostEvent{role, EnterGroup(timeline, std::move(event))});
}

CallTime KernelTime(Maybe<double> start_us, Maybe<double> duration_us) {
  if (!start_us || duration_us.value_or(0) <= 0) return {};
  return {Nanoseconds(*start_us), Nanoseconds(*duration_us)};
}

Maybe<int32_t> StreamOf(JsonValue args, std::string_view key) {
  const int64_t stream = args[key].IfInteger().value_or(-1);
  if (stream < 0) return {};
  return static_cast<int32_t>(stream % std::numeric_limits<int32_t>::max());
}

// Scaling a Unix time as a whole would lose its last digits.
int64_t Nanoseconds(double time_us) {
  constexpr double kLatestUs = 4e15;  // The year 2096.
  if (time_us > kLatestUs || time_us < -kLatestUs / 4) {
    throw Error("a time of {} us is impossible", time_us);
  }
  const double whole_us = std::floor(time_us);
  return static_cast<int64_t>(whole_us) * 1000 + std::llround((time_us - whole_us) * 1000);
}

}  // namespace commreplay
