#include "trace/formats/common/recording.h"

#include <algorithm>

namespace commreplay {

int32_t GroupSlot(RankRecording& rank, const Group& group) {
  const auto slot = std::find(rank.groups.begin(), rank.groups.end(), group) - rank.groups.begin();
  if (slot == std::ssize(rank.groups)) rank.groups.push_back(group);
  return static_cast<int32_t>(slot);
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
