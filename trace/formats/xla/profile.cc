#include "trace/formats/xla/profile.h"

#include <algorithm>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay::xla {
namespace {

Maybe<int32_t> NumberAfter(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + marker.size());
  const auto number = ParseInteger(text.substr(0, text.find_first_not_of("0123456789")));
  if (!number || *number > std::numeric_limits<int32_t>::max()) return {};
  return static_cast<int32_t>(*number);
}

int32_t DeviceNumber(int64_t number) {
  if (number < 0 || number >= kMaxRanks) throw Error("there cannot be a device {}", number);
  return static_cast<int32_t>(number);
}

Maybe<int64_t>* NumberField(Event& event, std::string_view key) {
  if (key == "program_id") return &event.program_id;
  if (key == "device_ordinal") return &event.device_ordinal;
  if (key == "device_duration_ps") return &event.device_duration_ps;
  if (key == "correlation_id") return &event.correlation_id;
  return key == "step_num" ? &event.step : nullptr;
}

void AddStep(const Event& event, Maybe<int64_t> step, std::vector<Span<int32_t>>& steps) {
  if (!step || *step < 0 || *step > std::numeric_limits<int32_t>::max()) return;
  steps.push_back(
      {event.start_ns, event.start_ns + event.duration_ns, static_cast<int32_t>(*step)});
}

}  // namespace

Track ClassifyTrack(std::string_view plane, std::string_view line) {
  if (Contains(plane, "/host:CPU")) return {.kind = TrackKind::kHost};
  Maybe<int32_t> device = NumberAfter(plane, "/device:TPU:");
  if (!device) device = NumberAfter(plane, "/device:GPU:");
  // What a SparseCore does for a collective also shows on its chip's own plane.
  if (!device || Contains(plane, "SparseCore")) return {};
  Track track{.device = DeviceNumber(*device), .stream = NumberAfter(line, "Stream #")};
  if (track.stream) track.kind = TrackKind::kStream;
  if (line == "XLA Ops") track.kind = TrackKind::kOps;
  if (line == "Async XLA Ops") track.kind = TrackKind::kAsyncOps;
  if (line == "XLA Modules") track.kind = TrackKind::kModules;
  if (line == "Steps") track.kind = TrackKind::kSteps;
  return track;
}

// JSON has numbers as strings.
void Event::SetStat(std::string_view key, std::string_view value) {
  if (key == "long_name") hlo_text = value;
  if (key == "hlo_op") hlo_op = value;
  if (key == "hlo_module") hlo_module = value;
  if (Maybe<int64_t>* field = NumberField(*this, key)) {
    if (const std::optional<int64_t> number = ParseInteger(value)) *field = *number;
  }
}

void Event::SetStat(std::string_view key, int64_t value) {
  if (Maybe<int64_t>* field = NumberField(*this, key)) *field = value;
}

void ProfileBuilder::AddModule(int64_t program_id, Module module) {
  modules_[program_id] = std::move(module);
}

void ProfileBuilder::AddEvent(const Track& track, const Event& event) {
  const bool on_host = track.kind == TrackKind::kHost;
  if (on_host) AddStep(event, event.step, profile_.host_steps);
  // Host threads also run compiler passes with names such as "all-reduce-combiner".
  if (track.kind == TrackKind::kOther || (on_host && event.hlo_op.empty())) return;
  if (on_host && !event.device_ordinal) {
    without_device_ += InstructionFromName(event.hlo_op) ? 1 : 0;
    return;
  }
  Device& device = profile_.devices[on_host ? DeviceNumber(*event.device_ordinal) : track.device];
  if (track.kind == TrackKind::kSteps) {
    const std::string_view last_word = event.name.substr(event.name.rfind(' ') + 1);
    AddStep(event, event.step.value_or(ParseInteger(last_word).value_or(-1)), device.steps);
  } else if (track.kind == TrackKind::kModules) {
    device.modules.push_back({event.start_ns, event.start_ns + event.duration_ns,
                              std::string(event.name.substr(0, event.name.rfind('(')))});
  } else {
    AddExecution(track, event, device);
  }
}

