#include "trace/match/unfold.h"

#include <algorithm>
#include <map>
#include <stdexcept>

namespace commreplay {

CallRef FindMember(const MatchedTrace& matched, CallRef call,
                   const std::function<bool(CallRef)>& wanted) {
  const Operation& operation = matched.operations[matched.operation_of[call.rank_index][call.call]];
  const std::span<const CallRef> members = MembersOf(matched, operation);
  const Folding* folding = matched.folding();
  if (folding == nullptr) return *std::ranges::find_if(members, wanted);

  const Trace& trace = matched.trace;
  const Call& own = CallAt(trace, call);
  const Group& group = GroupOf(trace, trace.ranks[call.rank_index], own);
  if (IsPointToPoint(own.op)) {
    const CallRef end = *std::ranges::find_if(members, wanted);
    return CallAt(trace, end).op == own.op ? call : CallRef{group.members[*own.peer], end.call};
  }
  std::map<int32_t, int32_t> call_of_class;
  for (const CallRef member : members) {
    if (wanted(member)) call_of_class[folding->ranks.of[member.rank_index]] = member.call;
  }
  for (const int32_t rank : group.members) {
    const auto found = call_of_class.find(folding->ranks.of[rank]);
    if (found != call_of_class.end()) return {rank, found->second};
  }
  throw std::logic_error("a group lacks a class that the first of its class has");
}

// Operations are numbered group by group: first the collectives of all, and then the transfers.
OperationNumbers::OperationNumbers(const MatchedTrace& matched) : matched_(matched) {
  const Folding* folding = matched.folding();
  if (folding == nullptr) return;
  struct Run {
    int64_t first = 0;
    int64_t count = 0;
  };
  const size_t classes = folding->groups.first.size();
  std::vector<Run> runs(2 * classes);
  for (OperationId id = 0; id < std::ssize(matched.operations); ++id) {
    const Operation& operation = matched.operations[id];
    const bool is_transfer =
        IsPointToPoint(CallAt(matched.trace, MembersOf(matched, operation)[0]).op);
    Run& run = runs[(is_transfer ? classes : 0) + folding->groups.of[operation.group]];
    if (run.count++ == 0) run.first = id;
  }
  int64_t next = 0;
  for (const size_t first_run : {size_t{0}, classes}) {
    for (const int32_t group_class : folding->groups.of) {
      const Run& run = runs[first_run + group_class];
      offsets_.push_back(next - run.first);
      next += run.count;
    }
  }
}

int64_t OperationNumbers::Of(CallRef call) const {
  const OperationId id = matched_.operation_of[call.rank_index][call.call];
  if (offsets_.empty()) return id;
  const Trace& trace = matched_.trace;
  const Call& own = CallAt(trace, call);
  const GroupId group = trace.ranks[call.rank_index].groups[own.group_slot];
  return id + offsets_[(IsPointToPoint(own.op) ? trace.groups.size() : 0) + group];
}

}  // namespace commreplay
