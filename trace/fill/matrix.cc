#include "trace/fill/matrix.h"

#include <algorithm>
#include <numeric>

namespace commreplay {
namespace {

__extension__ using Wide = __int128;

// Lay the old and the new members along one line of old_size x new_size units. Calls
// visit(old member, the units that it has in common with the new one).
void ForEachOverlap(int64_t member, int64_t old_size, int64_t new_size, const auto& visit) {
  const int64_t begin = member * old_size;
  const int64_t end = begin + old_size;
  for (int64_t old = begin / new_size; old * new_size < end; ++old) {
    visit(old, std::min(end, (old + 1) * new_size) - std::max(begin, old * new_size));
  }
}

}  // namespace

std::vector<int64_t> Apportion(int64_t total, std::span<const int64_t> weights) {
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

ElementMatrix MatrixWithTotals(std::span<const int64_t> row_totals,
                               std::span<const int64_t> column_totals) {
  std::vector<int64_t> room(column_totals.begin(), column_totals.end());
  ElementMatrix rows;
  for (const int64_t total : row_totals) {
    rows.push_back(Apportion(total, room));
    for (size_t column = 0; column < room.size(); ++column) room[column] -= rows.back()[column];
  }
  return rows;
}

ElementMatrix Resample(const ElementMatrix& matrix, int32_t size) {
  const int64_t old_size = std::ssize(matrix);
  ElementMatrix resampled;
  for (int32_t sender = 0; sender < size; ++sender) {
    std::vector<Wide> blend(old_size);  // The mean of the old senders' rows, times old_size.
    Wide blend_total = 0;
    ForEachOverlap(sender, old_size, size, [&](int64_t old, int64_t units) {
      for (int64_t receiver = 0; receiver < old_size; ++receiver) {
        blend[receiver] += Wide{units} * matrix[old][receiver];
        blend_total += Wide{units} * matrix[old][receiver];
      }
    });
    const Wide divisor = 1 + (blend_total * size >> 62);  // Keeps the weights within 64 bits.
    std::vector<int64_t> weights;
    for (int32_t receiver = 0; receiver < size; ++receiver) {
      Wide weight = 0;
      ForEachOverlap(receiver, old_size, size,
                     [&](int64_t old, int64_t units) { weight += units * blend[old]; });
      weights.push_back(static_cast<int64_t>(weight / divisor));
    }
    const auto total = static_cast<int64_t>((blend_total + old_size - 1) / old_size);
    resampled.push_back(Apportion(total, weights));
  }
  return resampled;
}

Splits SplitsOfMember(const ElementMatrix& matrix, int32_t position, Dtype dtype) {
  Splits splits;
  for (size_t other = 0; other < matrix.size(); ++other) {
    splits.send_bytes.push_back(MessageBytes(matrix[position][other], dtype));
    splits.recv_bytes.push_back(MessageBytes(matrix[other][position], dtype));
  }
  return splits;
}

}  // namespace commreplay
