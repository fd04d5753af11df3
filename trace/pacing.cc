#include "trace/pacing.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

// A queued kernel starts 2 to 20 us after the one before it has ended.
constexpr int64_t kQueuedWithinNs = 50'000;

Maybe<int64_t> Stated(Maybe<int64_t> Call::*field, std::span<const Call> calls,
                      const Launch& launch) {
  Maybe<int64_t> total_ns;
  for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
    if (const Maybe<int64_t> ns = calls[index].*field) {
      total_ns = std::min(total_ns.value_or(0) + *ns, kMaxDurationNs);
    }
  }
  return total_ns;
}

}  // namespace

Maybe<int64_t> TraceStartNs(const Trace& trace) {
  Maybe<int64_t> start_ns;
  for (const RankTrace& rank : trace.ranks) {
    for (const CallTime& time : rank.times) {
      if (time.start_ns) start_ns = std::min(*time.start_ns, start_ns.value_or(*time.start_ns));
    }
  }
  return start_ns;
}

Maybe<int64_t> PacingOriginNs(const Trace& trace) {
  Maybe<int64_t> origin_ns = TraceStartNs(trace);
  for (const RankTrace& rank : trace.ranks) {
    if (rank.times.empty() || !rank.times.front().start_ns) continue;
    const int64_t lead_ns = CallsOf(trace, rank).front().compute_ns.value_or(0);
    origin_ns = std::min(*origin_ns, *rank.times.front().start_ns - lead_ns);
  }
  return origin_ns;
}

RecordedSpan SpanOf(const Launch& launch, std::span<const CallTime> times) {
  RecordedSpan span;
  if (times.empty()) return span;
  for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
    const CallTime& time = times[index];
    if (!time.start_ns) continue;
    span.start_ns = std::min(*time.start_ns, span.start_ns.value_or(*time.start_ns));
    if (!time.duration_ns) continue;
    const int64_t end_ns = *time.start_ns + *time.duration_ns;
    span.end_ns = std::max(end_ns, span.end_ns.value_or(end_ns));
  }
  return span;
}

std::vector<Hold> Holds(std::span<const Call> calls, std::span<const CallTime> times,
                        std::span<const Launch> launches, Maybe<int64_t> origin_ns) {
  std::vector<Hold> holds(launches.size());
  // For each launch, when the last of those that it waits for ended, and whether one is untimed.
  std::vector<int64_t> released_ns(launches.size() + 1, 0);
  std::vector<bool> release_unknown(launches.size() + 1, false);
  int64_t free_ns = 0;
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = launches[index];
    Hold& hold = holds[index];
    hold.gap_ns = Stated(&Call::compute_ns, calls, launch);
    hold.overlap_ns = Stated(&Call::overlap_ns, calls, launch).value_or(0);
    if (times.empty()) continue;

    const RecordedSpan recorded = SpanOf(launch, times);
    free_ns = std::max(free_ns, released_ns[index]);
    if (recorded.start_ns) {
      hold.due_ns = *recorded.start_ns - *origin_ns;
      const int64_t until_start_ns = std::max<int64_t>(0, *hold.due_ns - free_ns);
      if (!hold.gap_ns && !release_unknown[index]) hold.gap_ns = until_start_ns;
      // A stated gap may end before the start, with the launch in its stream's queue.
      free_ns += std::min(hold.gap_ns.value_or(until_start_ns), until_start_ns);
    }
    free_ns += hold.overlap_ns;
    if (recorded.end_ns) {
      int64_t& released = released_ns[launch.awaited_before];
      released = std::max(released, *recorded.end_ns - *origin_ns);
    } else if (recorded.start_ns) {
      release_unknown[launch.awaited_before] = true;
    }
  }
  return holds;
}

std::vector<bool> FindQueued(std::span<const CallTime> times, std::span<const Launch> launches) {
  std::vector<bool> queued(launches.size());
  std::vector<const Launch*> latest_on_stream(launches.size());
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    const Maybe<int64_t> start_ns = SpanOf(launches[index], times).start_ns;
    if (!start_ns) continue;
    const Launch* before =
        std::exchange(latest_on_stream[launches[index].stream], &launches[index]);
    if (before == nullptr || before->awaited_before <= index) continue;
    const Maybe<int64_t> end_ns = SpanOf(*before, times).end_ns;
    queued[index] = end_ns && std::abs(*start_ns - *end_ns) <= kQueuedWithinNs;
  }
  return queued;
}

void CautionOnQueued(const Trace& trace, Notes& notes) {
  int64_t unstated = 0;
  for (const RankTrace& rank : trace.ranks) {
    if (rank.times.empty()) continue;
    const std::vector<Launch> launches = Launches(trace.programs[rank.program]);
    const std::vector<bool> queued = FindQueued(rank.times, launches);
    for (size_t index = 0; index < launches.size(); ++index) {
      if (queued[index] && !Stated(&Call::compute_ns, CallsOf(trace, rank), launches[index])) {
        ++unstated;
      }
    }
  }
  notes.Add(NoteId::kQueueingCountsAsCompute,
            "The trace does not say how long some calls were queued behind others. In paced mode "
            "that time counts as compute, so step time gains too little from faster calls.",
            unstated);
}

void CautionOnPacing(const Trace& trace, Notes& notes) {
  bool has_gaps = TraceStartNs(trace).has_value();
  int64_t unawaited = 0;
  int64_t unended = 0;
  for (const RankTrace& rank : trace.ranks) {
    const std::span<const Call> calls = CallsOf(trace, rank);
    for (const Call& call : calls) {
      has_gaps = has_gaps || call.compute_ns || call.overlap_ns;
      if (call.stream && !call.wait_after) ++unawaited;
    }
    for (size_t next = 1; next < rank.times.size(); ++next) {
      const CallTime& time = rank.times[next - 1];
      if (time.start_ns && !time.duration_ns && !calls[next].compute_ns) ++unended;
    }
  }
  if (!has_gaps) {
    notes.Add(NoteId::kNothingToPace,
              "The trace holds neither start times nor compute gaps, so paced equals chained.");
    return;
  }
  notes.Add(NoteId::kWaitsUnknown,
            "The trace does not say where compute waits for some calls. They keep their recorded "
            "starts, so step time and exposed time do not follow their speed.",
            unawaited);
  notes.Add(NoteId::kEndsUnknown,
            "The trace does not say when some calls ended, and so how much compute follows them. "
            "The next calls keep their recorded starts, so step time does not follow their speed.",
            unended);
  CautionOnQueued(trace, notes);
}

}  // namespace commreplay
