#include "trace/formats/common/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/pg_config.h"
#include "trace/formats/pytorch/join.h"
#include "trace/formats/pytorch/kineto/event_dealer.h"
#include "trace/json/records.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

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
  static constexpr std::string_view kMemberKeys[] = {"host_name", "deviceProperties",
                                                     "baseTimeNanoseconds", "distributedInfo"};

  void AddEvent(JsonValue event) { events_.Add(event); }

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

  PytorchFile Finish(const std::string& path, Notes notes) && {
    PytorchFile file{.is_profile = true, .notes = std::move(notes)};
    EventDealer::Parts parts = events_.Deal();
    if (parts.empty()) parts.try_emplace({});
    const bool is_merged = parts.rbegin()->first.first != Owner();
    std::vector<Owner> owners;
    while (!parts.empty()) {
      const auto part = parts.extract(parts.begin());
      const EventDealer::Key& key = part.key();
      HostRank rank = std::move(part.mapped()).Finish();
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
  // Returns why that cannot be done, or nothing.
  std::string SetRanks(std::span<const Owner> owners, PytorchFile& file) const {
    if (events_.failed() || std::ranges::any_of(file.ranks, MixesRanks)) {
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
  EventDealer events_;
};

bool IsProfile(const InputFile& file) {
  const std::string_view head = file.head();
  if (HasLeadingJsonKey(head, {"traceEvents", "deviceProperties", "distributedInfo", "ph"})) {
    return true;
  }
  // Any of the other members may be long.
  return HasLeadingJsonKey(head, {"schemaVersion", "baseTimeNanoseconds", "displayTimeUnit",
                                  "otherData", "samples", "stackFrames", "traceName"}) &&
         AnyPieceOf(file, [](std::string_view text) { return Contains(text, "\"traceEvents\""); });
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
  Notes notes =
      ReadJsonRecords(file, {.array_key = "traceEvents",
                             .salvage = options.salvage,
                             .repair = true,
                             .is_dispensable = IsDispensable,
                             .on_record = [&](JsonValue event) { reader.AddEvent(event); },
                             .on_member = [&](JsonValue member) { reader.AddMember(member); },
                             .member_keys = ProfileReader::kMemberKeys});
  return std::move(reader).Finish(file.path(), std::move(notes));
}

}  // namespace

Format KinetoFormat() {
  return MakeFormat<ParseProfile, JoinPytorchFiles>(kProfileFormatName, IsProfile,
                                                    kHowToRecordSizes);
}

}  // namespace commreplay
