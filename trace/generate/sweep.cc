#include "trace/generate/sweep.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

bool IsRing(Op op) { return IsPointToPoint(op) || op == Op::kPermute; }

// The largest call of whole elements within `bytes`, though of at least one element.
Call CallOfSize(Op op, Dtype dtype, int64_t bytes, int32_t group_size) {
  if (op == Op::kBarrier) return {};
  Call call{.op = op, .dtype = dtype, .even = op == Op::kAllToAll};
  if (Reduces(op)) call.reduction = Reduction::kSum;
  if (HasRoot(op)) call.peer = 0;
  SetBuffers(call, ElementBytes(dtype), group_size);
  const int64_t elements = bytes == 0 ? 0 : std::max<int64_t>(1, bytes / *Bytes(call));
  SetBuffers(call, elements * ElementBytes(dtype), group_size);
  return call;
}

void AppendForMember(Call call, int32_t position, int32_t group_size, Program& program) {
  const int32_t previous = (position + group_size - 1) % group_size;
  if (IsRing(call.op)) call.peer = (position + 1) % group_size;
  if (call.op == Op::kPermute) call.source = previous;
  if (call.op == Op::kSend) {
    call.coalesced = static_cast<int32_t>(program.calls.size());
    program.calls.push_back(call);
    call.op = Op::kRecv;
    call.peer = previous;
    std::swap(call.in_bytes, call.out_bytes);
  }
  program.calls.push_back(call);
}

// One call for each op and size.
std::vector<Call> Points(const Sweep& sweep, int32_t group_size, Notes& notes) {
  std::vector<Call> points;
  for (const Op op : sweep.ops) {
    for (const int64_t bytes : sweep.sizes_bytes) {
      points.push_back(
          CallOfSize(IsPointToPoint(op) ? Op::kSend : op, sweep.dtype, bytes, group_size));
      if (Bytes(points.back()).value_or(bytes) == bytes) continue;
      notes.Add(NoteId::kSizesRoundedToElements,
                "Sizes were rounded to whole elements for each member.");
    }
  }
  return points;
}

}  // namespace

Trace GenerateSweep(const Sweep& sweep) {
  const int32_t size = sweep.group_size.value_or(sweep.ranks);
  const int32_t stride = sweep.group_stride;
  if (sweep.ranks % (int64_t{size} * stride) != 0) {
    throw Error("{} do not divide into groups of {} with a stride of {}",
                Plural(sweep.ranks, "rank"), size, stride);
  }
  Trace trace{.world_size = sweep.ranks, .format = "generated", .coverage = {.generated = true}};
  const std::vector<Call> points = Points(sweep, size, trace.notes);
  // A ring gives each member peers, and so a program, of its own.
  const int32_t programs = std::any_of(sweep.ops.begin(), sweep.ops.end(), IsRing) ? size : 1;
  const int64_t calls = std::ssize(points) * sweep.iterations;
  if (calls > kMaxCallsPerRank / programs || calls > kMaxJobCalls / sweep.ranks) {
    throw Error("{} on each of {} are past the limit; use fewer sizes, iterations or ranks",
                Plural(calls, "call"), Plural(sweep.ranks, "rank"));
  }
  for (int32_t position = 0; position < programs; ++position) {
    Program& program = trace.programs.emplace_back();
    for (const Call& point : points) {
      for (int32_t iteration = 0; iteration < sweep.iterations; ++iteration) {
        AppendForMember(point, position, size, program);
      }
    }
  }
  for (int32_t rank = 0; rank < sweep.ranks; ++rank) {
    const int32_t position = rank / stride % size;
    if (position == 0) trace.groups.push_back(StridedGroup("", rank, stride, size));
    const GroupId group = rank / (stride * size) * stride + rank % stride;
    trace.ranks.push_back({.rank = rank, .program = position % programs, .groups = {group}});
  }
  Validate(trace);
  return trace;
}

}  // namespace commreplay
