#include "trace/compute/infer.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/compute/play.h"
#include "trace/compute/serial_work.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

Maybe<int64_t> EndNs(const CallTime& time) {
  return time.start_ns && time.duration_ns ? *time.start_ns + *time.duration_ns : Maybe<int64_t>();
}

bool HasStart(const CallTime& time) { return time.start_ns.has_value(); }

bool HasLatencies(const RankTrace& rank) {
  return std::ranges::any_of(rank.times,
                             [](const CallTime& time) { return time.duration_ns.has_value(); });
}

// Follows the thread through the recording, launch by launch.
class Inference {
 public:
  Inference(const Program& program, std::span<const CallTime> times,
            std::span<const StatedCompute> stated, Maybe<int64_t> origin_ns)
      : program_(program),
        times_(times),
        stated_(stated),
        origin_ns_(origin_ns),
        now_ns_(origin_ns.value_or(0)),
        work_(times.empty() || (!origin_ns && !stated.empty()) ? WorkSource::kStated
                                                               : WorkSource::kInferred) {}

  InferredWork Run() && {
    const std::vector<Launch> launches = Launches(program_);
    std::vector<LaunchLists::Entry> waits;
    waits.reserve(launches.size());
    for (int32_t index = 0; index < std::ssize(launches); ++index) {
      waits.emplace_back(launches[index].awaited_before, index);
    }
    const LaunchLists awaited(static_cast<int32_t>(launches.size()) + 1, waits);
    for (int32_t index = 0; index <= std::ssize(launches); ++index) {
      bool knows_ends = true;
      for (const int32_t due : awaited[index]) knows_ends = Await(launches[due]) && knows_ends;
      if (index < std::ssize(launches)) Issue(launches[index], knows_ends);
    }
    for (const StatedCompute& tail : stated_) work_.Compute(tail.duration_ns);
    // Where all is stated, the recorded starts do not place the rank either.
    return {std::move(work_).Finish(), uses_starts_ ? origin_ns_ : Maybe<int64_t>()};
  }

 private:
  [[nodiscard]] CallTime TimeOf(int32_t call) const {
    return times_.empty() ? CallTime() : times_[call];
  }

  // Returns false if the launch was seen to start, but not to end.
  bool Await(const Launch& launch) {
    bool has_start = false;
    bool has_end = false;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      work_.Await(call);
      now_ns_ = std::max(now_ns_, EndNs(TimeOf(call)).value_or(now_ns_));
      has_start = has_start || HasStart(TimeOf(call));
      has_end = has_end || EndNs(TimeOf(call));
    }
    return has_end || !has_start;
  }

  void Issue(const Launch& launch, bool knows_ends) {
    const auto is_around = [&](const StatedCompute& compute) {
      return compute.before_call < launch.end_call + (compute.overlaps ? 1 : 0);
    };
    const std::span<const StatedCompute> around(stated_.begin(),
                                                std::ranges::find_if_not(stated_, is_around));
    stated_ = stated_.subspan(around.size());
    Maybe<int64_t> gap_ns;
    for (const StatedCompute& compute : around) {
      if (compute.overlaps) continue;
      gap_ns = std::min(gap_ns.value_or(0) + compute.duration_ns, kMaxDurationNs);
    }
    work_.EnterStep(program_.calls[launch.first_call].step);
    ComputeUpTo(launch, gap_ns, knows_ends);
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      work_.Issue(TimeOf(call).duration_ns.value_or(0));
    }
    for (const StatedCompute& compute : around) {
      if (!compute.overlaps) continue;
      for (const int32_t call : compute.after_calls) Await({call, call + 1});
      work_.Compute(compute.duration_ns);
      now_ns_ = std::min(now_ns_, kLatestStartNs) + compute.duration_ns;
    }
  }

  void ComputeUpTo(const Launch& launch, Maybe<int64_t> stated_ns, bool knows_ends) {
    Maybe<int64_t> start_ns;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      const Maybe<int64_t> own_ns = TimeOf(call).start_ns;
      if (own_ns) start_ns = std::min(*own_ns, start_ns.value_or(*own_ns));
    }
    const int64_t until_start_ns = std::max<int64_t>(0, start_ns.value_or(now_ns_) - now_ns_);
    if (stated_ns || knows_ends) {
      work_.Compute(std::min(stated_ns.value_or(until_start_ns), kMaxDurationNs));
    } else if (start_ns) {
      work_.HoldUntil(std::min(*start_ns - *origin_ns_, kMaxDurationNs));
    }
    uses_starts_ = uses_starts_ || (start_ns && !stated_ns);
    // Stated compute may end before the start, with the launch in its stream's queue.
    now_ns_ += std::min(stated_ns.value_or(until_start_ns), until_start_ns);
  }

  const Program& program_;
  std::span<const CallTime> times_;
  std::span<const StatedCompute> stated_;  // What is yet to run.
  Maybe<int64_t> origin_ns_;
  int64_t now_ns_;  // Where the thread stands in the recording.
  bool uses_starts_ = false;
  SerialWork work_;
};

