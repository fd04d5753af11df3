#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "trace/base/limits.h"

namespace commreplay {

// The regions that are open on each thread, as time goes on. They have an `extent`, and are sorted
// by start, outermost first.
template <typename Item>
class OpenRegions {
 public:
  explicit OpenRegions(std::span<const Item> sorted) : ahead_(sorted) {}

  // Outermost first.
  const std::vector<const Item*>& At(int64_t thread, int64_t time) {
    for (; !ahead_.empty() && ahead_.front().extent.start <= time; ahead_ = ahead_.subspan(1)) {
      const Item& next = ahead_.front();
      std::vector<const Item*>& open = StillOpen(next.extent.thread, next.extent.start);
      if (std::ssize(open) < kMaxNesting / 2) open.push_back(&next);
    }
    return StillOpen(thread, time);
  }

 private:
  std::vector<const Item*>& StillOpen(int64_t thread, int64_t time) {
    std::vector<const Item*>& open = open_[thread];
    std::erase_if(open, [&](const Item* item) { return item->extent.end <= time; });
    return open;
  }

  std::span<const Item> ahead_;
  std::map<int64_t, std::vector<const Item*>> open_;
};

}  // namespace commreplay
