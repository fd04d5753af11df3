#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace commreplay {

// What one all_to_all moved, by position in its group.
struct ExchangeBytes {
  std::vector<int64_t> sent_bytes;
  std::vector<int64_t> received_bytes;
  std::vector<int64_t> kept_bytes;  // A member's share for itself; zero where that is not known.
  int32_t group = 0;
  int32_t iteration = 0;
};

// For each exchange, in order of issue: whether it returns the results of an earlier one of its
// group and iteration, and so mirrors it.
std::vector<bool> FindReturns(std::span<const ExchangeBytes> exchanges);

}  // namespace commreplay
