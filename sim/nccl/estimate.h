#pragma once

#include "sim/nccl/communicator.h"
#include "trace/choice.h"
#include "trace/op.h"

namespace commreplay {

// The time that NCCL expects, by which it chooses. It is no prediction. The pair must be one that
// the communicator has for this op.
double NcclEstimateUs(const NcclCommunicator& communicator, Op op, double bytes, Choice choice);

}  // namespace commreplay
