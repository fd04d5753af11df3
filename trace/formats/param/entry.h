#pragma once

#include <string>
#include <vector>

#include "trace/base/notes.h"
#include "trace/call.h"
#include "trace/json/value.h"

namespace commreplay {

// The members of one entry of a PARAM trace, such as
//   {"comms": "all_gather", "in_msg_size": 4096, "out_msg_size": 8192, "dtype": "Half",
//    "world_size": 2, "req": 1, "startTime_ns": 250000, "markers": ["forward"]}
struct ParamEntry {
  JsonValue comms;
  JsonValue compute;
  JsonValue in_msg_size;  // Sizes and splits count elements.
  JsonValue out_msg_size;
  JsonValue dtype;
  JsonValue in_split;
  JsonValue out_split;
  JsonValue src_rank;  // Ranks in the job, not positions in the group. So is the root.
  JsonValue dst_rank;
  JsonValue root;
  JsonValue use_batch;
  JsonValue world_size;  // The size of the group, which is the job's only without a pg_id.
  JsonValue pg_id;
  JsonValue global_ranks;
  JsonValue req;
  JsonValue start_time_ns;
  JsonValue markers;
  JsonValue latency_us;    // From the files that PARAM writes after a replay.
  JsonValue reduction_op;  // From other tools that write the format; PARAM always sums.
  JsonValue exact_dtype;   // From our writer, where PARAM lacks the type and is told "byte".
};

// Takes keys in the spelling that PARAM reads, "in_msg_size", and in the one that it documents,
// "inMsgSize". Others are ignored, as in PARAM.
class ParamEntryReader {
 public:
  ParamEntry Read(JsonValue object);

 private:
  // Most entries have the keys of the one before, which saves looking them up.
  struct KnownKey {
    std::string key;
    JsonValue ParamEntry::*member = nullptr;
  };
  std::vector<KnownKey> previous_keys_;
};

// Sets the buffers of a call that has its op and type. An all_to_all's splits go into `program`.
void ReadParamSizes(const ParamEntry& entry, Call& call, Program& program, Notes& notes);

void RequireShareForEach(const Splits& splits, int32_t group_size);

}  // namespace commreplay
