#include "trace/transform/element_matrix.h"

#include <algorithm>

#include "trace/fill/matrix.h"

namespace commreplay {
namespace {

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

ElementMatrix Resample(const ElementMatrix& matrix, int32_t size) {
  __extension__ using Wide = __int128;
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
