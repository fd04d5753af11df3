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

struct Stall {
  int64_t from_ns = 0;
  int64_t until_ns = 0;
};

// What the compute stream did about the calls that are awaited before one launch.
struct Awaited {
  Maybe<int64_t> released_ns;  // The last of their ends.
  Maybe<int64_t> reached_ns;   // If it never stalled, it came to the wait no sooner than this.
  std::vector<Stall> stalls;
};

// By launch, and one more for the end of the trace.
std::vector<Awaited> FindAwaited(const HostRank& rank, std::span<const Launch> launches) {
  std::vector<Awaited> before(launches.size() + 1);
  for (const Launch& launch : launches) {
    Awaited& awaited = before[launch.awaited_before];
    const Maybe<int64_t> wait_ns =
        rank.calls[launches[launch.awaited_before - 1].end_call - 1].compute.wait_ns;
    for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
      const HostCall& call = rank.calls[index];
      if (!call.time.start_ns || !call.compute.ready_ns) continue;
      const int64_t end_ns = *call.time.start_ns + *call.time.duration_ns;
      awaited.released_ns = Later(awaited.released_ns, end_ns);
      awaited.reached_ns = Later(awaited.reached_ns, Later(wait_ns, call.compute.busy_until_ns));
      // An idle stream was waiting, unless the host had yet to wait or to launch anything more.
      int64_t from_ns = call.compute.busy_until_ns.value_or(*call.time.start_ns);
      if (wait_ns) {
        from_ns =
            std::max(from_ns, std::min(*wait_ns, call.compute.next_launch_ns.value_or(*wait_ns)));
      }
      if (from_ns < end_ns - kStampErrorNs) awaited.stalls.push_back({from_ns, end_ns});
    }
  }
  return before;
}

int64_t StalledNs(std::vector<Stall> stalls, int64_t from_ns, int64_t until_ns) {
  std::ranges::sort(stalls, {}, &Stall::from_ns);
  int64_t total_ns = 0;
  for (const Stall& stall : stalls) {
    const int64_t end_ns = std::min(stall.until_ns, until_ns);
    total_ns += std::max<int64_t>(0, end_ns - std::max(stall.from_ns, from_ns));
    from_ns = std::max(from_ns, end_ns);
  }
  return total_ns;
}

void SetOverlaps(const HostRank& rank, std::span<const Launch> launches,
                 std::span<const CallTime> times, std::span<Call> calls) {
  const std::vector<Awaited> awaited_before = FindAwaited(rank, launches);
  // Compute ends where the next launch is issued, and counts for one launch only.
  std::vector<int64_t> next_issue_ns(launches.size(), std::numeric_limits<int64_t>::max());
  for (size_t index = launches.size(); index-- > 1;) {
    next_issue_ns[index - 1] =
        SpanOf(launches[index], times).start_ns.value_or(next_issue_ns[index]);
  }
  Maybe<int64_t> now_ns;
  for (size_t index = 0; index < launches.size(); ++index) {
    const Maybe<int64_t> issue_ns = SpanOf(launches[index], times).start_ns;
    const Awaited& awaited = awaited_before[index + 1];
    now_ns = Later(now_ns, issue_ns);
    if (!issue_ns || !awaited.released_ns) continue;
    const int64_t stalled_ns = StalledNs(awaited.stalls, *now_ns, next_issue_ns[index]);
    // After a stall, the next gap runs from the last end.
    const Maybe<int64_t> until_ns = stalled_ns > 0 ? awaited.released_ns : awaited.reached_ns;
    const int64_t end_ns = std::min(until_ns.value_or(*now_ns), next_issue_ns[index]);
    if (const int64_t overlap_ns = end_ns - *now_ns - stalled_ns; overlap_ns > 0) {
      calls[launches[index].end_call - 1].overlap_ns = std::min(overlap_ns, kMaxDurationNs);
    }
    now_ns = Later(now_ns, end_ns);
  }
}

}  // namespace

void MarkCompute(std::span<ComputeKernel> kernels, HostRank& rank) {
  if (rank.timing != Timing::kKernels || kernels.empty()) return;
  std::ranges::sort(kernels, {}, &ComputeKernel::start_ns);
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
      const int64_t end_ns = *call.time.start_ns + *call.time.duration_ns - kStampErrorNs;
      call.compute.busy_until_ns = started.Before(end_ns);
      const auto next = std::ranges::lower_bound(kernels, end_ns, {}, &ComputeKernel::start_ns);
      if (next != kernels.end()) call.compute.next_launch_ns = next->launched_ns;
    }
    while (wait != rank.waits.end() && wait->extent.start <= call.extent.start) ++wait;
    if (wait == rank.waits.end() || call.fields.blocking) continue;
    if (index + 1 == rank.calls.size() ||
        wait->extent.start <= rank.calls[index + 1].extent.start) {
      call.compute.wait_ns = reached_ns(wait->extent.start);
    }
  }
}

void StateCompute(const HostRank& rank, Program& program) {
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
