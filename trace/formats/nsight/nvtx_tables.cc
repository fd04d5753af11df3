// Sorts NVTX_EVENTS into NCCL's ranges, the plugin's rows and the program's own annotations.

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/nsight/capture.h"

namespace commreplay {
namespace {

using Kind = NcclRange::Kind;

constexpr int64_t kMark = 34;
constexpr int64_t kPushPopRange = 59;
constexpr int64_t kStartEndRange = 60;
constexpr int64_t kDomainMade = 75;

// Only NCCL's own spellings, since other names here are the program's.
std::optional<Op> OpOfFunction(std::string_view name) {
  constexpr std::pair<std::string_view, Op> kFunctions[] = {{"AllReduce", Op::kAllReduce},
                                                            {"AllGather", Op::kAllGather},
                                                            {"ReduceScatter", Op::kReduceScatter},
                                                            {"AlltoAll", Op::kAllToAll},
                                                            {"AllToAll", Op::kAllToAll},
                                                            {"Broadcast", Op::kBroadcast},
                                                            {"Bcast", Op::kBroadcast},
                                                            {"Reduce", Op::kReduce},
                                                            {"Gather", Op::kGather},
                                                            {"Scatter", Op::kScatter},
                                                            {"Send", Op::kSend},
                                                            {"Recv", Op::kRecv}};
  for (const auto& [function, op] : kFunctions) {
    if (name == function) return op;
  }
  return std::nullopt;
}

// Empty for PyTorch's operators, which come as "aten::mm, seq = 7, op_id = 9" by the million.
std::string_view AnnotationName(std::string_view name) {
  constexpr size_t kLongestName = 160;
  const size_t numbers = std::min(name.find(", seq = "), name.find(", op_id = "));
  name = name.substr(0, std::min(numbers, kLongestName));
  const bool is_operator =
      numbers != std::string_view::npos && (Contains(name, "::") || name == "record_param_comms");
  return is_operator || name.starts_with("nccl:") ? std::string_view() : name;
}

void AddToRun(const Extent& extent, const NcclPayload& payload, PluginRun& run) {
  if (payload.choice != Choice()) run.choice = payload.choice;
  if (payload.peer) run.peer = payload.peer;
  if (!payload.is_on_gpu) {
    run.launched_ns = extent.start;
    return;
  }
  const int64_t earlier_ns = run.on_gpu.start_ns.value_or(extent.start);
  const int64_t start_ns = std::min(earlier_ns, extent.start);
  const int64_t end_ns = std::max(earlier_ns + run.on_gpu.duration_ns.value_or(0), extent.end);
  run.on_gpu = {start_ns, end_ns - start_ns};
}

class NvtxReader {
 public:
  NvtxReader(NsightTables& tables, NsightCapture& capture)
      : tables_(tables), capture_(capture), decoder_(tables) {}

  void Read() {
    const SqliteFile& database = tables_.database();
    database.Scan("NVTX_EVENTS",
                  {"start", "end", "globalTid", "eventType", "domainId?", "text?", "textId?",
                   "binaryData?", "jsonText?", "jsonTextId?"},
                  [&](const SqliteRow& row) { Add(row); });
    // Rows have no order, so only now is it known whose the bare names are.
    for (const auto& [domain, range] : bare_) {
      if (nccl_domains_.contains(domain)) capture_.processes[domain.first].nccl.push_back(range);
    }
    capture_.notes.Add(NoteId::kInvalidRecord,
                       "Some calls' payloads are damaged, so their sizes are unknown.",
                       decoder_.damaged());
  }

 private:
  enum Column { kThread = 2, kType, kDomain, kText, kTextId, kBlob, kJson, kJsonId };
  using Domain = std::pair<int64_t, int64_t>;  // A process, and its number for the domain.

  NcclPayload PayloadOf(const SqliteRow& row) {
    const std::string_view json = row.Bytes(kJson);
    return decoder_.Decode(row.IfInteger(kDomain).value_or(0), row.Bytes(kBlob),
                           json.empty() ? tables_.String(row.IfInteger(kJsonId)) : json);
  }

