#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/base/notes.h"

namespace commreplay {

// A crash on a network file system leaves zero bytes where the lost writes belonged. The text on
// both sides may still join up, so a reader that forgives small faults must look for them.

// JSON holds no zero byte at all, while a job may print a stray one into its log.
inline constexpr size_t kLeastZerosInLog = 8;

// The place of the first stretch of `least_zeros` or more, and what it means.
std::optional<std::string> DescribeZeroedStretch(std::string_view text, size_t least_zeros);

// All of `text` if it has no such stretch. Else an Error, or with `salvage` what comes before it.
std::string_view BeforeZeroedStretch(std::string_view text, size_t least_zeros, bool salvage,
                                     Notes& notes);

// The parts of that, for a reader that finds the stretch as it goes.
std::string ZeroedStretchAt(const std::string& place, size_t end_offset);
[[noreturn]] void ThrowZeroedStretch(std::string_view description);
void NoteZeroedStretch(Notes& notes);

}  // namespace commreplay
