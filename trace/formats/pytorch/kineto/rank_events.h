#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/kineto/work_events.h"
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

inline bool IsOnDevice(EventKind kind) { return kind >= EventKind::kDeviceAnnotation; }

// These say nothing about whose a process is, or whether it communicates.
inline bool IsBackground(EventKind kind) {
  return kind >= EventKind::kOperator && kind <= EventKind::kFrame;
}

// Process and thread ids are numbers, or in old and merged files strings.
int64_t IdOf(JsonValue id);

Extent ExtentOf(JsonValue event);

// Collects the events of one capture of one rank.
class RankEvents {
 public:
  void Add(EventKind kind, std::string_view name, JsonValue event, JsonValue args);
  HostRank Finish() &&;

 private:
  void AddCall(std::string_view name, const Extent& extent, JsonValue event, JsonValue args);
  void AddKernel(std::string_view name, JsonValue event, JsonValue args);
  void AddCopy(std::string_view name, JsonValue event, JsonValue args);
  void AddLibraryOperator(std::string_view name, const Extent& extent, JsonValue args);
  void Cover(const CallTime& time);
  const std::optional<Traffic>& CachedTrafficOf(std::string_view name);

  Timeline timeline_{.counts_nanoseconds = true};
  Window window_;
  Maybe<int64_t> process_id_;
  std::vector<Annotation> device_annotations_;
  WorkEvents work_;
  bool has_launches_ = false;
  std::map<std::string, std::optional<Traffic>, std::less<>> traffic_by_name_;
};

}  // namespace commreplay
