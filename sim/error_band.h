#pragma once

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

// `bytes` is nccl-tests' size. For a send, `group` holds only its two ends, and no footprint.
ErrorBand ErrorBandOf(const System& system, const Placement& group, Op op, double bytes);

// The correlation between the errors of two predictions of one job, from 0 to 1. At 1 both are off
// in the same direction, and by the same share of their bands.
double SharedErrorShare(const System& a, int32_t a_ranks, const System& b, int32_t b_ranks);

}  // namespace commreplay