// Gives the graph that infer(rank) returns to each rank that lacks one and `needs` it. Ranks with
// one program and equal times, or none, share it.
void GiveWork(Trace& trace, const auto& needs, const auto& infer) {
  std::map<int32_t, const RankTrace*> latest_by_program;
  for (RankTrace& rank : trace.ranks) {
    if (rank.work || !needs(rank)) continue;
    const RankTrace* latest = std::exchange(latest_by_program[rank.program], &rank);
    if (latest != nullptr && latest->times == rank.times) {
      rank.work = latest->work;
      rank.work_origin_ns = latest->work_origin_ns;
      continue;
    }
    InferredWork inferred = infer(rank);
    rank.work = static_cast<int32_t>(trace.work.size());
    rank.work_origin_ns = inferred.origin_ns;
    trace.work.push_back(std::move(inferred.graph));
  }
}

// Infers from a rank's calls alone, with all ranks starting at the trace's first call.
auto FromCallsAlone(const Trace& trace) {
  return [&trace, origin_ns = TraceStartNs(trace)](const RankTrace& rank) {
    return Inference(trace.programs[rank.program], rank.times, {}, origin_ns).Run();
  };
}

// The launches that start just as the one before them on their stream ends, with no wait between
// them. Such a start says when the stream fell free, not when the rank issued the launch.
int64_t CountQueued(const WorkGraph& graph, const Program& program) {
  constexpr int64_t kQueuedWithinNs = 50'000;  // A queued kernel follows within 2 to 20 us.
  const std::vector<Launch> launches = Launches(program);
  const std::vector<ActivityId> calls = CallActivities(graph);
  const std::vector<ActivityTime> times = PlayWork(graph, 0);
  std::vector<const Launch*> latest_on_stream(CountStreams(launches));
  int64_t queued = 0;
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    const Launch& launch = launches[index];
    const Launch* before = std::exchange(latest_on_stream[launch.stream], &launch);
    if (before == nullptr || before->awaited_before <= index) continue;
    const ActivityTime earlier = times[calls[before->end_call - 1]];
    const int64_t gap_ns = times[calls[launch.first_call]].start_ns - earlier.end_ns;
    if (earlier.end_ns > earlier.start_ns && std::abs(gap_ns) <= kQueuedWithinNs) ++queued;
  }
  return queued;
}

bool TakesTime(const WorkGraph& graph) {
  return std::ranges::any_of(graph.activities, [](const Activity& activity) {
    return activity.kind != WorkKind::kCall && activity.duration_ns > 0;
  });
}

// The step would be too short, and its calls would seem to bound it.
void RefusePartlyTimedCompute(const Trace& trace) {
  const int64_t untimed = trace.notes.Count(NoteId::kComputeWithoutDuration);
  if (untimed == 0 || std::ranges::none_of(trace.work, TakesTime)) return;
  throw Error(
      "the trace times only some of its compute, and {} of its nodes lack a duration, so it cannot "
      "be paced; give every node a duration_micros, or time the calls alone with --mode chained",
      untimed);
}

}  // namespace

// The origin is the rank's own, as a reader does not know how far the ranks' clocks differ.
InferredWork InferWork(const Program& program, std::span<const CallTime> times,
                       std::span<const StatedCompute> stated) {
  Maybe<int64_t> origin_ns;
  for (const CallTime& time : times) {
    if (time.start_ns) origin_ns = std::min(*time.start_ns, origin_ns.value_or(*time.start_ns));
  }
  for (const StatedCompute& lead : stated) {
    if (!origin_ns || lead.before_call > 0) break;
    origin_ns = std::max(*origin_ns - lead.duration_ns, -kMaxDurationNs);
  }
  return Inference(program, times, stated, origin_ns).Run();
}

