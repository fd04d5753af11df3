#include "trace/formats/pytorch/flight_recorder/dump.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/pg_config.h"
#include "trace/formats/pytorch/flight_recorder/entry.h"
#include "trace/formats/pytorch/flight_recorder/pickle.h"
#include "trace/json/records.h"

namespace commreplay {
namespace {

using Kind = DumpEntry::Kind;

bool AreCoalesced(const DumpEntry& first, const DumpEntry& entry) {
  const bool is_transfer = IsPointToPoint(first.call.op);
  return (is_transfer ? first.transfer_number : first.collective_number).value_or(0) > 0 &&
         entry.group == first.group && entry.collective_number == first.collective_number &&
         entry.transfer_number == first.transfer_number &&
         (entry.kind == Kind::kCoalescedEnd || IsPointToPoint(entry.call.op) == is_transfer);
}

class DumpBuilder {
 public:
  DumpBuilder(Dump& dump, const std::vector<Group>& listed) : dump_(dump) {
    for (const Group& group : listed) listed_.try_emplace(group.name, group);
  }

  void AddEntries(std::span<DumpEntry> entries) {
    while (!entries.empty()) {
      size_t count = 1;
      while (count < entries.size() && entries[count - 1].kind == Kind::kCall &&
             AreCoalesced(entries.front(), entries[count])) {
        ++count;
      }
      if (count < entries.size()) FinishIfEndIsOmitted(entries.first(count), entries[count]);
      AddLaunch(entries.first(count));
      entries = entries.subspan(count);
    }
    FinishOvertakenCollectives();
    for (Call& call : dump_.recording.program.calls) {
      if (!counts_[call.group_slot].shared_by_members && !dump_.is_torchcomms) call.sequence = {};
    }
    if (dump_.recording.clock == Clock::kNone) dump_.recording.times.clear();
  }

 private:
  struct CollectiveCount {
    Maybe<int64_t> last;
    bool shared_by_members = true;
  };

  // Coalesced transfers are never marked as finished; only the entry that closes them is. A dump of
  // the unfinished entries alone omits that entry once it has finished.
  static void FinishIfEndIsOmitted(std::span<DumpEntry> launch, const DumpEntry& next) {
    const DumpEntry& last = launch.back();
    if (launch.size() > 1 && last.kind == Kind::kCall && IsPointToPoint(last.call.op) &&
        last.record_id && next.record_id.value_or(0) > *last.record_id &&
        *next.record_id - 1 > *last.record_id) {
      for (DumpEntry& entry : launch) entry.finished = true;
    }
  }

  void AddLaunch(std::span<DumpEntry> launch) {
    if (launch.back().kind == Kind::kCoalescedEnd) {
      const DumpEntry& end = launch.back();
      launch = launch.first(launch.size() - 1);
      for (DumpEntry& entry : launch) {
        // Around collectives, PyTorch may time another stream than the one that they run on.
        const bool is_timed = IsPointToPoint(entry.call.op);
        entry.finished = end.finished;
        entry.duration_ns = is_timed ? end.duration_ns : Maybe<int64_t>();
        dump_.notes.Add(NoteId::kCoalescedCallsUntimed,
                        "Collectives in a coalescing block are untimed, since the time recorded "
                        "for the block may not cover them.",
                        !is_timed && end.duration_ns ? 1 : 0);
      }
    }
    const Maybe<int32_t> number = launch.size() > 1 ? coalesced_launches_++ : Maybe<int32_t>();
    for (DumpEntry& entry : launch) {
      entry.call.coalesced = number;
      AddCall(entry);
    }
  }

  // A group's collectives end in order. Those captured in a CUDA graph are never marked as ended.
  void FinishOvertakenCollectives() {
    std::vector<Call>& calls = dump_.recording.program.calls;
    std::vector<bool> later_finished(slots_.size(), false);
    for (size_t index = calls.size(); index-- > 0;) {
      Call& call = calls[index];
      if (IsPointToPoint(call.op)) continue;
      if (later_finished[call.group_slot]) call.block = kNoBlock;
      if (call.block == kNoBlock) later_finished[call.group_slot] = true;
    }
  }

