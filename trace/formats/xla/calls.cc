#include "trace/formats/xla/calls.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/xla/work.h"

namespace commreplay::xla {
namespace {

template <typename Label>
std::vector<Span<Label>> ByStart(std::vector<Span<Label>> spans) {
  std::stable_sort(spans.begin(), spans.end(),
                   [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
  return spans;
}

// An instruction may launch copies and barriers beside the kernel that communicates. That one is
// NCCL's, or else taken to be the first.
std::vector<Run> CommunicatingKernels(const Profile& profile, std::vector<Run> runs, Notes& notes) {
  std::map<std::pair<std::string_view, std::string_view>, int32_t> chosen;
  const auto choice = [&](const Run& run) -> int32_t& {
    const Site& site = profile.sites[run.site];
    return chosen.try_emplace({site.module_name, site.instruction.name}, run.kernel).first->second;
  };
  for (const Run& run : runs) {
    int32_t& kernel = choice(run);
    if (run.kernel == 0) kernel = 0;
  }
  notes.Add(NoteId::kExtraKernelsUntimed,
            "A collective's further kernels, such as copies, are not in its time.",
            std::ssize(runs) - std::count_if(runs.begin(), runs.end(), [&](const Run& run) {
              return run.kernel == choice(run);
            }));
  std::erase_if(runs, [&](const Run& run) { return run.kernel != choice(run); });
  return runs;
}

// Several lines may show the same collective; this takes each from one. The line "Async XLA Ops"
// spans a start and its done, and a GPU's "XLA Ops" is derived from its kernels.
std::vector<Run> ChooseRuns(const Profile& profile, const Device& device, Clock clock, Notes& notes,
                            std::set<int32_t>& whole_sites) {
  const auto runs_on = [&](TrackKind kind) {
    const auto found = device.runs.find(kind);
    return found == device.runs.end() ? std::vector<Run>() : found->second;
  };
  std::vector<Run> runs = runs_on(clock == Clock::kHost ? TrackKind::kHost : TrackKind::kStream);
  if (clock == Clock::kDevice && runs.empty()) {
    runs = runs_on(TrackKind::kOps);
    std::set<std::string_view> shown;
    for (const Run& run : runs) shown.insert(profile.sites[run.site].instruction.name);
    for (const Run& run : runs_on(TrackKind::kAsyncOps)) {
      if (shown.contains(profile.sites[run.site].instruction.name)) continue;
      whole_sites.insert(run.site);
      runs.push_back(run);
    }
  }
  std::stable_sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) {
    return std::tie(a.launch, a.start_ns) < std::tie(b.launch, b.start_ns);
  });
  if (runs.empty() || !runs.front().stream) return runs;
  return CommunicatingKernels(profile, std::move(runs), notes);
}

// The HLO text may give only one side: its operands need not have types.
void CompleteBuffers(int32_t group_size, Call& call) {
  if (call.op != Op::kAllGather && call.op != Op::kReduceScatter) return;
  if (call.in_bytes && call.out_bytes) return;
  if (const Maybe<int64_t> share = ShareBytes(call, group_size))
    SetBuffers(call, *share, group_size);
}

class DeviceReader {
 public:
  DeviceReader(const Profile& profile, int32_t rank, GroupCache& groups, Notes& notes)
      : profile_(profile),
        groups_(groups),
        notes_(notes),
        rank_{.path = profile.path, .rank = rank} {}

  RankRecording Read(const Device& device, Clock clock) && {
    modules_ = ByStart(device.modules);
    // The host runs ahead of a device, so its steps fit only its own events.
    steps_ = ByStart(clock == Clock::kHost ? profile_.host_steps : device.steps);
    std::set<int32_t> whole_sites;
    for (const Run& run : ChooseRuns(profile_, device, clock, notes_, whole_sites)) {
      const Instruction& instruction = profile_.sites[run.site].instruction;
      if (instruction.phase == Phase::kDone) {
        Close(run, instruction);
      } else if (AddCall(run) && !run.stream && !whole_sites.contains(run.site)) {
        Open(instruction);
      }
    }
    for (const Pending& pending : pending_) rank_.times[pending.call].duration_ns = {};
    notes_.Add(NoteId::kUntimedCalls, "Calls whose -done is not in the profile are untimed.",
               std::ssize(pending_));
    rank_.clock = clock;
    AddWork(profile_, device, collectives_, steps_, rank_);
    return std::move(rank_);
  }

