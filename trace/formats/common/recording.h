#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/formats/common/read_options.h"
#include "trace/trace.h"

// What a reader fills in. It states what the files say and guesses nothing: job.h settles the rest.
namespace commreplay {

// What a file shows of a group besides its name, size and members.
struct GroupHints {
  bool is_whole_job = false;
  bool name_is_unique = false;  // No other group of the job has this name.
  Maybe<int32_t> position;      // The rank's own.
  int32_t least_size = 1;       // See GroupSizeFromBuffers.
};

// One rank's evidence.
struct RankRecording {
  std::string path;
  Maybe<int32_t> rank;        // If the contents state it.
  Maybe<int32_t> world_size;  // If the contents state it.
  std::string host;
  std::string nccl_version;  // Such as "2.27.3", if the contents state it; see NcclVersionOf.

  Program program;
  std::vector<CallTime> times;  // One per call, or none. Starts on a clock that ranks share.
  Clock clock = Clock::kNone;
  BlockTree blocks;
  std::optional<WorkGraph> work;
  Maybe<int64_t> work_origin_ns;  // On the clock of the starts.

  // By Call::group_slot. Ranks' groups are the same one if name and members are equal, so a name
  // must not be particular to a process, as an address is. A group with neither a size, members nor
  // a unique name is the whole job.
  std::vector<Group> groups;
  std::vector<GroupHints> hints;  // By Call::group_slot; later slots may lack them.
  bool groups_guessed = false;    // These two are as in Coverage.
  bool enqueue_times = false;

  // One more than the highest rank that the file names outside `groups`, such as a peer.
  int32_t least_world_size = 1;
  // Other ranks for which all of the above holds, where one file serves many.
  std::vector<int32_t> same_for_ranks;

  std::unordered_multimap<uint64_t, int32_t> slots_by_hash;  // GroupSlot's index of `groups`.
};

struct Recording {
  std::vector<RankRecording> ranks;
  Coverage coverage;
  Notes notes;
  // Why a file may hold no communication, for the error if none does.
  std::string why_empty;
  // The groups in any one file reach to the job's last rank, so even one file gives its size.
  bool groups_span_job = false;
};

// The slot of the group with this name, size and members, added if it is new.
int32_t GroupSlot(RankRecording& rank, const Group& group);

GroupHints HintsOf(const RankRecording& rank, size_t slot);

// By slot: whether a call is on that group.
std::vector<bool> UsedSlots(const Program& program, size_t slots);

bool HasCalls(const Recording& recording);

// Puts the files' recordings side by side: all that a format needs if each file stands alone.
Recording Concatenate(std::vector<Recording> files);

// The rank in names such as "3.json", "rank-3.json.gz", "worker3_step_12.json", "job.3.et" and
// "rank3/trace.json".
Maybe<int32_t> RankFromFileName(std::string_view path);

// "2.27.3" from NCCL's code 22703, or from text that starts with it, as "2.27.3+cuda12.9" does.
// Empty for anything else.
std::string NcclVersionOf(int64_t code);
std::string NcclVersionOf(std::string_view text);

// Resolves the job, chooses the clock, shares equal programs and validates the result. If there is
// no call at all, the trace has no ranks, and its notes say why.
Trace Assemble(Recording recording, const ReadOptions& options);

}  // namespace commreplay
