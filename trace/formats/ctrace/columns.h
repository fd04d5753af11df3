#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>

#include "proto/ctrace.pb.h"
#include "trace/formats/ctrace/container.h"
#include "trace/formats/ctrace/wire_enums.h"

namespace commreplay {

// Calls, times and graphs as columns, both ways. proto/ctrace.proto states the rules.

// Few enough rows to stay in the processor's cache while each column is filled in.
inline constexpr size_t kRowsPerMessage = 8192;

enum class ColumnHolds { kValues, kDifferences };

template <auto kField>
inline constexpr auto kOfChoice = [](auto& call) -> auto& {
  return call.choice.*kField;
};

// Calls visit(column, the row's field, what the column holds) for each column.
void VisitColumns(ctrace::Calls& calls, const auto& visit) {
  using enum ColumnHolds;
  visit(*calls.mutable_op(), &Call::op, kValues);
  visit(*calls.mutable_dtype(), &Call::dtype, kValues);
  visit(*calls.mutable_reduction(), &Call::reduction, kValues);
  visit(*calls.mutable_even(), &Call::even, kValues);
  visit(*calls.mutable_library(), &Call::library, kValues);
  visit(*calls.mutable_algorithm(), kOfChoice<&Choice::algorithm>, kValues);
  visit(*calls.mutable_protocol(), kOfChoice<&Choice::protocol>, kValues);
  visit(*calls.mutable_channels(), kOfChoice<&Choice::channels>, kValues);
  visit(*calls.mutable_buffers(), &Call::buffers, kValues);
  visit(*calls.mutable_group_slot(), &Call::group_slot, kValues);
  visit(*calls.mutable_in_bytes(), &Call::in_bytes, kValues);
  visit(*calls.mutable_out_bytes(), &Call::out_bytes, kValues);
  visit(*calls.mutable_peer(), &Call::peer, kValues);
  visit(*calls.mutable_source(), &Call::source, kValues);
  visit(*calls.mutable_splits(), &Call::splits, kValues);
  visit(*calls.mutable_stream(), &Call::stream, kValues);
  visit(*calls.mutable_coalesced(), &Call::coalesced, kDifferences);
  visit(*calls.mutable_wait_after(), &Call::wait_after, kValues);
  visit(*calls.mutable_step(), &Call::step, kValues);
  visit(*calls.mutable_block(), &Call::block, kValues);
  visit(*calls.mutable_sequence(), &Call::sequence, kDifferences);
}

void VisitColumns(ctrace::Times& times, const auto& visit) {
  visit(*times.mutable_start_ns(), &CallTime::start_ns, ColumnHolds::kDifferences);
  visit(*times.mutable_duration_ns(), &CallTime::duration_ns, ColumnHolds::kValues);
}

void VisitColumns(ctrace::Activities& activities, const auto& visit) {
  using enum ColumnHolds;
  visit(*activities.mutable_kind(), &Activity::kind, kValues);
  visit(*activities.mutable_lane(), &Activity::lane, kValues);
  visit(*activities.mutable_label(), &Activity::label, kValues);
  visit(*activities.mutable_step(), &Activity::step, kValues);
  visit(*activities.mutable_end_dependency(), &Activity::end_dependency, kDifferences);
  visit(*activities.mutable_duration_ns(), &Activity::duration_ns, kValues);
}

void VisitColumns(ctrace::Dependencies& dependencies, const auto& visit) {
  visit(*dependencies.mutable_on(), &Dependency::on, ColumnHolds::kDifferences);
  visit(*dependencies.mutable_lag_ns(), &Dependency::lag_ns, ColumnHolds::kValues);
}

void VisitColumns(ctrace::Gradients& gradients, const auto& visit) {
  visit(*gradients.mutable_after(), &Gradient::after, ColumnHolds::kDifferences);
  visit(*gradients.mutable_bytes(), &Gradient::bytes, ColumnHolds::kValues);
}

// Entries are unsigned here, so that sums and differences wrap around.
template <typename Field>
uint64_t EntryOf(Field field) {
  if constexpr (std::is_enum_v<Field>) {
    return WireNumber(field);
  } else if constexpr (std::is_integral_v<Field>) {
    return static_cast<uint64_t>(field);
  } else {
    return field ? static_cast<uint64_t>(*field) + (*field >= 0 ? 1 : 0) : 0;
  }
}

template <typename Field>
Field FieldOf(uint64_t entry) {
  const auto value = static_cast<int64_t>(entry);
  if constexpr (std::is_enum_v<Field>) {
    return FromWireNumber<Field>(value);
  } else if constexpr (std::is_integral_v<Field>) {
    if (static_cast<Field>(value) != value) ThrowDamagedCtrace("a number is out of range");
    return static_cast<Field>(value);
  } else {
    if (entry == 0) return {};
    const bool was_raised = static_cast<int64_t>(entry - 1) >= 0;
    return FieldOf<decltype(*Field())>(was_raised ? entry - 1 : entry);
  }
}

template <typename Message, typename Row>
Message ToColumns(std::span<const Row> rows) {
  Message message;
  message.set_count(static_cast<uint32_t>(rows.size()));
  VisitColumns(message, [&]<typename Entry>(google::protobuf::RepeatedField<Entry>& column,
                                            auto field, ColumnHolds holds) {
    column.Reserve(static_cast<int>(rows.size()));
    uint64_t base = 0;
    for (const Row& row : rows) {
      const uint64_t entry = EntryOf(std::invoke(field, row));
      column.Add(static_cast<Entry>(entry - base));
      if (holds == ColumnHolds::kDifferences) base = entry;
    }
    int size = column.size();
    while (size > 0 && column[size - 1] == (size > 1 ? column[size - 2] : Entry())) --size;
    column.Truncate(size);
  });
  return message;
}

template <typename Row>
void FromColumn(const auto& column, auto field, ColumnHolds holds, std::span<Row> rows) {
  const Row blank = {};
  using Field = std::remove_cvref_t<decltype(std::invoke(field, blank))>;
  const size_t stored = column.size();
  if (stored > rows.size()) ThrowDamagedCtrace("a column has too many entries");
  if (stored == 0 && FieldOf<Field>(0) == std::invoke(field, blank)) return;
  uint64_t last = 0;
  uint64_t base = 0;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (index < stored) last = static_cast<uint64_t>(column.data()[index]);
    std::invoke(field, rows[index]) = FieldOf<Field>(base + last);
    if (holds == ColumnHolds::kDifferences) base += last;
  }
}

template <typename Message, typename Row>
void FromColumns(Message& message, std::span<Row> rows) {
  VisitColumns(message, [&](const auto& column, auto field, ColumnHolds holds) {
    FromColumn(column, field, holds, rows);
  });
}

}  // namespace commreplay
