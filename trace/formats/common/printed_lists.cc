#include "trace/formats/common/printed_lists.h"

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

int32_t CheckedRank(int64_t rank) {
  if (rank < 0 || rank >= kMaxRanks) {
    throw Error("a group lists rank {}, but ranks run from 0 to {}", rank, kMaxRanks - 1);
  }
  return static_cast<int32_t>(rank);
}

}  // namespace

std::optional<PrintedList> ParsePrintedList(std::string_view text) {
  text = Trim(text);
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  text = Trim(text.substr(1, text.size() - 2));
  PrintedList list;
  if (text.empty()) return list;
  for (const std::string_view piece : Split(text, ',')) {
    const std::optional<int64_t> number = ParseInteger(piece);
    if (piece == "...") {
      list.shortened = true;
    } else if (!number) {
      return std::nullopt;
    } else if (list.shortened) {
      list.last = *number;
    } else {
      list.items.push_back(*number);
    }
  }
  return list;
}

std::optional<PrintedList> ParsePrintedList(JsonValue value) {
  if (!value.is_array()) return ParsePrintedList(value.IfString());
  PrintedList list;
  for (const JsonValue& item : value) {
    const Maybe<int64_t> number = item.IfInteger();
    if (!number) return std::nullopt;
    list.items.push_back(*number);
  }
  return list;
}

std::vector<int32_t> MembersOf(const PrintedList& ranks, Maybe<int32_t> size) {
  std::vector<int32_t> members;
  for (const int64_t rank : ranks.items) members.push_back(CheckedRank(rank));
  if (!ranks.shortened) return members;

  if (members.size() < 2 || (!size && !ranks.last)) return {};
  const int64_t stride = members[1] - members[0];
  for (size_t index = 1; index < members.size(); ++index) {
    if (stride == 0 || members[index] - members[index - 1] != stride) return {};
  }
  const int64_t count = size ? *size : (CheckedRank(*ranks.last) - members[0]) / stride + 1;
  const int64_t last = members[0] + (count - 1) * stride;
  if (count < std::ssize(members) || last != ranks.last.value_or(last)) return {};
  if (last < 0 || last >= kMaxRanks) return {};
  while (std::ssize(members) < count) members.push_back(CheckedRank(members.back() + stride));
  return members;
}

int64_t ShapeElements(JsonValue shape) {
  int64_t elements = 1;
  for (const JsonValue& extent : shape.Array()) {
    if (__builtin_mul_overflow(elements, extent.Integer(0, kMaxMessageBytes), &elements) ||
        elements > kMaxMessageBytes) {
      shape.Refuse("the shape of a smaller tensor");
    }
  }
  return elements;
}

}  // namespace commreplay
