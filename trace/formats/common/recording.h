#pragma once

#include <string>
#include <vector>

#include "trace/formats/common/read_options.h"
#include "trace/trace.h"

namespace commreplay {

// What a reader found out about one rank.
struct RankRecording {
  std::string path;
  Maybe<int32_t> rank;  // If the contents do not say, the file's name has to.
  Maybe<int32_t> world_size;
  std::string host;

  Program program;
  std::vector<CallTime> times;  // One per call, or none. Starts on a clock that ranks share.
  Clock clock = Clock::kNone;
  BlockTree blocks;

  // By Call::group_slot. Ranks' groups are the same one if name and members are equal, so a name
  // must not be particular to a process, as an address is. Give as much as is known:
  //  - neither size nor members: the whole job;
  //  - only a size: Assemble() finds the members where the size or other ranks settle them.
  std::vector<Group> groups;
  bool groups_guessed = false;
};

struct Recording {
  std::vector<RankRecording> ranks;
  Coverage coverage;
  Notes notes;
  // Why a file may hold no communication, for the error if none does.
  std::string why_empty;
};

// The slot of the group with this name, size and members, added if it is new.
int32_t GroupSlot(RankRecording& rank, const Group& group);

// Puts the files' recordings side by side: all that a format needs if each file stands alone.
Recording Concatenate(std::vector<Recording> files);

// The rank in names such as "3.json", "rank-3.json.gz", "worker3_step_12.json", "job.3.et" and
// "rank3/trace.json".
Maybe<int32_t> RankFromFileName(std::string_view path);

// Settles ranks, the world size, groups and the clock, shares equal programs and validates the
// result. If there is no call at all, the trace has no ranks, and its notes say why.
Trace Assemble(Recording recording, const ReadOptions& options);

}  // namespace commreplay
