#include "trace/transform/select.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/compute/cut.h"
#include "trace/compute/infer.h"
#include "trace/edit.h"
#include "trace/match/clocks.h"
#include "trace/match/join.h"

namespace commreplay {
namespace {

std::string ListBlocks(const BlockTree& tree) {
  constexpr size_t kMaxListed = 12;
  std::vector<std::string> names;
  for (BlockId block = 1; block < tree.size() && names.size() <= kMaxListed; ++block) {
    const std::string name = fmt::format("\"{}\"", tree.name(block));
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  if (names.size() > kMaxListed) names.back() = "and more";
  return names.empty() ? "none" : Join(names, ", ");
}

// By BlockId: whether the block is one of `names` or lies inside one.
std::vector<bool> SelectedBlocks(const BlockTree& tree, std::span<const std::string> names) {
  std::vector<bool> selected(tree.size(), names.empty());
  for (const std::string& name : names) {
    bool found = false;
    for (BlockId block = 1; block < tree.size(); ++block) {
      found = found || tree.name(block) == name;
      if (tree.name(block) == name || selected[tree.parent(block)]) selected[block] = true;
    }
    if (!found) throw Error("the trace has no block \"{}\"; it has {}", name, ListBlocks(tree));
  }
  return selected;
}

void RequireSteps(const Trace& trace, std::span<const Selection::StepRange> ranges) {
  if (ranges.empty()) return;
  std::set<int32_t> steps;
  for (const Program& program : trace.programs) {
    for (const Call& call : program.calls) {
      if (call.step) steps.insert(*call.step);
    }
  }
  if (steps.empty()) throw Error("the trace marks no steps; select by --blocks or --max-ops");
  for (const Selection::StepRange& range : ranges) {
    const auto step = steps.lower_bound(range.first);
    if (step != steps.end() && *step <= range.last) continue;
    throw Error("the trace has no calls in step {}; its steps run from {} to {}", range.first,
                *steps.begin(), *steps.rbegin());
  }
}

bool HasSelectedOp(const Call& call, std::span<const Op> ops) {
  return ops.empty() || std::any_of(ops.begin(), ops.end(), [&](Op op) {
           return op == call.op || (IsPointToPoint(op) && IsPointToPoint(call.op));
         });
}

bool IsSelected(Maybe<int32_t> step, std::span<const Selection::StepRange> ranges) {
  return ranges.empty() || std::any_of(ranges.begin(), ranges.end(), [&](const auto& range) {
           return step && *step >= range.first && *step <= range.last;
         });
}

// Keeps the calls in the selected stretches of time, whatever their op. A step that holds a
// selected block keeps all its work.
CallFates FatesOf(const Trace& trace, const Selection& selection) {
  const std::vector<bool> blocks = SelectedBlocks(trace.blocks, selection.blocks);
  CallFates fates;
  for (const RankTrace& rank : trace.ranks) {
    const std::span<const Call> calls = CallsOf(trace, rank);
    std::vector<CallFate>& of_rank = fates.emplace_back(calls.size(), CallFate::kCut);
    std::set<int32_t> steps;
    int64_t room = selection.max_ops.value_or(std::ssize(calls));
    size_t end = calls.size();  // Where --max-ops leaves out a call for the first time.
    for (size_t index = 0; index < end; ++index) {
      const Call& call = calls[index];
      if (!blocks[call.block] || !IsSelected(call.step, selection.steps)) continue;
      const bool counts = HasSelectedOp(call, selection.ops);
      if (room == 0) {
        if (counts) end = index;
        continue;
      }
      of_rank[index] = CallFate::kKept;
      if (call.step) steps.insert(*call.step);
      if (counts) --room;
    }
    for (size_t index = 0; index < end; ++index) {
      if (of_rank[index] == CallFate::kCut && calls[index].step &&
          steps.contains(*calls[index].step)) {
        of_rank[index] = CallFate::kLeftOut;
      }
    }
  }
  return fates;
}

// Whether some rank loses a call that only --max-ops leaves out, in a step of which it keeps
// others.
bool CutsAStep(const Trace& trace, const CallFates& fates, Selection selection) {
  if (!std::exchange(selection.max_ops, {})) return false;
  const CallFates uncut = FatesOf(trace, selection);
  for (size_t rank = 0; rank < fates.size(); ++rank) {
    const std::span<const Call> calls = CallsOf(trace, trace.ranks[rank]);
    Maybe<int32_t> step;
    for (size_t call = 0; call < calls.size(); ++call) {
      if (uncut[rank][call] != CallFate::kKept || !HasSelectedOp(calls[call], selection.ops))
        continue;
      if (fates[rank][call] == CallFate::kKept) step = calls[call].step;
      if (fates[rank][call] != CallFate::kKept && step && calls[call].step == step) return true;
    }
  }
  return false;
}

void SpreadToAllMembers(const MatchedTrace& matched, CallFates& fates) {
  for (const Operation& operation : matched.operations) {
    if (!operation.complete) continue;
    const std::span<const CallRef> members = MembersOf(matched, operation);
    if (std::any_of(members.begin(), members.end(), [&](CallRef member) {
          return fates[member.rank_index][member.call] == CallFate::kKept;
        })) {
      for (const CallRef member : members) {
        fates[member.rank_index][member.call] = CallFate::kKept;
      }
    }
  }
}

// Returns how many calls were dropped.
int64_t KeepStretches(Trace& trace, const Selection& selection) {
  CallFates fates = FatesOf(trace, selection);
  MatchedTrace matched = JoinCalls(std::move(trace)).matched;
  SpreadToAllMembers(matched, fates);
  trace = std::move(matched.trace);
  if (CutsAStep(trace, fates, selection)) {
    trace.coverage.partial_steps = true;
    trace.notes.Add(NoteId::kStepCut,
                    "--max-ops ends within a step, so no time is given for a step.");
  }
  std::function<bool(int32_t)> keeps_step;
  if (selection.blocks.empty() && !selection.max_ops) {
    keeps_step = [&](int32_t step) { return IsSelected(step, selection.steps); };
  }
  return CutCalls(trace, fates, keeps_step);
}

}  // namespace

Trace Select(Trace trace, const Selection& selection) {
  const bool by_op_alone =
      selection.blocks.empty() && selection.steps.empty() && !selection.max_ops;
  if (by_op_alone && selection.ops.empty()) return trace;
  RequireRoomForCalls(CountCalls(trace));
  RequireSteps(trace, selection.steps);
  trace = AlignClocks(std::move(trace));
  InferTimedWork(trace);
  int64_t dropped = by_op_alone ? 0 : KeepStretches(trace, selection);
  dropped += KeepCalls(trace, [&](int32_t rank_index, int32_t call) {
    return HasSelectedOp(CallAt(trace, {rank_index, call}), selection.ops);
  });
  if (CountCalls(trace) == 0) {
    throw Error("no call is left after --ops, --blocks and --steps; `stats` shows what there is");
  }
  trace.notes.Add(NoteId::kSelected, "Calls outside the selection were left out.", dropped);
  return trace;
}

}  // namespace commreplay
