#pragma once

#include <string_view>
#include <vector>

#include "trace/formats/common/recording.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {

inline constexpr std::string_view kProfileFormatName = "kineto";
inline constexpr std::string_view kHowToRecordSizes =
    "Pass record_shapes=True to torch.profiler.profile, and record without CUDA graphs.";

// A profile or an execution trace, parsed.
struct PytorchFile {
  bool is_profile = false;
  std::vector<HostRank> ranks;
  Notes notes;
};

// Where both kinds of file are given, the execution traces give the calls and the profiles their
// times, unless the profiles cover more ranks.
Trace JoinPytorchFiles(std::vector<PytorchFile> files, const ReadOptions& options);

// Gives an execution trace's calls the times and streams that they have in the profile of the same
// process, and the trace what else only a profile says. False if no such profile fits.
bool TakeTimesFromProfile(HostRank& trace, std::span<const HostRank> profiles);

}  // namespace commreplay
