// Reads what ran on the GPUs, and of the host's CUDA calls those that launch or wait.

#include <algorithm>
#include <limits>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/cuda_names.h"
#include "trace/formats/common/other_libraries.h"
#include "trace/formats/nsight/capture.h"

namespace commreplay {
namespace {

using Kind = RuntimeCall::Kind;

// NCCL has a kernel for each op, type and two algorithms, as in
// "ncclDevKernel_AllReduce_Sum_f32_RING_LL". The reduction and the protocol in the name are
// constants, RING stands for all but Tree, and signed integers share the unsigned kernels.
KernelTraffic TrafficOfNcclKernel(std::string_view name) {
  KernelTraffic traffic{.op = OpInKernelName(name)};
  name = name.substr(0, name.find('('));
  if (Contains(name, "_TREE_")) traffic.algorithm = Algorithm::kTree;
  if (Contains(name, "ncclSym")) traffic.algorithm = Algorithm::kSymmetric;
  if (!traffic.op || !Reduces(*traffic.op)) return traffic;
  for (const std::string_view word : Split(name, '_')) {
    const Dtype dtype = ParseDtype(word).value_or(Dtype::kUnknown);
    if (IsFloatingPoint(dtype)) traffic.dtype = dtype;
  }
  return traffic;
}

std::optional<KernelTraffic> TrafficOfKernel(std::string_view name) {
  if (IsLibraryKernel(name)) return TrafficOfNcclKernel(name);
  const std::optional<Traffic> other = TrafficOf(name);
  if (!other) return std::nullopt;
  return KernelTraffic{
      .library = other->library, .op = other->op, .group_size = RanksInKernelName(name)};
}

// -1 stands for no stream or no event.
Maybe<int32_t> IdIn(const SqliteRow& row, int column) {
  const int64_t id = row.IfInteger(column).value_or(-1);
  if (id < 0 || id > std::numeric_limits<int32_t>::max()) return {};
  return static_cast<int32_t>(id);
}

// Correlation ids join the tables. They rise from call to call, and each process has its own.
struct Correlations {
  struct Launched {
    int64_t correlation = 0;
    int32_t device = 0;
    int32_t activity = 0;
    bool blocks_host = false;
  };

  std::vector<Launched> launched;
  // The stream of each cudaEventRecord, by event and then by correlation.
  std::map<int32_t, std::map<int64_t, int32_t>> records;
  std::vector<int64_t> wanted;            // Of the launches and the records, in order.
  std::map<int64_t, bool> capture_marks;  // By time: whether a graph's capture begins or ends.
};

Maybe<int32_t> RuntimeCallOf(const CapturedProcess& process, int64_t correlation) {
  const std::vector<RuntimeCall>& calls = process.host.runtime_calls;
  const auto call = std::ranges::lower_bound(calls, correlation, {}, &RuntimeCall::correlation);
  if (call == calls.end() || call->correlation != correlation) return {};
  return static_cast<int32_t>(call - calls.begin());
}

void JoinLaunches(const Correlations& correlations, CapturedProcess& process) {
  std::vector<RuntimeCall>& calls = process.host.runtime_calls;
  // The runtime's call and the driver's inside it may both have a row.
  std::ranges::sort(calls, {}, [](const RuntimeCall& call) {
    return std::pair(call.correlation, call.extent.start);
  });
  const auto is_repeat = [](const RuntimeCall& a, const RuntimeCall& b) {
    return a.correlation == b.correlation;
  };
  calls.erase(std::unique(calls.begin(), calls.end(), is_repeat), calls.end());
  for (const auto& [correlation, device, activity, blocks_host] : correlations.launched) {
    const Maybe<int32_t> launch = RuntimeCallOf(process, correlation);
    process.devices[device][activity].launch = launch;
    if (launch && blocks_host && calls[*launch].kind == Kind::kCopy) {
      calls[*launch].kind = Kind::kBlockingCopy;
    }
  }
  Maybe<int64_t> begun_ns;
  for (const auto& [time_ns, begins] : correlations.capture_marks) {
    if (begun_ns && !begins) process.graph_captures.push_back({0, *begun_ns, time_ns});
    begun_ns = begins ? time_ns : Maybe<int64_t>();
  }
}

class CudaReader {
 public:
  CudaReader(NsightTables& tables, NsightCapture& capture)
      : tables_(tables), database_(tables.database()), capture_(capture) {}

