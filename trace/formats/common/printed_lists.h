#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "trace/json/value.h"

namespace commreplay {

// Ranks, splits or a shape as PyTorch prints them. It shortens a long list to "[0, 8, ...]" or,
// in later versions, "[0, 8, ..., 504]".
struct PrintedList {
  std::vector<int64_t> items;  // Up to the ellipsis.
  bool shortened = false;
  Maybe<int64_t> last;  // After the ellipsis.
};

// Nothing if it is not a list of whole numbers. The value may be a list or a string that holds one.
std::optional<PrintedList> ParsePrintedList(std::string_view text);
std::optional<PrintedList> ParsePrintedList(JsonValue value);

// A group's members. A shortened list is continued if it is evenly spaced and the size or the last
// item says how far; otherwise the result is empty. An impossible rank is an Error.
std::vector<int32_t> MembersOf(const PrintedList& ranks, Maybe<int32_t> size = {});

// The elements in a tensor of this shape, 1 for a scalar's. An Error if that is impossible.
int64_t ShapeElements(JsonValue shape);

}  // namespace commreplay
