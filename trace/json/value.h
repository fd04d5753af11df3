#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"

namespace commreplay {

// A view of a parsed value, good until its parser parses again. It keeps <simdjson.h>, which is
// slow to compile, out of the readers.
//
// Looking up what is not there gives an absent value, so lookups chain: event["args"]["stream"].
class JsonValue {
 public:
  enum class Type : uint8_t { kAbsent, kNull, kBoolean, kNumber, kString, kArray, kObject };
  class Iterator;
  struct End {};

  JsonValue() = default;

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] bool is_number() const { return type_ == Type::kNumber; }
  [[nodiscard]] bool is_string() const { return type_ == Type::kString; }
  [[nodiscard]] bool is_array() const { return type_ == Type::kArray; }
  [[nodiscard]] bool is_object() const { return type_ == Type::kObject; }
  // Neither absent nor null.
  explicit operator bool() const { return type_ > Type::kNull; }

  // The key of a member. An array's items have the array's.
  [[nodiscard]] std::string_view key() const { return key_; }

  // These take linear time. To read most members of an object, loop over it.
  JsonValue operator[](std::string_view key) const;
  [[nodiscard]] JsonValue at(size_t index) const;

  // An array's items or an object's members. Other values have none.
  [[nodiscard]] size_t size() const;
  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] static End end() { return {}; }

  // An Error that names the key if the value is absent or of another type. 4.0 is an integer.
  [[nodiscard]] int64_t Integer() const;
  [[nodiscard]] int64_t Integer(int64_t least, int64_t most) const;
  [[nodiscard]] double Real() const;
  [[nodiscard]] bool Boolean() const;
  [[nodiscard]] std::string_view String() const;
  [[nodiscard]] std::vector<int64_t> Integers() const;
  [[nodiscard]] JsonValue Array() const;
  [[nodiscard]] JsonValue Object() const;

  // Unknown, or empty, if the value is absent or of another type.
  [[nodiscard]] Maybe<int64_t> IfInteger() const;
  [[nodiscard]] Maybe<double> IfReal() const;
  [[nodiscard]] std::string_view IfString() const;

  // A string's contents, or any other value as JSON: for names that may be numbers. Empty if the
  // value is absent or null.
  [[nodiscard]] std::string Text() const;

  // Throws `"KEY" is VALUE, but should be EXPECTED`.
  [[noreturn]] void Refuse(std::string_view expected) const;

 private:
  friend class JsonParser;
  using Handle = std::array<uint64_t, 2>;  // The bytes of a simdjson element or iterator.

  JsonValue(Handle element, std::string_view key);

  Handle element_{};
  std::string_view key_;
  Type type_ = Type::kAbsent;
};

class JsonValue::Iterator {
 public:
  const JsonValue& operator*() const { return value_; }
  Iterator& operator++();
  bool operator==(End) const { return value_.type_ == Type::kAbsent; }

 private:
  friend class JsonValue;

  template <typename Position>
  void MoveTo(Position position);

  Handle position_{};
  Handle end_{};
  bool in_object_ = false;
  JsonValue value_;
};

// Parses one value at a time, reusing its memory, which is several times the text's size. For a
// file that is mostly one long array, use ReadJsonRecords.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // An Error gives the line, the offset and the cause.
  JsonValue Parse(std::string_view text) { return Parse(text, text); }
  // The same for a part of `whole`, such as one line, with places counted in the whole.
  JsonValue Parse(std::string_view part, std::string_view whole, std::string_view key = {});
  // Absent if the text is not valid.
  JsonValue TryParse(std::string_view text, std::string_view key = {});
  // Why the last text was not, without the place.
  [[nodiscard]] std::string_view fault() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace commreplay
