#pragma once

#include <span>
#include <vector>

#include "trace/base/input_file.h"
#include "trace/formats/common/recording.h"

namespace commreplay {

// One rank's Flight Recorder.
struct Dump {
  RankRecording recording;  // Without its rank. A group may have only its name.
  std::vector<int32_t> calls_as_root;
  bool is_torchcomms = false;
  bool begins_at_first_call = false;
  Notes notes;
};

// From JSON or a pickle.
Dump ParseDump(const InputFile& file, const ReadOptions& options);

// torchcomms numbers a process's calls across all its groups. Gives them numbers that a group's
// members share.
void NumberTorchcommsCalls(std::span<Dump> dumps, Notes& notes);

}  // namespace commreplay
