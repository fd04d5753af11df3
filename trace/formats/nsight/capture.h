#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "trace/base/notes.h"
#include "trace/compute/profile/profile_work.h"
#include "trace/formats/nsight/payload.h"
#include "trace/formats/nsight/tables.h"

// What is kept of an export's tables, process by process. Times count from the capture's start.
namespace commreplay {

// An NVTX range of NCCL's, or of Nsight's plugin for NCCL.
struct NcclRange {
  enum class Kind : uint8_t {
    kCall,
    kGroupStart,
    kGroupEnd,
    kPluginCall,
    kPluginGroup,   // Around coalesced calls and their launch.
    kPluginLaunch,  // Around the second rows of calls.
  };

  Kind kind = Kind::kCall;
  Op op = Op::kBarrier;
  Extent extent;
  NcclPayload payload;
};

// One execution of a call, as the plugin saw it. A CUDA graph makes many of one call.
struct PluginRun {
  Maybe<int64_t> launched_ns;
  CallTime on_gpu;  // Over all its channels.
  Choice choice;
  Maybe<int32_t> peer;
};

// The call's id, its communicator, and the caller's position in that.
using PluginCallId = std::tuple<uint64_t, uint64_t, int32_t>;
inline PluginCallId PluginCallIdOf(const NcclPayload& payload) {
  return {payload.call_id.value_or(0), payload.communicator, payload.position.value_or(0)};
}

// What a kernel's name says, if it communicates.
struct KernelTraffic {
  Library library = Library::kBackend;
  std::optional<Op> op;
  Dtype dtype = Dtype::kUnknown;
  Algorithm algorithm = Algorithm::kUnknown;
  Maybe<int32_t> group_size;
};

struct TrafficKernel {
  KernelTraffic traffic;
  int32_t device = 0;
  int32_t activity = 0;    // Among its device's.
  int64_t graph_node = 0;  // 0 outside a CUDA graph.
  Maybe<int32_t> blocks;
};

// A node of a CUDA graph is made by a captured launch, and then copied when the graph is built.
struct CudaGraphNode {
  Extent made;
  Maybe<int64_t> original;
};

// A row of any of MPI's tables of events.
struct MpiEvent {
  std::string_view function;  // Without "MPI_". The tables own the text.
  Extent extent;
  Maybe<int64_t> communicator;  // A handle.
  Maybe<int64_t> communicator_id;
  Maybe<int64_t> peer;  // Or the root. Negative for any source.
  Maybe<int64_t> tag;
  Maybe<int64_t> size_bytes;
  Maybe<int64_t> received_bytes;
  Maybe<int64_t> request;
};

// A duplicate has no size, position or root of its own.
struct MpiCommunicator {
  int64_t made_ns = 0;
  int64_t handle = 0;
  int64_t parent = 0;
  Maybe<int32_t> position;
  Maybe<int32_t> size;
  Maybe<int64_t> id;
  Maybe<int64_t> root;  // These two identify it where there is no id.
  Maybe<int64_t> number_at_root;
};

struct CapturedProcess {
  int64_t pid = 0;
  ProfileWork host;  // Without a device's activities, and with steps among the annotations.
  std::unordered_map<std::string, NameId> name_ids;

  std::map<int32_t, std::vector<DeviceActivity>> devices;
  std::vector<TrafficKernel> kernels;
  std::unordered_map<int64_t, CudaGraphNode> graph_nodes;
  std::vector<Extent> graph_captures;  // In order.

  std::vector<NcclRange> nccl;
  std::map<PluginCallId, std::map<int64_t, PluginRun>> plugin_runs;
  std::vector<NcclPayload> nccl_communicators;  // From their making, splitting and ending.

  Maybe<int32_t> mpi_rank;
  std::vector<MpiEvent> mpi;
  std::vector<MpiCommunicator> mpi_communicators;
};

struct NsightCapture {
  std::string path;
  std::string host;
  int64_t origin_ns = 0;
  std::map<int32_t, std::string> gpu_models;  // By device.
  // As the launcher told nsys itself, so they hold only where it ran one rank.
  Maybe<int32_t> rank;
  Maybe<int32_t> world_size;
  std::map<int64_t, CapturedProcess> processes;
  Notes notes;
};

NsightCapture ReadCapture(NsightTables& tables);

// The parts of ReadCapture.
void ReadNvtxTables(NsightTables& tables, NsightCapture& capture);
void ReadCudaTables(NsightTables& tables, NsightCapture& capture);
void ReadMpiTables(NsightTables& tables, NsightCapture& capture);

CapturedProcess& ProcessOf(NsightCapture& capture, Maybe<int64_t> global_id);
NameId NameIdOf(CapturedProcess& process, std::string_view name);

inline const DeviceActivity& ActivityOf(const CapturedProcess& process,
                                        const TrafficKernel& kernel) {
  return process.devices.at(kernel.device)[kernel.activity];
}

}  // namespace commreplay
