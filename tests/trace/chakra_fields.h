#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/wire.h"
#include "trace/trace.h"

// What the tests of the Chakra reader and writer share: a node's attributes, and a rank's calls.
namespace commreplay {

inline std::string Attribute(std::string_view name, const std::string& value) {
  return BytesField(10, BytesField(1, name) + value);
}
inline std::string Number(std::string_view name, int64_t value) {
  return Attribute(name, NumberField(9, value));
}
inline std::string InGroup(std::string_view name) {
  return Attribute("pg_name", BytesField(29, name));
}

using Numbers = std::vector<int64_t>;

inline std::span<const Call> Calls(const Trace& trace, int index = 0) {
  return CallsOf(trace, trace.ranks[index]);
}

template <typename T>
Numbers Column(const Trace& trace, Maybe<T> Call::*field, int index = 0) {
  Numbers column;
  for (const Call& call : Calls(trace, index)) column.push_back((call.*field).value_or(-1));
  return column;
}

}  // namespace commreplay
