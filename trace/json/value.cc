#include "trace/json/value.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

namespace dom = simdjson::dom;
using Handle = std::array<uint64_t, 2>;

dom::element Element(Handle handle) { return std::bit_cast<dom::element>(handle); }

JsonValue::Type TypeOf(dom::element element) {
  switch (element.type()) {
    case dom::element_type::OBJECT:
      return JsonValue::Type::kObject;
    case dom::element_type::ARRAY:
      return JsonValue::Type::kArray;
    case dom::element_type::STRING:
      return JsonValue::Type::kString;
    case dom::element_type::BOOL:
      return JsonValue::Type::kBoolean;
    case dom::element_type::NULL_VALUE:
      return JsonValue::Type::kNull;
    default:
      return JsonValue::Type::kNumber;
  }
}

}  // namespace

JsonValue::JsonValue(Handle element, std::string_view key)
    : element_(element), key_(key), type_(TypeOf(Element(element))) {}

JsonValue JsonValue::operator[](std::string_view key) const {
  if (is_object()) {
    // Keys are short, and at_key() spends most of its time in calling memcmp().
    const dom::object object = Element(element_).get_object().value_unsafe();
    for (auto member = object.begin(), last = object.end(); member != last; ++member) {
      if (member.key_length() == key.size() &&
          std::mismatch(key.begin(), key.end(), member.key_c_str()).first == key.end()) {
        return {std::bit_cast<Handle>(member.value()), key};
      }
    }
  }
  JsonValue absent;
  absent.key_ = key;
  return absent;
}

JsonValue JsonValue::at(size_t index) const {
  dom::element item;
  if (is_array() && Element(element_).at(index).get(item) == simdjson::SUCCESS) {
    return {std::bit_cast<Handle>(item), key_};
  }
  JsonValue absent;
  absent.key_ = key_;
  return absent;
}

// simdjson's own count stops at 2^24 - 1.
size_t JsonValue::size() const {
  size_t count = 0;
  for (Iterator item = begin(); item != end(); ++item) ++count;
  return count;
}

template <typename Position>
void JsonValue::Iterator::MoveTo(Position position) {
  position_ = std::bit_cast<Handle>(position);
  if (position == std::bit_cast<Position>(end_)) {
    value_ = {};
  } else if constexpr (std::is_same_v<Position, dom::object::iterator>) {
    value_ = {std::bit_cast<Handle>(position.value()), position.key()};
  } else {
    value_ = {std::bit_cast<Handle>(*position), value_.key_};
  }
}

JsonValue::Iterator JsonValue::begin() const {
  Iterator first;
  first.in_object_ = is_object();
  first.value_.key_ = key_;
  const auto start = [&](auto container) {
    first.end_ = std::bit_cast<Handle>(container.end());
    first.MoveTo(container.begin());
  };
  if (is_object()) start(Element(element_).get_object().value_unsafe());
  if (is_array()) start(Element(element_).get_array().value_unsafe());
  return first;
}

JsonValue::Iterator& JsonValue::Iterator::operator++() {
  if (in_object_) {
    MoveTo(++std::bit_cast<dom::object::iterator>(position_));
  } else {
    MoveTo(++std::bit_cast<dom::array::iterator>(position_));
  }
  return *this;
}

Maybe<int64_t> JsonValue::IfInteger() const {
  if (!is_number()) return {};
  if (int64_t whole = 0; Element(element_).get(whole) == simdjson::SUCCESS) return whole;
  const double real = *IfReal();
  if (std::abs(real) >= 0x1p63 || real != std::trunc(real)) return {};
  return static_cast<int64_t>(real);
}

Maybe<double> JsonValue::IfReal() const {
  if (!is_number()) return {};
  return Element(element_).get_double().value_unsafe();
}

std::string_view JsonValue::IfString() const {
  if (!is_string()) return {};
  return Element(element_).get_string().value_unsafe();
}

int64_t JsonValue::Integer() const {
  const Maybe<int64_t> number = IfInteger();
  if (!number) Refuse("a whole number");
  return *number;
}

int64_t JsonValue::Integer(int64_t least, int64_t most) const {
  const Maybe<int64_t> number = IfInteger();
  if (!number || *number < least || *number > most) {
    Refuse(fmt::format("a whole number from {} to {}", least, most));
  }
  return *number;
}

double JsonValue::Real() const {
  const Maybe<double> number = IfReal();
  if (!number) Refuse("a number");
  return *number;
}

bool JsonValue::Boolean() const {
  if (type_ != Type::kBoolean) Refuse("true or false");
  return Element(element_).get_bool().value_unsafe();
}

std::string_view JsonValue::String() const {
  if (!is_string()) Refuse("a string");
  return IfString();
}

std::vector<int64_t> JsonValue::Integers() const {
  std::vector<int64_t> numbers;
  for (const JsonValue& item : Array()) numbers.push_back(item.Integer());
  return numbers;
}

JsonValue JsonValue::Array() const {
  if (!is_array()) Refuse("a list");
  return *this;
}

JsonValue JsonValue::Object() const {
  if (!is_object()) Refuse("an object");
  return *this;
}

std::string JsonValue::Text() const {
  if (!*this) return {};
  return is_string() ? std::string(IfString()) : simdjson::minify(Element(element_));
}

void JsonValue::Refuse(std::string_view expected) const {
  constexpr size_t kMaxShown = 40;
  std::string shown = type_ == Type::kAbsent ? "missing" : simdjson::minify(Element(element_));
  if (shown.size() > kMaxShown) shown = shown.substr(0, kMaxShown) + "...";
  const std::string subject = key_.empty() ? "a value" : fmt::format("\"{}\"", Printable(key_));
  throw Error("{} is {}, but should be {}", subject, Printable(shown), expected);
}

struct JsonParser::State {
  dom::parser parser;
  simdjson::error_code error = simdjson::SUCCESS;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {
  if (state_->parser.allocate(0, kMaxNesting) != simdjson::SUCCESS) throw std::bad_alloc();
}

JsonParser::~JsonParser() = default;

JsonValue JsonParser::TryParse(std::string_view text, std::string_view key) {
  dom::element root;
  state_->error =
      text.empty() ? simdjson::EMPTY : state_->parser.parse(text.data(), text.size()).get(root);
  if (state_->error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (state_->error != simdjson::SUCCESS) return {};
  return {std::bit_cast<Handle>(root), key};
}

JsonValue JsonParser::Parse(std::string_view part, std::string_view whole, std::string_view key) {
  const JsonValue root = TryParse(part, key);
  if (root.type() != JsonValue::Type::kAbsent) return root;
  // simdjson does not say where it failed.
  const size_t start = part.data() - whole.data();
  const JsonScan scan = ScanJsonValue(part, 0);
  if (!scan.fault.empty()) ThrowJsonFault(whole, start + scan.end, scan.fault);
  if (const size_t rest = SkipJsonSpace(part, scan.end); rest < part.size()) {
    ThrowJsonFault(whole, start + rest, kTextAfterJson);
  }
  ThrowJsonFault(whole, start, fault());
}

std::string_view JsonParser::fault() const { return simdjson::error_message(state_->error); }

}  // namespace commreplay
