#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/progress.h"
#include "trace/base/text.h"
#include "trace/base/zeroed.h"
#include "trace/formats/common/communicators.h"
#include "trace/formats/common/format.h"
#include "trace/formats/nccl/calls.h"
#include "trace/json/scan.h"
#include "trace/json/value.h"

namespace commreplay {
namespace {

// The keys of a record's "coll_perf" or "p2p_perf".
struct PerfKeys {
  std::string_view function, number, bytes, time_us, timing_source, start_us;
};
constexpr PerfKeys kCollectiveKeys = {
    "coll",         "coll_sn", "coll_msg_size_bytes", "coll_exec_time_us", "coll_timing_source",
    "coll_start_ts"};
constexpr PerfKeys kTransferKeys = {
    "p2p", "p2p_sn", "p2p_msg_size_bytes", "p2p_exec_time_us", "p2p_timing_source", "p2p_start_ts"};

struct Record {
  Call call;
  int64_t number = 0;  // Counts per communicator: collectives for each op, transfers all together.
  int64_t moment_us = 0;
  Maybe<int64_t> duration_ns;
  Clock clock = Clock::kNone;
};

// One rank's records on one communicator.
struct Series {
  std::string host;
  int64_t pid = 0;
  Communicator communicator;
  std::vector<Record> records;
};

struct InspectorFile {
  std::string path;
  std::vector<Series> series;
  Notes notes;
};

// The plugin does not know uint8, takes its size to be -1, and so prints 2^64 minus the count.
int64_t ShareBytesOf(JsonValue size) {
  if (size.is_number() && !size.IfInteger()) {
    const std::string digits = size.Text();
    uint64_t printed = 0;
    const char* const end = digits.data() + digits.size();
    const bool is_whole = std::from_chars(digits.data(), end, printed).ptr == end;
    const uint64_t count = 0 - printed;
    if (is_whole && count > 0 && count <= uint64_t{kMaxMessageBytes})
      return static_cast<int64_t>(count);
  }
  return size.Integer(0, kMaxMessageBytes);
}

// Later versions of the plugin name the algorithm and the protocol. A verbose record has an event
// for each channel.
Choice ChoiceOf(JsonValue perf) {
  int64_t channels = 0;
  if (const JsonValue events = perf["event_trace_ts"]["kernel_events"]; events.is_array()) {
    for ([[maybe_unused]] const JsonValue& event : events) ++channels;
  }
  return {ParseAlgorithm(perf["coll_algo"].IfString()).value_or(Algorithm::kUnknown),
          ParseProtocol(perf["coll_proto"].IfString()).value_or(Protocol::kUnknown),
          std::in_range<uint8_t>(channels) ? static_cast<uint8_t>(channels) : uint8_t{0}};
}

class RecordReader {
 public:
  explicit RecordReader(InspectorFile& file) : file_(file) {}

  void Read(JsonValue line) {
    const bool is_transfer = !line["coll_perf"];
    const JsonValue perf = line[is_transfer ? "p2p_perf" : "coll_perf"];
    const PerfKeys& keys = is_transfer ? kTransferKeys : kCollectiveKeys;
    if (!perf) {
      file_.notes.Add(NoteId::kRecordsWithoutCall, "Skipped records that describe no call.");
      return;
    }
    const std::optional<Call> call = CallOfFunction(perf[keys.function].String(), file_.notes);
    if (!call) return;
    Series& series = SeriesOf(line["header"].Object(), line["metadata"]);
    const int32_t size = *series.communicator.size;
    Record record{.call = *call, .number = perf[keys.number].Integer(0, kLargestNumber)};
    // One size says nothing of an uneven all_to_all's.
    if (call->op != Op::kAllToAll || call->even)
      SetBuffers(record.call, ShareBytesOf(perf[keys.bytes]), size);
    if (const JsonValue peer = perf["p2p_peer"]) {
      record.call.peer = static_cast<int32_t>(peer.Integer(0, size - 1));
    }
    record.moment_us = perf["event_trace_ts"][keys.start_us].IfInteger().value_or(
        line["metadata"]["dump_timestamp_us"].IfInteger().value_or(0));
    ReadTime(perf, keys, record);
    if (!is_transfer) record.call.choice = ChoiceOf(perf);
    series.records.push_back(record);
  }

 private:
  static constexpr int64_t kLargestNumber = int64_t{1} << 40;

