#include "trace/formats/common/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/pg_config.h"
#include "trace/formats/pytorch/join.h"
#include "trace/formats/pytorch/kineto/merged.h"
#include "trace/formats/pytorch/kineto/rank_events.h"
#include "trace/formats/pytorch/tensor_parallel.h"
#include "trace/json/records.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

// The capitalised categories are those of 2021.
std::optional<EventKind> KindOf(std::string_view category, std::string_view name) {
  if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
    return EventKind::kLaunch;
  }
  if (category == "kernel" || category == "Kernel") return EventKind::kKernel;
  if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" ||
      category == "Memset") {
    return EventKind::kCopy;
  }
  if (category == "cuda_sync") return EventKind::kStatedWait;
  if (category == "python_function") {
    if (KindOfFrame(name) == FrameKind::kLibrary) return std::nullopt;
    return EventKind::kFrame;
  }
  if (category == "gpu_user_annotation") {
    if (MayBeCommunication(name)) return std::nullopt;
    return EventKind::kDeviceAnnotation;
  }
  if (MayBeCommunication(name)) return EventKind::kCall;
  if (category == "user_annotation" || name.starts_with(kStepPrefix)) return EventKind::kAnnotation;
  if (IsOtherLibrarysOperator(name) || IsWrappersOperator(name))
    return EventKind::kOtherLibrarysOperator;
  if (category != "cpu_op" && category != "Operator") return std::nullopt;
  if (IsTensorParallelOperator(name)) return EventKind::kTensorParallelOperator;
  return IsGradientOperator(name) ? EventKind::kGradientOperator : EventKind::kOperator;
}

// A rank has one position in a group. Files that were joined unchanged can have one process id, as
// those from containers do.
bool MixesRanks(const HostRank& rank) {
  std::vector<Maybe<int32_t>> positions(rank.groups.size());
  return std::ranges::any_of(rank.calls, [&](const HostCall& call) {
    const CallFields& fields = call.fields;
    if (!fields.group || !fields.own_position || rank.groups[*fields.group].name.empty()) {
      return false;
    }
    const Maybe<int32_t> earlier = std::exchange(positions[*fields.group], fields.own_position);
    return earlier && earlier != fields.own_position;
  });
}

class ProfileReader {
 public:
  // Nearly all events are of no interest, so this looks at as little as it can.
  void AddEvent(JsonValue event) {
    const std::string_view phase = event["ph"].IfString();
    if (phase == "M" && event["name"].IfString().starts_with("process_")) {
      sorter_.AddProcessName(event);
    }
    if (phase != "X") return;
    const std::string_view category = event["cat"].IfString();
    const std::string_view name = event["name"].IfString();
    if (const std::optional<EventKind> kind = KindOf(category, name)) {
      if (kind == EventKind::kOperator && !reads_operators_) return;
      has_kernels_ = has_kernels_ || kind == EventKind::kKernel;
      has_cpu_calls_ = has_cpu_calls_ || (kind == EventKind::kCall && IsCpuBackendsEvent(name));
      if (IsBackground(*kind) && !event["ts"].is_number()) return;
      const JsonValue args = event["args"];
      Part({sorter_.OwnerOf(*kind, name, event, args), sorter_.CaptureOf(event)})
          .Add(*kind, name, event, args);
    } else if (category == "Trace" && name.starts_with("PyTorch Profiler")) {
      sorter_.AddCaptureSpan(ExtentOf(event));
    }
  }

  void AddMember(JsonValue member) {
    if (member.key() == "host_name") {
      header_.host = member.IfString();
    } else if (member.key() == "deviceProperties") {
      gpu_model_ = Printable(member.at(0)["name"].IfString());
    } else if (member.key() == "baseTimeNanoseconds" && member) {
      header_.time_origin_ns = member.Integer(0, std::numeric_limits<int64_t>::max() / 2);
    } else if (member.key() == "distributedInfo") {
      // Both are -1 outside a distributed job.
      header_.rank = AsRank(member["rank"].IfInteger());
      if (const JsonValue size = member["world_size"]; size && size.Integer() > 0) {
        header_.world_size = static_cast<int32_t>(size.Integer(1, kMaxRanks));
      }
      header_.nccl_version = NcclVersionOf(member["nccl_version"].IfString());
      header_.declared_groups = ReadGroupTable(member["pg_config"]);
    }
  }

