#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/nccl_tests/pasted.h"
#include "report/nccl_tests/table.h"

namespace commreplay {

// A row is printed in pieces, and a message of NCCL's may follow any piece without a space:
//
//      1048576  262144  float  sum  -1node:7:7 [0] NCCL INFO ...     before the run
//        35.24   29.75   52.07      0node:7:7 [0] NCCL INFO ...      out of place
//        35.10   29.87   52.28      0  2026-01-02 03:04:05           in place

// Where a table's figures stand. Each placement starts with time, algbw and busbw.
struct RowColumns {
  bool has_root = true;
  size_t placements = 2;
  size_t per_placement = 4;
  size_t check = 3;              // The place of #wrong among them, or of the largest error.
  bool counts_wrong = true;      // It is #wrong.
  bool starts_in_place = false;  // rccl-tests -O 0.
  double time_unit_us = 1;
};

// Of a header: "#  size  count  type  redop  root  time  algbw  busbw #wrong  time ...".
std::optional<RowColumns> ColumnsOfHeader(Words words);

// A row as far as it has been printed.
struct PrintedRow {
  int64_t line = 0;
  int64_t bytes = 0;
  int64_t elements = 0;
  std::string type;
  std::string reduction;             // With "none"; empty if there is no such column.
  std::vector<std::string> figures;  // From the root on.
  bool interrupted = false;          // A message stands on its last line.
};

// The row that starts in this line. Without a header to go by, only a whole row is one, or the
// start of one that a message interrupts.
std::optional<PrintedRow> RowStartingIn(Words words, const std::optional<RowColumns>& columns);

// Adds the figures with which this line continues a row, and returns whether there were any.
bool ContinueRow(Words words, const std::optional<RowColumns>& columns, PrintedRow& row);

bool IsWhole(const PrintedRow& row, const std::optional<RowColumns>& columns);

// Nothing if not even one placement is whole.
std::optional<NcclTestsRow> RowOf(const PrintedRow& printed,
                                  const std::optional<RowColumns>& columns);

}  // namespace commreplay
