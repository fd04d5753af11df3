#include "trace/match/windows.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace commreplay {
namespace {

const RankCalls& LastToStart(std::span<const RankCalls> sides) {
  return *std::ranges::max_element(sides, {},
                                   [](const RankCalls& side) { return side.window.first; });
}

const RankCalls& FirstToEnd(std::span<const RankCalls> sides) {
  return *std::ranges::min_element(sides, {},
                                   [](const RankCalls& side) { return side.window.last; });
}

bool AreEquallyLong(std::span<const RankCalls> sides, std::span<const int32_t> RankCalls::*part) {
  return std::ranges::all_of(
      sides, [&](const RankCalls& side) { return (side.*part).size() == (sides[0].*part).size(); });
}

// Whether the sides' calls at this position were all under way at one moment.
bool RanTogether(const Trace& trace, std::span<const RankCalls> sides, size_t position) {
  int64_t last_start_ns = std::numeric_limits<int64_t>::min();
  int64_t first_end_ns = std::numeric_limits<int64_t>::max();
  for (const RankCalls& side : sides) {
    const std::vector<CallTime>& times = trace.ranks[side.rank_index].times;
    const CallTime time = times.empty() ? CallTime() : times[side.calls[position]];
    if (!time.start_ns || !time.duration_ns) return false;
    last_start_ns = std::max(last_start_ns, *time.start_ns);
    first_end_ns = std::min(first_end_ns, *time.start_ns + *time.duration_ns);
  }
  return last_start_ns <= first_end_ns;
}

// An asynchronous call can start just before a step ends on one rank, and just after on another.
bool OnlyStepBoundariesDiffer(const Trace& trace, std::span<const RankCalls> sides) {
  return AreEquallyLong(sides, &RankCalls::calls) && !AreEquallyLong(sides, &RankCalls::common) &&
         RanTogether(trace, sides, 0) && RanTogether(trace, sides, sides[0].calls.size() - 1);
}

std::string DescribeWindow(const Trace& trace, const RankCalls& side) {
  const StepWindow window = side.window;
  return fmt::format("rank {} has {}", trace.ranks[side.rank_index].rank,
                     window.first == window.last
                         ? fmt::format("step {}", window.first)
                         : fmt::format("steps {}-{}", window.first, window.last));
}

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr TimeWindow kAllTime{-kNever, kNever};

TimeWindow TimeWindowOf(const CallTime& time) {
  if (!time.start_ns || !time.duration_ns) return kAllTime;
  return {*time.start_ns, *time.start_ns + *time.duration_ns};
}

}  // namespace

bool NarrowToCommonSteps(const Trace& trace, std::span<RankCalls> sides) {
  const auto is_unknown = [](const RankCalls& side) { return side.window.empty(); };
  const auto is_as_first = [&](const RankCalls& side) { return side.window == sides[0].window; };
  if (std::ranges::any_of(sides, is_unknown) || std::ranges::all_of(sides, is_as_first)) {
    return false;
  }
  const StepWindow common{LastToStart(sides).window.first, FirstToEnd(sides).window.last};
  bool starts_differ = false;
  bool ends_differ = false;
  for (const RankCalls& side : sides) {
    for (const int32_t call : side.calls) {
      const Maybe<int32_t> step = CallAt(trace, {side.rank_index, call}).step;
      starts_differ = starts_differ || (step && *step < common.first);
      ends_differ = ends_differ || (step && *step > common.last);
    }
  }
  if (!starts_differ && !ends_differ) return false;

  // At an end that differs, nothing tells which of the calls outside all steps belong together.
  for (RankCalls& side : sides) {
    const auto step_of = [&](int32_t call) { return CallAt(trace, {side.rank_index, call}).step; };
    const auto is_early = [&](int32_t call) {
      return starts_differ && (!step_of(call) || *step_of(call) < common.first);
    };
    const auto is_late = [&](int32_t call) {
      return ends_differ && (!step_of(call) || *step_of(call) > common.last);
    };
    std::span<const int32_t>& kept = side.common;
    while (!kept.empty() && is_early(kept.front())) kept = kept.subspan(1);
    while (!kept.empty() && is_late(kept.back())) kept = kept.first(kept.size() - 1);
  }
  if (!OnlyStepBoundariesDiffer(trace, sides)) return true;
  for (RankCalls& side : sides) side.common = side.calls;
  return false;
}

std::string DescribeUnsharedSteps(const Trace& trace, std::span<const RankCalls> sides) {
  const RankCalls& early = FirstToEnd(sides);
  const RankCalls& late = LastToStart(sides);
  if (late.window.first <= early.window.last) return {};
  return fmt::format("{} and {}", DescribeWindow(trace, early), DescribeWindow(trace, late));
}

TimeWindow TimeWindowOf(const RankTrace& rank) {
  TimeWindow all{kNever, -kNever};
  for (const CallTime& time : rank.times) {
    const TimeWindow one = TimeWindowOf(time);
    if (one.end_ns == kNever) continue;
    all = {std::min(all.start_ns, one.start_ns), std::max(all.end_ns, one.end_ns)};
  }
  return all.start_ns == kNever ? kAllTime : all;
}

std::span<const CallRef> CallsWithin(const Trace& trace, std::span<const CallRef> calls,
                                     TimeWindow window) {
  const auto span_of = [&](CallRef call) {
    const std::vector<CallTime>& times = trace.ranks[call.rank_index].times;
    return times.empty() ? kAllTime : TimeWindowOf(times[call.call]);
  };
  while (!calls.empty() && span_of(calls.front()).end_ns < window.start_ns) {
    calls = calls.subspan(1);
  }
  while (!calls.empty() && span_of(calls.back()).start_ns > window.end_ns) {
    calls = calls.first(calls.size() - 1);
  }
  return calls;
}

}  // namespace commreplay
