#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "trace/base/maybe.h"

namespace commreplay {

// Printable(text) as a JSON string, with its quotes.
std::string QuoteJson(std::string_view text);

// Builds a JSON object on one line. Unknown numbers and empty text are left out.
class JsonObjectWriter {
 public:
  JsonObjectWriter& Number(std::string_view key, int64_t number);
  template <typename T>
  JsonObjectWriter& Number(std::string_view key, Maybe<T> number) {
    return number ? Number(key, *number) : *this;
  }
  JsonObjectWriter& Real(std::string_view key, double number);
  JsonObjectWriter& Boolean(std::string_view key, bool value);
  JsonObjectWriter& Text(std::string_view key, std::string_view text);
  JsonObjectWriter& Object(std::string_view key, const JsonObjectWriter& object) {
    return Add(key, object.Finish());
  }
  JsonObjectWriter& List(std::string_view key, std::span<const int64_t> numbers);
  JsonObjectWriter& List(std::string_view key, std::span<const int32_t> numbers);
  JsonObjectWriter& List(std::string_view key, std::span<const std::string> texts);

  [[nodiscard]] const std::string& members() const { return members_; }
  [[nodiscard]] std::string Finish() const { return "{" + members_ + "}"; }

 private:
  JsonObjectWriter& Add(std::string_view key, std::string_view json);

  std::string members_;
};

}  // namespace commreplay
