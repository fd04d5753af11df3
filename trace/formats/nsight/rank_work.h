#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "trace/compute/recorded.h"
#include "trace/formats/common/recording.h"
#include "trace/formats/nsight/capture.h"

// What NCCL's ranks and MPI's have in common: the work around the calls, its steps and its blocks.
namespace commreplay {

// The process's work on one device, whose activities it takes.
ProfileWork TakeWork(const NsightCapture& capture, CapturedProcess& process, int32_t device);

// Finds the work's main thread and its steps, and gives the calls their step, block and site.
void PlaceInRegions(int64_t pid, ProfileWork& work, std::span<PlacedCall> calls, BlockTree& blocks);

// Completes a recording, whose times are Unix times. `graph` may be absent.
void RecordCalls(const NsightCapture& capture, std::span<const PlacedCall> calls,
                 std::optional<RecordedWork::Result> graph, RankRecording& recording);

}  // namespace commreplay