  void Read() {
    ReadKernels();
    ReadCopiesAndGraphs();
    ReadEventRecords();
    ReadRuntimeCalls();
    for (auto& [id, process] : capture_.processes) JoinLaunches(correlations_[&process], process);
    ReadWaits();
    database_.Scan("CUDA_GRAPH_NODE_EVENTS",
                   {"start", "end?", "globalTid", "graphNodeId", "originalGraphNodeId?"},
                   [&](const SqliteRow& row) { AddGraphNode(row); });
  }

 private:
  // The first columns of every table of a GPU's activities.
  enum Column { kProcess = 2, kDevice, kStream, kCorrelation, kOwn };

  struct KernelName {
    std::string label;
    std::optional<KernelTraffic> traffic;
  };

  // Returns its device, and its index there.
  std::pair<int32_t, int32_t> AddActivity(const SqliteRow& row, WorkKind kind,
                                          std::string_view label, bool blocks_host = false) {
    CapturedProcess& process = ProcessOf(capture_, row.IfInteger(kProcess));
    const int32_t device = IdIn(row, kDevice).value_or(0);
    std::vector<DeviceActivity>& activities = process.devices[device];
    const auto index = static_cast<int32_t>(activities.size());
    const Extent extent = tables_.ExtentOf(row);
    activities.push_back({.kind = kind,
                          .name = NameIdOf(process, label),
                          .stream = IdIn(row, kStream).value_or(0),
                          .start_ns = extent.start,
                          .end_ns = extent.end});
    if (const Maybe<int64_t> correlation = row.IfInteger(kCorrelation)) {
      correlations_[&process].launched.push_back({*correlation, device, index, blocks_host});
      correlations_[&process].wanted.push_back(*correlation);
    }
    return {device, index};
  }

  void ReadKernels() {
    std::unordered_map<int64_t, KernelName> names;
    const auto add = [&](const SqliteRow& row) {
      // Only the long name has the namespace, which tells one library's kernels from another's.
      const Maybe<int64_t> long_id = row.IfInteger(kOwn);
      const int64_t id = tables_.String(long_id).empty() ? row.Integer(kOwn + 1) : *long_id;
      const auto [entry, is_new] = names.try_emplace(id);
      KernelName& name = entry->second;
      if (is_new) name = {ShortKernelName(tables_.String(id)), TrafficOfKernel(tables_.String(id))};
      const auto [device, index] = AddActivity(
          row, name.traffic ? WorkKind::kFixedCommunication : WorkKind::kCompute, name.label);
      if (!name.traffic) return;
      ProcessOf(capture_, row.IfInteger(kProcess))
          .kernels.push_back({*name.traffic, device, index, row.IfInteger(kOwn + 2).value_or(0),
                              AsSmallCount(row.IfInteger(kOwn + 3))});
    };
    database_.Scan("CUPTI_ACTIVITY_KIND_KERNEL",
                   {"start", "end", "globalPid", "deviceId?", "streamId", "correlationId",
                    "demangledName?", "shortName?", "graphNodeId?", "gridX?"},
                   add);
  }

  void ReadCopiesAndGraphs() {
    constexpr int64_t kDeviceToHost = 2;
    constexpr int64_t kPageable = 0;
    const auto scan = [&](std::string_view table, const SqliteFile::OnRow& on_row) {
      database_.Scan(table,
                     {"start", "end", "globalPid", "deviceId?", "streamId", "correlationId",
                      "copyKind?", "dstKind?"},
                     on_row);
    };
    scan("CUPTI_ACTIVITY_KIND_MEMCPY", [&](const SqliteRow& row) {
      // Even an asynchronous copy returns only when pageable memory has been filled.
      AddActivity(row, WorkKind::kCopy, "Memcpy",
                  row.IfInteger(kOwn) == kDeviceToHost && row.IfInteger(kOwn + 1) == kPageable);
    });
    scan("CUPTI_ACTIVITY_KIND_MEMSET",
         [&](const SqliteRow& row) { AddActivity(row, WorkKind::kCopy, "Memset"); });
    int64_t graphs = 0;
    scan("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", [&](const SqliteRow& row) {
      AddActivity(row, WorkKind::kCompute, "CUDA graph");
      ++graphs;
    });
    capture_.notes.Add(NoteId::kGraphsWithoutKernels,
                       "CUDA graphs were traced as wholes, so the kernels of any calls in them "
                       "count as compute; capture with --cuda-graph-trace=node.",
                       graphs);
  }

