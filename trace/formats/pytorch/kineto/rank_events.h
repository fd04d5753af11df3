#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/formats/pytorch/host_rank.h"
#include "trace/json/value.h"

namespace commreplay {

// What an event of a profile is, as far as the reader cares.
enum class EventKind : uint8_t {
  kCall,  // A part of one.
  kOtherLibrarysOperator,
  kAnnotation,
  kLaunch,
  kDeviceAnnotation,
  kKernel,
  kCopy,
};

inline bool IsOnDevice(EventKind kind) { return kind >= EventKind::kDeviceAnnotation; }

// Process and thread ids are numbers, or in old and merged files strings.
int64_t IdOf(JsonValue id);

Extent ExtentOf(JsonValue event);

// Collects the events of one capture of one rank.
class RankEvents {
 public:
  void Add(EventKind kind, std::string_view name, JsonValue event, JsonValue args);
  HostRank Finish() &&;

 private:
  struct ComputeStream {
    int64_t kernels = 0;
    std::vector<ComputeKernel> timed;
  };
  struct OtherOperator {
    Traffic traffic;
    Extent extent;
  };
  struct Copy {
    bool between_gpus = false;
    CallTime time;
    Maybe<int64_t> correlation;
  };

  void AddCall(std::string_view name, const Extent& extent, JsonValue event, JsonValue args);
  void AddKernel(std::string_view name, JsonValue event, JsonValue args);
  void Cover(const CallTime& time);
  const std::optional<Traffic>& CachedTrafficOf(std::string_view name);
  [[nodiscard]] std::optional<Extent> LaunchOf(Maybe<int64_t> correlation) const;
  void AddOperatorsAndCopies();

  Timeline timeline_{.counts_nanoseconds = true};
  Window window_;
  Maybe<int64_t> process_id_;
  std::vector<Annotation> device_annotations_;
  std::vector<std::pair<int64_t, Extent>> launches_;  // With their correlation.
  std::map<int32_t, ComputeStream> compute_streams_;
  std::vector<OtherOperator> other_operators_;
  std::vector<Copy> copies_;
  std::vector<OtherTraffic> other_traffic_;
  std::map<std::string, std::optional<Traffic>, std::less<>> traffic_by_name_;
};

}  // namespace commreplay
