#include "trace/transform/reductions.h"

#include <fmt/core.h>

#include <vector>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"

namespace commreplay {

void SetReduction(Op op, Reduction reduction, Trace& trace) {
  if (!Reduces(op)) {
    throw Error("--reduction takes all_reduce, reduce_scatter or reduce; {} reduces nothing",
                Name(op));
  }
  std::vector<int64_t> changed_by_program;
  for (Program& program : trace.programs) {
    int64_t& changed = changed_by_program.emplace_back();
    for (Call& call : program.calls) {
      if (call.op != op || call.reduction == reduction) continue;
      // What NCCL chose for an unknown reduction, it chose for the one that the user now names.
      if (call.reduction != Reduction::kUnknown) call.choice = {};
      call.reduction = reduction;
      ++changed;
    }
  }
  int64_t total = 0;
  for (const RankTrace& rank : trace.ranks) total += changed_by_program[rank.program];
  trace.notes.Add(NoteId::kReductionSet,
                  fmt::format("{} calls now compute the {}.", Name(op), Name(reduction)), total);
  if (total > 0) return;
  trace.notes.Add(NoteId::kNothingToChange,
                  fmt::format("--reduction finds no {} call that computes other than the {}.",
                              Name(op), Name(reduction)));
}

}  // namespace commreplay
