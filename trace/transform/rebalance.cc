#include "trace/transform/rebalance.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "trace/base/note_ids.h"
#include "trace/compute/infer.h"
#include "trace/match/clocks.h"
#include "trace/splits.h"

namespace commreplay {
namespace {

// What each member sends to each once the operation is even; unknown if it is to stay as it is.
Maybe<int64_t> EqualShareBytes(const MatchedTrace& matched, const Operation& operation) {
  bool all_even = true;
  double total_bytes = 0;
  int buffers = 0;
  int element_bytes = 1;
  for (const CallRef member : MembersOf(matched, operation)) {
    const Call& call = CallAt(matched.trace, member);
    if (call.op != Op::kAllToAll) return {};
    all_even = all_even && call.even;
    element_bytes = std::max(element_bytes, ElementBytes(call.dtype));
    for (const Maybe<int64_t> bytes : {call.in_bytes, call.out_bytes}) {
      total_bytes += static_cast<double>(bytes.value_or(0));
      buffers += bytes ? 1 : 0;
    }
  }
  if (all_even || buffers == 0) return {};
  const int32_t size = matched.trace.groups[operation.group].size.value_or(1);
  const int64_t elements = std::llround(total_bytes / buffers / size / element_bytes);
  return std::max<int64_t>(elements, total_bytes > 0 ? 1 : 0) * element_bytes;
}

// A rank's calls that change, each with its share and its group's size.
struct Change {
  int32_t call = 0;
  int64_t share_bytes = 0;
  int32_t group_size = 0;

  friend auto operator<=>(const Change&, const Change&) = default;
};

Program Changed(const Program& old, std::span<const Change> changes) {
  Program program{.calls = old.calls};
  for (const Change& change : changes) {
    Call& call = program.calls[change.call];
    call.even = true;
    call.splits = {};
    call.choice = {};
    SetBuffers(call, change.share_bytes, change.group_size);
  }
  KeepUsedSplits(old.splits, program);
  return program;
}

}  // namespace

Trace RebalanceEqually(Trace trace) {
  MatchedTrace matched = JoinOnOneClock(std::move(trace), /*check_exchanges=*/false).matched;
  std::vector<std::vector<Change>> changes(matched.trace.ranks.size());
  int64_t operations = 0;
  for (const Operation& operation : matched.operations) {
    const Maybe<int64_t> share_bytes = EqualShareBytes(matched, operation);
    if (!share_bytes) continue;
    ++operations;
    const int32_t size = matched.trace.groups[operation.group].size.value_or(1);
    for (const CallRef member : MembersOf(matched, operation)) {
      changes[member.rank_index].push_back({member.call, *share_bytes, size});
    }
  }
  trace = std::move(matched.trace);
  if (operations == 0) {
    trace.notes.Add(NoteId::kNothingToRebalance, "There is no uneven all_to_all to rebalance.");
    return trace;
  }
  ReplaceLatenciesWithGaps(trace);
  std::map<std::pair<int32_t, std::vector<Change>>, int32_t> changed_programs;
  for (size_t index = 0; index < changes.size(); ++index) {
    int32_t& program = trace.ranks[index].program;
    const auto [entry, is_new] =
        changed_programs.try_emplace({program, std::move(changes[index])}, trace.programs.size());
    if (is_new) trace.programs.push_back(Changed(trace.programs[program], entry->first.second));
    program = entry->second;
  }
  Compact(trace);
  trace.notes.Add(NoteId::kRebalanced, "Uneven all_to_all operations were given equal splits.",
                  operations);
  return trace;
}

}  // namespace commreplay
