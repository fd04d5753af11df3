#include "trace/fill/matrix.h"

#include <numeric>

namespace commreplay {

std::vector<int64_t> Apportion(int64_t total, std::span<const int64_t> weights) {
  __extension__ using Wide = __int128;
  const Wide all = std::accumulate(weights.begin(), weights.end(), Wide{0});
  std::vector<int64_t> parts;
  parts.reserve(weights.size());
  // Rounding the running sum, not each part, makes the parts add up.
  Wide weight_so_far = 0;
  int64_t given = 0;
  for (const int64_t weight : weights) {
    weight_so_far += all == 0 ? 1 : weight;
    const auto due =
        static_cast<int64_t>(total * weight_so_far / (all == 0 ? std::ssize(weights) : all));
    parts.push_back(due - given);
    given = due;
  }
  return parts;
}

std::vector<std::vector<int64_t>> MatrixWithTotals(std::span<const int64_t> row_totals,
                                                   std::span<const int64_t> column_totals) {
  std::vector<int64_t> room(column_totals.begin(), column_totals.end());
  std::vector<std::vector<int64_t>> rows;
  for (const int64_t total : row_totals) {
    rows.push_back(Apportion(total, room));
    for (size_t column = 0; column < room.size(); ++column) room[column] -= rows.back()[column];
  }
  return rows;
}

}  // namespace commreplay
