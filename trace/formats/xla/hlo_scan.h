#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"
#include "trace/dtype.h"

// The punctuation and shapes of HLO text, in which brackets of three kinds nest and may hold
// commas.
namespace commreplay::xla {

// The first of `any_of` outside all brackets and quotes, or npos.
size_t FindOutside(std::string_view text, std::string_view any_of);

// The trimmed pieces between such commas; none if the text is blank.
std::vector<std::string_view> SplitOutside(std::string_view text);

// Removes "(...)", "[...]" or "{...}" and the space before it from the front of `text`, and returns
// the inside. An Error if the text does not start with `opening`, or never closes it.
std::string_view TakeBracketed(std::string_view& text, char opening);

// "2,4". Each must be from 0 to `most`.
std::vector<int64_t> ParseNumbers(std::string_view text, int64_t most);

struct Data {
  Maybe<int64_t> bytes;           // Unknown if the text has no shape, or leaves some out.
  Dtype dtype = Dtype::kUnknown;  // Also if there are several.
};

// The sum of all shapes in a result, a tuple or a list of operands, such as
// "(f32[5,1024]{1,0:T(8,128)}, s4[<=16]{0})". Layouts are no part of the size.
Data DataOfShapes(std::string_view text);

}  // namespace commreplay::xla
