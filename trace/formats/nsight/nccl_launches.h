#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/formats/nsight/capture.h"

// From a process's ranges and kernels to what it handed to NCCL:
//
//   host  [ ncclAllReduce [launch] ] [ GroupStart ][ Send ][ Recv ][ GroupEnd [launch] ]
//   GPU                       `-> [ kernel ]                                      `-> [ kernel ]
namespace commreplay {

struct IssuedCall {
  Op op = Op::kBarrier;
  Library library = Library::kBackend;
  NcclPayload payload;
  CallTime on_gpu;  // As the plugin timed it.
};

// One call, or coalesced ones.
struct IssuedLaunch {
  std::vector<IssuedCall> calls;
  std::optional<Extent> extent;   // In which the host launches the kernels.
  std::vector<int32_t> kernels;   // Indexes into CapturedProcess::kernels.
  bool may_launch_later = false;  // The end of the extent was not recorded.
  bool is_captured = false;       // Into a CUDA graph, so that it ran only as the graph did.
};

// The launches that the ranges show, in order, without their kernels.
std::vector<IssuedLaunch> LaunchesOfRanges(const CapturedProcess& process);

// Gives the launches their kernels, puts a graph's replays in the place of its capture, and adds
// the calls that only kernels show. The result is in order of issue.
std::vector<IssuedLaunch> JoinKernels(const CapturedProcess& process,
                                      std::vector<IssuedLaunch> launches, Notes& notes);

// Takes the peer and NCCL's choice from one execution of a call.
void ApplyRun(const PluginRun& run, IssuedCall& call);

}  // namespace commreplay
