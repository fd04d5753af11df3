#pragma once

#include <cstdint>
#include <span>

#include "trace/formats/nccl/log/logged_communicator.h"

namespace commreplay {

enum class Overwritten : uint8_t { kNo, kLikely, kYes };

// Processes that are given one NCCL_DEBUG_FILE each write it from the start, so every stretch of it
// holds only the lines of whoever came last. Takes the communicators of each process in one file.
Overwritten WasOverwritten(std::span<const std::span<const LoggedCommunicator>> processes);

}  // namespace commreplay
