#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trace/call.h"
#include "trace/json/value.h"

namespace commreplay {

// One item of a dump's "entries".
struct DumpEntry {
  enum class Kind : uint8_t {
    kCall,
    kCoalescedEnd,  // "nccl:coalesced": it has the state and the time of the calls before it.
    kDeclaration,   // torchcomms lists the making of a group or a window.
    kUnknown,
  };

  Kind kind = Kind::kCall;
  std::string function;
  Call call;  // Without its group. Buffers are as recorded, and so may be a member's share only.
  std::optional<Splits> splits;
  // Each member's share in torchcomms' all_gather_v or reduce_scatter_v, if they differ.
  std::vector<int64_t> uneven_bytes;
  bool is_root = false;
  Maybe<int32_t> position;

  std::string group;
  bool in_default_group = false;
  // The group's counts of collectives and of transfers. Coalesced calls share both.
  Maybe<int64_t> collective_number;
  Maybe<int64_t> transfer_number;

  Maybe<int64_t> record_id;
  // As in torchcomms' entries: the group's description is the back end's name.
  bool described_as_backend = false;
  bool retired = false;
  bool finished = false;
  Maybe<int64_t> duration_ns;
};

DumpEntry ParseDumpEntry(JsonValue value);

}  // namespace commreplay
