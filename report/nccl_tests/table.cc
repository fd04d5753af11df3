#include "report/nccl_tests/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

bool IsPossibleTime(double time_us) {
  constexpr double kShortestUs = 1e-3;
  return time_us >= kShortestUs && time_us <= kMaxDurationNs / 1e3;
}

}  // namespace

void Fail(NcclTestsTable& table, std::string_view status, std::string reason) {
  if (table.status != kStatusOk) return;
  table.status = status;
  table.failure = std::move(reason);
}

void AddRow(NcclTestsTable& table, NcclTestsRow row, std::string_view type_name) {
  if (row.has_wrong_values) {
    Fail(table, kStatusWrongData, fmt::format("#wrong is not 0 at {} bytes", row.bytes));
  }
  const std::optional<Dtype> dtype = ParseDtype(type_name);
  if (!dtype) {
    table.notes.Add(
        NoteId::kUnknownTypeRows,
        fmt::format("Rows of the unknown type \"{}\" were left out.", Printable(type_name)));
    return;
  }
  if (row.bytes == 0) {
    table.notes.Add(NoteId::kEmptyRows, "Rows of 0 bytes, which move nothing, were left out.");
    return;
  }
  row.dtype = *dtype;
  // Some forks print zeros for the placement that they skip.
  if (row.out_of_place && row.in_place) {
    if (row.in_place->time_us == 0) {
      row.in_place.reset();
    } else if (row.out_of_place->time_us == 0) {
      row.out_of_place.reset();
    }
  }
  for (const std::optional<NcclTestsFigures>& figures : {row.out_of_place, row.in_place}) {
    if (figures && (row.bytes < 0 || row.bytes > kMaxMessageBytes || row.elements < 0 ||
                    !IsPossibleTime(figures->time_us))) {
      throw Error("{} bytes in {} us is not a possible measurement; remove the row", row.bytes,
                  figures->time_us);
    }
  }
  table.rows.push_back(row);
}

void KeepFlag(NcclTestsTable& table, const char* flag, int64_t value, int64_t usual) {
  if (value != usual) table.settings[flag] = std::to_string(value);
}

void SetCoalesced(NcclTestsTable& table, int64_t operations) {
  table.loop.coalesced = static_cast<int32_t>(std::clamp<int64_t>(operations, 1, INT32_MAX));
  KeepFlag(table, "--agg_iters", operations, 1);
}

void KeepOneReduction(NcclTestsTable& table) {
  std::string_view kept;
  for (const NcclTestsRow& row : table.rows) {
    if (kept.empty() || row.reduction == "sum") kept = row.reduction;
  }
  const size_t others = std::erase_if(table.rows, [&](const NcclTestsRow& row) {
    return !row.reduction.empty() && row.reduction != kept;
  });
  table.notes.Add(NoteId::kOtherReductionRows,
                  fmt::format("Rows of reductions other than {} were left out.", kept),
                  static_cast<int64_t>(others));
  if (!kept.empty() && kept != "sum") table.settings["--op"] = kept;
}

const NcclTestsRow& FastestRow(const NcclTestsTable& table) {
  return *std::ranges::max_element(
      table.rows, {}, [](const NcclTestsRow& row) { return row.figures().algbw_gbps; });
}

std::string_view ProgramIn(std::string_view text) {
  const size_t end = text.find("_perf");
  if (end == std::string_view::npos) return {};
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  const std::string_view rest = text.substr(end + std::string_view("_perf").size());
  if (!rest.empty() && is_letter(rest.front())) return {};
  size_t begin = end;
  while (begin > 0 && (is_letter(text[begin - 1]) || text[begin - 1] == '_')) --begin;
  return text.substr(begin, end - begin);
}

std::string_view ReductionIn(std::string_view word) {
  const std::string lower = Lowercase(word);
  for (const std::string_view name : {"sum", "prod", "max", "min", "avg", "mulsum"}) {
    if (lower.starts_with(name)) return name;
  }
  return {};
}

std::string NcclVersionName(int64_t code) {
  // Up to 2.8 the major version counted thousands.
  const int64_t major_unit = code < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100);
}

}  // namespace commreplay
