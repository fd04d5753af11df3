#include "trace/formats/xla/instruction.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/xla/hlo_scan.h"

namespace commreplay::xla {
namespace {

constexpr NoteText kHiddenInFusion = {
    NoteId::kCollectivesInFusions,
    "Collectives inside async-collective-start fusions were skipped, since the profile lacks their "
    "HLO; an xplane.pb usually has it."};
constexpr NoteText kBetweenSlices = {
    NoteId::kTransfersBetweenSlices,
    "Transfers between TPU slices go through the host, and were skipped."};
constexpr NoteText kUnnamedKernel = {
    NoteId::kUnnamedKernelsSkipped,
    "NCCL kernels were skipped whose name does not tell the op, and whose HLO instruction is not "
    "known; XLA_FLAGS=--xla_gpu_enable_command_buffer= keeps kernels tied to their instructions."};
constexpr NoteText kRagged = {
    NoteId::kRaggedSizeUnknown,
    "The HLO of a ragged-all-to-all gives only its buffers' capacity, so its size is unknown."};

// HLO's own reduce, gather, scatter and broadcast stay within a device.
std::optional<Op> CollectiveOp(std::string_view name) {
  const std::string key = SpellingKey(name);
  if (key == "collectivebroadcast") return Op::kBroadcast;
  if (key == "allreducescatter") return Op::kReduceScatter;
  const std::optional<Op> op = ParseOp(key);
  return op && (HasRoot(*op) || op == Op::kBarrier) ? std::nullopt : op;
}

bool RemoveSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// "%all-reduce.3.clone" gives "all-reduce".
std::string_view Stem(std::string_view name) {
  if (name.starts_with('%')) name.remove_prefix(1);
  return name.substr(0, name.find('.'));
}

Reduction ReductionNamed(std::string_view name) {
  for (const auto& [part, reduction] : {std::pair{"sum", Reduction::kSum},
                                        {"add", Reduction::kSum},
                                        {"max", Reduction::kMax},
                                        {"min", Reduction::kMin},
                                        {"multiply", Reduction::kProduct}}) {
    if (Stem(name).starts_with(part) || Stem(name).starts_with(std::string("p") + part)) {
      return reduction;
    }
  }
  return Reduction::kUnknown;
}

struct Parts {
  std::string_view name;
  std::string_view result;
  std::string_view opcode;
  std::string_view rest;  // From the parenthesis before the operands.
};

std::optional<Parts> SplitInstruction(std::string_view text) {
  if (text.starts_with("ROOT ")) text.remove_prefix(5);
  if (text.starts_with('%')) text.remove_prefix(1);
  const size_t equals = text.find(" = ");
  if (equals == std::string_view::npos) return std::nullopt;
  const std::string_view name = text.substr(0, equals);
  text.remove_prefix(equals + 3);
  const size_t space = FindOutside(text, " ");
  const size_t parenthesis = text.find('(', space);
  if (parenthesis == std::string_view::npos) return std::nullopt;
  return Parts{name, text.substr(0, space), Trim(text.substr(space, parenthesis - space)),
               text.substr(parenthesis)};
}

// An attribute's value, and all the text after it: a mesh has a comma of its own.
std::string_view FromAttribute(std::string_view attributes, std::string_view key) {
  for (size_t comma = 0; (comma = FindOutside(attributes, ",")) != std::string_view::npos;) {
    attributes = Trim(attributes.substr(comma + 1));
    if (attributes.starts_with(key) && attributes.substr(key.size()).starts_with('=')) {
      return attributes.substr(key.size() + 1);
    }
  }
  return {};
}

std::string_view FirstValue(std::string_view text) {
  const size_t braces = text.starts_with("mesh") ? FindOutside(text, "{") : 0;
  if (braces == std::string_view::npos) return text;
  const size_t comma = FindOutside(text.substr(braces), ",");
  return comma == std::string_view::npos ? text : text.substr(0, braces + comma);
}

std::string_view Attribute(std::string_view attributes, std::string_view key) {
  return FirstValue(FromAttribute(attributes, key));
}

// Sends and receives keep their pairs among the frontend attributes, with or without quotes.
std::string_view PairsOf(std::string_view attributes) {
  constexpr std::string_view kKey = "source_target_pairs=";
  const size_t key = attributes.find(kKey);
  if (key == std::string_view::npos) return {};
  std::string_view rest = attributes.substr(key + kKey.size());
  if (rest.starts_with('"')) rest.remove_prefix(1);
  const std::string_view from = rest;
  return from.substr(0, TakeBracketed(rest, '{').size() + 2);
}

// A wrapper's opcode says nothing; its name or its callee's may.
std::optional<Instruction> Identify(const Parts& parts) {
  if (parts.opcode != "fusion" && !parts.opcode.starts_with("async-")) {
    return InstructionFromName(parts.opcode);
  }
  if (parts.opcode == "async-update") return std::nullopt;
  if (parts.opcode == "async-done") return Instruction{.phase = Phase::kDone};
  std::optional<Instruction> callee = InstructionFromName(Attribute(parts.rest, "calls"));
  if (!callee && (parts.opcode != "fusion" || parts.name.starts_with("async-collective-"))) {
    callee = InstructionFromName(parts.name);
  }
  if (callee && parts.opcode == "async-start") callee->phase = Phase::kStart;
  return callee;
}

// A start returns (inputs, outputs, context...), except that of an all-reduce, which returns just
// its outputs; a send or receive returns (data, context, token).
void ReadSizes(const Parts& parts, std::string_view operands, Instruction& instruction) {
  Call& call = instruction.call;
  Data in = DataOfShapes(operands);
  std::string_view result = parts.result;
  const bool is_wrapped = parts.opcode.ends_with("-start") && parts.opcode != "all-reduce-start";
  if ((is_wrapped || IsPointToPoint(call.op)) && result.starts_with('(')) {
    const std::vector<std::string_view> items = SplitOutside(TakeBracketed(result, '('));
    if (items.size() < 2) throw Error("its result should be a tuple of two or more");
    in = DataOfShapes(items[0]);
    result = items[is_wrapped ? 1 : 0];
  }
  const Data out = DataOfShapes(result);
  call.dtype = out.dtype;
  if (call.op != Op::kSend) call.out_bytes = out.bytes;
  const bool scales = call.op == Op::kAllGather || call.op == Op::kReduceScatter;
  if (call.op != Op::kRecv) call.in_bytes = scales ? in.bytes : out.bytes;
  call.even = call.op == Op::kAllToAll;

  const int64_t share = std::min(call.in_bytes.value_or(0), call.out_bytes.value_or(0));
  if (scales && share > 0 && *Bytes(call) % share == 0 && *Bytes(call) / share <= kMaxRanks) {
    instruction.group_size = static_cast<int32_t>(*Bytes(call) / share);
  }
}

void ReadAttributes(std::string_view attributes, Instruction& instruction) {
  const Op op = instruction.call.op;
  instruction.groups = Attribute(attributes, "replica_groups");
  // Without global ids, an op with a channel joins all partitions of the replicas that it lists.
  if (instruction.groups == "{{0}}" && (Reduces(op) || op == Op::kAllGather) &&
      !Attribute(attributes, "channel_id").empty() &&
      Attribute(attributes, "use_global_device_ids") != "true") {
    instruction.groups = "{}";
  }
  if (op == Op::kPermute || IsPointToPoint(op)) instruction.pairs = PairsOf(attributes);
  if (!Reduces(op)) return;
  Reduction& reduction = instruction.call.reduction = ReductionNamed(instruction.name);
  if (reduction == Reduction::kUnknown)
    reduction = ReductionNamed(Attribute(attributes, "to_apply"));
}

std::optional<Instruction> Interpret(const Parts& parts) {
  std::optional<Instruction> instruction = Identify(parts);
  if (!instruction) return std::nullopt;
  instruction->name = parts.name;
  instruction->from_text = true;
  std::string_view attributes = parts.rest;
  const std::string_view operands = TakeBracketed(attributes, '(');
  if (Attribute(attributes, "is_host_transfer") == "true") {
    if (!Contains(attributes, "megascale") || instruction->phase == Phase::kDone) {
      return std::nullopt;
    }
    instruction->why_skipped = kBetweenSlices;
  }
  if (instruction->phase == Phase::kDone) {
    instruction->start = operands.substr(operands.find_last_of(" %") + 1);
  } else if (!instruction->why_skipped) {
    if (!instruction->caution) ReadSizes(parts, operands, *instruction);
    ReadAttributes(attributes, *instruction);
  }
  return instruction;
}

}  // namespace

std::optional<Instruction> ParseInstruction(std::string_view text) {
  const std::optional<Parts> parts = SplitInstruction(Trim(text));
  if (!parts) {
    const std::string_view name = text.substr(0, text.find(' '));
    return InstructionFromName(name.substr(name.starts_with('%') ? 1 : 0));
  }
  try {
    return Interpret(*parts);
  } catch (const Error& error) {
    throw Error("the HLO of {}: {}", Printable(parts->name), error.what());
  }
}

std::optional<Instruction> InstructionFromName(std::string_view name) {
  Instruction instruction;
  std::string_view stem = Stem(name);
  if (RemoveSuffix(stem, "-start")) instruction.phase = Phase::kStart;
  if (RemoveSuffix(stem, "-done")) instruction.phase = Phase::kDone;
  for (const std::string_view variant : {"_invariant", "_reduced", "2"})
    RemoveSuffix(stem, variant);
  const std::optional<Op> op = CollectiveOp(stem);
  if (!op && stem != "async-collective") return std::nullopt;
  instruction.name = name;
  if (!op) {
    instruction.why_skipped = kHiddenInFusion;
    return instruction;
  }
  instruction.call.op = *op;
  if (Reduces(*op)) instruction.call.reduction = ReductionNamed(stem);
  if (IsPointToPoint(*op) && instruction.phase == Phase::kWhole) instruction.phase = Phase::kStart;
  if (stem.starts_with("ragged")) instruction.caution = kRagged;
  return instruction;
}

std::optional<Instruction> InstructionFromKernel(std::string_view kernel) {
  kernel = kernel.substr(0, kernel.find('('));
  const auto has = [&](std::string_view part) { return Contains(kernel, part); };
  if (!has("nccl") && !has("rccl") && !has("msccl")) return std::nullopt;
  Instruction instruction{.name = std::string(kernel), .why_skipped = kUnnamedKernel};
  for (const std::string_view word : Split(kernel, '_')) {
    const std::optional<Op> op = ParseOp(word);
    if (!op || IsPointToPoint(*op)) continue;
    instruction.call.op = *op;
    instruction.why_skipped = {};
    break;
  }
  return instruction;
}

}  // namespace commreplay::xla
