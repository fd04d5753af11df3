#include <unordered_map>

#include "proto/xplane.pb.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/delimited.h"
#include "trace/formats/common/format.h"
#include "trace/formats/xla/join.h"

namespace commreplay {
namespace {

using xla::Profile;
namespace wire = xla::wire;

// Tags of the file's fields: planes, errors, warnings and host names.
constexpr char kPlaneTag = 0x0A;
constexpr std::string_view kTags = "\x0A\x12\x1A\x22";

// A plane starts with its id, if that is not 0, and then its name.
std::string_view NameOfPlane(std::string_view plane) {
  constexpr size_t kMostBytesBeforeName = 22;  // Two tags and two varints.
  const size_t tag = plane.substr(0, kMostBytesBeforeName).find('\x12');
  for (size_t at = tag; at < kMostBytesBeforeName; at = plane.find('\x12', at + 1)) {
    std::string_view rest = plane.substr(at + 1);
    const std::string_view name = TakeDelimited(rest).value_or("");
    if (name.starts_with('/') || name == "Task Environment" || name == "Host CPUs") return name;
  }
  return {};
}

// The format has no signature; the file's name claims one too damaged to recognise.
bool Recognize(const InputFile& file) {
  return (file.head().starts_with(kPlaneTag) && !NameOfPlane(file.head()).empty()) ||
         file.path().ends_with(".xplane.pb");
}

std::vector<std::string_view> SplitPlanes(std::string_view bytes, bool salvage, Notes& notes) {
  if (bytes.empty()) throw Error("is empty");
  std::vector<std::string_view> planes;
  for (std::string_view rest = bytes; !rest.empty();) {
    const size_t offset = bytes.size() - rest.size();
    const char tag = rest.front();
    rest.remove_prefix(1);
    if (kTags.find(tag) == std::string_view::npos) {
      throw Error("offset {}: this is not a plane; the file is damaged", offset);
    }
    const std::optional<std::string_view> field = TakeDelimited(rest);
    if (!field && !salvage) {
      throw Error("offset {}: the file ends inside a plane; --salvage keeps the whole ones",
                  offset);
    }
    if (!field) {
      notes.Add(NoteId::kFileCut, "A file ends inside a plane; the planes before it were read.");
      break;
    }
    if (tag == kPlaneTag) planes.push_back(*field);
    if (tag == kTags[1] || tag == kTags[2]) {
      notes.Add(NoteId::kProfilerWarning, "The profiler says: " + Printable(field->substr(0, 300)));
    }
  }
  return planes;
}

// A plane, with the tables that its events refer to.
class PlaneReader {
 public:
  explicit PlaneReader(std::string_view bytes) {
    if (!Decode(bytes, plane_)) throw Error("it is damaged");
    for (const wire::StatKindEntry& entry : plane_.stat_kinds()) {
      stat_names_[entry.id()] = entry.kind().name();
    }
  }

  // Each program is an event kind named "jit_step(15)", where 15 is the events' program_id.
  void ReadModules(xla::ProfileBuilder& builder) const {
    for (const wire::EventKindEntry& entry : plane_.event_kinds()) {
      const std::string_view name = entry.kind().name();
      const std::string digits(name.substr(name.rfind('(') + 1));
      const auto program_id = static_cast<int64_t>(std::strtoull(digits.c_str(), nullptr, 10));
      for (const wire::Stat& stat : entry.kind().stats()) {
        if (StatName(stat.kind()) != "Hlo Proto") continue;
        builder.AddModule(program_id, xla::DecodeModule(stat.bytes_value()));
      }
    }
  }

  [[nodiscard]] int64_t StartOfProfileNs() const {
    for (const wire::Stat& stat : plane_.stats()) {
      if (StatName(stat.kind()) == "profile_start_time") return PossibleTime(Number(stat));
    }
    return 0;
  }

