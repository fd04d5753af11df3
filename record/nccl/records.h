#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "record/layout.h"

// The records of NCCL's profiler plugin. layout.h's rules hold: the lists of names only grow.
namespace commreplay::record::nccl {

inline constexpr Kind kCommunicatorKind = kFirstNcclKind;
inline constexpr Kind kIssuedKind = kFirstNcclKind + 1;    // A call that is to run now.
inline constexpr Kind kCapturedKind = kFirstNcclKind + 2;  // One that went into a CUDA graph.
inline constexpr Kind kReplayedKind = kFirstNcclKind + 3;  // One run of such a call.
inline constexpr Kind kClockKind = kFirstNcclKind + 4;

// Records hold places in these lists, where 0 stands for unknown. The names are NCCL's.
inline constexpr auto kFunctions =
    std::to_array<std::string_view>({"", "AllReduce", "Send", "Recv", "AllGather", "ReduceScatter",
                                     "Broadcast", "Reduce", "AlltoAll", "Gather", "Scatter"});
enum FunctionCode : uint8_t {
  kAllReduce = 1,
  kSend,
  kRecv,
  kAllGather,
  kReduceScatter,
  kBroadcast,
  kReduce,
  kAllToAll,
  kGather,
  kScatter
};

inline constexpr auto kAlgorithms =
    std::to_array<std::string_view>({"", "RING", "TREE", "NVLS", "NVLS_TREE", "PAT",
                                     "COLLNET_DIRECT", "COLLNET_CHAIN", "symmetric"});
inline constexpr uint8_t kSymmetricAlgorithm = 8;

inline constexpr auto kProtocols = std::to_array<std::string_view>({"", "LL", "SIMPLE", "LL128"});

struct DataType {
  std::string_view name;
  uint8_t bytes;
};
// The last is for a count in bytes of any type.
inline constexpr auto kTypes = std::to_array<DataType>({{"", 0},
                                                        {"ncclBfloat16", 2},
                                                        {"ncclFloat32", 4},
                                                        {"ncclFloat16", 2},
                                                        {"ncclInt8", 1},
                                                        {"ncclUint8", 1},
                                                        {"ncclInt32", 4},
                                                        {"ncclUint32", 4},
                                                        {"ncclInt64", 8},
                                                        {"ncclUint64", 8},
                                                        {"ncclFloat64", 8},
                                                        {"ncclFloat8e4m3", 1},
                                                        {"ncclFloat8e5m2", 1},
                                                        {"bytes", 1}});
inline constexpr uint8_t kBytesType = 13;

// One GPU's place in a communicator.
struct CommunicatorRecord {
  Kind kind = kCommunicatorKind;
  uint8_t interface_version = 0;
  uint8_t has_gpu_times = 0;
  uint8_t stamps_are_ticks = 0;  // Of unknown length, as RCCL's are. NCCL's are nanoseconds.
  int32_t device = -1;           // The process's number for the GPU.
  uint64_t id = 0;               // Equal on all members.
  int32_t position = 0;
  int32_t size = 0;
  char bus_id[16] = {};  // May be empty.
  char reserved[24] = {};
};

// CallRecord::flags. NCCL reports no launch of some calls, which then have no peer, choice or
// times.
inline constexpr uint8_t kLaunched = 1;  // For a captured call: it was replayed.
inline constexpr uint8_t kReturned = 2;  // On a launch's last call: the host came back from it.
inline constexpr uint8_t kInPlace = 4;
inline constexpr uint8_t kOutOfPlace = 8;
inline constexpr uint8_t kCopyEngine = 16;  // No kernel runs it, so it gets no times.

// Written when the job calls, and amended as NCCL launches the call and the GPU runs it.
struct CallRecord {
  Kind kind = kIssuedKind;
  uint8_t function = 0;
  uint8_t type = 0;
  uint8_t flags = 0;
  uint8_t algorithm = 0;
  uint8_t protocol = 0;
  uint8_t channels = 0;
  uint8_t running_channels = 0;
  uint32_t communicator = 0;  // Its record's number.
  int32_t peer = -1;          // Or root.
  uint64_t count = 0;
  uint32_t stream = 0;  // A digest of its handle, or 0 if unknown.
  // The communicator's collectives before this call, and for a transfer, those before it in the
  // same direction between the same ranks. Both count outside the window too, and wrap.
  uint32_t sequence = 0;
  uint32_t transfer_number = 0;
  uint32_t reserved = 0;
  int64_t launch_ns = 0;  // On the host. Equal for the calls of one launch, and for no others.
  // The GPU's earliest start and latest end over the channels, or 0.
  uint64_t start_stamp = 0;
  uint64_t end_stamp = 0;
};

// A stamp of the communicator's GPU, and a time on the host soon after it.
struct ClockRecord {
  Kind kind = kClockKind;
  uint8_t reserved[3] = {};
  uint32_t communicator = 0;
  uint64_t stamp = 0;
  int64_t seen_ns = 0;
  char more_reserved[40] = {};
};

static_assert(Record<CommunicatorRecord> && Record<CallRecord> && Record<ClockRecord>);

}  // namespace commreplay::record::nccl
