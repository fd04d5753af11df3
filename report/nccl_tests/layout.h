#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/nccl_tests/table.h"
#include "trace/base/maybe.h"
#include "trace/base/notes.h"
#include "trace/op.h"

namespace commreplay {

// Where a table's ranks ran, as far as the file shows it.
struct RankLayout {
  int32_t world_size = 0;  // Zero if unknown.
  int32_t group_size = 0;
  Maybe<int32_t> group_stride = 1;
  std::vector<std::string> hosts;
  std::vector<int32_t> ranks_per_host;
  std::string gpu_model;

  friend bool operator==(const RankLayout&, const RankLayout&) = default;
};

// The file's own word wins over `assumed_ranks`, unless its list of ranks was shortened.
RankLayout RankLayoutOf(const NcclTestsTable& table, std::optional<Op> op,
                        Maybe<int32_t> assumed_ranks, Notes& notes);

// Figures that the table's bandwidths contradict are given only for the number of ranks that the
// user states, with a note. Otherwise they are an Error. The table must have a row.
void CheckBusFactor(const NcclTestsTable& table, Op op, const RankLayout& layout,
                    Maybe<int32_t> assumed_ranks, Notes& notes);

}  // namespace commreplay
