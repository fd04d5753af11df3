#include "report/traits.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/per_job_variables.h"
#include "report/run/document.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

void AddKnown(std::string name, std::string_view value, Traits& traits) {
  if (!value.empty() && value != "unknown") traits[std::move(name)] = value;
}

}  // namespace

Traits SourceOf(const Result& result) { return {{"source", std::string(result.source())}}; }

Traits QuantityOf(const Result& result) {
  Traits traits;
  AddKnown("mode", result.mode(), traits);
  // A simulated system may stand for GPUs or for CPUs.
  if (result.source() != Name(Source::kSimulated)) AddKnown("clock", result.clock(), traits);
  AddKnown("basis of expert traffic", result.expert_basis(), traits);
  traits["latency"] =
      result.has_rank() ? fmt::format("rank {}'s own", result.rank()) : "longest among members";
  return traits;
}

Traits SoftwareAndHardwareOf(const Result& result) {
  const results::Environment& environment = result.environment();
  Traits traits;
  AddKnown("system", environment.system(), traits);
  AddKnown("back end", environment.backend(), traits);
  AddKnown("GPU", environment.gpu_model(), traits);
  for (const auto& entry : environment.versions()) {
    AddKnown(entry.first + " version", entry.second, traits);
  }
  for (const auto& entry : environment.settings()) {
    if (!IsPerJobVariable(entry.first)) traits[entry.first] = entry.second;
  }
  return traits;
}

Traits ShapeOf(const Result& result) {
  Traits traits;
  if (result.world_size() > 0) traits["ranks"] = std::to_string(result.world_size());
  if (result.has_ranks_present() && result.ranks_present() != result.world_size()) {
    traits["ranks recorded"] = std::to_string(result.ranks_present());
  }
  AddKnown("topology", result.environment().topology(), traits);
  return traits;
}

Traits TraitsOf(const Result& result) {
  Traits traits = QuantityOf(result);
  traits.merge(ShapeOf(result));
  traits.merge(SoftwareAndHardwareOf(result));
  traits.merge(SourceOf(result));
  return traits;
}

bool IsInPlace(const Result& result) {
  return std::ranges::any_of(result.collectives(), [](const OpSummary& op) {
    return std::ranges::any_of(op.sizes(), &Cell::in_place);
  });
}

Traits PlacementOf(const Result& result) {
  return {{"buffers", IsInPlace(result) ? "in place" : "out of place"}};
}

std::map<std::string, std::vector<std::string>> ValuesAmong(Runs runs,
                                                            Traits (*traits_of)(const Result&)) {
  std::map<std::string, std::vector<std::string>> values;
  for (const LoadedResult* run : runs) {
    for (const auto& [name, value] : traits_of(run->result)) {
      std::vector<std::string>& seen = values[name];
      if (std::find(seen.begin(), seen.end(), value) == seen.end()) seen.push_back(value);
    }
  }
  return values;
}

std::vector<std::string> MixedAmong(Runs runs, Traits (*traits_of)(const Result&)) {
  std::vector<std::string> mixed;
  for (const auto& [name, values] : ValuesAmong(runs, traits_of)) {
    if (values.size() > 1) mixed.push_back(fmt::format("{} ({})", name, Join(values, ", ")));
  }
  return mixed;
}

std::string NameOf(const Result& result) {
  const std::string_view names[] = {result.label(), result.environment().system(),
                                    result.environment().backend()};
  for (const std::string_view name : names) {
    if (!name.empty()) return std::string(name);
  }
  return std::string(result.source());
}

std::string WhyFailed(const Result& result) {
  return fmt::format("{}{}{}", result.status(), result.has_failure() ? ": " : "", result.failure());
}

std::string SlowGpusOf(const Result& result) {
  std::vector<int32_t> ranks;
  for (const results::Gpu& gpu : result.environment().gpus()) {
    if (gpu.slow()) ranks.push_back(gpu.rank());
  }
  return ranks.empty() ? "" : FormatRanks(ranks);
}

std::map<CellKey, const Cell*> CellsOf(const Result& result) {
  std::map<CellKey, const Cell*> cells;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) cells[KeyOf(op.op(), cell)] = &cell;
  }
  return cells;
}

std::string Describe(const CellKey& key) {
  Cell cell;
  cell.set_dtype(key.dtype);
  cell.set_uneven(key.uneven);
  cell.set_library(key.library);
  if (key.bytes) cell.set_bytes(*key.bytes);
  if (key.group_size) cell.set_group_size(*key.group_size);
  if (key.group_stride) cell.set_group_stride(*key.group_stride);
  return key.op + " " + Describe(cell) + (key.in_place ? ", in place" : "");
}

std::vector<Column> CellKeyColumns() {
  return {{"op", "op"},
          {"bytes", "size", Unit::kBytes},
          {"dtype", "type", Unit::kText, Column::kIfRoom},
          {"group_size", "group", Unit::kId},
          {"group_stride", "stride", Unit::kId, Column::kIfRoom}};
}

Column InPlaceColumn() { return {"in_place", "in place"}; }

Value InPlaceValue(bool in_place) { return in_place ? Value("true") : Value(); }

Row RowOf(const CellKey& key) {
  const auto value = [](auto number) { return KnownIf(number.has_value(), number.value_or(0)); };
  std::string op = key.uneven ? "alltoallv" : key.op;
  if (!key.library.empty()) op += fmt::format(" ({})", key.library);
  return {op, value(key.bytes), key.dtype, value(key.group_size), value(key.group_stride)};
}

}  // namespace commreplay
