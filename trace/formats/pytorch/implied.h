#pragma once

#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {

// PyTorch records no reduction, and a profile no address. This fills in those of the recording's
// calls that follow from PyTorch's source: from the op, and from FSDP2's annotations.
void FillImpliedArguments(const HostRank& rank, RankRecording& recording, Notes& notes);

}  // namespace commreplay
