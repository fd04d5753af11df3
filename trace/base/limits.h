#pragma once

#include <cstdint>

namespace commreplay {

// Past these, input is refused. docs/limits.md gives the reasons.
inline constexpr int64_t kMaxFileBytes = int64_t{16} << 30;  // Also after decompression.
inline constexpr int kMaxNesting = 256;
inline constexpr int32_t kMaxRanks = 1 << 20;
inline constexpr int64_t kMaxGroupMembers = int64_t{1} << 28;  // Summed over groups.
inline constexpr int32_t kMaxCallsPerRank = 1 << 27;
// Summed over ranks: those that are held one by one, and those of a job that folds.
inline constexpr int64_t kMaxCalls = int64_t{1} << 30;
inline constexpr int64_t kMaxJobCalls = int64_t{1} << 40;
inline constexpr int64_t kMaxMessageBytes = int64_t{1} << 44;
inline constexpr int64_t kMaxDurationNs = int64_t{1} << 52;  // 52 days.
inline constexpr int64_t kLatestStartNs = int64_t{1} << 62;  // The year 2116, as a Unix time.

}  // namespace commreplay
