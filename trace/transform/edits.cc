#include "trace/transform/edits.h"

#include <utility>

#include "trace/match/clocks.h"
#include "trace/match/join.h"

namespace commreplay {

Trace ApplyEdits(Trace trace, const TraceEdits& edits) {
  trace = AlignClocks(std::move(trace));
  if (edits.salvage) trace = WithoutTrailingCalls(std::move(trace));
  trace = Select(std::move(trace), edits.selection);
  return ApplyWhatIfs(std::move(trace), edits.what_ifs);
}

}  // namespace commreplay
