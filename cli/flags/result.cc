#include "cli/flags/result.h"

#include "trace/base/error.h"
#include "trace/base/limits.h"

namespace commreplay {

FlagGroup LogFlags() {
  return {"nccl-tests logs",
          {{"assume-op", "OP", "The op of tables that do not name it: all_reduce, sendrecv, ..."},
           {"assume-ranks", "N", "The number of ranks, for tables that do not show it."}}};
}

LogAssumptions LogAssumptionsFrom(const Arguments& arguments) {
  LogAssumptions assumed;
  if (const std::optional<std::string> name = arguments.Text("assume-op")) {
    assumed.op = ParseNcclTestsOp(*name);
    if (!assumed.op) {
      throw Error(
          "--assume-op takes all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, "
          "reduce, gather, scatter or sendrecv, not \"{}\"",
          *name);
    }
  }
  if (const std::optional<int64_t> ranks = arguments.Integer("assume-ranks", 1, kMaxRanks)) {
    assumed.ranks = static_cast<int32_t>(*ranks);
  }
  return assumed;
}

Maybe<double> MaxSlowdownFrom(const Arguments& arguments) {
  const std::optional<double> factor = arguments.Real("max-slowdown", 1, 1e6);
  return factor ? *factor : Maybe<double>();
}

}  // namespace commreplay
