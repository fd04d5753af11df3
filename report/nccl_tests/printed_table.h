#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "report/nccl_tests/pasted.h"
#include "report/nccl_tests/rows.h"
#include "report/nccl_tests/table.h"

namespace commreplay {

// The parts of a table, in the order in which they are printed. Any may be missing.
enum class TablePart : uint8_t {
  kNone,
  kVersion,     // # nccl-tests version 2.17.8 nccl-headers=22902 nccl-library=22902
  kProgram,     // # Collective test starting: all_reduce_perf
  kParameters,  // # nThread 1 nGpus 8 minBytes 8 ... agg iters: 1 validation: 1 graph: 0
  kDevices,     // #  Rank  0 Group  0 Pid  1444 on node-0 device  0 [0000:8f:00] NVIDIA B200
  kHeader,      // #  size  count  type  redop  root  time  algbw  busbw #wrong ...
  kRows,
  kWrongTotal,  // # Out of bounds values : 0 OK
  kAverage,     // # Avg bus bandwidth    : 48.2
};

struct LogLine {
  int64_t number = 0;
  Words words;
  std::string_view lower;  // Its text in lower case.
};

// Which part of a heading or an ending a line is, or kNone.
TablePart PartOf(const LogLine& line);

// One table, while a log's lines are added to it.
struct PrintedTable {
  NcclTestsTable table;
  TablePart part = TablePart::kNone;  // Of its latest line,
  int64_t last_line = 0;              // which has this number.
  std::string launcher_tag;
  std::string parameters;  // Equal for copies of one command.
  std::optional<NcclTestsSweep> sweep;
  bool has_own_timestamp = false;  // On one of its lines, and not just before them.
  bool only_in_place = false;      // The line above its header says so.
  std::optional<RowColumns> columns;
  std::optional<PrintedRow> open_row;
  int64_t last_bytes = -1;  // Of the latest row, also if that was left out.
};

// Whether the table has yet to print this part of its heading or ending.
bool Awaits(const PrintedTable& printed, TablePart part, const LogLine& line);

// Whether a row of this size is the next of the table's sweep.
bool AwaitsRow(const PrintedTable& printed, int64_t bytes);

void ReadPart(TablePart part, const LogLine& line, PrintedTable& printed);

// Takes what any other line tells: a mode of the program, or NCCL's version or settings.
void ReadRemark(const LogLine& line, PrintedTable& printed);

// Adds the open row to the table, as far as it has been printed.
void CloseRow(PrintedTable& printed);

// Nothing for a header by itself, as in a manual, which is no sign of a run.
std::optional<NcclTestsTable> FinishTable(PrintedTable printed);

}  // namespace commreplay
