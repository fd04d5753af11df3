#include "report/run/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "report/summarise/view.h"
#include "trace/base/error.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/json/object_writer.h"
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

std::string ArgumentsOf(const MatchedTrace& matched, CallRef ref) {
  const Call& call = CallAt(matched.trace, ref);
  const Group& group = GroupOf(matched.trace, matched.trace.ranks[ref.rank_index], call);
  std::string json = fmt::format(R"("call":{},"operation":{})", ref.call,
                                 matched.operation_of[ref.rank_index][ref.call]);
  const auto add_number = [&](std::string_view key, auto number) {
    if (number) json += fmt::format(",\"{}\":{}", key, *number);
  };
  const auto add_text = [&](std::string_view key, std::string_view text) {
    if (!text.empty()) json += fmt::format(",\"{}\":{}", key, QuoteJson(text));
  };
  add_number("in_bytes", call.in_bytes);
  add_number("out_bytes", call.out_bytes);
  add_text("dtype", call.dtype == Dtype::kUnknown ? "" : Name(call.dtype));
  add_text("group", group.name);
  add_number("group_size", group.size);
  add_number("peer", PeerRank(group, call));
  add_number("step", call.step);
  add_text("blocks", Join(matched.trace.blocks.Path(call.block), " > "));
  return json;
}

class TimelineWriter {
 public:
  TimelineWriter(const MatchedTrace& matched, const std::string& path)
      : matched_(matched), file_(path) {}

  void AddRank(int32_t rank_index, const std::vector<Slice>& slices) {
    rank_ = matched_.trace.ranks[rank_index].rank;
    tracks_.clear();
    Add(fmt::format(R"("ph":"M","name":"process_name","args":{{"name":"rank {}"}})", rank_));
    for (const Slice& slice : slices) {
      const CallRef ref{rank_index, slice.call};
      const Call& call = CallAt(matched_.trace, ref);
      const int32_t track = FreeTrack(slice, call);
      Add(fmt::format(R"("tid":{},"ph":"X","name":"{}","ts":{},"dur":{},"args":{{{}}})", track,
                      Name(call.op), ExactMicroseconds(slice.start_ns),
                      ExactMicroseconds(slice.end_ns - slice.start_ns),
                      ArgumentsOf(matched_, ref)));
    }
  }

  void Finish() {
    file_.Write(pending_ + "\n]}\n");
    file_.Commit();
  }

 private:
  struct Track {
    int32_t id = 0;
    int64_t free_from_ns = 0;
  };

  // Perfetto drops slices that overlap on one track, as coalesced calls would.
  int32_t FreeTrack(const Slice& slice, const Call& call) {
    std::vector<Track>& tracks = tracks_[slice.stream];
    auto track = std::find_if(tracks.begin(), tracks.end(),
                              [&](const Track& one) { return one.free_from_ns <= slice.start_ns; });
    if (track == tracks.end()) {
      track = tracks.insert(track, {++last_track_id_});
      Add(fmt::format(R"("tid":{},"ph":"M","name":"thread_name","args":{{"name":"stream {}"}})",
                      track->id, call.stream.value_or(slice.stream)));
    }
    track->free_from_ns = slice.end_ns;
    return track->id;
  }

  void Add(std::string_view fields) {
    pending_ += fmt::format("{}\n{{\"pid\":{},{}}}", std::exchange(separator_, ","), rank_, fields);
    if (pending_.size() >= kWriteBytes) file_.Write(std::exchange(pending_, {}));
  }

  const MatchedTrace& matched_;
  OutputFile file_;
  std::string pending_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
  std::string_view separator_;
  int32_t rank_ = 0;
  std::map<int32_t, std::vector<Track>> tracks_;       // By stream.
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