  void AddCall(DumpEntry& entry) {
    RankRecording& recording = dump_.recording;
    Program& program = recording.program;
    if (entry.is_root) dump_.calls_as_root.push_back(static_cast<int32_t>(program.calls.size()));
    Call& call = program.calls.emplace_back(entry.call);
    call.group_slot = SlotOf(entry);
    call.sequence = IsPointToPoint(call.op) ? entry.transfer_number : entry.collective_number;
    if (!entry.finished) call.block = recording.blocks.Enter(kNoBlock, kUnfinishedBlock);
    if (entry.splits) {
      call.splits = static_cast<int32_t>(program.splits.size());
      program.splits.push_back(std::move(*entry.splits));
    }
    recording.times.push_back({.duration_ns = entry.duration_ns});
    if (entry.duration_ns) recording.clock = Clock::kDevice;

    GroupHints& hints = recording.hints[call.group_slot];
    if (entry.position) hints.position = entry.position;
    if (call.op == Op::kAllGather) {
      const Maybe<int32_t> size = GroupSizeFromBuffers(call.op, call.in_bytes, call.out_bytes);
      hints.least_size = std::max(hints.least_size, size.value_or(1));
    }
    // Some versions count coalesced transfers as a collective, on the ranks that make it only.
    CollectiveCount& count = counts_[call.group_slot];
    if (IsPointToPoint(call.op) && count.last && entry.record_id.value_or(0) == last_record_ + 1 &&
        entry.collective_number != count.last) {
      count.shared_by_members = false;
    }
    count.last = entry.collective_number;
    last_record_ = entry.record_id.value_or(0);
  }

  int32_t SlotOf(const DumpEntry& entry) {
    const auto [slot, is_new] = slots_.try_emplace(entry.group, slots_.size());
    if (!is_new) return slot->second;
    const auto listed = listed_.find(entry.group);
    dump_.recording.groups.push_back(listed == listed_.end() ? Group{entry.group} : listed->second);
    dump_.recording.hints.push_back(
        {.is_whole_job = entry.in_default_group, .name_is_unique = true});
    counts_.emplace_back();
    return slot->second;
  }

