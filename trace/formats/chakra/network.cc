#include "trace/formats/chakra/network.h"

#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/printed_lists.h"

namespace commreplay::chakra {
namespace {

std::optional<std::string_view> ShapeText(std::string_view text) {
  constexpr std::string_view kKey = "npus_count:";
  while (!text.empty()) {
    const std::string_view line = TakeLine(text);
    if (line.starts_with(kKey)) return line.substr(kKey.size(), line.find('#') - kKey.size());
  }
  return std::nullopt;
}

}  // namespace

bool IsNetworkFile(std::string_view text) { return ShapeText(text).has_value(); }

NetworkShape ParseNetworkFile(std::string_view text) {
  const std::optional<PrintedList> list = ParsePrintedList(ShapeText(text).value_or(""));
  if (!list || list->shortened || list->items.empty()) {
    throw Error("npus_count should be a list on one line, such as [ 4, 2 ]");
  }
  NetworkShape shape;
  int64_t ranks = 1;
  for (const int64_t count : list->items) {
    if (count < 1 || count > kMaxRanks / ranks) {
      throw Error("npus_count should give from 1 to {} ranks", FormatCount(kMaxRanks));
    }
    ranks *= count;
    shape.push_back(static_cast<int32_t>(count));
  }
  return shape;
}

int32_t RanksIn(const NetworkShape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<>());
}

std::vector<int32_t> MembersAlong(const NetworkShape& shape, const std::vector<bool>& involved,
                                  int32_t rank) {
  std::vector<int32_t> members = {rank};
  int32_t stride = 1;
  for (size_t dimension = 0; dimension < shape.size(); stride *= shape[dimension++]) {
    if (dimension >= involved.size() || !involved[dimension]) continue;
    const int32_t own_place = rank / stride % shape[dimension];
    std::vector<int32_t> wider;
    for (int32_t place = 0; place < shape[dimension]; ++place) {
      for (const int32_t member : members) wider.push_back(member + (place - own_place) * stride);
    }
    members = std::move(wider);
  }
  return members;
}

}  // namespace commreplay::chakra
