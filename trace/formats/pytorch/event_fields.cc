#include "trace/formats/pytorch/event_fields.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/pytorch/torchcomms.h"

namespace commreplay {
namespace {

using Kind = Argument::Kind;
using Arguments = std::span<const Argument>;

constexpr std::string_view kOperatorPrefix = "c10d::";

struct Backend {
  std::string_view prefix;
  Role role;
};
constexpr Backend kBackends[] = {{"nccl:", Role::kGpuBackend},
                                 {"xccl:", Role::kGpuBackend},
                                 {"gloo:", Role::kCpuBackend},
                                 {"mpi:", Role::kCpuBackend}};

const Backend* BackendOf(std::string_view name) {
  for (const Backend& backend : kBackends) {
    if (name.starts_with(backend.prefix)) return &backend;
  }
  return nullptr;
}

const Argument& At(Arguments arguments, size_t index) {
  static const Argument absent;
  return index < arguments.size() ? arguments[index] : absent;
}

Maybe<int64_t> NumberOf(const Argument& argument) {
  if (argument.kind != Kind::kNumber || !argument.numbers) return {};
  return argument.numbers->front();
}

std::optional<SplitFields> SplitsOf(const Argument& in, const Argument& out, Kind kind) {
  if (in.kind != kind || out.kind != kind || !in.numbers || !out.numbers) return std::nullopt;
  return SplitFields{*in.numbers, *out.numbers};
}

bool HasTwoBuffers(Op op) {
  return op == Op::kAllGather || op == Op::kReduceScatter || op == Op::kAllToAll ||
         op == Op::kGather || op == Op::kScatter;
}

// The arguments are (tensors, group, ...) or (output, input, group, ...).
std::optional<ParsedEvent> ParseOperator(std::string_view name, Arguments arguments) {
  const std::optional<Op> op = ParseOp(name);
  if (!op) return std::nullopt;
  const Argument& out = At(arguments, 0);
  const Argument& in = HasTwoBuffers(*op) ? At(arguments, 1) : out;
  CallFields fields{.op = op,
                    .dtype = in.dtype == Dtype::kUnknown ? out.dtype : in.dtype,
                    .takes_tensor_per_peer = name == "alltoall_",
                    .in_elements = ElementsOf(in),
                    .out_elements = ElementsOf(out)};
  if (HasRoot(*op) || (IsPointToPoint(*op) && !Contains(name, "any_source"))) {
    const size_t index = *op == Op::kBroadcast || IsPointToPoint(*op) ? 2 : 3;
    fields.peer = AsRank(NumberOf(At(arguments, index)));
  }
  if (*op == Op::kAllToAll) {
    fields.splits = fields.takes_tensor_per_peer
                        ? SplitsOf(in, out, Kind::kTensors)
                        : SplitsOf(At(arguments, 4), At(arguments, 3), Kind::kList);
  }
  // The only boolean is async_op.
  fields.blocking = std::any_of(arguments.begin(), arguments.end(), [](const Argument& argument) {
    return argument.kind == Kind::kBoolean && argument.numbers->front() == 0;
  });
  return ParsedEvent{Role::kOperator, std::move(fields)};
}

// The arguments are ([tensors,] sequence, group, rank, name, input splits, output splits), then
// nothing, (size) or (first rank, stride, size). Waits and barriers have no tensors.
std::optional<ParsedEvent> ParseParamComms(Arguments arguments, std::string_view name) {
  ParsedEvent parsed{Role::kParamComms};
  CallFields& fields = parsed.fields;
  if (At(arguments, 3).kind == Kind::kNumber) {
    fields.dtype = arguments.front().dtype;
    fields.in_elements = ElementsOf(arguments.front());
    arguments = arguments.subspan(1);
  }
  if (name.empty()) name = At(arguments, 3).text;
  if (name == "init" || name == "reconfigure") return std::nullopt;
  if (name == "wait") parsed.role = Role::kWait;
  if (name == "coalesced") parsed.role = Role::kCoalescedEnd;
  fields.op = ParseCollectiveName(name);
  fields.collective_name = name;

  const Argument& sequence = At(arguments, 0);
  fields.sequence = NumberOf(sequence);
  if (sequence.kind == Kind::kList && sequence.numbers && sequence.numbers->size() == 2) {
    fields.sequence = sequence.numbers->front();
    fields.sequence_counts_transfers = sequence.numbers->back() != 0;
  }
  SetRecordedRank(fields, NumberOf(At(arguments, 2)));
  fields.splits = SplitsOf(At(arguments, 4), At(arguments, 5), Kind::kList);

  parsed.group.name = Printable(At(arguments, 1).text);
  parsed.group.handle = NumberOf(At(arguments, 1)).value_or(0);
  const auto rank_at = [&](size_t index) { return AsRank(NumberOf(At(arguments, index))); };
  const bool has_stride = arguments.size() >= 9;
  parsed.group.size = rank_at(has_stride ? 8 : 6).value_or(0);
  if (has_stride) {
    parsed.group.first_rank = rank_at(6).value_or(-1);
    parsed.group.stride = rank_at(7).value_or(-1);
  }
  return parsed;
}

// Names are "all_reduce", "send 0->1" or "recv 1<-0", and the arguments are the input tensors.
ParsedEvent ParseBackend(Role role, std::string_view name, Arguments arguments) {
  if (name == "coalesced") return {Role::kCoalescedEnd};
  const std::vector<std::string_view> words = Split(name, ' ');
  ParsedEvent parsed{name.ends_with("_oop") ? Role::kPiece : role};
  CallFields& fields = parsed.fields;
  fields.op = name == "all_reduce_barrier" ? Op::kBarrier : ParseOp(words.front());
  if (const size_t arrow = words.back().find_first_of("-<");
      words.size() > 1 && arrow != std::string_view::npos && arrow + 2 < words.back().size()) {
    fields.peer = AsRank(ParseInteger(words.back().substr(arrow + 2)).value_or(-1));
  }
  fields.dtype = At(arguments, 0).dtype;
  Argument all{.kind = Kind::kTensors, .numbers = std::vector<int64_t>()};
  for (const Argument& argument : arguments) {
    const Maybe<int64_t> elements = ElementsOf(argument);
    if (!elements || argument.dtype != fields.dtype) return parsed;
    all.numbers->push_back(*elements);
  }
  if (arguments.empty()) return parsed;
  // NCCL's scatter passes its output where the other calls pass their input.
  const bool is_output = fields.op == Op::kScatter && role == Role::kGpuBackend;
  (is_output ? fields.out_elements : fields.in_elements) = ElementsOf(all);
  return parsed;
}

}  // namespace

bool MayBeCommunication(std::string_view event_name) {
  return event_name.starts_with(kOperatorPrefix) || event_name == kParamCommsName ||
         BackendOf(event_name) != nullptr;
}

bool IsCpuBackendsEvent(std::string_view event_name) {
  const Backend* backend = BackendOf(event_name);
  return backend != nullptr && backend->role == Role::kCpuBackend;
}

std::optional<ParsedEvent> ParseEvent(std::string_view event_name,
                                      std::span<const Argument> arguments,
                                      std::string_view collective_name) {
  if (event_name == kParamCommsName) return ParseParamComms(arguments, collective_name);
  if (event_name.starts_with(kOperatorPrefix)) {
    return ParseOperator(event_name.substr(kOperatorPrefix.size()), arguments);
  }
  const Backend* backend = BackendOf(event_name);
  if (backend == nullptr) return std::nullopt;
  return ParseBackend(backend->role, event_name.substr(backend->prefix.size()), arguments);
}

void SetRecordedRank(CallFields& fields, Maybe<int64_t> position) {
  if (!fields.op || !position) return;
  const bool names_another = HasRoot(*fields.op) || IsPointToPoint(*fields.op);
  (names_another ? fields.peer : fields.own_position) = AsRank(position);
}

void FillIn(CallFields& fields, const CallFields& other) {
  const auto fill = [&](auto member) {
    if (!(fields.*member).has_value()) fields.*member = other.*member;
  };
  fill(&CallFields::op);
  fill(&CallFields::sequence_counts_transfers);
  fill(&CallFields::sequence);
  fill(&CallFields::in_elements);
  fill(&CallFields::out_elements);
  fill(&CallFields::peer);
  fill(&CallFields::peer_rank);
  fill(&CallFields::own_position);
  fill(&CallFields::group);
  fill(&CallFields::splits);
  if (fields.dtype == Dtype::kUnknown) fields.dtype = other.dtype;
  if (fields.reduction == Reduction::kUnknown) fields.reduction = other.reduction;
  if (fields.buffers == Buffers::kUnknown) fields.buffers = other.buffers;
  if (fields.collective_name.empty()) fields.collective_name = other.collective_name;
  fields.origin = std::max(fields.origin, other.origin);
  fields.blocking = fields.blocking || other.blocking;
  fields.takes_tensor_per_peer = fields.takes_tensor_per_peer || other.takes_tensor_per_peer;
}

Maybe<int64_t> ElementsOf(const Argument& argument) {
  if (argument.kind != Kind::kTensors || !argument.numbers) return {};
  int64_t total = 0;
  for (const int64_t elements : *argument.numbers) {
    if (elements > kMaxMessageBytes - total) {
      throw Error("a call's tensors hold more than {}, the limit", FormatBytes(kMaxMessageBytes));
    }
    total += elements;
  }
  return total;
}

Maybe<int32_t> AsRank(Maybe<int64_t> number) {
  if (!number || *number < 0 || *number > kMaxRanks) return {};
  return static_cast<int32_t>(*number);
}

}  // namespace commreplay
