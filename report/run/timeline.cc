#include "report/run/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "report/run/trace_events.h"
#include "report/summarise/view.h"
#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/compute/played_pass.h"
#include "trace/compute/steps.h"
#include "trace/launch.h"
#include "trace/match/unfold.h"

namespace commreplay {
namespace {

// A call, other work, or a step.
struct Slice {
  ActivityTime time;
  Maybe<int32_t> call;
  int32_t stream = 0;                  // Of a call.
  const Activity* activity = nullptr;  // Where the rank's work is drawn.
  Maybe<int32_t> step;
};

ActivityTime Shifted(ActivityTime time, int64_t by_ns) {
  const int64_t start_ns = std::max<int64_t>(0, time.start_ns + by_ns);
  return {start_ns, start_ns + time.end_ns - time.start_ns};
}

// A recording's pass counts from its first call, and its work from its first activity.
int64_t FirstCallAfterWorkNs(const Trace& trace) {
  Maybe<int64_t> origin_ns;
  Maybe<int64_t> first_call_ns;
  const auto lower = [](Maybe<int64_t>& least_ns, Maybe<int64_t> time_ns) {
    if (time_ns) least_ns = std::min(*time_ns, least_ns.value_or(*time_ns));
  };
  for (const RankTrace& rank : trace.ranks) {
    lower(origin_ns, rank.work_origin_ns);
    for (const CallTime& time : rank.times) lower(first_call_ns, time.start_ns);
  }
  return origin_ns && first_call_ns ? *first_call_ns - *origin_ns : 0;
}

// Evenly spaced, and at least one if any can be played.
std::vector<int32_t> RanksWithinLimit(const PlayedPass& played, const std::vector<int32_t>& ranks,
                                      int64_t most_activities) {
  for (size_t stride = 1;; ++stride) {
    std::vector<int32_t> kept;
    int64_t activities = 0;
    for (size_t index = 0; index < ranks.size(); index += stride) {
      kept.push_back(ranks[index]);
      activities += std::ssize(played.GraphOf(ranks[index]).activities);
    }
    if (activities <= most_activities || kept.size() == 1) return kept;
  }
}

std::vector<Slice> CallSlices(const Trace& trace, const Pass& pass, int32_t rank_index,
                              int64_t shift_ns) {
  std::vector<Slice> slices;
  for (const Launch& launch : Launches(trace.programs[trace.ranks[rank_index].program])) {
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      const CallTime time = TimeOf(pass, {rank_index, call});
      if (!time.start_ns || !time.duration_ns) continue;
      slices.push_back({Shifted({*time.start_ns, *time.start_ns + *time.duration_ns}, shift_ns),
                        call, launch.stream});
    }
  }
  return slices;
}

// `slices` holds the rank's calls.
void AddWork(const PlayedPass& played, int32_t rank_index, int64_t shift_ns,
             std::vector<Slice>& slices) {
  const WorkGraph& graph = played.GraphOf(rank_index);
  const std::vector<ActivityId> calls = CallActivities(graph);
  for (Slice& slice : slices) slice.activity = &graph.activities[calls[*slice.call]];
  const std::vector<ActivityTime> times = played.Play(rank_index);
  for (size_t id = 0; id < times.size(); ++id) {
    const Activity& activity = graph.activities[id];
    // One that takes no time only joins others.
    if (activity.kind == WorkKind::kCall || activity.duration_ns == 0) continue;
    slices.push_back({.time = Shifted(times[id], shift_ns), .activity = &activity});
  }
  if (played.trace().coverage.partial_steps) return;
  for (const StepTime& step : DeviceSteps(graph, times)) {
    slices.push_back({.time = Shifted({step.start_ns, step.end_ns}, shift_ns), .step = step.step});
  }
}

// `graph` is that of the slice's activity, if it has one.
void WriteCall(const MatchedTrace& matched, int32_t rank_index, int64_t operation,
               const WorkGraph* graph, const Slice& slice, TraceEventWriter& writer) {
  const Call& call = CallAt(matched.trace, {rank_index, *slice.call});
  const Group& group = GroupOf(matched.trace, matched.trace.ranks[rank_index], call);
  // Only a profile's graph knows more of a call's lane than the call does.
  std::string track = fmt::format("stream {}", call.stream.value_or(slice.stream));
  if (graph != nullptr && graph->source >= WorkSource::kCpuProfile &&
      !graph->lanes[slice.activity->lane].empty()) {
    track = graph->lanes[slice.activity->lane];
  }
  writer.AddSlice(track, Name(WorkKind::kCall), Name(call.op), slice.time, [&](JsonWriter& json) {
    json.Number("call", *slice.call)
        .Number("operation", operation)
        .Number("in_bytes", call.in_bytes)
        .Number("out_bytes", call.out_bytes)
        .Text("dtype", call.dtype == Dtype::kUnknown ? "" : Name(call.dtype))
        .Text("group", group.name)
        .Number("group_size", group.size)
        .Number("peer", PeerRank(group, call))
        .Number("step", call.step)
        .Text("blocks", Join(matched.trace.blocks.Path(call.block), " > "));
    if (graph != nullptr) json.Text("call_site", graph->labels[slice.activity->label]);
  });
}

void WriteActivity(const WorkGraph& graph, const Slice& slice, TraceEventWriter& writer) {
  const Activity& activity = *slice.activity;
  const std::string_view kind =
      graph.source == WorkSource::kInferred && activity.kind == WorkKind::kCompute
          ? "between calls"
          : Name(activity.kind);
  const auto or_kind = [&](std::string_view name) { return name.empty() ? kind : name; };
  writer.AddSlice(or_kind(graph.lanes[activity.lane]), Name(activity.kind),
                  or_kind(graph.labels[activity.label]), slice.time,
                  [&](JsonWriter& json) { json.Number("step", activity.step); });
}

void WriteRank(const MatchedTrace& matched, const OperationNumbers& operations, int32_t rank_index,
               const WorkGraph* graph, std::vector<Slice> slices, TraceEventWriter& writer) {
  std::ranges::stable_sort(slices, {}, [](const Slice& slice) { return slice.time.start_ns; });
  writer.BeginRank(matched.trace.ranks[rank_index].rank);
  for (const Slice& slice : slices) {
    if (slice.call) {
      WriteCall(matched, rank_index, operations.Of({rank_index, *slice.call}), graph, slice,
                writer);
    } else if (slice.activity != nullptr) {
      WriteActivity(*graph, slice, writer);
    } else {
      writer.AddSlice("steps", "step", fmt::format("step {}", *slice.step), slice.time,
                      [&](JsonWriter& json) { json.Number("step", slice.step); });
    }
  }
}

}  // namespace