  static void ReadTime(JsonValue perf, const PerfKeys& keys, Record& record) {
    const JsonValue time = perf[keys.time_us];
    const double time_ns = time ? time.Real() * 1e3 : 0;
    if (time_ns < 0 || time_ns > kMaxDurationNs) time.Refuse("a possible time");
    if (time_ns == 0) return;  // The plugin prints 0 for a call that it did not time.
    record.duration_ns = std::llround(time_ns);
    const bool on_device = perf[keys.timing_source].IfString() == "kernel_gpu";
    record.clock = on_device ? Clock::kDevice : Clock::kHost;
  }

  Series& SeriesOf(JsonValue header, JsonValue metadata) {
    const auto size = static_cast<int32_t>(header["n_ranks"].Integer(1, kMaxRanks));
    const auto position = static_cast<int32_t>(header["rank"].Integer(0, size - 1));
    // Without a process id, nothing joins a rank's communicators but its equal positions in them.
    const int64_t pid = metadata["pid"].IfInteger().value_or(position);
    const std::string host(metadata["hostname"].IfString());
    const std::string id = header["id"].Text();
    const auto [entry, is_new] =
        index_.try_emplace({host, pid, id, position, size}, file_.series.size());
    if (is_new) file_.series.push_back({host, pid, {Printable(id), position, size}});
    return file_.series[entry->second];
  }

