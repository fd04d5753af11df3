#include "sim/nccl/version.h"

#include <fmt/core.h>

#include <vector>

#include "trace/base/text.h"

namespace commreplay {
namespace {

std::optional<int32_t> ParsePart(std::string_view text) {
  const std::optional<int64_t> number = ParseInteger(text);
  if (!number || *number < 0 || *number > NcclRelease::kLastPatch) return std::nullopt;
  return static_cast<int32_t>(*number);
}

// NCCL_VERSION_CODE, which gained a digit in 2.9.
std::optional<NcclRelease> ParseCode(std::string_view text) {
  if (!text.starts_with('2') || (text.size() != 4 && text.size() != 5)) return std::nullopt;
  const std::optional<int32_t> minor = ParsePart(text.substr(1, text.size() - 3));
  const std::optional<int32_t> patch = ParsePart(text.substr(text.size() - 2));
  if (!minor || !patch) return std::nullopt;
  return NcclRelease{*minor, *patch};
}

}  // namespace

std::optional<NcclRelease> ParseNcclRelease(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('v')) text.remove_prefix(1);
  const std::vector<std::string_view> parts = Split(text.substr(0, text.find_first_of("-+")), '.');
  if (parts.size() == 1) return ParseCode(parts[0]);
  if (parts.size() > 3 || parts[0] != "2") return std::nullopt;
  const std::optional<int32_t> minor = ParsePart(parts[1]);
  const std::optional<int32_t> patch =
      parts.size() == 2 ? NcclRelease::kLastPatch : ParsePart(parts[2]);
  if (!minor || !patch) return std::nullopt;
  return NcclRelease{*minor, *patch};
}

std::string Name(NcclRelease release) {
  if (release.patch == NcclRelease::kLastPatch) return fmt::format("2.{}", release.minor);
  return fmt::format("2.{}.{}", release.minor, release.patch);
}

}  // namespace commreplay
