#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/base/notes.h"
#include "trace/call.h"
#include "trace/formats/xla/replica_groups.h"

namespace commreplay::xla {

// An asynchronous collective is two instructions.
enum class Phase : uint8_t { kWhole, kStart, kDone };

// An HLO instruction that communicates.
struct Instruction {
  std::string name;
  Phase phase = Phase::kWhole;
  bool from_text = false;  // Otherwise its name is all that is known.
  Call call;               // The op, type, sizes and reduction.

  // Each as written in the HLO text, for ParseDeviceGroups, or empty.
  std::string groups;
  std::string pairs;
  Maybe<int32_t> group_size;  // Where the sizes tell it and the groups are not given.

  std::string start;  // A done's operand, which is usually its start.
  // If set, the instruction gives no call, and this note says why.
  std::optional<NoteText> why_skipped;
  std::optional<NoteText> caution;  // A note for each call.
};

// Reads "%NAME = SHAPE OPCODE(OPERANDS), ATTRIBUTES". Nothing unless it communicates.
std::optional<Instruction> ParseInstruction(std::string_view text);

// For "all-reduce-start.3" and JAX's own names, such as "psum.7".
std::optional<Instruction> InstructionFromName(std::string_view name);

// For "ncclDevKernel_AllReduce_Sum_f32_RING_LL(...)". Nothing unless it is NCCL's or RCCL's.
std::optional<Instruction> InstructionFromKernel(std::string_view kernel);

}  // namespace commreplay::xla
