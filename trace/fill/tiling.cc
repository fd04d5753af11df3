#include "trace/fill/tiling.h"

#include <algorithm>
#include <numeric>

namespace commreplay {
namespace {

// Puts a tile at each rank from `start` on where there is still room.
Tiling LayTiles(const std::vector<int32_t>& offsets, int32_t start, int32_t world_size) {
  Tiling tiling{.offsets = offsets,
                .span = *std::max_element(offsets.begin(), offsets.end()),
                .position_of_rank = std::vector<Maybe<int32_t>>(world_size)};
  for (int32_t tile = start; tile + tiling.span < world_size; ++tile) {
    const auto is_taken = [&](int32_t offset) {
      return tiling.position_of_rank[tile + offset].has_value();
    };
    if (is_taken(0) || std::any_of(offsets.begin(), offsets.end(), is_taken)) continue;
    for (int32_t position = 0; position < std::ssize(offsets); ++position) {
      tiling.position_of_rank[tile + offsets[position]] = position;
    }
  }
  tiling.covers_job = std::ranges::all_of(tiling.position_of_rank, &Maybe<int32_t>::has_value);
  return tiling;
}

bool HasTile(const Tiling& tiling, int32_t tile) {
  return tiling.position_of_rank[tile] && tiling.TileOf(tile) == tile;
}

}  // namespace

std::vector<int32_t> Tiling::Members(int32_t tile) const {
  std::vector<int32_t> members = offsets;
  for (int32_t& member : members) member += tile;
  return members;
}

const Tiling& Tilings::Around(const Group& group) {
  const auto [lowest, highest] = std::minmax_element(group.members.begin(), group.members.end());
  std::vector<int32_t> offsets;
  int32_t stride = 0;
  for (const int32_t member : group.members) {
    offsets.push_back(member - *lowest);
    stride = std::gcd(stride, offsets.back());
  }
  for (auto [known, end] = by_offsets_.equal_range(offsets); known != end; ++known) {
    if (HasTile(known->second, *lowest)) return known->second;
  }
  // Ranks 8 and 16, the middle of a pipeline, are no tile when counted from rank 0.
  stride = std::max(stride, 1);
  const int32_t aligned_start = (*lowest - *lowest % stride) % (*highest - *lowest + stride);
  Tiling tiling;
  for (const int32_t start : {0, aligned_start, *lowest}) {
    tiling = LayTiles(offsets, start, world_size_);
    if (HasTile(tiling, *lowest)) break;
  }
  return by_offsets_.emplace(std::move(offsets), std::move(tiling))->second;
}

}  // namespace commreplay
