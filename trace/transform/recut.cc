#include "trace/transform/recut.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "trace/transform/gradients.h"
#include "trace/transform/recut_work.h"

namespace commreplay {
namespace {

// One member's share of a Recut.
struct OwnRecut {
  std::vector<int32_t> calls;
  std::vector<int64_t> ends_bytes;
  int32_t group_size = 0;

  friend auto operator<=>(const OwnRecut&, const OwnRecut&) = default;
};

struct Portion {
  Call call;
  NewCall work;
  std::vector<int32_t> ended;     // The old calls whose heir it is.
  Maybe<int64_t> awaited_before;  // An old call.
};

Maybe<int64_t> AwaitedBefore(const Program& program, int32_t index) {
  const Maybe<int32_t> wait_after = program.calls[index].wait_after;
  if (!wait_after) return {};
  return std::min(int64_t{1} + index + *wait_after, std::ssize(program.calls));
}

void AddPortions(const Program& program, const WorkGraph& graph,
                 std::span<const ActivityId> activities, const OwnRecut& recut,
                 std::vector<Portion>& portions) {
  std::vector<Bucket> old;
  int64_t total_bytes = 0;
  double total_ns = 0;
  for (const int32_t index : recut.calls) {
    old.push_back({activities[index], total_bytes += *Bytes(program.calls[index])});
    total_ns += static_cast<double>(graph.activities[activities[index]].duration_ns);
  }
  const std::vector<int64_t>& ends_bytes = recut.ends_bytes;
  const std::vector<Dependency> ready =
      WhenReady(graph, old, program.calls[recut.calls[0]].dtype,
                std::span(ends_bytes).first(ends_bytes.size() - 1));
  size_t next = 0;  // The first old call that has not ended.
  for (size_t index = 0; index < ends_bytes.size(); ++index) {
    Portion& portion = portions.emplace_back();
    portion.awaited_before = AwaitedBefore(program, recut.calls[next]);
    while (next < old.size() && old[next].end_bytes <= ends_bytes[index]) {
      portion.ended.push_back(recut.calls[next++]);
      if (const Maybe<int64_t> wait = AwaitedBefore(program, portion.ended.back())) {
        portion.awaited_before = std::min(*wait, portion.awaited_before.value_or(*wait));
      }
    }
    const bool ends_alike = next > 0 && old[next - 1].end_bytes == ends_bytes[index];
    const int64_t bytes = ends_bytes[index] - (index == 0 ? 0 : ends_bytes[index - 1]);
    portion.work = {
        .place = recut.calls[ends_alike ? next - 1 : next],
        .ready = ends_alike ? std::nullopt : std::optional(ready[index]),
        .recorded_ns = std::llround(total_ns * static_cast<double>(bytes) /
                                    static_cast<double>(std::max<int64_t>(total_bytes, 1)))};
    portion.call = program.calls[portion.work.place];
    if (Bytes(portion.call) != bytes) portion.call.choice = {};
    SetBytesRoundingUp(portion.call, bytes, recut.group_size);
  }
}

// The whole new program, in order.
std::vector<Portion> PortionsOf(const Program& program, const WorkGraph& graph,
                                std::span<const OwnRecut> recuts) {
  const std::vector<ActivityId> activities = CallActivities(graph);
  std::vector<Portion> portions;
  std::vector<bool> is_recut(program.calls.size());
  for (const OwnRecut& recut : recuts) {
    AddPortions(program, graph, activities, recut, portions);
    for (const int32_t index : recut.calls) is_recut[index] = true;
  }
  for (int32_t index = 0; index < std::ssize(program.calls); ++index) {
    if (is_recut[index]) continue;
    portions.push_back(
        {.call = program.calls[index],
         .work = {.place = index, .recorded_ns = graph.activities[activities[index]].duration_ns},
         .ended = {index},
         .awaited_before = AwaitedBefore(program, index)});
  }
  std::ranges::stable_sort(portions, {}, [](const Portion& portion) { return portion.work.place; });
  return portions;
}

std::pair<Program, WorkGraph> Recutting(const Program& old, const WorkGraph& graph,
                                        std::span<const OwnRecut> recuts) {
  const std::vector<Portion> portions = PortionsOf(old, graph, recuts);
  std::vector<NewCall> new_calls;
  new_calls.reserve(portions.size());
  for (const Portion& portion : portions) new_calls.push_back(portion.work);
  Program program{.splits = old.splits};
  std::vector<int32_t> heirs(old.calls.size());
  for (int32_t index = 0; index < std::ssize(portions); ++index) {
    const Portion& portion = portions[index];
    for (const int32_t ended : portion.ended) heirs[ended] = index;
    Call& call = program.calls.emplace_back(portion.call);
    if (!portion.awaited_before) continue;
    const auto wait =
        std::ranges::lower_bound(new_calls, *portion.awaited_before, {}, &NewCall::place);
    call.wait_after = std::max(0, static_cast<int32_t>(wait - new_calls.begin()) - index - 1);
  }
  return {std::move(program), WithNewCalls(graph, new_calls, heirs)};
}

// Every operation of a schedule is complete, so its members count alike.
void Renumber(Program& program) {
  std::map<int32_t, int64_t> counts;  // By slot.
  for (Call& call : program.calls) {
    if (IsPointToPoint(call.op)) continue;
    const int64_t count = ++counts[call.group_slot];
    if (call.sequence) call.sequence = count;
  }
}

}  // namespace

Trace RecutOperations(Schedule schedule, std::span<const Recut> recuts) {
  if (recuts.empty()) return std::move(schedule.trace);
  std::vector<std::vector<OwnRecut>> by_rank(schedule.trace.ranks.size());
  for (const Recut& recut : recuts) {
    const Operation& first = schedule.operations[recut.operations.front()];
    for (int32_t member = 0; member < first.member_count; ++member) {
      OwnRecut own{.ends_bytes = recut.ends_bytes,
                   .group_size = *schedule.trace.groups[first.group].size};
      for (const OperationId id : recut.operations) {
        own.calls.push_back(MembersOf(schedule, schedule.operations[id])[member].call);
      }
      by_rank[MembersOf(schedule, first)[member].rank_index].push_back(std::move(own));
    }
  }
  Trace trace = std::move(schedule.trace);
  // Ranks that shared a program and a graph, and change alike, still share them.
  std::map<std::tuple<int32_t, int32_t, std::vector<OwnRecut>>, const RankTrace*> done;
  for (RankTrace& rank : trace.ranks) {
    std::vector<OwnRecut>& own = by_rank[rank.rank];
    if (own.empty()) continue;
    std::ranges::sort(own);
    const auto [entry, is_new] = done.try_emplace({rank.program, *rank.work, own}, &rank);
    if (is_new) {
      auto [program, graph] = Recutting(trace.programs[rank.program], trace.work[*rank.work], own);
      rank.program = static_cast<int32_t>(trace.programs.size());
      rank.work = static_cast<int32_t>(trace.work.size());
      trace.programs.push_back(std::move(program));
      trace.work.push_back(std::move(graph));
    }
    rank.program = entry->second->program;
    rank.work = entry->second->work;
    rank.times.clear();
  }
  for (Program& program : trace.programs) Renumber(program);
  Compact(trace);
  return trace;
}

}  // namespace commreplay
