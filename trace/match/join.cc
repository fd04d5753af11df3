#include "trace/match/join.h"

#include "trace/base/error.h"
#include "trace/edit.h"
#include "trace/match/coverage.h"
#include "trace/match/ledger.h"

namespace commreplay {

Joined JoinCalls(Trace trace, bool check_exchanges) {
  Joined joined{.schedule = {.trace = std::move(trace)}};
  Ledger ledger(joined);
  const WindowClues clues = JoinCollectives(ledger, check_exchanges);
  JoinTransfers(ledger, clues);
  return joined;
}

std::string_view DoubtAboutMismatches(const Joined& joined) {
  const Trace& trace = joined.schedule.trace;
  if (GroupsWereGuessed(trace)) return kGroupsGuessed;
  if (EndsWithItsProcess(trace) && joined.trailing_mismatches == joined.mismatches.count) {
    return "The logs differ only in where they end. If the job was killed or is still running, "
           "--salvage keeps what all ranks have logged.";
  }
  return {};
}

Trace WithoutOperations(Schedule schedule, std::span<const OperationId> operations,
                        std::string_view note) {
  std::vector<bool> unwanted(schedule.operations.size(), false);
  for (const OperationId id : operations) unwanted[id] = true;
  const int64_t dropped = KeepCalls(
      schedule.trace,
      [&](int32_t rank_index, int32_t call) {
        return !unwanted[schedule.operation_of[rank_index][call]];
      },
      TheirCompute::kGoes);
  if (CountCalls(schedule.trace) == 0) {
    throw Error(
        "the ranks' recording windows have no operation in common; record the same steps "
        "on all, or give one rank's file");
  }
  schedule.trace.notes.Add(NoteKind::kSkipped, note, dropped);
  return std::move(schedule.trace);
}

}  // namespace commreplay
