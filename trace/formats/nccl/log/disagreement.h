#pragma once

#include <cstddef>
#include <span>

#include "trace/formats/nccl/log/process.h"

namespace commreplay {

// In a shorter excerpt, any two processes may differ.
inline constexpr size_t kLeastCallsToJudge = 10;

// The members of a group make the same collectives. Whether half of those in a file are on
// communicators whose sequence of calls no other has.
bool MembersDisagree(std::span<const LoggedProcess* const> processes);

}  // namespace commreplay
