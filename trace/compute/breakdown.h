#pragma once

#include <cstdint>
#include <span>

#include "trace/compute/intervals.h"

// Where a rank's time goes. Each moment counts for the first of these that runs in it:
//
//   kernels   [=========]                          [=========]
//   calls          [==============]
//   copies                    [============]
//             | compute | exposed | memory | idle  | compute |
namespace commreplay {

inline bool IsCommunication(WorkKind kind) {
  return kind == WorkKind::kCall || kind == WorkKind::kFixedCommunication;
}

// Such work delays the GPU, but is no part of its time.
inline bool RunsBesideGpu(const WorkGraph& graph, WorkKind kind) {
  return graph.source == WorkSource::kGpuProfile && kind == WorkKind::kHost;
}

// span = compute + exposed + memory + idle
struct Breakdown {
  int64_t span_ns = 0;
  int64_t compute_ns = 0;
  int64_t comm_ns = 0;     // Exposed or not.
  int64_t exposed_ns = 0;  // Communication runs, and no compute does.
  int64_t memory_ns = 0;
  int64_t idle_ns = 0;
  // Parts of the exposed time. The rest is in calls whose waiting is unknown.
  int64_t exposed_transfer_ns = 0;
  int64_t exposed_waiting_ns = 0;

  friend bool operator==(const Breakdown&, const Breakdown&) = default;
};

// What runs when on one rank.
class Occupancy {
 public:
  // `times` are from PlayWork. `waits_ns` is empty, or says for each call how much of its start was
  // waiting for other ranks.
  Occupancy(const WorkGraph& graph, std::span<const ActivityTime> times,
            std::span<const Maybe<int64_t>> waits_ns = {});

  // From the first GPU activity to the last. Without a GPU's profile, the host's work counts too.
  [[nodiscard]] ActivityTime span() const { return span_; }
  [[nodiscard]] const Intervals& compute() const { return compute_; }

  [[nodiscard]] Breakdown Within(ActivityTime window) const;

 private:
  ActivityTime span_;
  Intervals comm_;
  // Each of these holds the one before it.
  Intervals compute_;
  Intervals with_transfer_;
  Intervals with_waiting_;
  Intervals with_comm_;
  Intervals with_copies_;
};

// Over the rank's whole span.
Breakdown BreakdownOf(const WorkGraph& graph, std::span<const ActivityTime> times);

}  // namespace commreplay
