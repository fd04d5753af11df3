#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "replay/nccl/shared_library.h"
#include "trace/base/maybe.h"

// The little that a replay uses of CUDA's driver interface and of NCCL. Both keep their binary
// interfaces stable, so declaring it here lets the project build without either. A comment gives
// NVIDIA's name for each type and constant, by which tests/declarations checks it.
//
// Checked against <cuda.h> <nccl.h>

namespace commreplay {

using CudaContext = struct CudaContextState*;      // CUcontext
using CudaStream = struct CudaStreamState*;        // CUstream
using CudaEvent = struct CudaEventState*;          // CUevent
using CudaGraph = struct CudaGraphState*;          // CUgraph
using CudaGraphExec = struct CudaGraphExecState*;  // CUgraphExec
using DevicePointer = std::byte*;                  // CUdeviceptr
using GpuUuid = std::array<unsigned char, 16>;     // CUuuid

struct Cuda {
  static constexpr int kNoDevice = 100;              // CUDA_ERROR_NO_DEVICE
  static constexpr int kNotReady = 600;              // CUDA_ERROR_NOT_READY
  static constexpr int kL2CacheBytesAttribute = 38;  // CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
  static constexpr int kCapabilityMajorAttribute =
      75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
  static constexpr unsigned kHostAllocDeviceMap = 2;  // CU_MEMHOSTALLOC_DEVICEMAP
  static constexpr unsigned kStreamNonBlocking = 1;   // CU_STREAM_NON_BLOCKING
  static constexpr unsigned kWaitUntilAtLeast = 0;    // CU_STREAM_WAIT_VALUE_GEQ
  static constexpr unsigned kEventWithoutTiming = 2;  // CU_EVENT_DISABLE_TIMING
  static constexpr unsigned kRecordAsGraphNode = 1;   // CU_EVENT_RECORD_EXTERNAL
  static constexpr int kCaptureThreadLocal = 1;       // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL

  Cuda();

  SharedLibrary library;
  Function<int, const char**> get_error_string{library, "cuGetErrorString"};
  Function<unsigned> init{library, "cuInit"};
  Function<int*> get_version{library, "cuDriverGetVersion"};

  Function<int*> count_devices{library, "cuDeviceGetCount"};
  Function<int*, int> get_device{library, "cuDeviceGet"};
  Function<char*, int, int> get_name{library, "cuDeviceGetName"};
  Function<GpuUuid*, int> get_uuid{library, "cuDeviceGetUuid_v2"};
  Function<char*, int, int> get_bus_id{library, "cuDeviceGetPCIBusId"};
  Function<int*, int, int> get_attribute{library, "cuDeviceGetAttribute"};
  Function<CudaContext*, int> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Function<int> release_context{library, "cuDevicePrimaryCtxRelease_v2"};
  Function<CudaContext> set_context{library, "cuCtxSetCurrent"};
  Function<> synchronize{library, "cuCtxSynchronize"};

  Function<size_t*, size_t*> get_memory{library, "cuMemGetInfo_v2"};
  Function<DevicePointer*, size_t> allocate{library, "cuMemAlloc_v2"};
  Function<DevicePointer> free{library, "cuMemFree_v2"};
  Function<void**, size_t, unsigned> allocate_host{library, "cuMemHostAlloc"};
  Function<void*> free_host{library, "cuMemFreeHost"};
  Function<DevicePointer*, void*, unsigned> map_host{library, "cuMemHostGetDevicePointer_v2"};
  Function<DevicePointer, unsigned char, size_t> fill{library, "cuMemsetD8_v2"};
  Function<DevicePointer, const void*, size_t> copy_to_device{library, "cuMemcpyHtoD_v2"};
  Function<void*, DevicePointer, size_t> copy_to_host{library, "cuMemcpyDtoH_v2"};

  Function<CudaStream*, unsigned> create_stream{library, "cuStreamCreate"};
  Function<CudaStream> destroy_stream{library, "cuStreamDestroy_v2"};
  Function<CudaStream> query_stream{library, "cuStreamQuery"};
  Function<CudaStream, CudaEvent, unsigned> wait_for_event{library, "cuStreamWaitEvent"};
  Function<CudaStream, DevicePointer, uint32_t, unsigned> wait_for_value{library,
                                                                         "cuStreamWaitValue32_v2"};

  Function<CudaEvent*, unsigned> create_event{library, "cuEventCreate"};
  Function<CudaEvent> destroy_event{library, "cuEventDestroy_v2"};
  Function<CudaEvent, CudaStream, unsigned> record_event{library, "cuEventRecordWithFlags"};
  Function<CudaEvent> query_event{library, "cuEventQuery"};
  Function<float*, CudaEvent, CudaEvent> get_elapsed_ms{library, "cuEventElapsedTime"};

