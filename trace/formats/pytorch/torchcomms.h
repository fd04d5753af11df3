#pragma once

#include <optional>
#include <string_view>

#include "trace/formats/pytorch/host_rank.h"

// torchcomms writes the same record_param_comms events as torch.distributed, but means other things
// by them: the "splits" are each tensor's length, and the sequence number counts all of a process's
// events, waits included.
namespace commreplay {

// The op of a "Collective name", torch.distributed's or torchcomms'.
std::optional<Op> ParseCollectiveName(std::string_view name);

// If the fields of a record_param_comms event are torchcomms', gives them the usual meaning.
void TranslateTorchcomms(CallFields& fields);

// Drops the numbers that a group's members do not share, and gives pieces to the calls that are
// made of several. The rank's groups must be set.
void CompleteTorchcommsCalls(HostRank& rank);

}  // namespace commreplay
