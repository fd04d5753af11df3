#pragma once

#include <cstddef>
#include <cstdint>

#include "sim/system.h"
#include "sim/topology.h"
#include "trace/op.h"

// How far real machines lie from the model.
namespace commreplay {

// Factors on a price, between which 80% of real runs should fall.
struct ErrorBand {
  double low = 1;
  double high = 1;
};

// The cases whose errors are told apart. A place is within a domain, within one on PCIe, or across
// domains on one fabric.
struct ErrorCase {
  static constexpr size_t kPlacesWithin = 2;
  static constexpr size_t kPlaces = kPlacesWithin + kFabricNames.size();
  static constexpr size_t kOpKinds = 3;  // all_reduce, other collectives, exchanges.
  static constexpr size_t kCount = kPlaces * kOpKinds * kSizeBands;

  size_t place = 0;
  size_t op_kind = 0;
  size_t size_band = 0;

  [[nodiscard]] size_t index() const {
    return (place * kOpKinds + op_kind) * kSizeBands + size_band;
  }
};

size_t SizeBandOf(double bytes);
ErrorCase ErrorCaseOf(const System& system, int32_t domains, Op op, double bytes);

// `bytes` is nccl-tests' size. For a send, `group` holds only its two ends, and no footprint.
ErrorBand ErrorBandOf(const System& system, const Placement& group, Op op, double bytes);

// The correlation between the errors of two predictions of one job, from 0 to 1. At 1 both are off
// in the same direction, and by the same share of their bands.
double SharedErrorShare(const System& a, int32_t a_ranks, const System& b, int32_t b_ranks);

}  // namespace commreplay
