#pragma once

#include <cstdint>

#include "trace/formats/common/recording.h"

// The one resolver of a job's size, ranks and groups. In each row the first source that applies
// wins:
//
//   a file's rank   stated; the only one in all its groups; the file's name; assumed, if alone
//   the job's size  stated; the buffers of a whole-job group; the least that fits everything
//   members         listed; from positions; listed by another rank; the ranks that use the name
//
// A source that has only positions in communicators goes through communicators.h first.
// Members that are still unknown stay so in the trace. A run assumes them by members.h's rule.
namespace commreplay {

struct ResolvedJob {
  int32_t size = 0;  // 0 if the recording has no call.
  bool size_is_stated = false;
  // Otherwise one file shows too little, and a group without a size stays so.
  bool size_is_known = false;
};

// Sets every file's rank, and the groups' sizes and members where the evidence gives them. The
// files keep their order. Only a reader that needs the outcome to finish its calls uses this and
// AssembleResolved; Assemble does both.
ResolvedJob ResolveJob(Recording& recording, const ReadOptions& options);

Trace AssembleResolved(Recording recording, const ResolvedJob& job);

// The size of one of a rank's groups, once the job is resolved.
Maybe<int32_t> SizeOf(const Group& group, const ResolvedJob& job);

// The size that one file states, or else the least that fits it.
int32_t JobSizeShownBy(const RankRecording& file);

void NoteAssumedRank(int32_t rank, Notes& notes);

}  // namespace commreplay