void StateWork(std::span<const std::vector<StatedCompute>> by_program, Trace& trace) {
  GiveWork(
      trace, [&](const RankTrace& rank) { return !by_program[rank.program].empty(); },
      [&](const RankTrace& rank) {
        return InferWork(trace.programs[rank.program], rank.times, by_program[rank.program]);
      });
}

void InferMissingWork(Trace& trace) {
  GiveWork(
      trace, [](const RankTrace&) { return true; }, FromCallsAlone(trace));
}

void InferTimedWork(Trace& trace) {
  GiveWork(
      trace, [](const RankTrace& rank) { return std::ranges::any_of(rank.times, HasStart); },
      FromCallsAlone(trace));
}

void DropImpliedWork(Trace& trace) {
  const auto infer = FromCallsAlone(trace);
  std::map<std::pair<int32_t, int32_t>, const RankTrace*> latest_by_work;  // And by program.
  for (RankTrace& rank : trace.ranks) {
    if (!rank.work) continue;
    const WorkGraph& graph = trace.work[*rank.work];
    if (HasTimeline(graph.source) || (rank.times.empty() && TakesTime(graph))) continue;
    const RankTrace* latest = std::exchange(latest_by_work[{*rank.work, rank.program}], &rank);
    const bool is_like_latest = latest != nullptr && latest->times == rank.times;
    if (is_like_latest ? latest->work.has_value() : infer(rank).graph != graph) continue;
    rank.work = {};
    rank.work_origin_ns = {};
  }
  Compact(trace);
}

void ReplaceLatenciesWithGaps(Trace& trace) {
  if (std::ranges::none_of(trace.ranks, HasLatencies)) return;
  InferTimedWork(trace);
  for (RankTrace& rank : trace.ranks) {
    if (HasLatencies(rank)) rank.times = {};
  }
  trace.clock = Clock::kNone;
  trace.notes.Add(NoteId::kLatenciesDropped,
                  "Recorded latencies were dropped, since the job has changed; the compute "
                  "between calls was kept.");
}

void CautionOnPacing(const Trace& trace, Notes& notes) {
  RefusePartlyTimedCompute(trace);
  if (!TraceStartNs(trace) && std::ranges::none_of(trace.work, TakesTime)) {
    notes.Add(NoteId::kNothingToPace,
              "The trace holds neither start times nor compute gaps, so paced equals chained.");
    return;
  }
  // By graph and program: one of the ranks that have them, with its times if any has, and how many.
  std::map<std::pair<int32_t, int32_t>, std::pair<const RankTrace*, int64_t>> kinds;
  for (const RankTrace& rank : trace.ranks) {
    if (trace.work[*rank.work].source != WorkSource::kInferred) continue;
    auto& [model, ranks] = kinds[{*rank.work, rank.program}];
    if (ranks++ == 0 || model->times.empty()) model = &rank;
  }
  int64_t unawaited = 0;
  int64_t unended = 0;
  int64_t queued = 0;
  for (const auto& [key, kind] : kinds) {
    const auto [rank, ranks] = kind;
    const Program& program = trace.programs[rank->program];
    unawaited += ranks * std::ranges::count_if(program.calls, [](const Call& call) {
                   return call.stream && !call.wait_after;
                 });
    for (size_t call = 0; call + 1 < rank->times.size(); ++call) {
      if (rank->times[call].start_ns && !rank->times[call].duration_ns) unended += ranks;
    }
    queued += ranks * CountQueued(trace.work[*rank->work], program);
  }
  notes.Add(NoteId::kWaitsUnknown,
            "The trace does not say where compute waits for some calls. They keep their recorded "
            "starts, so step time and exposed time do not follow their speed.",
            unawaited);
  notes.Add(NoteId::kEndsUnknown,
            "The trace does not say when some calls ended, and so how much compute follows them. "
            "The next calls keep their recorded starts, so step time does not follow their speed.",
            unended);
  notes.Add(NoteId::kQueueingCountsAsCompute,
            "The trace does not say how long some calls were queued behind others. In paced mode "
            "that time counts as compute, so step time gains too little from faster calls.",
            queued);
}

}  // namespace commreplay