void ProfileBuilder::AddExecution(const Track& track, const Event& event, Device& device) {
  const bool on_stream = track.kind == TrackKind::kStream;
  const int64_t launch = on_stream ? event.correlation_id.value_or(0) : 0;
  const Maybe<int32_t> site = SiteOf(track, event);
  const bool copies =
      on_stream && (event.name.starts_with("Memcpy") || event.name.starts_with("Memset"));
  if (track.kind != TrackKind::kAsyncOps) {
    device.executed[track.kind].push_back({.kind = site     ? WorkKind::kCall
                                                   : copies ? WorkKind::kCopy
                                                            : WorkKind::kCompute,
                                           .name = NameOf(event),
                                           .thread = track.thread,
                                           .stream = track.stream,
                                           .launch = launch,
                                           .start_ns = event.start_ns,
                                           .end_ns = event.start_ns + event.duration_ns});
  }
  if (!site) return;
  Run run{.site = *site, .stream = track.stream, .launch = launch, .start_ns = event.start_ns};
  // The event's own duration was moved onto the host's clock, which may stretch it.
  run.duration_ns = event.device_duration_ps.value_or(0) > 0
                        ? (*event.device_duration_ps - 500) / 1000 + 1
                        : event.duration_ns;
  if (on_stream && !InstructionFromKernel(event.name)) {
    run.kernel = kernels_.emplace(event.name, kernels_.size() + 1).first->second;
  }
  device.runs[track.kind].push_back(run);
}

int32_t ProfileBuilder::NameOf(const Event& event) {
  const std::string_view name = event.hlo_op.empty() ? event.name : event.hlo_op;
  if (const auto known = names_.find(name); known != names_.end()) return known->second;
  profile_.names.push_back(Printable(name));
  return names_.emplace(name, names_.size()).first->second;
}

Maybe<int32_t> ProfileBuilder::SiteOf(const Track& track, const Event& event) {
  // On a device's own lines the event is the instruction; elsewhere it is a part of its work.
  const bool is_instruction = track.kind == TrackKind::kOps || track.kind == TrackKind::kAsyncOps;
  const std::string_view name = is_instruction ? event.name : event.hlo_op;
  key_ = std::to_string(event.program_id.value_or(-1));
  for (const std::string_view part : {event.hlo_module, event.name, name, event.hlo_text}) {
    (key_ += '\n') += part;
  }
  const auto [entry, is_new] = site_by_key_.try_emplace(key_);
  if (!is_new) return entry->second;
  if (std::optional<Site> site = Describe(track, event, name)) {
    entry->second = static_cast<int32_t>(profile_.sites.size());
    profile_.sites.push_back(std::move(*site));
  }
  return entry->second;
}

// The best source first: the program, the event's HLO text, the instruction's name, the kernel's.
std::optional<Site> ProfileBuilder::Describe(const Track& track, const Event& event,
                                             std::string_view name) const {
  Site site{.module_name = std::string(event.hlo_module)};
  std::string_view text = event.hlo_text;
  const auto module = event.program_id ? modules_.find(*event.program_id) : modules_.end();
  if (module != modules_.end()) {
    site.devices = module->second.devices;
    const auto found = module->second.collectives.find(name);
    if (found != module->second.collectives.end()) text = found->second;
  }
  std::optional<Instruction> instruction;
  if (Contains(text, " = ")) {
    instruction = ParseInstruction(text);
  } else if (module == modules_.end()) {
    instruction = InstructionFromName(name);
  }
  if (!instruction && track.kind == TrackKind::kStream) {
    instruction = InstructionFromKernel(event.name);
    if (instruction && !name.empty()) instruction->name = name;
  }
  if (!instruction) return std::nullopt;
  site.instruction = std::move(*instruction);
  return site;
}

// In JSON a GPU's kernels have no HLO text, but the line "XLA Ops" above them may.
void ProfileBuilder::ShareHloText() {
  std::multimap<std::string_view, const Site*> described;
  for (const Site& site : profile_.sites) {
    if (site.instruction.from_text) described.emplace(site.instruction.name, &site);
  }
  for (Site& site : profile_.sites) {
    if (site.instruction.from_text) continue;
    std::vector<const Site*> candidates;
    for (auto [at, end] = described.equal_range(site.instruction.name); at != end; ++at) {
      const std::string& module_name = at->second->module_name;
      if (module_name.empty() || module_name == site.module_name) candidates.push_back(at->second);
    }
    if (candidates.size() == 1) site.instruction = candidates.front()->instruction;
  }
}

Profile ProfileBuilder::Finish() && {
  ShareHloText();
  // Beside a device's own events, such host events are only their launches.
  profile_.notes.Add(NoteId::kCallsWithoutDevice,
                     "Collectives on host threads that do not name their device were skipped; a "
                     "newer JAX names it.",
                     profile_.sites.empty() ? without_device_ : 0);
  return std::move(profile_);
}

}  // namespace commreplay::xla
