#pragma once

#include <optional>
#include <string>

#include "trace/call.h"
#include "trace/json/value.h"

namespace commreplay {

// One item of a dump's "entries".
struct DumpEntry {
  enum class Kind : uint8_t {
    kCall,
    kCoalescedEnd,  // "nccl:coalesced": it has the state and the time of the calls before it.
    kUnknown,
  };

  Kind kind = Kind::kCall;
  std::string function;
  Call call;  // Without its group. Buffers are as recorded, and so may be a member's share only.
  std::optional<Splits> splits;
  bool is_root = false;
  Maybe<int32_t> position;

  std::string group;
  bool in_default_group = false;
  // The group's counts of collectives and of transfers. The calls of a batch share both.
  Maybe<int64_t> collective_number;
  Maybe<int64_t> transfer_number;

  Maybe<int64_t> record_id;
  bool finished = false;
  Maybe<int64_t> duration_ns;
};

DumpEntry ParseDumpEntry(JsonValue value);

}  // namespace commreplay
