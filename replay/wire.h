#pragma once

#include <concepts>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "trace/call.h"
#include "trace/compute/pacing.h"

namespace commreplay {

// Turns values into bytes and back, for messages between the ranks of one job. All run the same
// binary, so plain data travels as it lies in memory. Any other struct lists its members in a
// static Fields(self, visit) or, if it is the trace library's, in VisitFields.
namespace wire {

template <typename T>
concept Plain = std::is_trivially_copyable_v<T>;

template <typename T>
concept Sequence = requires(T sequence) {
  sequence.resize(0);
};

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <typename T>
void VisitFields(T& value, const auto& visit) {
  if constexpr (std::same_as<const T, const Program>) {
    visit(value.calls, value.splits);
  } else if constexpr (std::same_as<const T, const Splits>) {
    visit(value.send_bytes, value.recv_bytes);
  } else if constexpr (std::same_as<const T, const Pacing>) {
    visit(value.launches, value.input_counts, value.first_edges, value.edges, value.unseen_wait_ns);
  } else {
    T::Fields(value, visit);
  }
}

template <typename T>
void Put(std::string& bytes, const T& value) {
  if constexpr (Plain<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Sequence<T>) {
    Put(bytes, value.size());
    for (const auto& item : value) Put(bytes, item);
  } else if constexpr (Optional<T>) {
    Put(bytes, value.has_value());
    if (value) Put(bytes, *value);
  } else {
    VisitFields(value, [&](const auto&... fields) { (Put(bytes, fields), ...); });
  }
}

template <typename T>
void Take(std::string_view& bytes, T& value) {
  if constexpr (Plain<T>) {
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  } else if constexpr (Sequence<T>) {
    size_t size = 0;
    Take(bytes, size);
    value.resize(size);
    for (auto& item : value) Take(bytes, item);
  } else if constexpr (Optional<T>) {
    bool has_value = false;
    Take(bytes, has_value);
    if (has_value) Take(bytes, value.emplace());
  } else {
    VisitFields(value, [&](auto&... fields) { (Take(bytes, fields), ...); });
  }
}

}  // namespace wire

std::string Pack(const auto&... values) {
  std::string bytes;
  (wire::Put(bytes, values), ...);
  return bytes;
}

template <typename T>
T Unpack(std::string_view bytes) {
  T value{};
  wire::Take(bytes, value);
  return value;
}

}  // namespace commreplay
