#pragma once

#include <vector>

#include "sim/nccl/communicator.h"
#include "trace/choice.h"
#include "trace/dtype.h"
#include "trace/op.h"

namespace commreplay {

// An all_reduce, all_gather, reduce_scatter, broadcast or reduce, as NCCL's choice sees it.
struct CollectiveRequest {
  Op op = Op::kAllReduce;
  double bytes = 0;  // nccl-tests' size.
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;

  friend bool operator==(const CollectiveRequest&, const CollectiveRequest&) = default;
};

// Whether the communicator has the algorithm for this call, and the algorithm has the protocol,
// whatever NCCL_ALGO and NCCL_PROTO say.
bool CanRun(const NcclCommunicator& communicator, const CollectiveRequest& request, Choice choice);

// All that NCCL may choose from, with their channels. An Error if the variables leave none.
std::vector<Choice> CandidatesFor(const NcclCommunicator& communicator,
                                  const CollectiveRequest& request);

// The candidate that NCCL's own estimate prefers; among those of `known`, if there are any.
Choice ChooseAsNccl(const NcclCommunicator& communicator, const CollectiveRequest& request,
                    Algorithm known = Algorithm::kUnknown);

// A small call takes few of the communicator's channels.
Choice WithChannels(const NcclCommunicator& communicator, double bytes, Choice choice);

// Sends are not tuned: the protocol and the channels to one peer follow from the size.
Choice ChooseForSend(const NcclCommunicator& communicator, double bytes);

}  // namespace commreplay
