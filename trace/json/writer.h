#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "trace/base/maybe.h"

namespace commreplay {

// Printable(text) as a JSON string, with its quotes.
std::string QuoteJson(std::string_view text);

enum class JsonLayout : uint8_t { kOneLine, kItemPerLine };

// Writes JSON in order, without building a tree:
//
//   json.BeginObject().Text("op", "send").Key("peers").BeginList().Value(3).End().End();
class JsonWriter {
 public:
  JsonWriter& BeginObject(JsonLayout layout = JsonLayout::kOneLine) { return Begin("{}", layout); }
  JsonWriter& BeginList(JsonLayout layout = JsonLayout::kOneLine) { return Begin("[]", layout); }
  // Ends the innermost object or list. The outermost one also ends its line.
  JsonWriter& End();

  // In an object, each value follows its key.
  JsonWriter& Key(std::string_view key);

  // A boolean, a number or text. A number that is not finite becomes null.
  template <typename T>
  JsonWriter& Value(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      return Literal(value ? "true" : "false");
    } else if constexpr (std::is_integral_v<T>) {
      return Literal(std::to_string(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      return Real(value);
    } else {
      return Literal(QuoteJson(value));
    }
  }
  // A value that is JSON already, such as a decimal that a double cannot hold.
  JsonWriter& Literal(std::string_view json);

  // A key with its value. Unknown numbers and empty text are left out.
  template <typename T>
  JsonWriter& Number(std::string_view key, T number) {
    return Key(key).Value(number);
  }
  template <typename T>
  JsonWriter& Number(std::string_view key, Maybe<T> number) {
    return number ? Number(key, *number) : *this;
  }
  JsonWriter& Boolean(std::string_view key, bool value) { return Key(key).Value(value); }
  JsonWriter& Text(std::string_view key, std::string_view text) {
    return text.empty() ? *this : Key(key).Value(text);
  }
  JsonWriter& List(std::string_view key, const auto& values) {
    Key(key).BeginList();
    for (const auto& value : values) Value(value);
    return End();
  }

  // Removes the text written so far, so that a large file can go out in pieces.
  std::string Take() { return std::exchange(text_, {}); }
  [[nodiscard]] size_t size_bytes() const { return text_.size(); }

 private:
  struct Level {
    char closing = 0;
    JsonLayout layout = JsonLayout::kOneLine;
    bool has_items = false;
  };

  JsonWriter& Begin(std::string_view brackets, JsonLayout layout);
  JsonWriter& Real(double number);
  void StartItem();
  void NewLine();

  std::string text_;
  std::vector<Level> open_;
  bool after_key_ = false;
};

}  // namespace commreplay
