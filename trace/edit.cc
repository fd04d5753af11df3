#include "trace/edit.h"

#include <algorithm>
#include <map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"
#include "trace/splits.h"
#include "trace/work_edit.h"

namespace commreplay {
namespace {

// For each old index, the new index of the call before which a wait there now falls: the first of
// those from that point on that is kept.
std::vector<int32_t> NewWaitPoints(size_t calls, std::span<const int32_t> order) {
  std::vector<int32_t> points(calls + 1, static_cast<int32_t>(order.size()));
  for (int32_t index = 0; index < std::ssize(order); ++index) points[order[index]] = index;
  for (size_t old = calls; old-- > 0;) points[old] = std::min(points[old], points[old + 1]);
  return points;
}

Program Rearranged(const Program& old, std::span<const int32_t> order) {
  const std::vector<int32_t> wait_points = NewWaitPoints(old.calls.size(), order);
  Program program;
  program.calls.reserve(order.size());
  for (const int32_t old_index : order) {
    Call call = old.calls[old_index];
    if (call.wait_after) {
      const size_t before = std::min(size_t{1} + old_index + *call.wait_after, old.calls.size());
      call.wait_after =
          std::max(0, wait_points[before] - static_cast<int32_t>(program.calls.size()) - 1);
    }
    program.calls.push_back(call);
  }
  KeepUsedSplits(old.splits, program);
  return program;
}

void RearrangeTimes(RankTrace& rank, std::span<const int32_t> order) {
  if (rank.times.empty()) return;
  std::vector<CallTime> times;
  times.reserve(order.size());
  for (const int32_t index : order) times.push_back(rank.times[index]);
  rank.times = std::move(times);
}

}  // namespace

void RequireRoomForCalls(int64_t calls) {
  if (calls <= kMaxCalls) return;
  throw Error(
      "this would go through {} one by one, past the limit of {}. A larger job can only be "
      "described and simulated, and only as far as its ranks do alike; use fewer ranks or steps",
      Plural(calls, "call"), FormatCount(kMaxCalls));
}

void RearrangeCalls(Trace& trace, int32_t rank_index, std::span<const int32_t> order) {
  RankTrace& rank = trace.ranks[rank_index];
  trace.programs.push_back(Rearranged(trace.programs[rank.program], order));
  rank.program = static_cast<int32_t>(trace.programs.size()) - 1;
  RearrangeTimes(rank, order);
  if (!rank.work) return;
  trace.work.push_back(WithCallsInOrder(trace.work[*rank.work], order));
  rank.work = static_cast<int32_t>(trace.work.size()) - 1;
}

void ShiftClock(RankTrace& rank, int64_t shift_ns) {
  const auto shift = [&](Maybe<int64_t>& moment_ns) {
    if (moment_ns) moment_ns = std::clamp(*moment_ns + shift_ns, -kMaxDurationNs, kLatestStartNs);
  };
  for (CallTime& time : rank.times) shift(time.start_ns);
  shift(rank.work_origin_ns);
}

int64_t KeepCalls(Trace& trace, const std::function<bool(int32_t, int32_t)>& keep) {
  RequireRoomForCalls(CountCalls(trace));
  // `keep` may look at the trace, so nothing changes until it has seen every call.
  using KeptCalls = std::pair<int32_t, std::vector<int32_t>>;  // A program and its calls that stay.
  std::map<KeptCalls, std::vector<int32_t>> ranks_by_choice;
  int64_t dropped = 0;
  for (int32_t rank_index = 0; rank_index < std::ssize(trace.ranks); ++rank_index) {
    const RankTrace& rank = trace.ranks[rank_index];
    const int64_t calls = std::ssize(CallsOf(trace, rank));
    std::vector<int32_t> order;
    for (int32_t index = 0; index < calls; ++index) {
      if (keep(rank_index, index)) order.push_back(index);
    }
    if (std::ssize(order) == calls) continue;
    dropped += calls - std::ssize(order);
    ranks_by_choice[{rank.program, std::move(order)}].push_back(rank_index);
  }
  for (const auto& [choice, rank_indices] : ranks_by_choice) {
    const auto& [old, kept] = choice;
    trace.programs.push_back(Rearranged(trace.programs[old], kept));
    std::map<int32_t, int32_t> new_work;  // By the old.
    for (const int32_t rank_index : rank_indices) {
      RankTrace& rank = trace.ranks[rank_index];
      rank.program = static_cast<int32_t>(trace.programs.size()) - 1;
      RearrangeTimes(rank, kept);
      if (!rank.work) continue;
      const auto [entry, is_new] = new_work.try_emplace(*rank.work, trace.work.size());
      if (is_new) LeaveCallsOut(kept, trace.work.emplace_back(WorkGraph(trace.work[*rank.work])));
      rank.work = entry->second;
    }
  }
  if (dropped > 0) Compact(trace);
  return dropped;
}

}  // namespace commreplay