  Function<CudaStream, int> begin_capture{library, "cuStreamBeginCapture_v2"};
  Function<CudaStream, CudaGraph*> end_capture{library, "cuStreamEndCapture"};
  Function<CudaGraph> destroy_graph{library, "cuGraphDestroy"};
  Function<CudaGraphExec*, CudaGraph, uint64_t> instantiate{library, "cuGraphInstantiateWithFlags"};
  Function<CudaGraphExec> destroy_graph_exec{library, "cuGraphExecDestroy"};
  Function<CudaGraphExec, CudaStream> launch_graph{library, "cuGraphLaunch"};
};

using NcclCommunicator = struct NcclCommunicatorState*;  // ncclComm_t
struct NcclId {                                          // ncclUniqueId
  std::array<char, 128> bytes;                           // internal
};

enum class NcclType : int {  // ncclDataType_t
  kInt8,                     // ncclInt8
  kUint8,                    // ncclUint8
  kInt32,                    // ncclInt32
  kUint32,                   // ncclUint32
  kInt64,                    // ncclInt64
  kUint64,                   // ncclUint64
  kFloat16,                  // ncclFloat16
  kFloat32,                  // ncclFloat32
  kFloat64,                  // ncclFloat64
  kBfloat16,                 // ncclBfloat16
  kFloat8E4m3,               // ncclFloat8e4m3
  kFloat8E5m2,               // ncclFloat8e5m2
};
enum class NcclOp : int {  // ncclRedOp_t
  kSum,                    // ncclSum
  kProduct,                // ncclProd
  kMax,                    // ncclMax
  kMin,                    // ncclMin
  kAverage,                // ncclAvg
};

struct Nccl {
  // Versions count as 10000 * major + 100 * minor + patch.
  static constexpr int kOldestVersion = 21300;
  static constexpr int kFloat8Version = 22400;

  // An empty path leaves the search to the dynamic linker.
  explicit Nccl(const std::string& path);

  // Each takes its input or output or both, a count and a type first, and these last.
  template <typename... Middle>
  using Collective =
      Function<const void*, void*, size_t, NcclType, Middle..., NcclCommunicator, CudaStream>;
  using Message = Function<void*, size_t, NcclType, int, NcclCommunicator, CudaStream>;

  SharedLibrary library;
  int version = 0;
  TextFunction<int> get_error_string{library, "ncclGetErrorString"};
  TextFunction<NcclCommunicator> get_last_warning{library, "ncclGetLastError"};
  Function<int*> get_version{library, "ncclGetVersion"};
  Function<NcclId*> make_id{library, "ncclGetUniqueId"};
  Function<NcclCommunicator*, int, NcclId, int> join{library, "ncclCommInitRank"};
  Function<NcclCommunicator> destroy{library, "ncclCommDestroy"};
  Function<NcclCommunicator> abort{library, "ncclCommAbort"};
  Function<NcclCommunicator, int*> get_async_error{library, "ncclCommGetAsyncError"};
  Function<> start_group{library, "ncclGroupStart"};
  Function<> end_group{library, "ncclGroupEnd"};
  Collective<NcclOp> all_reduce{library, "ncclAllReduce"};
  Collective<> all_gather{library, "ncclAllGather"};
  Collective<NcclOp> reduce_scatter{library, "ncclReduceScatter"};
  Collective<int> broadcast{library, "ncclBroadcast"};
  Collective<NcclOp, int> reduce{library, "ncclReduce"};
  Message send{library, "ncclSend"};
  Message recv{library, "ncclRecv"};
};

using NcclWindow = struct NcclWindowState*;  // ncclWindow_t

// What only later versions have.
struct NcclRegistration {
  static constexpr int kOldestVersion = 21900;

  explicit NcclRegistration(const Nccl& nccl) : library(nccl.library) {}

  const SharedLibrary& library;
  Function<void**, size_t> allocate{library, "ncclMemAlloc"};
  Function<void*> free{library, "ncclMemFree"};
  Function<NcclCommunicator, void*, size_t, void**> add{library, "ncclCommRegister"};
  Function<NcclCommunicator, void*> remove{library, "ncclCommDeregister"};
};

struct NcclSymmetricWindows {
  static constexpr int kOldestVersion = 22700;
  static constexpr int kSameOffsets = 1;  // NCCL_WIN_COLL_SYMMETRIC

  explicit NcclSymmetricWindows(const Nccl& nccl) : library(nccl.library) {}

  const SharedLibrary& library;
  Function<NcclCommunicator, void*, size_t, NcclWindow*, int> add{library,
                                                                  "ncclCommWindowRegister"};
  Function<NcclCommunicator, NcclWindow> remove{library, "ncclCommWindowDeregister"};
};

// "2.28.9".
std::string NcclVersionName(int version);

// The CUDA that the NCCL in this file was built with, as 1000 * major + 10 * minor.
Maybe<int32_t> CudaVersionOfNcclBuild(const std::string& path);

}  // namespace commreplay