  // If the events have to be read again, forgets them and returns true.
  bool BeginSecondPass() {
    // Only now is it known whether the operators are the job's compute, or just launch it.
    reads_operators_ = has_cpu_calls_ && !has_kernels_;
    if (!sorter_.PlanSecondPass() && !reads_operators_) return false;
    parts_.clear();
    latest_ = nullptr;
    return true;
  }

  PytorchFile Finish(const std::string& path, Notes notes) && {
    PytorchFile file{.is_profile = true, .notes = std::move(notes)};
    if (parts_.empty()) Part({});
    const bool is_merged = parts_.rbegin()->first.first != Owner();
    std::vector<Owner> owners;
    for (auto& [key, events] : parts_) {
      HostRank rank = std::move(events).Finish();
      const bool is_silent = rank.calls.empty() && rank.other_traffic.empty();
      const bool is_labelled = key.first.rank >= 0 || key.first.tensor_rank >= 0;
      if (is_merged && is_silent && !is_labelled) continue;
      rank.path = path;
      rank.work.gpu_model = gpu_model_;
      rank.world_size = header_.world_size;
      rank.nccl_version = header_.nccl_version;
      rank.time_origin_ns = header_.time_origin_ns;
      rank.is_from_merged_file = key.first != Owner();
      file.ranks.push_back(std::move(rank));
      owners.push_back(key.first);
    }
    if (const std::string fault = SetRanks(owners, file); !fault.empty()) {
      file.ranks.clear();
      file.why_unusable = fmt::format(
          "{}: is merged from several processes, and {}; give the ranks' own files, or merge "
          "those of one job with a \"rank\" in each event's \"args\"",
          path, fault);
    }
    return file;
  }

 private:
  using PartKey = std::pair<Owner, size_t>;  // With the capture.

  // Neighbouring events nearly always belong to the same part.
  RankEvents& Part(const PartKey& key) {
    if (latest_ == nullptr || latest_->first != key) latest_ = &*parts_.try_emplace(key).first;
    return latest_->second;
  }

  // Returns why that cannot be done, or nothing.
  std::string SetRanks(std::span<const Owner> owners, PytorchFile& file) const {
    if (sorter_.failed() || std::ranges::any_of(file.ranks, MixesRanks)) {
      return "nothing says which events are whose";
    }
    // The unmarked parts come first.
    const size_t unmarked = std::ranges::count(owners, Owner());
    for (HostRank& rank : std::span(file.ranks).first(unmarked)) {
      rank.declared_groups = header_.declared_groups;
      rank.host = header_.host;
      rank.rank = header_.rank ? header_.rank : RankFromCalls(rank);
    }
    const std::span<HostRank> marked = std::span(file.ranks).subspan(unmarked);
    if (marked.empty()) return {};
    std::string fault = NumberMergedRanks(owners.subspan(unmarked), marked, file.notes);
    // A merged file's header is that of one rank at most.
    for (HostRank& rank : marked) {
      if (rank.rank != header_.rank) continue;
      rank.host = header_.host;
      rank.declared_groups = header_.declared_groups;
    }
    return fault;
  }

  HostRank header_;
  std::string gpu_model_;
  bool has_kernels_ = false;
  bool has_cpu_calls_ = false;
  bool reads_operators_ = false;
  EventSorter sorter_;
  std::map<PartKey, RankEvents> parts_;
  std::pair<const PartKey, RankEvents>* latest_ = nullptr;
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
  const auto read_events = [&] {
    return ReadJsonRecords(file.bytes(),
                           {.array_key = "traceEvents",
                            .salvage = options.salvage,
                            .repair = true,
                            .is_dispensable = IsDispensable,
                            .on_record = [&](JsonValue event) { reader.AddEvent(event); },
                            .on_member = [&](JsonValue member) { reader.AddMember(member); }});
  };
  Notes notes = read_events();
  if (reader.BeginSecondPass()) notes = read_events();
  return std::move(reader).Finish(file.path(), std::move(notes));
}

}  // namespace

Format KinetoFormat() {
  return MakeFormat<ParseProfile, JoinPytorchFiles>(kProfileFormatName, IsProfile,
                                                    kHowToRecordSizes);
}

}  // namespace commreplay
