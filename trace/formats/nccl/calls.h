#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "trace/base/notes.h"
#include "trace/call.h"

// What NCCL's logs and the Inspector's records share in making calls.
namespace commreplay {

// A call without sizes for NCCL's or RCCL's name of a function. An unknown name gets a note
// instead.
std::optional<Call> CallOfFunction(std::string_view name, Notes& notes);

// Coalesces the sends and receives that were probably issued as one NCCL group, for sources that
// do not say: an exchange deadlocks if its calls run one after the other. `op_counts` is empty, or
// holds each call's opCount where that is known. Returns the number of NCCL groups.
int64_t CoalesceTransfers(std::span<Call> calls, std::span<const Maybe<int64_t>> op_counts);

}  // namespace commreplay
