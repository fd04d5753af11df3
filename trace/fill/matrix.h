#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/call.h"

namespace commreplay {

// A group of G members has G x G splits in each different uneven all_to_all. This many take 1 GiB
// as matrices, and twice that in the ranks' programs.
inline constexpr int64_t kMaxBuiltSplits = int64_t{1} << 27;

// The elements that each member of a group sends to each, by sender.
using ElementMatrix = std::vector<std::vector<int64_t>>;

// Whole parts of `total` in proportion to `weights`, each within one of its exact share. They are
// equal if all weights are zero.
std::vector<int64_t> Apportion(int64_t total, std::span<const int64_t> weights);

// The rows of a matrix of whole numbers with these row and column totals, in which each row is
// spread over the columns in proportion to their totals. The two lists must have the same sum.
ElementMatrix MatrixWithTotals(std::span<const int64_t> row_totals,
                               std::span<const int64_t> column_totals);

// The same picture for a group of another size, as an image is resized: a new member stands for
// its stretch of the old ones. It sends the mean of what they sent, rounded up, and hot senders and
// receivers stay hot.
ElementMatrix Resample(const ElementMatrix& matrix, int32_t size);

// A member's row and column, in bytes.
Splits SplitsOfMember(const ElementMatrix& matrix, int32_t position, Dtype dtype);

}  // namespace commreplay
