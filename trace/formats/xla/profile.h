#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/base/notes.h"
#include "trace/formats/xla/instruction.h"
#include "trace/formats/xla/module.h"
#include "trace/work.h"

// What trace.json.gz and xplane.pb have in common: they are two encodings of one profile.
namespace commreplay::xla {

enum class TrackKind : uint8_t { kOther, kOps, kAsyncOps, kStream, kHost, kModules, kSteps };

// A line of a plane, or a thread of a process.
struct Track {
  TrackKind kind = TrackKind::kOther;
  int32_t device = 0;
  Maybe<int32_t> stream;
  int32_t thread = 0;  // Tells the lines of a file apart.
};

// From names such as "/device:GPU:3" and "Stream #17(Kernel)".
Track ClassifyTrack(std::string_view plane, std::string_view line);

// An event of either encoding. The views last only for the call that takes it.
struct Event {
  std::string_view name;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;

  std::string_view hlo_text;
  std::string_view hlo_op;
  std::string_view hlo_module;
  Maybe<int64_t> program_id;
  Maybe<int64_t> device_ordinal;
  Maybe<int64_t> device_duration_ps;
  Maybe<int64_t> correlation_id;
  Maybe<int64_t> step;

  // These take a stat, or a member of "args", and ignore those that say nothing we need.
  void SetStat(std::string_view key, std::string_view value);
  void SetStat(std::string_view key, int64_t value);
};

// An instruction of one program.
struct Site {
  Instruction instruction;
  std::string module_name;
  std::vector<int32_t> devices;  // See Module.
};

// One run of an instruction on one device.
struct Run {
  int32_t site = 0;
  int32_t kernel = 0;  // On a stream: 0 for NCCL's kernels, and a number for each other name.
  Maybe<int32_t> stream;
  int64_t launch = 0;  // Rises in the order in which the host launched kernels.
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
};

// Any instruction or kernel that a device ran.
struct Executed {
  WorkKind kind = WorkKind::kCompute;  // For a collective, kCall.
  int32_t name = 0;                    // An index into Profile::names.
  int32_t thread = 0;
  Maybe<int32_t> stream;
  int64_t launch = 0;  // See Run.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

template <typename Label>
struct Span {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  Label label;
};

// The spans are in order. Null if none holds the time.
template <typename Label>
const Label* LabelAt(std::span<const Span<Label>> spans, int64_t time_ns) {
  const auto after = std::partition_point(
      spans.begin(), spans.end(), [&](const auto& span) { return span.start_ns <= time_ns; });
  return after != spans.begin() && time_ns <= after[-1].end_ns ? &after[-1].label : nullptr;
}

struct Device {
  std::map<TrackKind, std::vector<Run>> runs;
  std::map<TrackKind, std::vector<Executed>> executed;
  std::vector<Span<std::string>> modules;
  std::vector<Span<int32_t>> steps;
};

// One file, which is one process of the job.
struct Profile {
  std::string path;
  std::vector<Site> sites;
  std::vector<std::string> names;
  std::map<int32_t, Device> devices;  // By the process's own numbers.
  std::vector<Span<int32_t>> host_steps;
  int64_t origin_ns = 0;  // As a Unix time, if the file says.
  Notes notes;
};

// Keeps the events that bear on a device's work.
class ProfileBuilder {
 public:
  // Before the events that refer to it.
  void AddModule(int64_t program_id, Module module);
  void AddEvent(const Track& track, const Event& event);
  Profile Finish() &&;

 private:
  void AddExecution(const Track& track, const Event& event, Device& device);
  int32_t NameOf(const Event& event);
  Maybe<int32_t> SiteOf(const Track& track, const Event& event);
  [[nodiscard]] std::optional<Site> Describe(const Track& track, const Event& event,
                                             std::string_view name) const;
  void ShareHloText();

  Profile profile_;
  std::map<int64_t, Module> modules_;
  std::unordered_map<std::string, Maybe<int32_t>> site_by_key_;
  std::map<std::string, int32_t, std::less<>> kernels_;
  std::map<std::string, int32_t, std::less<>> names_;
  std::string key_;
  int64_t without_device_ = 0;
};

}  // namespace commreplay::xla
