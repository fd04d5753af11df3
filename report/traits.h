#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/document.h"
#include "report/load.h"

namespace commreplay {

using Runs = std::span<const LoadedResult* const>;

// Facts about a run, by the names that people are shown. What is unknown is absent.
using Traits = std::map<std::string, std::string>;

// Whether it was recorded, simulated or replayed.
Traits SourceOf(const Result& result);

// What its times mean: mode, clock, basis of expert traffic, and whose latency they are.
Traits QuantityOf(const Result& result);

// What ran it: back end or system, GPU model, versions and settings.
Traits SoftwareAndHardwareOf(const Result& result);

// Its ranks and topology.
Traits ShapeOf(const Result& result);

// All four.
Traits TraitsOf(const Result& result);

// Whether any of its latencies are of calls made in place, as in an nccl-tests log with no others.
bool IsInPlace(const Result& result);
// The same as a trait.
Traits PlacementOf(const Result& result);

// The distinct values of each trait among `runs`, in order of first appearance.
std::map<std::string, std::vector<std::string>> ValuesAmong(Runs runs,
                                                            Traits (*traits_of)(const Result&));

// "mode (drained, chained)" for each trait that has several values among `runs`.
std::vector<std::string> MixedAmong(Runs runs, Traits (*traits_of)(const Result&));

// Its label, or else its system, its back end or its source.
std::string NameOf(const Result& result);

// "timed out: rank 3 waited ...", for a run whose status is not "ok".
std::string WhyFailed(const Result& result);

// "ranks 3, 5", or empty if no GPU ran slow.
std::string SlowGpusOf(const Result& result);

// What makes cells of two results the same. In order of keys, the sizes of a sweep are neighbours.
struct CellKey {
  std::string op;
  std::string dtype;
  bool uneven = false;
  std::string library;
  std::optional<int32_t> group_size;
  std::optional<int32_t> group_stride;
  bool in_place = false;
  std::optional<double> bytes;

  friend auto operator<=>(const CellKey&, const CellKey&) = default;
};

std::map<CellKey, const Cell*> CellsOf(const Result& result);

// These take any message with the fields of a cell's key.
void SetKey(const CellKey& key, auto& message) {
  message.set_op(key.op);
  message.set_dtype(key.dtype);
  if (key.uneven) message.set_uneven(true);
  if (!key.library.empty()) message.set_library(key.library);
  if (key.bytes) message.set_bytes(*key.bytes);
  if (key.group_size) message.set_group_size(*key.group_size);
  if (key.group_stride) message.set_group_stride(*key.group_stride);
  if (key.in_place) message.set_in_place(true);
}

CellKey KeyOf(std::string_view op, const auto& message) {
  CellKey key{std::string(op), std::string(message.dtype()), message.uneven(),
              std::string(message.library())};
  if (message.has_bytes()) key.bytes = message.bytes();
  if (message.has_group_size()) key.group_size = message.group_size();
  if (message.has_group_stride()) key.group_stride = message.group_stride();
  key.in_place = message.in_place();
  return key;
}

// "all_reduce 64.0 MiB bfloat16, 8 ranks".
std::string Describe(const CellKey& key);

// A cell's place in a table.
std::vector<Column> CellKeyColumns();
Row RowOf(const CellKey& key);

// It ends a table, and people see it only if a row is in place.
Column InPlaceColumn();
Value InPlaceValue(bool in_place);

}  // namespace commreplay
