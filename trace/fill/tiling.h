#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// The groups of one shape, laid side by side over a job: with ranks 1, 9, 17 and 25 of 32 come
// 0, 8, 16, 24 and so on. A shape that does not divide the job leaves some ranks out.
struct Tiling {
  std::vector<int32_t> offsets;  // By position: the member's distance from the lowest.
  int32_t span = 0;              // The largest offset.
  std::vector<Maybe<int32_t>> position_of_rank;
  bool covers_job = false;

  // The lowest member of the rank's tile, which names it. The rank must have a position.
  [[nodiscard]] int32_t TileOf(int32_t rank) const {
    return rank - offsets[*position_of_rank[rank]];
  }
  [[nodiscard]] std::vector<int32_t> Members(int32_t tile) const;
};

// Finds tilings, and shares each among the groups that are its tiles.
class Tilings {
 public:
  explicit Tilings(int32_t world_size) : world_size_(world_size) {}

  // One that has this group, whose members are known, as a tile.
  const Tiling& Around(const Group& group);

 private:
  int32_t world_size_;
  std::multimap<std::vector<int32_t>, Tiling> by_offsets_;
};

}  // namespace commreplay
