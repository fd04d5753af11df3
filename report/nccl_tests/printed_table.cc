#include "report/nccl_tests/printed_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

bool IsDeviceLine(Words words) {
  const Words device = After(words, "device");
  return IntegerAfter(words, "rank") && IntegerAfter(words, "pid") && !After(words, "on").empty() &&
         device.size() >= 2 && device[1].starts_with('[');
}

int32_t RankIn(const LogLine& line) {
  const int64_t rank = IntegerAfter(line.words, "rank").value_or(0);
  if (rank < 0 || rank >= kMaxRanks) {
    throw Error("line {}: rank {} is past the limit of {} ranks", line.number, rank, kMaxRanks);
  }
  return static_cast<int32_t>(rank);
}

void ReadVersion(Words words, NcclTestsTable& table) {
  constexpr std::string_view kKey = "ccl-library=";  // After an n or an r.
  for (const std::string_view word : words) {
    if (Lowercase(word).find(kKey) != 1) continue;
    if (const std::optional<int64_t> code = ParseInteger(word.substr(1 + kKey.size()))) {
      table.versions["nccl"] = NcclVersionName(*code);
    }
  }
}

void ReadParameters(Words words, PrintedTable& printed) {
  printed.parameters = Phrase(After(words, "nthread"));
  if (const Words step = After(words, "step:"); !step.empty()) {
    const double amount = ParseReal(step[0].substr(0, step[0].find('('))).value_or(0);
    const bool is_factor = Lowercase(step[0]).ends_with("(factor)");
    printed.sweep = {static_cast<double>(IntegerAfter(words, "minbytes").value_or(0)),
                     static_cast<double>(IntegerAfter(words, "maxbytes").value_or(0)),
                     is_factor ? std::max(2.0, amount) : 1, is_factor ? 0 : std::max(1.0, amount)};
  }
  NcclTestsTable& table = printed.table;
  KeepFlag(table, "--nthreads", IntegerAfter(words, "nthread").value_or(1), 1);
  KeepFlag(table, "--ngpus", IntegerAfter(words, "ngpus").value_or(1), 1);
  KeepFlag(table, "--cudagraph", IntegerAfter(words, "graph:").value_or(0), 0);
  KeepFlag(table, "--unalign", IntegerAfter(words, "unalign:").value_or(0), 0);
  SetCoalesced(table, IntegerAfter(After(words, "agg"), "iters:").value_or(1));
}

void ReadHeader(const LogLine& line, PrintedTable& printed) {
  RowColumns& columns = printed.columns.emplace(ColumnsOfHeader(line.words).value());
  columns.starts_in_place = columns.placements == 1 && printed.only_in_place;
  printed.table.loop.cpu_time = Contains(line.lower, "cputime");
  KeepFlag(printed.table, "--per_iter_timing", Contains(line.lower, "i_p99") ? 1 : 0, 0);
}

// What NCCL itself prints with NCCL_DEBUG=VERSION or INFO.
void ReadLibraryMessage(const LogLine& line, NcclTestsTable& table) {
  if (Contains(line.lower, "ccl version 2") || Contains(line.lower, "rccl version : 2")) {
    Words version = After(line.words, "version");  // "2.26.6+cuda12.8"
    if (!version.empty() && version.front() == ":") version = version.subspan(1);
    if (version.empty()) return;
    const std::string text = Printable(Lowercase(version.front()));
    table.versions["nccl"] = text.substr(0, text.find_first_of("+-"));
    if (const size_t cuda = text.find("+cuda"); cuda != std::string::npos) {
      table.versions["cuda"] = text.substr(cuda + std::string_view("+cuda").size());
    }
  } else if (const std::optional<int64_t> code = IntegerAfter(line.words, "cudadriverversion")) {
    table.versions["driver"] = fmt::format("CUDA {}.{}", *code / 1000, *code / 10 % 100);
  } else if (Contains(line.lower, " set by environment to ")) {
    const Words name = After(line.words, "info");
    std::string value = Phrase(After(name, "to"));
    if (value.ends_with('.')) value.pop_back();
    if (!name.empty()) table.settings[Printable(name.front())] = value;
  }
}

// Without their header, only the bandwidths show that the first version's times are milliseconds.
void ScaleMilliseconds(NcclTestsTable& table) {
  if (table.rows.empty()) return;
  const NcclTestsRow& fastest = FastestRow(table);
  const double moved_bytes = fastest.figures().algbw_gbps * fastest.figures().time_us * 1e3;
  const double share = moved_bytes / static_cast<double>(fastest.bytes);
  if (share < 0.4e-3 || share > 2e-3) return;
  for (NcclTestsRow& row : table.rows) {
    if (row.out_of_place) row.out_of_place->time_us *= 1e3;
    if (row.in_place) row.in_place->time_us *= 1e3;
  }
}

void JudgeMissingEnding(PrintedTable& printed) {
  NcclTestsTable& table = printed.table;
  if (table.rows.empty()) {
    if (!table.unreadable.empty()) return;
    Fail(table, kStatusIncomplete,
         fmt::format("line {}: the log ends before the table's first row", printed.last_line));
  } else if (const int64_t bytes = table.rows.back().bytes;
             printed.sweep && printed.sweep->After(bytes) <= printed.sweep->max_bytes) {
    Fail(table, kStatusIncomplete,
         fmt::format("line {}: the table ends at {} bytes of {}", printed.last_line, bytes,
                     printed.sweep->max_bytes));
  } else if (!printed.parameters.empty()) {
    table.notes.Add(NoteId::kTableCut,
                    "A table lacks its closing lines: the log or the run was cut short.");
  }
}

}  // namespace

