#include "trace/transform/edits.h"

#include <utility>

#include "trace/match/clocks.h"
#include "trace/match/join.h"
#include "trace/transform/fit.h"
#include "trace/transform/rebalance.h"

namespace commreplay {

Trace ApplyEdits(Trace trace, const TraceEdits& edits) {
  trace = AlignClocks(std::move(trace));
  if (edits.salvage) trace = WithoutTrailingCalls(std::move(trace));
  trace = Select(std::move(trace), edits.selection);
  if (edits.rebalance) trace = RebalanceEqually(std::move(trace));
  if (edits.ranks) trace = FitToRanks(std::move(trace), *edits.ranks);
  return trace;
}

}  // namespace commreplay