TimelineOmissions WriteTimeline(const MatchedTrace& matched, const Timings& timings,
                                Maybe<int32_t> only_rank, const std::string& path,
                                int64_t most_activities) {
  const Trace& trace = matched.trace;
  const RankRange ranks = RanksShown(trace, only_rank);
  const Pass& pass = PassesOrUntimed(timings).back();
  const bool is_recorded = timings.source == Source::kRecorded;
  const PlayedPass played = is_recorded ? PlayedPass(trace) : PlayedPass(trace, pass);
  std::vector<int32_t> playable;
  for (int32_t index = ranks.begin; index < ranks.end; ++index) {
    if ((is_recorded || timings.mode == Mode::kPaced) && played.CanPlay(index)) {
      playable.push_back(index);
    }
  }
  const std::vector<int32_t> with_work = RanksWithinLimit(played, playable, most_activities);
  const int64_t lead_ns = is_recorded && !playable.empty() ? FirstCallAfterWorkNs(trace) : 0;

  const OperationNumbers operations(matched);
  TraceEventWriter writer(path, trace.world_size);
  int64_t calls = 0;
  int64_t written = 0;
  for (int32_t index = ranks.begin; index < ranks.end; ++index) {
    std::vector<Slice> slices = CallSlices(trace, pass, index, std::max<int64_t>(0, lead_ns));
    calls += std::ssize(matched.operation_of[index]);
    written += std::ssize(slices);
    const WorkGraph* graph = nullptr;
    if (std::ranges::binary_search(with_work, index)) {
      graph = &played.GraphOf(index);
      AddWork(played, index, std::max<int64_t>(0, -lead_ns), slices);
    }
    WriteRank(matched, operations, index, graph, std::move(slices), writer);
  }
  if (written == 0) {
    throw Error("{}: no call has a start and a latency to draw; {}", path,
                is_recorded ? "simulate or replay the trace to get a timeline"
                            : "a timeline needs a completed pass in which each call was timed");
  }
  writer.Finish();
  return {calls - written, static_cast<int32_t>(playable.size() - with_work.size())};
}

}  // namespace commreplay