 private:
  struct Pending {
    int32_t call = 0;
    std::string_view name;
  };

  bool AddCall(const Run& run) {
    const Site& site = profile_.sites[run.site];
    const auto [entry, is_new] = placements_.try_emplace(run.site);
    if (is_new) entry->second = Place(site);
    const auto& [placed, note] = entry->second;
    for (const std::optional<NoteText>& each : {note, site.instruction.caution}) {
      if (each) notes_.Add(each->id, each->text);
    }
    (placed ? collectives_.calls : collectives_.others).push_back(run);
    if (!placed) return false;
    Call call = *placed;
    call.stream = run.stream;
    if (const int32_t* step = LabelAt<int32_t>(steps_, run.start_ns)) call.step = *step;
    const std::string* module = LabelAt<std::string>(modules_, run.start_ns);
    const std::string& block = module != nullptr ? *module : site.module_name;
    if (!block.empty()) call.block = rank_.blocks.Enter(kNoBlock, block);
    rank_.program.calls.push_back(call);
    rank_.times.push_back({profile_.origin_ns + run.start_ns, run.duration_ns});
    return true;
  }

  void Open(const Instruction& instruction) {
    std::vector<Call>& calls = rank_.program.calls;
    const auto index = static_cast<int32_t>(calls.size()) - 1;
    if (instruction.phase == Phase::kWhole) {
      calls.back().wait_after = 0;
      return;
    }
    // Sends and receives that are open together progress together.
    if (!pending_.empty() && pending_.back().call == index - 1 &&
        IsPointToPoint(calls[index - 1].op) && IsPointToPoint(calls[index].op)) {
      calls[index].coalesced = calls[index - 1].coalesced =
          calls[index - 1].coalesced.value_or(index);
    }
    pending_.push_back({index, instruction.name});
  }

  // A done names its start, unless a loop carried that over or there is no HLO text. It then ends
  // the start that is named like it, or else the oldest of its op.
  void Close(const Run& run, const Instruction& done) {
    std::vector<Call>& calls = rank_.program.calls;
    const auto find = [&](const auto& matches) {
      return std::find_if(pending_.begin(), pending_.end(), matches);
    };
    std::string twin = done.name;
    if (const size_t at = twin.find("-done"); at != std::string::npos)
      twin.replace(at, 5, "-start");
    auto start = find([&](const Pending& open) { return open.name == done.start; });
    if (start == pending_.end() && !Contains(done.start, "-start")) {
      start = find([&](const Pending& open) { return open.name == twin; });
      if (start == pending_.end()) {
        start = find([&](const Pending& open) { return calls[open.call].op == done.call.op; });
      }
    }
    if (start == pending_.end()) {
      // A done that names no op may as well end a copy.
      notes_.Add(NoteId::kCallsBeforeRecording,
                 "Calls that started before the profile did were skipped.",
                 done.call.op == Call().op ? 0 : 1);
      return;
    }
    CallTime& time = rank_.times[start->call];
    time.duration_ns = profile_.origin_ns + run.start_ns + run.duration_ns - *time.start_ns;
    calls[start->call].wait_after = static_cast<int32_t>(calls.size()) - start->call - 1;
    pending_.erase(start);
    notes_.Add(NoteId::kAsyncTimesIncludeSlack,
               "An asynchronous call is timed from its -start to the end of its -done, which may "
               "be long after the data arrived.");
  }

  // A site's call on this rank, if it has one, and what to note each time that it runs.
  struct Placement {
    std::optional<Call> call;
    std::optional<NoteText> note;
  };

