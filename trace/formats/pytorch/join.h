#pragma once

#include <span>
#include <string>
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
  // The error for a merged file whose ranks cannot be told apart, unless their own files are given.
  std::string why_unusable;
};

// Where both kinds of file are given, the execution traces give the calls and the profiles their
// times, unless the profiles cover more ranks.
Trace JoinPytorchFiles(std::vector<PytorchFile> files, const ReadOptions& options);

// From the file's contents, or else its name.
Maybe<int32_t> LikelyRank(const HostRank& rank, const ReadOptions& options);

// Where each rank's files are successive captures of one process, makes one profile of them.
void JoinCaptures(std::vector<HostRank>& profiles, const ReadOptions& options, Notes& notes);

// Gives an execution trace's calls the times and streams that they have in the profile of the same
// process, and fills in the trace's rank, host and groups. False if no such profile fits.
bool TakeTimesFromProfile(HostRank& trace, std::span<const HostRank> profiles);

}  // namespace commreplay