  // Returns whether any line's origin is a Unix time, rather than counted from the profile's start.
  bool ReadEvents(xla::ProfileBuilder& builder) const {
    constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
    const std::unordered_map<int64_t, xla::Event> kinds = EventKinds();
    bool is_absolute = false;
    wire::Line line;
    int32_t lines = 0;
    for (const std::string_view bytes : plane_.lines()) {
      if (!Decode(bytes, line)) throw Error("a line is damaged");
      xla::Track track = xla::ClassifyTrack(plane_.name(), line.name());
      track.thread = lines++;
      if (track.kind == xla::TrackKind::kOther) continue;
      is_absolute = is_absolute || line.origin_ns() > kYear2001Ns;
      for (const wire::Event& recorded : line.events()) {
        const auto kind = kinds.find(recorded.kind());
        if (kind == kinds.end()) throw Error("there is no event metadata {}", recorded.kind());
        xla::Event event = kind->second;
        event.start_ns = PossibleTime(line.origin_ns()) + recorded.offset_ps() / 1000;
        event.duration_ns = (recorded.duration_ps() / 500 + 1) / 2;
        for (const wire::Stat& stat : recorded.stats()) SetStat(stat, event);
        builder.AddEvent(track, event);
      }
    }
    return is_absolute;
  }

 private:
  static int64_t PossibleTime(int64_t time_ns) {
    constexpr int64_t kLimitNs = 4'000'000'000'000'000'000;  // Two of these still add up.
    if (time_ns < -kLimitNs || time_ns > kLimitNs) throw Error("a time is impossible");
    return time_ns;
  }

  static int64_t Number(const wire::Stat& stat) {
    return stat.has_int64_value() ? stat.int64_value() : static_cast<int64_t>(stat.uint64_value());
  }

  [[nodiscard]] std::string_view StatName(int64_t kind) const {
    const auto found = stat_names_.find(kind);
    return found == stat_names_.end() ? std::string_view() : found->second;
  }

  void SetStat(const wire::Stat& stat, xla::Event& event) const {
    const std::string_view key = StatName(stat.kind());
    if (stat.has_int64_value() || stat.has_uint64_value()) event.SetStat(key, Number(stat));
    if (stat.has_string_value()) event.SetStat(key, stat.string_value());
    if (stat.has_name_of_kind()) event.SetStat(key, StatName(stat.name_of_kind()));
  }

  // What all events of a kind share. On a TPU the kind's name is the instruction's HLO text.
  [[nodiscard]] std::unordered_map<int64_t, xla::Event> EventKinds() const {
    std::unordered_map<int64_t, xla::Event> kinds;
    for (const wire::EventKindEntry& entry : plane_.event_kinds()) {
      xla::Event& event = kinds[entry.id()];
      event.name = entry.kind().name();
      if (const size_t equals = event.name.find(" = "); equals != std::string_view::npos) {
        event.hlo_text = event.name;
        event.name = event.name.substr(0, equals);
        if (event.name.starts_with('%')) event.name.remove_prefix(1);
      }
      for (const wire::Stat& stat : entry.kind().stats()) SetStat(stat, event);
    }
    return kinds;
  }

  wire::Plane plane_;
  std::unordered_map<int64_t, std::string_view> stat_names_;
};

Profile Parse(const InputFile& file, const ReadOptions& options) {
  Notes notes;
  std::vector<std::string_view> planes = SplitPlanes(file.bytes(), options.salvage, notes);
  const auto holds_programs = [](std::string_view plane) {
    return NameOfPlane(plane) == "/host:metadata";
  };
  std::stable_partition(planes.begin(), planes.end(), holds_programs);
  xla::ProfileBuilder builder;
  int64_t origin_ns = 0;
  bool is_absolute = false;
  for (const std::string_view bytes : planes) {
    try {
      const PlaneReader plane(bytes);
      if (holds_programs(bytes)) plane.ReadModules(builder);
      origin_ns = std::max(origin_ns, plane.StartOfProfileNs());
      is_absolute = plane.ReadEvents(builder) || is_absolute;
    } catch (const Error& error) {
      throw Error("offset {}, plane \"{}\": {}", bytes.data() - file.bytes().data(),
                  Printable(NameOfPlane(bytes)), error.what());
    }
  }
  Profile profile = std::move(builder).Finish();
  profile.path = file.path();
  profile.origin_ns = is_absolute ? 0 : origin_ns;
  profile.notes.Merge(notes);
  return profile;
}

}  // namespace

Format XplaneFormat() {
  return MakeFormat<Parse, xla::JoinProfiles>("xplane", Recognize,
                                              "They come from the programs' HLO, which JAX records "
                                              "unless enable_hlo_proto is off; on GPUs, "
                                              "also set XLA_FLAGS=--xla_gpu_enable_command_buffer= "
                                              "so that kernels name their instructions.");
}

}  // namespace commreplay