  Placement Place(const Site& site) {
    const Instruction& instruction = site.instruction;
    if (instruction.why_skipped) return {.note = instruction.why_skipped};
    Placement placement{.call = instruction.call};
    Call& call = *placement.call;
    const auto& [groups, pairs, group_of_device] = groups_.Of(site);
    Group group{.size = instruction.group_size};
    if (const auto own = group_of_device.find(*rank_.rank); own != group_of_device.end()) {
      const std::vector<int32_t>& members = groups[own->second];
      group = {.size = static_cast<int32_t>(members.size()), .members = members};
    } else if (!groups.empty() && instruction.pairs.empty()) {
      group.size = static_cast<int32_t>(groups.front().size());
      placement.note =
          NoteText{NoteId::kDeviceOutsideGroups,
                   "Some calls' replica groups do not hold the device that made them, so only "
                   "the groups' size is known."};
    } else if (!group.size && instruction.groups.empty() && instruction.pairs.empty()) {
      placement.note =
          NoteText{NoteId::kWholeJobAssumed,
                   "Calls whose group the profile does not give are taken to span all devices."};
    }
    for (const std::vector<int32_t>& pair : pairs) {
      if (pair[0] == rank_.rank && call.op != Op::kRecv)
        call.peer = PositionInGroup(group, pair[1]);
      if (pair[1] != rank_.rank || call.op == Op::kSend) continue;
      (call.op == Op::kRecv ? call.peer : call.source) = PositionInGroup(group, pair[0]);
    }
    if (!instruction.pairs.empty() && !call.peer && !call.source) {
      return {.note = NoteText{
                  NoteId::kDeviceOutsidePairs,
                  "A device that is in none of an instruction's source and target pairs makes "
                  "no call for it."}};
    }
    if (call.op == Op::kBroadcast && instruction.from_text) call.peer = 0;
    if (group.size) CompleteBuffers(*group.size, call);
    call.group_slot = GroupSlot(rank_, group);
    return placement;
  }

  const Profile& profile_;
  GroupCache& groups_;
  Notes& notes_;
  RankRecording rank_;
  std::vector<Span<std::string>> modules_;
  std::vector<Span<int32_t>> steps_;
  std::map<int32_t, Placement> placements_;
  std::vector<Pending> pending_;
  Collectives collectives_;
};

void Assign(const std::vector<int32_t>& devices, DeviceGroups& groups) {
  if (devices.empty()) return;
  for (std::vector<int32_t>& group : groups) {
    for (int32_t& id : group) {
      if (id >= std::ssize(devices)) throw Error("the program has no device {}", id);
      id = devices[id];
    }
  }
}

}  // namespace

const GroupCache::Entry& GroupCache::Of(const Site& site) {
  const Instruction& instruction = site.instruction;
  const bool has_pairs = !instruction.pairs.empty();
  const std::string& text = has_pairs ? instruction.pairs : instruction.groups;
  const auto [found, is_new] =
      entries_.try_emplace({(has_pairs ? "pairs " : "") + text, site.devices});
  Entry& entry = found->second;
  if (!is_new || text.empty()) return entry;
  try {
    DeviceGroups& parsed = has_pairs ? entry.pairs : entry.groups;
    parsed = ParseDeviceGroups(text);
    Assign(site.devices, parsed);
    if (has_pairs) entry.groups = ConnectedDevices(entry.pairs);
  } catch (const Error& error) {
    throw Error("the groups of {}: {}", Printable(instruction.name), error.what());
  }
  if (entry.groups.empty() && !has_pairs && !site.devices.empty()) entry.groups = {site.devices};
  for (size_t index = 0; index < entry.groups.size(); ++index) {
    for (const int32_t device : entry.groups[index]) {
      entry.group_of_device.try_emplace(device, index);
      last_device_ = std::max(last_device_, device);
    }
  }
  return entry;
}

RankRecording ReadDevice(const Profile& profile, const Device& device, int32_t rank, Clock clock,
                         GroupCache& groups, Notes& notes) {
  return DeviceReader(profile, rank, groups, notes).Read(device, clock);
}

}  // namespace commreplay::xla
