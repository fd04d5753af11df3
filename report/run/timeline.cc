#include "report/run/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/summarise/view.h"
#include "trace/base/error.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/formats/read.h"
#include "trace/json/writer.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

constexpr size_t kWriteBytes = 1 << 20;

// Exact, so that a call that starts as another ends does not seem to overlap it.
std::string ExactMicroseconds(int64_t time_ns) {
  return fmt::format("{}.{:03}", time_ns / 1000, time_ns % 1000);
}

struct Slice {
  int32_t call = 0;
  int32_t stream = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

std::vector<Slice> SlicesOf(const Trace& trace, const Pass& pass, int32_t rank_index) {
  std::vector<Slice> slices;
  for (const Launch& launch : Launches(trace.programs[trace.ranks[rank_index].program])) {
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      const CallTime time = TimeOf(pass, {rank_index, call});
      if (!time.start_ns || !time.duration_ns) continue;
      const int64_t start_ns = std::max<int64_t>(0, *time.start_ns);
      slices.push_back({call, launch.stream, start_ns, start_ns + *time.duration_ns});
    }
  }
  std::stable_sort(slices.begin(), slices.end(),
                   [](const Slice& a, const Slice& b) { return a.start_ns < b.start_ns; });
  return slices;
}

void WriteArguments(const MatchedTrace& matched, CallRef ref, JsonWriter& json) {
  const Call& call = CallAt(matched.trace, ref);
  const Group& group = GroupOf(matched.trace, matched.trace.ranks[ref.rank_index], call);
  json.Key("args")
      .BeginObject()
      .Number("call", ref.call)
      .Number("operation", matched.operation_of[ref.rank_index][ref.call])
      .Number("in_bytes", call.in_bytes)
      .Number("out_bytes", call.out_bytes)
      .Text("dtype", call.dtype == Dtype::kUnknown ? "" : Name(call.dtype))
      .Text("group", group.name)
      .Number("group_size", group.size)
      .Number("peer", PeerRank(group, call))
      .Number("step", call.step)
      .Text("blocks", Join(matched.trace.blocks.Path(call.block), " > "))
      .End();
}

class TimelineWriter {
 public:
  TimelineWriter(const MatchedTrace& matched, const std::string& path)
      : matched_(matched), file_(path) {
    json_.BeginObject().Text("displayTimeUnit", "ns");
    json_.Key("otherData").BeginObject().Text("generator", kTimelineGenerator).End();
    json_.Key("traceEvents").BeginList(JsonLayout::kItemPerLine);
  }

  void AddRank(int32_t rank_index, const std::vector<Slice>& slices) {
    rank_ = matched_.trace.ranks[rank_index].rank;
    tracks_.clear();
    AddName({}, "process_name", fmt::format("rank {}", rank_));
    for (const Slice& slice : slices) {
      const CallRef ref{rank_index, slice.call};
      const Call& call = CallAt(matched_.trace, ref);
      BeginEvent(FreeTrack(slice, call), "X", Name(call.op));
      json_.Key("ts").Literal(ExactMicroseconds(slice.start_ns));
      json_.Key("dur").Literal(ExactMicroseconds(slice.end_ns - slice.start_ns));
      WriteArguments(matched_, ref, json_);
      json_.End();
    }
  }

  void Finish() {
    file_.Write(json_.End().End().Take());
    file_.Commit();
  }

 private:
  struct Tracks {
    std::set<int32_t> free;
    std::multimap<int64_t, int32_t> busy;  // By the end of their last slice.
  };

  // Perfetto drops slices that overlap on one track, as coalesced calls would.
  int32_t FreeTrack(const Slice& slice, const Call& call) {
    Tracks& tracks = tracks_[slice.stream];
    while (!tracks.busy.empty() && tracks.busy.begin()->first <= slice.start_ns) {
      tracks.free.insert(tracks.busy.extract(tracks.busy.begin()).mapped());
    }
    if (tracks.free.empty()) {
      tracks.free.insert(++last_track_id_);
      AddName(last_track_id_, "thread_name",
              fmt::format("stream {}", call.stream.value_or(slice.stream)));
    }
    const int32_t track = tracks.free.extract(tracks.free.begin()).value();
    tracks.busy.emplace(slice.end_ns, track);
    return track;
  }

  void BeginEvent(Maybe<int32_t> track, std::string_view phase, std::string_view name) {
    if (json_.size_bytes() >= kWriteBytes) file_.Write(json_.Take());
    json_.BeginObject().Number("pid", rank_).Number("tid", track);
    json_.Text("ph", phase).Text("name", name);
  }

  void AddName(Maybe<int32_t> track, std::string_view of_what, std::string_view name) {
    BeginEvent(track, "M", of_what);
    json_.Key("args").BeginObject().Text("name", name).End().End();
  }

  const MatchedTrace& matched_;
  OutputFile file_;
  JsonWriter json_;
  int32_t rank_ = 0;
  std::map<int32_t, Tracks> tracks_;                   // By stream.
  int32_t last_track_id_ = matched_.trace.world_size;  // No track shares a process's id.
};

}  // namespace

int64_t WriteTimeline(const MatchedTrace& matched, const Timings& timings, Maybe<int32_t> only_rank,
                      const std::string& path) {
  const RankRange ranks = RanksShown(matched.trace, only_rank);
  TimelineWriter writer(matched, path);
  int64_t calls = 0;
  int64_t written = 0;
  for (int32_t index = ranks.begin; index < ranks.end; ++index) {
    const std::vector<Slice> slices =
        SlicesOf(matched.trace, PassesOrUntimed(timings).back(), index);
    writer.AddRank(index, slices);
    calls += std::ssize(matched.operation_of[index]);
    written += std::ssize(slices);
  }
  if (written == 0) {
    throw Error("{}: no call has a start and a latency to draw; {}", path,
                timings.source == Source::kRecorded
                    ? "simulate or replay the trace to get a timeline"
                    : "a timeline needs a completed pass in which each call was timed");
  }
  writer.Finish();
  return calls - written;
}

}  // namespace commreplay
