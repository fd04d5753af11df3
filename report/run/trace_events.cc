#include "report/run/trace_events.h"

#include <fmt/core.h>

#include "trace/formats/read.h"

namespace commreplay {
namespace {

constexpr size_t kWriteBytes = 1 << 20;

// Exact, so that a slice that starts as another ends does not seem to overlap it.
std::string ExactMicroseconds(int64_t time_ns) {
  return fmt::format("{}.{:03}", time_ns / 1000, time_ns % 1000);
}

}  // namespace

TraceEventWriter::TraceEventWriter(const std::string& path, int32_t world_size)
    : file_(path), last_track_id_(world_size) {
  json_.BeginObject().Text("displayTimeUnit", "ns");
  // By this the readers tell the file from a profile.
  json_.Key("otherData").BeginObject().Text("generator", kTimelineGenerator).End();
  json_.Key("traceEvents").BeginList(JsonLayout::kItemPerLine);
}

void TraceEventWriter::BeginRank(int32_t rank) {
  rank_ = rank;
  tracks_.clear();
  AddName({}, "process_name", fmt::format("rank {}", rank_));
}

void TraceEventWriter::AddSlice(std::string_view track, std::string_view category,
                                std::string_view name, ActivityTime time,
                                const std::function<void(JsonWriter&)>& add_arguments) {
  BeginEvent(FreeTrack(track, time), "X", name);
  json_.Text("cat", category);
  json_.Key("ts").Literal(ExactMicroseconds(time.start_ns));
  json_.Key("dur").Literal(ExactMicroseconds(time.end_ns - time.start_ns));
  add_arguments(json_.Key("args").BeginObject());
  json_.End().End();
}

void TraceEventWriter::Finish() {
  file_.Write(json_.End().End().Take());
  file_.Commit();
}

// Perfetto drops slices that overlap on one track, as coalesced calls would.
int32_t TraceEventWriter::FreeTrack(std::string_view name, ActivityTime time) {
  Tracks& tracks = tracks_[std::string(name)];
  while (!tracks.busy.empty() && tracks.busy.begin()->first <= time.start_ns) {
    tracks.free.insert(tracks.busy.extract(tracks.busy.begin()).mapped());
  }
  if (tracks.free.empty()) {
    tracks.free.insert(++last_track_id_);
    AddName(last_track_id_, "thread_name", name);
  }
  const int32_t track = tracks.free.extract(tracks.free.begin()).value();
  tracks.busy.emplace(time.end_ns, track);
  return track;
}

void TraceEventWriter::BeginEvent(Maybe<int32_t> track, std::string_view phase,
                                  std::string_view name) {
  if (json_.size_bytes() >= kWriteBytes) file_.Write(json_.Take());
  json_.BeginObject().Number("pid", rank_).Number("tid", track);
  json_.Text("ph", phase).Text("name", name);
}

void TraceEventWriter::AddName(Maybe<int32_t> track, std::string_view of_what,
                               std::string_view name) {
  BeginEvent(track, "M", of_what);
  json_.Key("args").BeginObject().Text("name", name).End().End();
}

}  // namespace commreplay
