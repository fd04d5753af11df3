#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace commreplay {

// Whole parts of `total` in proportion to `weights`, each within one of its exact share. They are
// equal if all weights are zero.
std::vector<int64_t> Apportion(int64_t total, std::span<const int64_t> weights);

// The rows of a matrix of whole numbers with these row and column totals, in which each row is
// spread over the columns in proportion to their totals. The two lists must have the same sum.
std::vector<std::vector<int64_t>> MatrixWithTotals(std::span<const int64_t> row_totals,
                                                   std::span<const int64_t> column_totals);

}  // namespace commreplay
