#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "trace/formats/nccl/log/process.h"
#include "trace/formats/nccl/log/turns.h"

namespace commreplay {

enum class Overwritten : uint8_t {
  kNo,
  kOrIdentical,   // Nothing tells it from the log of ranks that made the same calls.
  kOrMismatched,  // Nothing tells it from the log of a job whose ranks made other calls, or
                  // stopped.
  kYes,
};

// Processes that are given one NCCL_DEBUG_FILE each write it from the start, so every stretch of it
// holds only the lines of whoever came last. Takes one file, and the processes found in it.
Overwritten WasOverwritten(std::string_view log, std::span<const LoggedProcess* const> writers,
                           std::span<const Turn> turns, bool has_torn_calls);

}  // namespace commreplay
