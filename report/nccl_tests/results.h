#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "report/result.h"
#include "trace/base/maybe.h"
#include "trace/op.h"

namespace commreplay {

// For tables that do not tell these themselves. Op::kSend stands for sendrecv_perf's ring.
struct LogAssumptions {
  std::optional<Op> op;
  Maybe<int32_t> ranks;
};

// Takes the names of ops and of nccl-tests' programs: "all_to_all", "alltoall", "sendrecv".
std::optional<Op> ParseNcclTestsOp(std::string_view name);

// Whether a file that starts like this is the JSON or CSV that these programs write beside a log.
bool LooksLikeNcclTestsData(std::string_view head);

// The runs in such a file or a log, or none if `text` is neither. Tables of different ops or sizes
// make up one run; a table that measures something again, or on other GPUs, starts the next.
std::vector<Result> ResultsOfNcclTestsLog(std::string_view text, const LogAssumptions& assumed);

}  // namespace commreplay
