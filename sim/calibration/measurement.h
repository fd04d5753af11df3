#pragma once

#include <cstdint>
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
};

// Whether the group that starts at rank 0 has members in several domains.
bool LeavesDomain(const System& system, const Shape& shape);

// The messages of an exchange in which every member's share is one byte.
Exchange UnitExchange(const Topology& topology, Op op, const Placement& group);

// Whether groups of this shape slow each other down on a NIC or an uplink, if as many as fit in
// `world_size` ranks run at once.
bool GroupsShareALink(const System& system, const Shape& shape, int32_t world_size);

// Predicts the same measurements over and over, for systems that differ from the first only in
// what calibration fits. The wiring is worked out once.
class Predictor {
 public:
  Predictor(const System& system, std::span<const Measurement> measurements);

  // In the order of the measurements.
  [[nodiscard]] std::vector<Cost> Costs(const System& system) const;

 private:
  struct Sweep {
    Shape shape;
    Placement placement;
    Exchange exchange;                             // Of one byte for each peer.
    std::vector<std::pair<size_t, double>> sizes;  // The measurement's place, and its bytes.
  };
  static Sweep SweepOf(const System& system, const Shape& shape);

  std::vector<Sweep> sweeps_;
  size_t count_;
};

}  // namespace commreplay
