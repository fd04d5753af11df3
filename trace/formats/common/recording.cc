#include "trace/formats/common/recording.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>

#include "trace/base/hasher.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

uint64_t HashOf(const Group& group) {
  Hasher hasher;
  hasher.Add(std::hash<std::string>()(group.name), group.size.value_or(0));
  for (const int32_t member : group.members) hasher.Add(member);
  return hasher.value();
}

}  // namespace

int32_t GroupSlot(RankRecording& rank, const Group& group) {
  // A reader may have appended groups itself.
  for (size_t slot = rank.slots_by_hash.size(); slot < rank.groups.size(); ++slot) {
    rank.slots_by_hash.emplace(HashOf(rank.groups[slot]), slot);
  }
  for (auto [same, end] = rank.slots_by_hash.equal_range(HashOf(group)); same != end; ++same) {
    if (rank.groups[same->second] == group) return same->second;
  }
  rank.groups.push_back(group);
  return static_cast<int32_t>(rank.groups.size()) - 1;
}

GroupHints HintsOf(const RankRecording& rank, size_t slot) {
  return slot < rank.hints.size() ? rank.hints[slot] : GroupHints();
}

std::vector<bool> UsedSlots(const Program& program, size_t slots) {
  std::vector<bool> used(slots, false);
  for (const Call& call : program.calls) used.at(call.group_slot) = true;
  return used;
}

bool HasCalls(const Recording& recording) {
  return std::ranges::any_of(recording.ranks,
                             [](const RankRecording& rank) { return !rank.program.calls.empty(); });
}

std::string NcclVersionOf(int64_t code) {
  // The code has had two digits for the minor version since 2.9.
  const int64_t per_major = code < 10'000 ? 1000 : 10'000;
  if (code < 2000 || code >= 100'000) return {};
  return fmt::format("{}.{}.{}", code / per_major, code % per_major / 100, code % 100);
}

std::string NcclVersionOf(std::string_view text) {
  constexpr size_t kMostDigits = 3;
  const std::string_view version = text.substr(0, text.find_first_not_of("0123456789."));
  const std::vector<std::string_view> parts = Split(version, '.');
  const auto is_number = [](std::string_view part) {
    return !part.empty() && part.size() <= kMostDigits;
  };
  if (parts.size() < 3 || !std::all_of(parts.begin(), parts.begin() + 3, is_number)) return {};
  return fmt::format("{}.{}.{}", parts[0], parts[1], parts[2]);
}

Recording Concatenate(std::vector<Recording> files) {
  Recording all;
  for (Recording& file : files) {
    std::move(file.ranks.begin(), file.ranks.end(), std::back_inserter(all.ranks));
    all.notes.Merge(file.notes);
    if (all.why_empty.empty()) all.why_empty = std::move(file.why_empty);
  }
  return all;
}

}  // namespace commreplay