TablePart PartOf(const LogLine& line) {
  using enum TablePart;
  if (Contains(line.lower, "ccl-tests version")) return kVersion;
  if (Contains(line.lower, "collective test starting")) return kProgram;
  if (IntegerAfter(line.words, "nthread") && IntegerAfter(line.words, "ngpus")) return kParameters;
  if (IsDeviceLine(line.words)) return kDevices;
  if (ColumnsOfHeader(line.words)) return kHeader;
  if (Contains(line.lower, "out of bounds values")) return kWrongTotal;
  return Contains(line.lower, "avg bus bandwidth") ? kAverage : kNone;
}

bool Awaits(const PrintedTable& printed, TablePart part, const LogLine& line) {
  if (part != TablePart::kDevices || printed.part != part) return printed.part < part;
  return !printed.table.devices.contains(RankIn(line));
}

bool AwaitsRow(const PrintedTable& printed, int64_t bytes) {
  // Sizes are rounded down to whole shares.
  constexpr double kRounding = 1.5;
  if (!printed.sweep || printed.part < TablePart::kHeader) return false;
  const auto size = static_cast<double>(bytes);
  if (printed.last_bytes < 0) return size <= printed.sweep->min_bytes;
  return printed.last_bytes == 0 || (printed.last_bytes < bytes &&
                                     size <= kRounding * printed.sweep->After(printed.last_bytes));
}

void ReadPart(TablePart part, const LogLine& line, PrintedTable& printed) {
  using enum TablePart;
  CloseRow(printed);
  NcclTestsTable& table = printed.table;
  if (part == kVersion) ReadVersion(line.words, table);
  if (part == kProgram) table.program = ProgramIn(line.lower);
  if (part == kParameters) ReadParameters(line.words, printed);
  if (part == kDevices) {
    table.devices_may_be_cut = false;
    table.devices[RankIn(line)] = {
        static_cast<int32_t>(IntegerAfter(line.words, "group").value_or(0)),
        Printable(After(line.words, "on").front()), Phrase(After(line.words, "device").subspan(2))};
  }
  if (part == kHeader) ReadHeader(line, printed);
  // The average fails where it is below NCCL_TESTS_MIN_BW.
  if (part >= kWrongTotal && Contains(line.lower, "failed")) {
    Fail(table, part == kWrongTotal ? kStatusWrongData : kStatusFailed,
         fmt::format("line {}: {}", line.number, Phrase(line.words)));
  }
}

void ReadRemark(const LogLine& line, PrintedTable& printed) {
  if (printed.part == TablePart::kDevices && line.number <= printed.last_line + 2 &&
      MarksOmission(line.lower)) {
    printed.table.devices_may_be_cut = true;
  } else if (printed.sweep && Contains(line.lower, "reducing maxbytes")) {
    printed.sweep->max_bytes = static_cast<double>(IntegerAfter(line.words, "to").value_or(0));
  } else if (Contains(line.lower, "blocking enabled")) {
    printed.table.loop.blocking = true;
    if (Contains(line.lower, "no barrier")) KeepFlag(printed.table, "--blocking", 2, 1);
    if (Contains(line.lower, "outer iteration")) KeepFlag(printed.table, "--blocking", 3, 1);
  } else if (!line.words.empty() && Lowercase(line.words.back()) == "in-place") {
    printed.only_in_place = !Contains(line.lower, "out-of-place");
  } else {
    ReadLibraryMessage(line, printed.table);
  }
}

void CloseRow(PrintedTable& printed) {
  const std::optional<PrintedRow> open = std::exchange(printed.open_row, std::nullopt);
  if (!open) return;
  const std::optional<NcclTestsRow> row = RowOf(*open, printed.columns);
  if (!row) {
    printed.table.notes.Add(NoteId::kGarbledRows, kGarbledRowsText);
    return;
  }
  const bool was_ok = printed.table.status == kStatusOk;
  try {
    AddRow(printed.table, *row, open->type);
  } catch (const Error& error) {
    throw Error("line {}: {}", open->line, error.what());
  }
  if (was_ok && printed.table.status != kStatusOk) {
    printed.table.failure.insert(0, fmt::format("line {}: ", open->line));
  }
}

std::optional<NcclTestsTable> FinishTable(PrintedTable printed) {
  CloseRow(printed);
  NcclTestsTable& table = printed.table;
  if (table.rows.empty() && printed.parameters.empty() && table.status == kStatusOk &&
      table.devices.empty() && table.versions.empty() && table.unreadable.empty()) {
    return std::nullopt;
  }
  if (printed.part < TablePart::kWrongTotal && table.status == kStatusOk) {
    JudgeMissingEnding(printed);
  }
  if (!printed.columns) ScaleMilliseconds(table);
  KeepOneReduction(table);
  return std::move(table);
}

}  // namespace commreplay
