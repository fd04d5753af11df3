#include "trace/transform/fit.h"

#include <algorithm>
#include <map>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/infer.h"
#include "trace/fill/schedule.h"
#include "trace/transform/buckets.h"
#include "trace/transform/growth.h"
#include "trace/transform/resize.h"

namespace commreplay {
namespace {

// The group's size, where a call's splits or the ratio of its buffers give it away.
Maybe<int32_t> SizeShownBy(const Call& call, const Program& program) {
  if (call.splits) return static_cast<int32_t>(program.splits[*call.splits].send_bytes.size());
  const Maybe<int32_t> size = GroupSizeFromBuffers(call.op, call.in_bytes, call.out_bytes);
  return size == 1 ? Maybe<int32_t>() : size;
}

// NCCL chose for the size that they really had.
void ForgetChoicesOfUnsizedGroups(Trace& trace) {
  for (const RankTrace& rank : trace.ranks) {
    for (Call& call : trace.programs[rank.program].calls) {
      if (!GroupOf(trace, rank, call).size) call.choice = {};
    }
  }
}

// A group that reduces DDP's buckets holds replicas, even if the job does not say so.
void MarkDataParallelGroups(Schedule& schedule) {
  for (const std::vector<OperationId>& buckets : FindBuckets(schedule)) {
    schedule.trace.groups[schedule.operations[buckets.front()].group].role = GroupRole::kData;
  }
}

void NoteGrowth(const Growth& growth, const Trace& old, Trace& fitted) {
  fitted.changes = {old.changes.settings, growth};
  fitted.notes.Add(
      NoteId::kFittedToRanks,
      fmt::format("Fitted from {} to {}: {}. Calls keep their size.", FormatCount(old.world_size),
                  Plural(fitted.world_size, "rank"), Describe(growth)));
  if (DividesModel(growth.role)) {
    fitted.notes.Add(NoteId::kModelGroupsResized,
                     "Groups that divide the model changed their size, but each rank still "
                     "computes what it did; --compute-scale changes that.");
  }
  if (growth.kind == Growth::kReplicas) {
    fitted.notes.Add(NoteId::kReplicasSilent,
                     growth.role == GroupRole::kData
                         ? "No call was added for gradients that the job held only once, such as "
                           "its experts'. To include them, record at least two replicas."
                         : "The trace shows no exchange of gradients between replicas, so none was "
                           "added. For a training job, record at least two replicas.");
  }
}

bool HasLoneMember(const Trace& trace) {
  return std::ranges::count(trace.groups, Maybe<int32_t>(1), &Group::size) > 0;
}

// Sends that went to different ranks of a ring may meet on one rank of a smaller one.
bool Closes(const Trace& ring) {
  try {
    PrepareFolded(ring);
    return true;
  } catch (const Finding&) {
    return false;
  }
}

}  // namespace

void SettleUnknownSizes(Trace& trace, int32_t ranks) {
  const auto unknown = std::ranges::count(trace.groups, Maybe<int32_t>(), &Group::size);
  if (unknown == 0) return;
  Maybe<int32_t> shown;
  for (const RankTrace& rank : trace.ranks) {
    for (const Call& call : CallsOf(trace, rank)) {
      if (GroupOf(trace, rank, call).size) continue;
      const Maybe<int32_t> size = SizeShownBy(call, trace.programs[rank.program]);
      if (size) shown = std::max(*size, shown.value_or(0));
    }
  }
  trace.world_size = std::max(trace.world_size, shown.value_or(ranks));

  if (!shown) ForgetChoicesOfUnsizedGroups(trace);

  // Each rank has its own entry for such a group; those of one name become one.
  std::map<std::string, GroupId> by_name;
  for (RankTrace& rank : trace.ranks) {
    for (GroupId& id : rank.groups) {
      if (!trace.groups[id].size) id = by_name.emplace(trace.groups[id].name, id).first->second;
    }
  }
  for (const auto& [name, id] : by_name) {
    trace.groups[id] = StridedGroup(name, 0, 1, trace.world_size);
  }
  Compact(trace);
  Validate(trace);
  trace.notes.Add(NoteId::kUnsizedGroupsAreJob,
                  fmt::format("Groups of unknown size are taken for the whole job, of {}.",
                              Plural(trace.world_size, "rank")),
                  std::ssize(by_name));
}

Trace FitToRanks(Trace trace, int32_t ranks, std::string_view grow) {
  SettleUnknownSizes(trace, ranks);
  if (trace.world_size == ranks) return trace;
  Schedule schedule = (grow.empty() ? PrepareFolded : PrepareToRun)(std::move(trace));
  if (!grow.empty()) MarkDataParallelGroups(schedule);
  // Dropping latencies may renumber the groups, so from here on only calls are looked up.
  ReplaceLatenciesWithGaps(schedule.trace);
  const int32_t world_size = schedule.trace.world_size;
  for (const GridAxis& axis : AxesToFit(schedule.trace, ranks, grow)) {
    Trace fitted = ResizeAxis(schedule, axis);
    if (CountCalls(fitted) == 0 || (axis.kind == GridAxis::kRing && !Closes(fitted))) continue;
    Validate(fitted);
    NoteGrowth(GrowthAlong(axis, schedule.trace), schedule.trace, fitted);
    if (HasLoneMember(fitted) && !HasLoneMember(schedule.trace)) {
      fitted.notes.Add(NoteId::kGroupsShrankToOne,
                       "Some groups shrank to one rank, so their calls send nothing.");
    }
    return fitted;
  }
  throw Error("the sends and receives of this job of {} do not pair up on {}; use a multiple of {}",
              Plural(world_size, "rank"), Plural(ranks, "rank"), world_size);
}

}  // namespace commreplay
