#include <cmath>
#include <set>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/format.h"
#include "trace/formats/xla/join.h"
#include "trace/json/records.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

using xla::Profile;
using xla::Track;

// A process or a thread: (pid, tid), where a process has no tid.
using TrackId = std::pair<int64_t, std::optional<int64_t>>;

bool Recognize(const InputFile& file) {
  const std::string_view head = file.head();
  return HasLeadingJsonKey(head, {"traceEvents"}) &&
         (Contains(head, "\"highres-ticks\"") || Contains(head, "/device:TPU:") ||
          Contains(head, "/device:GPU:") || Contains(head, "\"/host:CPU\""));
}

int64_t Nanoseconds(JsonValue microseconds, double most_ns) {
  const double time_ns = microseconds.Real() * 1000;
  if (time_ns < 0 || time_ns > most_ns) microseconds.Refuse("a possible time");
  return std::llround(time_ns);
}

class JsonReader {
 public:
  Profile Read(const InputFile& file, bool salvage) {
    Profile profile = ReadOnce(file, salvage);
    // Names come before the events that they name, unless a tool has sorted the file.
    return named_late_ ? ReadOnce(file, salvage) : profile;
  }

 private:
  Profile ReadOnce(const InputFile& file, bool salvage) {
    constexpr int64_t kMostEventsThatJaxWrites = 1'000'000;
    xla::ProfileBuilder builder;
    int64_t events = 0;
    tracks_.clear();
    process_of_device_.clear();
    const auto on_record = [&](JsonValue record) {
      const std::string_view phase = record["ph"].IfString();
      if (phase == "M") AddName(record);
      if (phase != "X") return;
      ++events;
      const Track& track = TrackOf(record);
      if (track.kind != xla::TrackKind::kOther) builder.AddEvent(track, EventOf(record));
    };
    const Notes notes = ReadJsonRecords(
        file, {.array_key = "traceEvents", .salvage = salvage, .on_record = on_record});
    Profile profile = std::move(builder).Finish();
    profile.notes.Merge(notes);
    profile.notes.Add(NoteId::kEventLimitReached,
                      "JAX stops a trace.json.gz at a million events, so calls may be missing; the "
                      "xplane.pb beside it has them all.",
                      events >= kMostEventsThatJaxWrites ? 1 : 0);
    return profile;
  }

  void AddName(JsonValue record) {
    const std::string_view kind = record["name"].IfString();
    if (kind != "process_name" && kind != "thread_name") return;
    TrackId id{record["pid"].Integer(), std::nullopt};
    if (kind == "thread_name") id.second = record["tid"].Integer();
    names_[id] = record["args"]["name"].String();
    const auto used = tracks_.lower_bound(id);
    named_late_ = named_late_ || (used != tracks_.end() && used->first.first == id.first);
  }

  const Track& TrackOf(JsonValue record) {
    const TrackId id{record["pid"].Integer(), record["tid"].IfInteger().value_or(0)};
    const auto [entry, is_new] = tracks_.try_emplace(id);
    Track& track = entry->second;
    if (!is_new) return track;
    track = xla::ClassifyTrack(names_[{id.first, std::nullopt}], names_[id]);
    track.thread = static_cast<int32_t>(tracks_.size());
    if (track.kind != xla::TrackKind::kOther && track.kind != xla::TrackKind::kHost &&
        process_of_device_.try_emplace(track.device, id.first).first->second != id.first) {
      throw Error("two processes have a device {}; give each host's own file", track.device);
    }
    return track;
  }

  static xla::Event EventOf(JsonValue record) {
    xla::Event event{.name = record["name"].IfString(),
                     .start_ns = Nanoseconds(record["ts"], 0x1p62)};
    if (const JsonValue duration = record["dur"]) {
      event.duration_ns = Nanoseconds(duration, kMaxDurationNs);
    }
    for (const JsonValue stat : record["args"]) {
      if (stat.is_string()) event.SetStat(stat.key(), stat.String());
      if (const Maybe<int64_t> number = stat.IfInteger()) event.SetStat(stat.key(), *number);
    }
    return event;
  }

  std::map<TrackId, std::string> names_;
  std::map<TrackId, Track> tracks_;
  std::map<int32_t, int64_t> process_of_device_;
  bool named_late_ = false;
};

Profile Parse(const InputFile& file, const ReadOptions& options) {
  Profile profile = JsonReader().Read(file, options.salvage);
  profile.path = file.path();
  return profile;
}

}  // namespace

Format XlaJsonFormat() {
  return MakeFormat<Parse, xla::JoinProfiles>(
      "xla-json", Recognize,
      "Give the xplane.pb that JAX writes beside the trace.json.gz; it holds the programs' HLO.");
}

}  // namespace commreplay