  InspectorFile& file_;
  std::map<std::tuple<std::string, int64_t, std::string, int32_t, int32_t>, size_t> index_;
};

bool LooksLikeInspector(const InputFile& file) {
  const std::string_view head = Trim(file.head());
  return (head.starts_with('{') || Contains(head, "\n{\"header\"")) &&
         Contains(head, "\"header\"") && Contains(head, "\"n_ranks\"");
}

InspectorFile ParseInspector(const InputFile& file, const ReadOptions& options) {
  InspectorFile parsed{.path = file.path()};
  RecordReader reader(parsed);
  JsonParser parser;
  const std::string_view whole =
      BeforeZeroedStretch(file.bytes(), kLeastZerosInLog, options.salvage, parsed.notes);
  for (std::string_view rest = whole; !rest.empty();) {
    ParseProgress::Reached(rest.data());
    const size_t offset = whole.size() - rest.size();
    std::string_view text = Trim(TakeLine(rest));
    if (text.empty()) continue;
    if (text == "{") {  // It has been through a pretty-printer.
      const JsonScan scan = ScanJsonValue(whole, SkipJsonSpace(whole, offset));
      if (!scan.fault.empty()) ThrowJsonFault(whole, scan.end, scan.fault);
      text = whole.substr(offset, scan.end - offset);
      rest = whole.substr(scan.end);
    }
    try {
      if (const JsonValue record = parser.TryParse(text); record.is_object()) {
        reader.Read(record);
      } else if (text.starts_with('{') && Trim(rest).empty() && !options.salvage) {
        throw Error("the last record is not whole; --salvage reads those before it");
      } else {
        parsed.notes.Add(NoteId::kNotJsonLines, "Skipped lines that are not JSON records.");
      }
    } catch (const Error& error) {
      throw Error("{}: {}", PlaceInText(whole, offset), error.what());
    }
  }
  return parsed;
}

void NoteLostAndDropRepeated(std::vector<Record>& records, Notes& notes) {
  std::map<Op, std::set<int64_t>> numbers;
  const auto repeated = std::erase_if(records, [&](const Record& record) {
    const Op counter = IsPointToPoint(record.call.op) ? Op::kSend : record.call.op;
    return !numbers[counter].insert(record.number).second;
  });
  notes.Add(NoteId::kRepeatedRecords,
            "Skipped records that repeat an earlier one's sequence number.",
            static_cast<int64_t>(repeated));
  for (const auto& [counter, seen] : numbers) {
    notes.Add(NoteId::kLostRecords,
              "Gaps in the sequence numbers show lost records: the Inspector leaves out small "
              "calls, and those that overflow its buffer.",
              *seen.rbegin() - *seen.begin() + 1 - std::ssize(seen));
  }
}

// Members lose different records, and each op has its own count. So every collective takes the
// earliest moment that a member gave it, and its place in that order is its sequence number.
void NumberCollectives(std::span<InspectorFile> files) {
  struct Place {
    int64_t moment_us = 0;
    size_t appearance = 0;
    int64_t sequence = 0;
  };
  std::map<std::tuple<std::string_view, Op, int64_t>, Place> places;
  const auto for_each_collective = [&](const auto& action) {
    for (InspectorFile& file : files) {
      for (Series& series : file.series) {
        for (Record& record : series.records) {
          if (IsPointToPoint(record.call.op)) continue;
          const auto place =
              places.try_emplace({series.communicator.id, record.call.op, record.number},
                                 Place{record.moment_us, places.size()});
          action(record, place.first->second);
        }
      }
    }
  };
  for_each_collective([](const Record& record, Place& place) {
    place.moment_us = std::min(place.moment_us, record.moment_us);
  });
  std::vector<Place*> order;
  for (auto& [key, place] : places) order.push_back(&place);
  std::sort(order.begin(), order.end(), [](const Place* a, const Place* b) {
    return std::tie(a->moment_us, a->appearance) < std::tie(b->moment_us, b->appearance);
  });
  for (int64_t index = 0; index < std::ssize(order); ++index) order[index]->sequence = index;
  for_each_collective([](Record& record, const Place& place) {
    record.moment_us = place.moment_us;
    record.call.sequence = place.sequence;
  });
}

NcclRank RankOf(std::span<const Series* const> own, Clock clock, Notes& notes) {
  NcclRank rank{.recording = {.host = own.front()->host, .clock = clock}, .pid = own.front()->pid};
  std::vector<Record> records;
  for (const Series* series : own) {
    for (const Record& record : series->records) {
      records.emplace_back(record).call.group_slot =
          static_cast<int32_t>(rank.communicators.size());
    }
    rank.communicators.push_back(series->communicator);
  }
  std::stable_sort(records.begin(), records.end(), [](const Record& a, const Record& b) {
    return std::pair(a.moment_us, a.call.sequence.value_or(0)) <
           std::pair(b.moment_us, b.call.sequence.value_or(0));
  });
  if (!records.empty()) {
    rank.lifetime = {.first = records.front().moment_us, .last = records.back().moment_us};
  }
  int64_t untimed = 0;
  for (const Record& record : records) {
    rank.recording.program.calls.push_back(record.call);
    rank.recording.times.push_back({});
    if (record.clock == clock) rank.recording.times.back().duration_ns = record.duration_ns;
    untimed += record.clock == clock ? 0 : 1;
  }
  notes.Add(NoteId::kUntimedCalls,
            "Calls with a time of zero, or with a host time among device times, are untimed.",
            untimed);
  notes.Add(NoteId::kTransfersCoalesced,
            "Neighbouring sends and receives are taken to have been issued together.",
            CoalesceTransfers(rank.recording.program.calls, {}));
  return rank;
}

// A process that drives several GPUs has several positions in a communicator. No device is
// recorded, so its lowest position in each is taken to be the same GPU, and so on.
void AddRanks(InspectorFile& file, Clock clock, std::vector<NcclRank>& ranks, Notes& notes) {
  std::stable_sort(file.series.begin(), file.series.end(), [](const Series& a, const Series& b) {
    return *a.communicator.position < *b.communicator.position;
  });
  std::map<std::tuple<std::string_view, int64_t, std::string_view>, int32_t> positions_seen;
  std::map<std::tuple<std::string_view, int64_t, int32_t>, std::vector<const Series*>> by_gpu;
  for (const Series& series : file.series) {
    const int32_t device = positions_seen[{series.host, series.pid, series.communicator.id}]++;
    by_gpu[{series.host, series.pid, device}].push_back(&series);
  }
  for (const auto& [gpu, own] : by_gpu) {
    NcclRank& rank = ranks.emplace_back(RankOf(own, clock, notes));
    rank.recording.path = file.path;
    rank.device = std::get<2>(gpu);
  }
}

Trace JoinInspector(std::vector<InspectorFile> files, const ReadOptions& options) {
  Notes notes;
  Clock clock = Clock::kNone;
  for (InspectorFile& file : files) {
    notes.Merge(file.notes);
    for (Series& series : file.series) {
      NoteLostAndDropRepeated(series.records, notes);
      for (const Record& record : series.records) clock = std::max(clock, record.clock);
    }
  }
  NumberCollectives(files);
  std::vector<NcclRank> ranks;
  for (InspectorFile& file : files) AddRanks(file, clock, ranks, notes);
  notes.Add(NoteId::kInspectorSample,
            "The Inspector gives a sample: by default it leaves out calls under 8 KiB, and the "
            "order between communicators is only that of its output.");
  Recording recording = PlaceRanks(std::move(ranks), std::move(notes), options);
  recording.coverage.sampled = true;
  return Assemble(std::move(recording), options);
}

}  // namespace

Format NcclInspectorFormat() {
  return MakeFormat<ParseInspector, JoinInspector>("nccl-inspector", LooksLikeInspector);
}

}  // namespace commreplay
