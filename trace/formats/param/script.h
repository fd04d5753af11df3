#pragma once

#include <string>
#include <vector>

#include "trace/base/input_file.h"
#include "trace/formats/common/recording.h"

namespace commreplay {

// One PARAM file. It may be one rank's or serve them all: each rank runs the entries that concern
// it and passes over the others.
struct ParamScript {
  // What the file says about a call beyond the Call itself.
  struct Issue {
    Maybe<int32_t> only_rank;  // Of a send or receive.
    bool returns_at_once = false;
    Maybe<int64_t> request;
  };

  struct Wait {
    int32_t before_call = 0;
    Maybe<int32_t> group_slot;
    Maybe<int64_t> request;  // If none: every isend and irecv, and all calls without one.
  };

  struct Compute {
    int32_t before_call = 0;
    size_t before_wait = 0;
    int64_t time_ns = 0;
  };

  // Roots and peers are still ranks in the job, and no call has its wait or its compute yet.
  RankRecording recording;
  std::vector<Issue> issues;  // One per call.
  std::vector<Wait> waits;
  std::vector<Compute> computes;
  Notes notes;
};

ParamScript ParseParamScript(const InputFile& file, const ReadOptions& options);

}  // namespace commreplay
