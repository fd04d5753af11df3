#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/formats/pytorch/timeline.h"
#include "trace/json/value.h"

namespace commreplay {

// What an event of a profile is, as far as the reader cares.
enum class EventKind : uint8_t {
  kCall,  // A part of one.
  kOtherLibrarysOperator,
  kAnnotation,
  kOperator,  // Any other, which only counts on CPUs.
  kGradientOperator,
  kTensorParallelOperator,
  kFrame,
  kLaunch,  // Or any other call of the GPU's runtime.
  kDeviceAnnotation,
  kKernel,
  kCopy,  // Or a memset.
  kStatedWait,
};

// Nothing for an event of no interest.
std::optional<EventKind> KindOfEvent(std::string_view category, std::string_view name);

inline bool IsOnDevice(EventKind kind) { return kind >= EventKind::kDeviceAnnotation; }

// These say nothing about whose a process is, or whether it communicates.
inline bool IsBackground(EventKind kind) {
  return kind >= EventKind::kOperator && kind <= EventKind::kFrame;
}

// All that is needed of an event but its name and, for the few that are parts of calls, their
// fields. It has no padding, so that EventLog can store it as words.
struct ProfileEvent {
  int64_t thread = 0;
  int64_t start_ns = 0;
  Maybe<int64_t> duration_ns;  // Unknown for what the profiler did not time on the device.
  Maybe<int64_t> correlation;

  int32_t source = 0;  // See EventSorter.
  EventKind kind = EventKind::kOperator;
  RuntimeCall::Kind runtime_kind = RuntimeCall::Kind::kOther;
  Dtype dtype = Dtype::kUnknown;  // Of an operator's first tensor, like `elements`.
  bool is_part_of_call = false;

  Maybe<int32_t> stream;
  Maybe<int32_t> awaited_stream;
  Maybe<int64_t> awaited_correlation;
  Maybe<int64_t> external_id;
  Maybe<int64_t> record_id;
  Maybe<int64_t> process_id;
  Maybe<int64_t> elements;
  Maybe<int64_t> bytes;

  [[nodiscard]] Extent extent() const {
    return {thread, start_ns, start_ns + duration_ns.value_or(0)};
  }
  [[nodiscard]] CallTime time() const {
    return duration_ns ? CallTime{start_ns, duration_ns} : CallTime();
  }
};

// Leaves `source` and `is_part_of_call` to the caller.
ProfileEvent ReadProfileEvent(EventKind kind, std::string_view name, JsonValue event,
                              JsonValue args);

// Process and thread ids are numbers, or in old and merged files strings.
int64_t IdOf(JsonValue id);

Extent ExtentOf(JsonValue event);

}  // namespace commreplay