  Dump& dump_;
  std::map<std::string, Group> listed_;
  std::map<std::string, int32_t> slots_;
  std::vector<CollectiveCount> counts_;  // By slot.
  int32_t coalesced_launches_ = 0;
  int64_t last_record_ = 0;
};

// The table also has the groups that no entry uses any more, and the default group is among them.
Maybe<int32_t> WorldSizeOf(JsonValue table, std::span<const Group> groups) {
  for (const JsonValue& entry : table) {
    if (entry["desc"].IfString() != "default_pg") continue;
    const auto group = std::ranges::find(groups, Printable(entry.key()), &Group::name);
    if (group != groups.end()) return group->size;
  }
  return {};
}

// There, the sequence number rises with every entry, whatever its group.
bool AreTorchcomms(std::span<const DumpEntry> entries) {
  return !entries.empty() && std::ranges::all_of(entries, [&](const DumpEntry& entry) {
    return entry.described_as_backend && entry.record_id.value_or(-1) >= 0 &&
           entry.collective_number.value_or(-1) >= *entry.record_id &&
           *entry.collective_number - *entry.record_id ==
               *entries.front().collective_number - *entries.front().record_id;
  });
}

// torchcomms retires an entry, and takes its duration, as soon as the call is issued. An uneven
// call becomes its broadcasts or reduces, as in a profile.
std::vector<DumpEntry> TranslateTorchcomms(std::vector<DumpEntry> entries, Notes& notes) {
  std::vector<DumpEntry> translated;
  for (DumpEntry& entry : entries) {
    entry.finished = entry.finished || entry.retired;
    entry.duration_ns = {};
    entry.call.even = entry.function == "all_to_all_single";
    // From 1, as torch.distributed counts.
    entry.collective_number =
        std::min(*entry.collective_number, std::numeric_limits<int64_t>::max() - 1) + 1;
    const std::vector<int64_t> shares = std::exchange(entry.uneven_bytes, {});
    if (shares.empty()) translated.push_back(entry);
    for (int32_t root = 0; root < std::ssize(shares); ++root) {
      Call& piece = translated.emplace_back(entry).call;
      piece.op = entry.call.op == Op::kAllGather ? Op::kBroadcast : Op::kReduce;
      piece.in_bytes = piece.out_bytes = shares[root];
      piece.peer = root;
    }
  }
  notes.Add(
      NoteId::kDumpHasOnlyIssues,
      "torchcomms' dumps show that a call was issued, but not whether or when it ended. Calls "
      "are untimed, and count as finished once issued.");
  return translated;
}

}  // namespace

Dump ParseDump(const InputFile& file, const ReadOptions& options) {
  Dump dump{.recording = {.path = file.path()}};
  Unpickled unpickled;
  const bool is_pickle = IsPickle(file.head());
  if (is_pickle) unpickled = PickleToJson(file.bytes(), "frames", options.salvage);
  dump.notes.Add(NoteId::kFileCut, "A pickle ends early; its whole entries were read.",
                 unpickled.was_cut ? 1 : 0);

  std::vector<DumpEntry> entries;
  std::vector<Group> groups;
  Maybe<int64_t> first_record_id;
  const auto on_entry = [&](JsonValue value) {
    DumpEntry entry = ParseDumpEntry(value);
    if (!first_record_id) first_record_id = entry.record_id.value_or(0);
    if (entry.kind == Kind::kDeclaration) return;
    if (entry.kind != Kind::kUnknown) {
      entries.push_back(std::move(entry));
      return;
    }
    dump.notes.Add(NoteId::kUnknownOp, fmt::format("Calls of {} are left out.",
                                                   Printable(entry.function.substr(0, 40))));
  };
  const auto on_member = [&](JsonValue value) {
    const bool is_version = value.key() == "nccl_version" || value.key() == "comm_lib_version";
    if (is_version) dump.recording.nccl_version = NcclVersionOf(value.IfString());
    if (value.key() != "pg_config") return;
    groups = ReadGroupTable(value);
    dump.recording.world_size = WorldSizeOf(value, groups);
  };
  if (is_pickle) {  // Places in the translation would mean nothing to the user.
    JsonParser parser;
    const JsonValue root = parser.Parse(unpickled.json);
    for (const char* key : {"pg_config", "nccl_version", "comm_lib_version"}) on_member(root[key]);
    int64_t index = 0;
    for (const JsonValue& value : root.is_array() ? root : root["entries"]) {
      try {
        on_entry(value);
      } catch (const Error& error) {
        throw Error("entry {}: {}", index, error.what());
      }
      ++index;
    }
  } else {
    dump.notes.Merge(ReadJsonRecords(file, {.array_key = "entries",
                                            .salvage = options.salvage,
                                            .on_record = on_entry,
                                            .on_member = on_member}));
  }
  dump.notes.Add(NoteId::kEarlierCallsLost,
                 "Dumps lack their ranks' earlier calls: the recorder keeps only the last "
                 "TORCH_FR_BUFFER_SIZE, or was asked for the unfinished ones.",
                 first_record_id.value_or(0) > 0 ? 1 : 0);
  dump.is_torchcomms = AreTorchcomms(entries);
  dump.begins_at_first_call = first_record_id == 0;
  if (dump.is_torchcomms) entries = TranslateTorchcomms(std::move(entries), dump.notes);
  DumpBuilder(dump, groups).AddEntries(entries);
  return dump;
}

}  // namespace commreplay
