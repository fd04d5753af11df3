#include "trace/formats/xla/join.h"

#include <algorithm>
#include <set>

#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/formats/xla/calls.h"

namespace commreplay::xla {
namespace {

// JAX names a file HOST.xplane.pb or HOST.trace.json.gz.
std::string_view HostOf(const Profile& profile) {
  const std::string_view name = FileName(profile.path);
  return name.substr(0, std::min(name.rfind(".xplane.pb"), name.rfind(".trace.json")));
}

// On request JAX writes a copy of the trace for Perfetto, beside the trace.
void DropPerfettoCopies(std::vector<Profile>& profiles, Notes& notes) {
  const auto is_copy = [](const Profile& profile) {
    return FileName(profile.path).starts_with("perfetto_trace.json");
  };
  if (std::all_of(profiles.begin(), profiles.end(), is_copy)) return;
  notes.Add(NoteId::kDuplicateFile,
            "Skipped perfetto_trace.json.gz, a copy of the trace beside it.",
            static_cast<int64_t>(std::erase_if(profiles, is_copy)));
}

// A log folder gains a subfolder, named by the time, for each capture.
void RefuseRepeatedCaptures(const std::vector<Profile>& profiles) {
  std::map<std::string_view, const Profile*> by_host;
  for (const Profile& profile : profiles) {
    const auto [other, is_new] = by_host.try_emplace(HostOf(profile), &profile);
    if (is_new) continue;
    throw Error(
        "{} and {} are profiles of the same host; give the folder of one capture, or, if they are "
        "processes of one job, give the files different names",
        other->second->path, profile.path);
  }
}

void RefuseCutProfiles(const std::vector<Profile>& profiles) {
  for (const Profile& profile : profiles) {
    if (profile.notes.Count(NoteId::kEventLimitReached) == 0) continue;
    throw Error(
        "{}: JAX stopped writing it at a million events, so calls are missing; give the xplane.pb "
        "of this capture, or read what is left with --salvage",
        profile.path);
  }
}

Clock ClockOf(const std::vector<Profile>& profiles) {
  for (const Profile& profile : profiles) {
    for (const auto& [number, device] : profile.devices) {
      if (device.runs.size() > device.runs.count(TrackKind::kHost)) return Clock::kDevice;
    }
  }
  return Clock::kHost;
}

// What to add to each profile's device numbers. Every process numbers its own from 0, while
// replica groups count through the job; no file says which process it is.
std::vector<int64_t> FirstRanks(const std::vector<Profile>& profiles, const ReadOptions& options,
                                Notes& notes) {
  std::set<int32_t> numbers;
  size_t devices = 0;
  for (const Profile& profile : profiles) {
    for (const auto& entry : profile.devices) numbers.insert(entry.first);
    devices += profile.devices.size();
  }
  std::vector<int64_t> first_ranks(profiles.size());
  if (numbers.empty() || (numbers.size() == devices && !options.rank_from_name)) return first_ranks;
  for (size_t index = 0; index < profiles.size(); ++index) {
    const Maybe<int32_t> process = options.rank_from_name ? RankFromFileName(profiles[index].path)
                                                          : static_cast<int32_t>(index);
    if (!process) {
      throw Error("{}: the name has no process index; put it there, as in rank-3.xplane.pb",
                  profiles[index].path);
    }
    first_ranks[index] = int64_t{*process} * (*numbers.rbegin() + 1);
  }
  notes.Add(NoteId::kProcessOrderFromNames,
            "Processes are taken to be in the order of their files' names; with --rank-from-name, "
            "the number in each name is the process index.",
            options.rank_from_name ? 0 : 1);
  return first_ranks;
}

}  // namespace

Trace JoinProfiles(std::vector<Profile> profiles, const ReadOptions& options) {
  Recording recording{.why_empty =
                          "No XLA instruction in the profile is a collective. Profile a step that "
                          "is sharded over several devices, and wait for its result (as with "
                          "block_until_ready) before the profile ends."};
  DropPerfettoCopies(profiles, recording.notes);
  RefuseRepeatedCaptures(profiles);
  if (!options.salvage) RefuseCutProfiles(profiles);
  const Clock clock = ClockOf(profiles);
  const std::vector<int64_t> first_ranks = FirstRanks(profiles, options, recording.notes);
  GroupCache groups;
  for (size_t index = 0; index < profiles.size(); ++index) {
    const Profile& profile = profiles[index];
    recording.notes.Merge(profile.notes);
    for (const auto& [number, device] : profile.devices) {
      if (device.runs.empty()) continue;
      const int64_t rank = first_ranks[index] + number;
      try {
        if (rank >= kMaxRanks) throw Error("there cannot be a rank {}", rank);
        recording.ranks.push_back(ReadDevice(profile, device, static_cast<int32_t>(rank), clock,
                                             groups, recording.notes));
      } catch (const Error& error) {
        throw Error("{}: {}", profile.path, error.what());
      }
      recording.ranks.back().host = HostOf(profile);
      // Devices are numbered from 0, and an instruction lists the other devices' groups too.
      recording.ranks.back().least_world_size =
          std::max(static_cast<int32_t>(rank), groups.last_device()) + 1;
    }
  }
  recording.groups_span_job = true;
  // A name gives the process, not the rank.
  return Assemble(std::move(recording), {.salvage = options.salvage});
}

}  // namespace commreplay::xla
