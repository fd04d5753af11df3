#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"
#include "trace/base/notes.h"
#include "trace/dtype.h"
#include "trace/timings.h"

namespace commreplay {

// What the readers of nccl-tests' text, its JSON and rccl-tests' records all fill.

// A size's figures in one placement: out of place, or in place.
struct NcclTestsFigures {
  double time_us = 0;
  double algbw_gbps = 0;
  double busbw_gbps = 0;
};

struct NcclTestsRow {
  int64_t bytes = 0;
  int64_t elements = 0;  // Of one member's share, where the op has shares. Zero if unknown.
  Dtype dtype = Dtype::kUnknown;
  std::string_view reduction;  // Empty if the row names none.
  std::optional<NcclTestsFigures> out_of_place;
  std::optional<NcclTestsFigures> in_place;
  bool has_wrong_values = false;

  // Every row of a table has at least one placement.
  [[nodiscard]] const NcclTestsFigures& figures() const {
    return out_of_place ? *out_of_place : in_place.value();
  }
};

struct NcclTestsDevice {
  int32_t group = 0;  // NCCL_TESTS_SPLIT makes several.
  std::string host;
  std::string model;
};

// The flags that change what a row's time means.
struct NcclTestsLoop {
  bool blocking = false;  // -z: each operation was waited for.
  bool cpu_time = false;  // -C 1: the times are those of the launches.
  int32_t coalesced = 1;  // -m: operations in each launch, which share its time.

  friend bool operator==(const NcclTestsLoop&, const NcclTestsLoop&) = default;
};

// The sizes that a program set out to measure.
struct NcclTestsSweep {
  double min_bytes = 0;
  double max_bytes = 0;
  double factor = 1;
  double step_bytes = 0;

  [[nodiscard]] double After(int64_t bytes) const {
    return static_cast<double>(bytes) * factor + step_bytes;
  }
};

// What one start of an nccl-tests or rccl-tests program measured.
struct NcclTestsTable {
  int64_t line = 1;     // Where it begins.
  std::string program;  // "all_reduce" for all_reduce_perf; empty if the file does not tell.
  std::map<int32_t, NcclTestsDevice> devices;  // By rank.
  bool devices_may_be_cut = false;             // "..." or the like follows the last.
  Maybe<int32_t> world_size;                   // Where it is stated in place of the devices,
  Maybe<int32_t> group_size;                   // and that of one communicator.
  std::map<std::string, std::string> versions;
  std::map<std::string, std::string> settings;
  NcclTestsLoop loop;
  Maybe<int64_t> started_unix_s;
  std::vector<NcclTestsRow> rows;

  std::string status = kStatusOk;
  std::string failure;     // The line that tells of it.
  std::string unreadable;  // The first row that could not be read, and the remedy.
  Notes notes;
};

inline constexpr std::string_view kGarbledRowsText =
    "Rows whose figures are cut or garbled were left out.";

// The first failure stays.
void Fail(NcclTestsTable& table, std::string_view status, std::string reason);

// Adds a row that has the type `type_name`, or counts why it is left out. Wrong values fail the
// table either way. An Error if the figures are not possible.
void AddRow(NcclTestsTable& table, NcclTestsRow row, std::string_view type_name);

// Keeps a flag of the program as a setting, unless it has its usual value.
void KeepFlag(NcclTestsTable& table, const char* flag, int64_t value, int64_t usual);
void SetCoalesced(NcclTestsTable& table, int64_t operations);

// -o all measures each size with every reduction, and those are no samples of one time.
void KeepOneReduction(NcclTestsTable& table);

// The row in which rounding blurs the bandwidths least. The table must have one.
const NcclTestsRow& FastestRow(const NcclTestsTable& table);

// The name before "_perf" in "./build/all_reduce_perf", or nothing.
std::string_view ProgramIn(std::string_view text);

// The reduction that a word starts with, or nothing. NCCL's own message may be fused to it.
std::string_view ReductionIn(std::string_view word);

// 22902 is "2.29.2".
std::string NcclVersionName(int64_t code);

}  // namespace commreplay
