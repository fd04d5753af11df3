#include "trace/match/window.h"

#include <algorithm>
#include <limits>

namespace commreplay {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr Window kAllTime{-kNever, kNever};

Window WindowOf(const CallTime& time) {
  if (!time.start_ns || !time.duration_ns) return kAllTime;
  return {*time.start_ns, *time.start_ns + *time.duration_ns};
}

}  // namespace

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
