#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace commreplay {

// A release of NCCL 2.
struct NcclRelease {
  static constexpr int32_t kLastPatch = 99;

  int32_t minor = 0;
  int32_t patch = 0;

  friend auto operator<=>(const NcclRelease&, const NcclRelease&) = default;
};

// The rules of choice were read in these releases and those between them.
inline constexpr NcclRelease kOldestModelledNccl{18, 0};
inline constexpr NcclRelease kNewestModelledNccl{30, NcclRelease::kLastPatch};

// Takes "2.27.3", "v2.27.3-1", "2.27.3+cuda12.9" and the code 22703. "2.27" is its last patch.
std::optional<NcclRelease> ParseNcclRelease(std::string_view text);

std::string Name(NcclRelease release);

}  // namespace commreplay
