#pragma once

#include <span>
#include <vector>

#include "trace/base/input_file.h"
#include "trace/formats/common/recording.h"

namespace commreplay {

// What a dump tells of a group, besides the members that it may list.
struct GroupClues {
  bool is_default = false;  // PyTorch's group of all ranks.
  Maybe<int32_t> position;  // The rank's own, from a send or receive.
  int32_t least_size = 1;   // From the shapes of an all_gather.
};

// One rank's Flight Recorder.
struct Dump {
  RankRecording recording;        // Without rank and world size. A group may have only its name.
  std::vector<GroupClues> clues;  // By Call::group_slot.
  std::vector<int32_t> calls_as_root;
  Maybe<int32_t> world_size;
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
