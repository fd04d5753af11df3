#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "sim/cost.h"
#include "sim/system.h"
#include "trace/op.h"

namespace commreplay {

// What was run, and where. A send or a permute stands for nccl-tests' ring exchange, in which every
// member sends to the next.
struct Shape {
  Op op = Op::kAllReduce;
  int32_t ranks = 0;
  int32_t stride = 1;  // Between the members, of which the first is rank 0.
  Overrides machine;   // Where it differed from the system.

  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// The time of one operation that had the machine to itself.
struct Measurement {
  Shape shape;
  int64_t bytes = 0;  // nccl-tests' size.
  double time_us = 0;
  bool is_of_cpus = false;  // Known to be of MPI or gloo.
  // These steer NCCL's choice, where they are known.
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;
  Choice recorded = {};
};

// Those in which the group that starts at rank 0 has members.
int32_t CountDomains(const System& system, const Shape& shape);
inline bool LeavesDomain(const System& system, const Shape& shape) {
  return CountDomains(system, shape) > 1;
}

// The messages of an exchange in which every member's share is one byte.
Exchange UnitExchange(const Topology& topology, Op op, const Placement& group);

// Whether groups of this shape slow each other down on a NIC or an uplink, if as many as fit in
// `world_size` ranks run at once.
bool GroupsShareALink(const System& system, const Shape& shape, int32_t world_size);

// Predicts the same measurements over and over, for systems that differ from the first only in
// what calibration fits. The wiring and NCCL's choices are worked out once.
class Predictor {
 public:
  Predictor(const System& system, std::span<const Measurement> measurements);

  // Each in the order of the measurements.
  std::vector<Cost> Costs(const System& system);
  std::vector<double> LogErrors(const System& system);  // ln(predicted / measured).

  [[nodiscard]] const Placement& PlacementOf(const Shape& shape) const {
    return sweeps_.at(shape).placement;
  }

 private:
  struct Point {
    size_t place = 0;  // Among the measurements.
    CollectiveCall call;
  };
  // Its parts refer to each other, so it stays where it was made.
  struct Sweep {
    Sweep(const System& system, const Shape& shape);

    System machine;
    CostModel model{machine};
    Placement placement;
    Exchange exchange;  // Of one byte for each peer.
    std::vector<Point> points;
  };

  std::map<Shape, Sweep> sweeps_;
  std::vector<double> measured_us_;
};

}  // namespace commreplay