  void ReadEventRecords() {
    database_.Scan("CUPTI_ACTIVITY_KIND_CUDA_EVENT",
                   {"globalPid", "correlationId", "streamId", "eventId"},
                   [&](const SqliteRow& row) {
                     const Maybe<int64_t> correlation = row.IfInteger(1);
                     if (!correlation || !IdIn(row, 2) || !IdIn(row, 3)) return;
                     Correlations& own = correlations_[&ProcessOf(capture_, row.IfInteger(0))];
                     own.records[*IdIn(row, 3)][*correlation] = *IdIn(row, 2);
                     own.wanted.push_back(*correlation);
                   });
  }

  void ReadRuntimeCalls() {
    for (auto& [process, own] : correlations_) std::ranges::sort(own.wanted);
    const auto add = [&](const SqliteRow& row) {
      CapturedProcess& process = ProcessOf(capture_, row.IfInteger(2));
      Correlations& own = correlations_[&process];
      std::string_view name = tables_.String(row.IfInteger(4));
      name = name.substr(0, name.find('_'));  // As in "cudaFree_v3020".
      if (Contains(name, "StreamBeginCapture") || name.ends_with("StreamEndCapture")) {
        own.capture_marks[tables_.TimeNs(row, 0)] = Contains(name, "Begin");
      }
      const Kind kind = KindOfRuntimeCall(name);
      const Maybe<int64_t> correlation = row.IfInteger(3);
      if (correlation &&
          (kind != Kind::kOther || std::ranges::binary_search(own.wanted, *correlation))) {
        process.host.runtime_calls.push_back({kind, tables_.ExtentOf(row), *correlation});
      }
    };
    database_.Scan("CUPTI_ACTIVITY_KIND_RUNTIME",
                   {"start", "end", "globalTid", "correlationId", "nameId"}, add);
  }

  // Versions number the kinds of waits differently, so the runtime call tells the kind. A wait for
  // an event is for its latest record.
  void ReadWaits() {
    const auto add = [&](const SqliteRow& row) {
      CapturedProcess& process = ProcessOf(capture_, row.IfInteger(0));
      const std::vector<RuntimeCall>& calls = process.host.runtime_calls;
      const Maybe<int32_t> index = RuntimeCallOf(process, row.IfInteger(1).value_or(-1));
      if (!index) return;
      const auto& [kind, extent, correlation] = calls[*index];
      const Maybe<int32_t> stream = kind == Kind::kOtherSync ? Maybe<int32_t>() : IdIn(row, 2);
      if (kind == Kind::kStreamSync && stream) {
        process.host.stated_waits.push_back({extent.start, {}, *stream, extent.start});
      }
      if (kind != Kind::kOtherSync && (kind != Kind::kStreamWait || !stream)) return;
      const auto& records = correlations_[&process].records[IdIn(row, 3).value_or(-1)];
      auto record = records.lower_bound(correlation);
      if (record == records.begin()) return;
      if (const Maybe<int32_t> made = RuntimeCallOf(process, (--record)->first)) {
        process.host.stated_waits.push_back(
            {extent.start, stream, record->second, calls[*made].extent.start});
      }
    };
    database_.Scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                   {"globalPid", "correlationId", "streamId", "eventId?"}, add);
  }

  // A copy has two rows: that it was made, and what from.
  void AddGraphNode(const SqliteRow& row) {
    const Extent made = tables_.ExtentOf(row);
    CudaGraphNode& node = ProcessOf(capture_, row.IfInteger(2))
                              .graph_nodes.try_emplace(row.Integer(3), CudaGraphNode{made})
                              .first->second;
    if (made.start < node.made.start) node.made = made;
    if (row.IfInteger(4).value_or(0) != 0) node.original = row.IfInteger(4);
  }

  NsightTables& tables_;
  const SqliteFile& database_;
  NsightCapture& capture_;
  std::map<const CapturedProcess*, Correlations> correlations_;
};

}  // namespace

void ReadCudaTables(NsightTables& tables, NsightCapture& capture) {
  CudaReader(tables, capture).Read();
}

}  // namespace commreplay
