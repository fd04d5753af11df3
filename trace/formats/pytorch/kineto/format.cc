#include "trace/formats/common/format.h"

#include <algorithm>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/pg_config.h"
#include "trace/formats/pytorch/join.h"
#include "trace/formats/pytorch/kineto/bypass.h"
#include "trace/formats/pytorch/kineto/event.h"
#include "trace/json/records.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

enum class Category : uint8_t {
  kOther,
  kAnnotation,
  kDeviceAnnotation,
  kLaunch,
  kKernel,
  kIgnored
};

// The capitalised names are those of 2021.
Category CategoryOf(std::string_view name) {
  if (name == "python_function") return Category::kIgnored;
  if (name == "user_annotation") return Category::kAnnotation;
  if (name == "gpu_user_annotation") return Category::kDeviceAnnotation;
  if (name == "cuda_runtime" || name == "cuda_driver" || name == "Runtime")
    return Category::kLaunch;
  if (name == "kernel" || name == "Kernel") return Category::kKernel;
  return Category::kOther;
}

// Process and thread ids are numbers, or in old files strings.
int64_t IdOf(JsonValue id) {
  if (const Maybe<int64_t> number = id.IfInteger()) return *number;
  const std::string_view text = id.IfString();
  return ParseInteger(text).value_or(static_cast<int64_t>(std::hash<std::string_view>()(text) / 2));
}

Extent ExtentOf(JsonValue event) {
  const int64_t start_ns = Nanoseconds(event["ts"].Real());
  // An event that never ended can have any duration.
  const double duration_us =
      std::clamp(event["dur"].IfReal().value_or(0), 0.0, kMaxDurationNs / 1e3);
  return {IdOf(event["tid"]), start_ns, start_ns + Nanoseconds(duration_us)};
}

// Collects the events of one rank.
class RankEvents {
 public:
  void Add(Category category, std::string_view name, JsonValue event, JsonValue args) {
    if (category == Category::kKernel) {
      AddKernel(name, event, args);
    } else if (category == Category::kLaunch) {
      const Maybe<int64_t> correlation = args["correlation"].IfInteger();
      if (correlation) launches_.emplace_back(*correlation, ExtentOf(event));
    } else if (category == Category::kDeviceAnnotation) {
      if (!MayBeCommunication(name))
        device_annotations_.push_back({Printable(name), ExtentOf(event)});
    } else if (MayBeCommunication(name)) {
      AddCommunication(name, event, args);
    } else {
      timeline_.annotations.push_back({Printable(name), ExtentOf(event)});
    }
  }

  HostRank Finish(Notes& notes) && {
    const auto busiest = std::ranges::max_element(
        compute_streams_, {}, [](const auto& entry) { return entry.second.kernels; });
    if (busiest != compute_streams_.end()) {
      timeline_.compute_stream = busiest->first;
      timeline_.compute = std::move(busiest->second.timed);
    }
    FindLaunches();
    if (timeline_.events.empty() && launches_.empty()) {
      timeline_.annotations = std::move(device_annotations_);
    }
    timeline_.main_thread = process_id_;
    bypass_.AddNotes(std::ssize(timeline_.kernels), notes);
    HostRank rank = BuildCalls(std::move(timeline_), notes);
    rank.process_id = process_id_;
    return rank;
  }

 private:
  void AddCommunication(std::string_view name, JsonValue event, JsonValue args) {
    std::optional<ParsedEvent> parsed = ParseHostEvent(name, args);
    if (!parsed) return;
    const int64_t process_id = IdOf(event["pid"]);
    if (process_id != process_id_.value_or(process_id)) {
      throw Error(
          "calls come from processes {} and {}, and nothing says which rank each is; give the "
          "ranks' own files, or merge them with a \"rank\" in each event's \"args\"",
          *process_id_, process_id);
    }
    process_id_ = process_id;
    HostEvent& added = AddEvent(timeline_, std::move(*parsed));
    added.extent = ExtentOf(event);
    added.external_id = args["External id"].IfInteger();
    added.record_id = args["Record function id"].IfInteger();
  }

  void AddKernel(std::string_view name, JsonValue event, JsonValue args) {
    const Maybe<int32_t> stream = StreamOf(args);
    const CallTime time = KernelTime(event["ts"].IfReal(), event["dur"].IfReal());
    const Maybe<int64_t> correlation = args["correlation"].IfInteger();
    if (!RunsCall(name, args)) {
      bypass_.AddKernel(name);
      if (!stream) return;
      ComputeStream& compute = compute_streams_[*stream];
      ++compute.kernels;
      if (time.start_ns) {
        compute.timed.push_back(
            {correlation, {}, *time.start_ns, *time.start_ns + *time.duration_ns});
      }
      return;
    }
    timeline_.kernels.push_back({.fields = EnterGroup(timeline_, ParseKernel(name, args)),
                                 .time = time,
                                 .stream = stream,
                                 .correlation = correlation,
                                 .external_id = args["External id"].IfInteger()});
  }

