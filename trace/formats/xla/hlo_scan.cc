#include "trace/formats/xla/hlo_scan.h"

#include <algorithm>
#include <optional>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay::xla {
namespace {

std::string Excerpt(std::string_view text) { return Printable(text.substr(0, 40)); }

constexpr int64_t kMaxBits = kMaxMessageBytes * 8;

// Every type's name holds its width: s4, bf16, f8e4m3fn, c64.
Maybe<int64_t> ElementBits(std::string_view type) {
  if (type == "pred") return 8;
  type.remove_prefix(std::min(type.find_first_of("123456789"), type.size()));
  const std::optional<int64_t> bits = ParseInteger(type.substr(0, type.find('e')));
  return bits && *bits <= 128 ? Maybe<int64_t>(*bits) : Maybe<int64_t>();
}

[[noreturn]] void ThrowTooLarge() {
  throw Error("its shape is larger than {}, the limit", FormatBytes(kMaxMessageBytes));
}

Maybe<int64_t> ArrayBytes(std::string_view type, std::string_view dimensions) {
  Maybe<int64_t> bits = ElementBits(type);
  for (std::string_view dimension : SplitOutside(dimensions)) {
    if (!bits || dimension == "?") return {};
    if (dimension.starts_with("<=")) dimension.remove_prefix(2);  // The whole bound is sent.
    for (const int64_t size : ParseNumbers(dimension, kMaxBits)) {
      if (size > 0 && *bits > kMaxBits / size) ThrowTooLarge();
      bits = *bits * size;
    }
  }
  return bits ? Maybe<int64_t>((*bits + 7) / 8) : bits;
}

}  // namespace

size_t FindOutside(std::string_view text, std::string_view any_of) {
  int64_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (depth == 0 && any_of.find(c) != std::string_view::npos) return at;
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (c != '"') continue;
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  }
  return std::string_view::npos;
}

std::vector<std::string_view> SplitOutside(std::string_view text) {
  std::vector<std::string_view> pieces;
  if (Trim(text).empty()) return pieces;
  for (size_t comma = 0; comma != std::string_view::npos;) {
    comma = FindOutside(text, ",");
    pieces.push_back(Trim(text.substr(0, comma)));
    text.remove_prefix(comma + 1);  // Nothing, after npos.
  }
  return pieces;
}

std::string_view TakeBracketed(std::string_view& text, char opening) {
  text = Trim(text);
  if (!text.starts_with(opening)) throw Error("expected '{}' at \"{}\"", opening, Excerpt(text));
  const size_t length = FindOutside(text.substr(1), ")]}");
  if (length == std::string_view::npos) throw Error("\"{}\" is never closed", Excerpt(text));
  const std::string_view inside = text.substr(1, length);
  text.remove_prefix(length + 2);
  return inside;
}

std::vector<int64_t> ParseNumbers(std::string_view text, int64_t most) {
  std::vector<int64_t> numbers;
  for (const std::string_view piece : SplitOutside(text)) {
    const std::optional<int64_t> number = ParseInteger(piece);
    if (!number || *number < 0 || *number > most) {
      throw Error("\"{}\" should be a number from 0 to {}", Excerpt(piece), most);
    }
    numbers.push_back(*number);
  }
  return numbers;
}

Data DataOfShapes(std::string_view text) {
  if (Contains(text, "...")) return {};
  Data data;
  for (size_t at = 0; (at = text.find_first_of("[{")) != std::string_view::npos;) {
    const std::string_view before = text.substr(0, at);
    const std::string_view type = before.substr(before.find_last_of(" (,/") + 1);
    text.remove_prefix(at);
    const char opening = text.front();
    const std::string_view inside = TakeBracketed(text, opening);
    if (opening == '{' || type == "token") continue;
    const Maybe<int64_t> bytes = ArrayBytes(type, inside);
    if (!bytes) return {};
    const Dtype dtype = ParseDtype(type).value_or(Dtype::kUnknown);
    data.dtype = !data.bytes || data.dtype == dtype ? dtype : Dtype::kUnknown;
    data.bytes = data.bytes.value_or(0) + *bytes;
    if (*data.bytes > kMaxMessageBytes) ThrowTooLarge();
  }
  return data;
}

}  // namespace commreplay::xla
