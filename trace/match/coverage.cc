#include "trace/match/coverage.h"

#include <algorithm>
#include <limits>

namespace commreplay {
namespace {

bool HasNote(const Trace& trace, std::string_view text) {
  return std::ranges::count(trace.notes.entries(), text, &Note::text) > 0;
}

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr Window kAllTime{-kNever, kNever};

Window WindowOf(const CallTime& time) {
  if (!time.start_ns || !time.duration_ns) return kAllTime;
  return {*time.start_ns, *time.start_ns + *time.duration_ns};
}

}  // namespace

bool EndsAtOneMoment(const Trace& trace) { return trace.format == "flight-recorder"; }

bool EndsWithItsProcess(const Trace& trace) { return trace.format == kLogFormatName; }

bool IsSample(const Trace& trace) { return trace.format == "nccl-inspector"; }

bool GroupsWereGuessed(const Trace& trace) { return HasNote(trace, kGroupsGuessed); }

bool HasWholeSteps(const Trace& trace) {
  return !HasNote(trace, kStepWasCut) && !HasNote(trace, kHolesRemain);
}

Window WindowOf(const RankTrace& rank) {
  Window all{kNever, -kNever};
  for (const CallTime& time : rank.times) {
    const Window one = WindowOf(time);
    if (one.end_ns == kNever) continue;
    all = {std::min(all.start_ns, one.start_ns), std::max(all.end_ns, one.end_ns)};
  }
  return all.start_ns == kNever ? kAllTime : all;
}

std::span<const CallRef> CallsWithin(const Trace& trace, std::span<const CallRef> calls,
                                     Window window) {
  const auto span_of = [&](CallRef call) {
    const std::vector<CallTime>& times = trace.ranks[call.rank_index].times;
    return times.empty() ? kAllTime : WindowOf(times[call.call]);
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