  void FindLaunches() {
    const auto by_correlation = [](const auto& a, const auto& b) { return a.first < b.first; };
    std::stable_sort(launches_.begin(), launches_.end(), by_correlation);
    const auto launch_of = [&](Maybe<int64_t> correlation) -> std::optional<Extent> {
      if (!correlation) return {};
      const auto launch = std::lower_bound(launches_.begin(), launches_.end(),
                                           std::pair(*correlation, Extent()), by_correlation);
      if (launch == launches_.end() || launch->first != *correlation) return {};
      return launch->second;
    };
    for (Kernel& kernel : timeline_.kernels) kernel.launch = launch_of(kernel.correlation);
    for (ComputeKernel& kernel : timeline_.compute) {
      if (const auto launch = launch_of(kernel.correlation)) kernel.launched_ns = launch->start;
    }
  }

  struct ComputeStream {
    int64_t kernels = 0;
    std::vector<ComputeKernel> timed;
  };

  Timeline timeline_{.counts_nanoseconds = true};
  std::vector<Annotation> device_annotations_;
  std::vector<std::pair<int64_t, Extent>> launches_;  // With their correlation.
  std::map<int32_t, ComputeStream> compute_streams_;
  BypassCounter bypass_;
  Maybe<int64_t> process_id_;
};

class ProfileReader {
 public:
  // Nearly all events are of no interest, so this looks at as little as it can.
  void AddEvent(JsonValue event) {
    if (event["ph"].IfString() != "X") return;
    const Category category = CategoryOf(event["cat"].IfString());
    if (category == Category::kIgnored) return;
    const std::string_view name = event["name"].IfString();
    if (category == Category::kOther && !MayBeCommunication(name) &&
        !name.starts_with(kStepPrefix)) {
      return;
    }
    // A merged file gives each event's rank.
    const JsonValue args = event["args"];
    const int32_t tag = AsRank(args["rank"].IfInteger()).value_or(kUntagged);
    ranks_[tag].Add(category, name, event, args);
  }

  void AddMember(JsonValue member) {
    if (member.key() == "host_name") {
      header_.host = member.IfString();
    } else if (member.key() == "baseTimeNanoseconds" && member) {
      header_.time_origin_ns = member.Integer(0, std::numeric_limits<int64_t>::max() / 2);
    } else if (member.key() == "distributedInfo") {
      // Both are -1 outside a distributed job.
      header_.rank = AsRank(member["rank"].IfInteger());
      if (const JsonValue size = member["world_size"]; size && size.Integer() > 0) {
        header_.world_size = static_cast<int32_t>(size.Integer(1, kMaxRanks));
      }
      header_.declared_groups = ReadGroupTable(member["pg_config"]);
    }
  }

  PytorchFile Finish(const std::string& path, Notes notes) && {
    PytorchFile file{.is_profile = true, .notes = std::move(notes)};
    if (ranks_.empty()) ranks_.try_emplace(kUntagged);
    for (auto& [tag, events] : ranks_) {
      HostRank rank = std::move(events).Finish(file.notes);
      if (tag == kUntagged && ranks_.size() > 1 && rank.calls.empty()) continue;
      rank.path = path;
      rank.world_size = header_.world_size;
      rank.time_origin_ns = header_.time_origin_ns;
      rank.rank = tag == kUntagged ? header_.rank : tag;
      // A merged file's header is that of one rank at most.
      if (rank.rank == header_.rank) {
        rank.host = header_.host;
        rank.declared_groups = header_.declared_groups;
      }
      if (!rank.rank) rank.rank = RankFromCalls(rank);
      file.ranks.push_back(std::move(rank));
    }
    return file;
  }

 private:
  static constexpr int32_t kUntagged = -1;

  HostRank header_;
  std::map<int32_t, RankEvents> ranks_;
};

bool IsProfile(const InputFile& file) {
  const std::string_view head = file.head();
  return HasLeadingJsonKey(head, {"traceEvents", "deviceProperties", "distributedInfo", "ph"}) ||
         (HasLeadingJsonKey(head, {"schemaVersion"}) && Contains(head, "\"traceEvents\""));
}

// The names of these events are the program's own, and may hold anything.
bool IsDispensable(std::string_view event) {
  const auto has = [&](std::string_view part) { return Contains(event, part); };
  const std::string_view signs_of_a_call[] = {
      "\"c10d::",        kParamCommsName,      "ccl:", "gloo:", "mpi:",
      "\"correlation\"", "\"Collective name\""};
  return (has("\"python_function\"") || has("user_annotation\"") || has("\"cpu_op\"")) &&
         std::none_of(std::begin(signs_of_a_call), std::end(signs_of_a_call), has) &&
         !has(std::string_view("\0", 1));
}

PytorchFile ParseProfile(const InputFile& file, const ReadOptions& options) {
  ProfileReader reader;
  Notes notes = ReadJsonRecords(file.bytes(),
                                {.array_key = "traceEvents",
                                 .salvage = options.salvage,
                                 .repair = true,
                                 .is_dispensable = IsDispensable,
                                 .on_record = [&](JsonValue event) { reader.AddEvent(event); },
                                 .on_member = [&](JsonValue member) { reader.AddMember(member); }});
  return std::move(reader).Finish(file.path(), std::move(notes));
}

}  // namespace

Format KinetoFormat() {
  return MakeFormat<ParseProfile, JoinPytorchFiles>(kProfileFormatName, IsProfile,
                                                    kHowToRecordSizes);
}

}  // namespace commreplay