  void Add(const SqliteRow& row) {
    const int64_t type = row.Integer(kType);
    if (type != kMark && type != kPushPopRange && type != kStartEndRange && type != kDomainMade)
      return;
    std::string_view name = row.Bytes(kText);
    if (name.empty()) name = tables_.String(row.IfInteger(kTextId));
    const Domain domain(ProcessOfGlobalId(row.IfInteger(kThread).value_or(0)),
                        row.IfInteger(kDomain).value_or(0));
    // The domain's own row may have been cut off.
    if ((type == kDomainMade && name == "NCCL") || (domain.second != 0 && name == "API Group")) {
      nccl_domains_.insert(domain);
    }
    if (type == kDomainMade) return;
    CapturedProcess& process = ProcessOf(capture_, row.IfInteger(kThread));
    const Extent extent = tables_.ExtentOf(row);
    if (name.starts_with("nccl") && AddFunction(name.substr(4), extent, row, process)) return;
    if (domain.second != 0 && type != kPushPopRange &&
        AddPluginRow(name, extent, domain, row, process)) {
      return;
    }
    if (domain.second != 0 && name.starts_with("MPI_")) {
      AddOldMpiRange(row, extent, process);
      return;
    }
    name = AnnotationName(name);
    if (name.empty() || extent.end == extent.start) return;
    process.host.annotations.push_back({extent, NameIdOf(process, name)});
  }

  // Before MPI had tables of its own, its calls were ranges without arguments.
  void AddOldMpiRange(const SqliteRow& row, const Extent& extent, CapturedProcess& process) {
    const std::string_view name = tables_.String(row.IfInteger(kTextId));
    if (tables_.database().Has("MPI_OTHER_EVENTS") || !name.starts_with("MPI_")) return;
    process.mpi.push_back({.function = name.substr(4), .extent = extent});
  }

  // False if the range is not NCCL's.
  bool AddFunction(std::string_view function, const Extent& extent, const SqliteRow& row,
                   CapturedProcess& process) {
    if (const std::optional<Op> op = OpOfFunction(function)) {
      process.nccl.push_back({Kind::kCall, *op, extent, PayloadOf(row)});
    } else if (function == "GroupStart" || function == "GroupEnd") {
      process.nccl.push_back(
          {.kind = function == "GroupEnd" ? Kind::kGroupEnd : Kind::kGroupStart, .extent = extent});
    } else if (row.IfInteger(kDomain).value_or(0) == 0) {
      return false;
    } else if (const NcclPayload payload = PayloadOf(row); payload.size) {
      process.nccl_communicators.push_back(payload);
    } else if (payload.bytes || Contains(function, "Signal")) {
      capture_.notes.Add(NoteId::kUnknownOp,
                         fmt::format("Skipped calls of nccl{}, which is not a known op.",
                                     Printable(function.substr(0, 40))));
    }
    return true;
  }

  // False if the row is not the plugin's.
  bool AddPluginRow(std::string_view name, const Extent& extent, const Domain& domain,
                    const SqliteRow& row, CapturedProcess& process) {
    if (name == "API Group" || name == "GroupLaunch" || name == "GroupRuntime") {
      const Kind kind = name == "API Group" ? Kind::kPluginGroup : Kind::kPluginLaunch;
      process.nccl.push_back({.kind = kind, .extent = extent});
      return true;
    }
    const std::optional<Op> op = OpOfFunction(name);
    if (!op) return name == "KernelLaunch";
    const NcclRange range{Kind::kPluginCall, *op, extent, PayloadOf(row)};
    const NcclPayload& payload = range.payload;
    if (!payload.call_id) {
      bare_.emplace_back(domain, range);
    } else if (payload.run) {
      AddToRun(extent, payload, process.plugin_runs[PluginCallIdOf(payload)][*payload.run]);
    } else {
      process.nccl.push_back(range);
    }
    return true;
  }

  NsightTables& tables_;
  NsightCapture& capture_;
  NcclPayloadDecoder decoder_;
  std::set<Domain> nccl_domains_;
  std::vector<std::pair<Domain, NcclRange>> bare_;  // Named as the plugin's, without a payload.
};

}  // namespace

void ReadNvtxTables(NsightTables& tables, NsightCapture& capture) {
  NvtxReader(tables, capture).Read();
}

}  // namespace commreplay
