// The calls' own times put all compute between a wait and the next start. That is wrong for a call
// that stood in its stream's queue, and for compute that ran before the wait, beside the calls. The
// compute stream's kernels show both.

#include <algorithm>
#include <limits>
#include <utility>

#include "trace/base/limits.h"
#include "trace/formats/pytorch/host_rank.h"
#include "trace/pacing.h"

namespace commreplay {
namespace {

// A kernel that waits for a call may be stamped a little before that call's end.
constexpr int64_t kStampErrorNs = 5000;

// Gives the last end among the kernels that were launched, or had started, before a moment.
class LastEnds {
 public:
  LastEnds(std::span<const ComputeKernel> kernels, const auto& moment_of) {
    for (const ComputeKernel& kernel : kernels)
      ends_.emplace_back(moment_of(kernel), kernel.end_ns);
    std::ranges::sort(ends_);
    for (size_t index = 1; index < ends_.size(); ++index) {
      ends_[index].second = std::max(ends_[index].second, ends_[index - 1].second);
    }
  }

  [[nodiscard]] Maybe<int64_t> Before(int64_t moment_ns) const {
    const auto after = std::ranges::lower_bound(ends_, moment_ns, {}, &Entry::first);
    return after == ends_.begin() ? Maybe<int64_t>() : std::prev(after)->second;
  }

 private:
  using Entry = std::pair<int64_t, int64_t>;
  std::vector<Entry> ends_;
};

Maybe<int64_t> Later(Maybe<int64_t> a, Maybe<int64_t> b) {
  return a && b ? std::max(*a, *b) : a ? a : b;
}

// Moves the start of each queued launch back to when it was ready, and returns which were moved.
std::vector<bool> TakeOutQueueing(const HostRank& rank, std::span<const Launch> launches,
                                  std::span<CallTime> times) {
  std::vector<bool> moved = FindQueued(times, launches);
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = launches[index];
    const Maybe<int64_t> ready_ns = rank.calls[launch.end_call - 1].compute.ready_ns;
    const RecordedSpan span = SpanOf(launch, times);
    // One that started before the compute stream came to it was issued from another stream.
    moved[index] = moved[index] && ready_ns && *ready_ns < *span.start_ns;
    if (moved[index]) times[launch.first_call] = {ready_ns, *span.end_ns - *ready_ns};
  }
  return moved;
}

void SetOverlaps(const HostRank& rank, std::span<const Launch> launches,
                 std::span<const CallTime> times, std::span<Call> calls) {
  // By launch: the rank cannot have come to the waits before it sooner than this.
  std::vector<Maybe<int64_t>> waits_from_ns(launches.size() + 1);
  for (const Launch& launch : launches) {
    Maybe<int64_t>& from_ns = waits_from_ns[launch.awaited_before];
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      from_ns = Later(from_ns, rank.calls[call].compute.busy_until_ns);
    }
    from_ns = Later(from_ns,
                    rank.calls[launches[launch.awaited_before - 1].end_call - 1].compute.wait_ns);
  }
  // Compute ends where the next launch is issued, and counts for one launch only.
  std::vector<int64_t> next_issue_ns(launches.size(), std::numeric_limits<int64_t>::max());
  for (size_t index = launches.size(); index-- > 1;) {
    next_issue_ns[index - 1] =
        SpanOf(launches[index], times).start_ns.value_or(next_issue_ns[index]);
  }
  Maybe<int64_t> now_ns;
  for (size_t index = 0; index < launches.size(); ++index) {
    const RecordedSpan span = SpanOf(launches[index], times);
    now_ns = Later(now_ns, span.start_ns);
    if (!span.start_ns || !waits_from_ns[index + 1]) continue;
    const int64_t end_ns = std::min(*waits_from_ns[index + 1], next_issue_ns[index]);
    if (end_ns <= *now_ns) continue;
    calls[launches[index].end_call - 1].overlap_ns = std::min(end_ns - *now_ns, kMaxDurationNs);
    now_ns = end_ns;
  }
}

}  // namespace

void MarkCompute(std::span<const ComputeKernel> kernels, HostRank& rank) {
  if (rank.timing != Timing::kKernels || kernels.empty()) return;
  const LastEnds launched(kernels, [](const ComputeKernel& kernel) {
    return kernel.launched_ns.value_or(kernel.start_ns);
  });
  const LastEnds started(kernels, [](const ComputeKernel& kernel) { return kernel.start_ns; });
  // The stream comes to what the host does once it has run all that was launched before.
  const auto reached_ns = [&](int64_t host_ns) { return Later(host_ns, launched.Before(host_ns)); };
  auto wait = rank.waits.begin();
  for (size_t index = 0; index < rank.calls.size(); ++index) {
    HostCall& call = rank.calls[index];
    call.compute.ready_ns = reached_ns(call.extent.start);
    if (call.time.start_ns) {
      call.compute.busy_until_ns =
          started.Before(*call.time.start_ns + *call.time.duration_ns - kStampErrorNs);
    }
    while (wait != rank.waits.end() && wait->extent.start <= call.extent.start) ++wait;
    if (wait == rank.waits.end() || call.facts.blocking) continue;
    if (index + 1 == rank.calls.size() ||
        wait->extent.start <= rank.calls[index + 1].extent.start) {
      call.compute.wait_ns = reached_ns(wait->extent.start);
    }
  }
}

void PlaceCompute(const HostRank& rank, Program& program) {
  std::vector<CallTime> times;
  for (const HostCall& call : rank.calls) times.push_back(call.time);
  const std::vector<Launch> launches = Launches(program);
  const std::vector<bool> moved = TakeOutQueueing(rank, launches, times);
  SetOverlaps(rank, launches, times, program.calls);

  const Maybe<int64_t> origin_ns =
      SpanOf({.end_call = static_cast<int32_t>(times.size())}, times).start_ns;
  const std::vector<Hold> holds = Holds(program.calls, times, launches, origin_ns);
  for (size_t index = 0; index < launches.size(); ++index) {
    if (!moved[index]) continue;
    program.calls[launches[index].first_call].compute_ns =
        std::min(holds[index].gap_ns.value_or(0), kMaxDurationNs);
  }
}

}  // namespace commreplay
