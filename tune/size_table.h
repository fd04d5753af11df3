#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/choice.h"
#include "tune/search/search.h"

// Tables for our tuner plugin, whose format is in record/tuner/table.h.
namespace commreplay::tune {

inline constexpr const char* kTunerPluginVariable = "NCCL_TUNER_PLUGIN";
inline constexpr const char* kTunerPluginFile = "libnccl-tuner-commreplay.so";

// What is unknown in a choice is left to NCCL.
struct SizeRow {
  Op op = Op::kAllReduce;
  int32_t ranks = 0;
  int64_t first_bytes = 0;
  int64_t last_bytes = 0;
  Choice choice;

  friend bool operator==(const SizeRow&, const SizeRow&) = default;
};

// Gives each size the choice that was clearly fastest for it, among the entrants that force one.
// Empty unless the best differs between sizes.
std::vector<SizeRow> BestBySize(const Heat& race, double threshold);

// The plugin at `plugin_path` with these rows.
Option TunerOption(const std::string& plugin_path, std::span<const SizeRow> rows);
// The same with one choice for all calls that can take it.
Option TunerOption(const std::string& plugin_path, Choice choice);

}  // namespace commreplay::tune
