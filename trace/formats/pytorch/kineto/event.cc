#include "trace/formats/pytorch/kineto/event.h"

#include <vector>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/printed_lists.h"
#include "trace/formats/pytorch/timeline.h"
#include "trace/formats/pytorch/torchcomms.h"

namespace commreplay {
namespace {

using Kind = Argument::Kind;

std::optional<std::vector<int64_t>> WholeList(JsonValue value) {
  std::optional<PrintedList> list = ParsePrintedList(value);
  if (!list || list->shortened) return std::nullopt;
  return std::move(list->items);
}

// A tensor's type is that of its elements. A list of tensors has none, and its shapes are missing
// in old versions and when it is long. Strings, tuples and lists of lists have an empty type.
Argument ReadArgument(std::string_view type, JsonValue dims, JsonValue value) {
  Argument argument;
  if (type == "Scalar") {
    const std::string_view text = value.IfString();
    argument.kind = text == "True" || text == "False" ? Kind::kBoolean : Kind::kNumber;
    if (argument.kind == Kind::kBoolean) argument.numbers = {{text == "True" ? 1 : 0}};
    if (const std::optional<int64_t> number = ParseInteger(text)) argument.numbers = {{*number}};
  } else if (type == "ScalarList") {
    argument = {.kind = Kind::kList, .numbers = WholeList(value)};
  } else if (type == "TensorList") {
    argument.kind = Kind::kTensors;
    if (!dims.at(0).is_array()) return argument;
    argument.numbers.emplace();
    for (const JsonValue& shape : dims) argument.numbers->push_back(ShapeElements(shape));
  } else if (const std::optional<Dtype> dtype = ParseDtype(type); dtype && !type.empty()) {
    argument = {.kind = Kind::kTensors, .dtype = *dtype};
    if (dims.is_array()) argument.numbers = {{ShapeElements(dims)}};
  }
  return argument;
}

std::vector<Argument> ReadArguments(JsonValue args) {
  const JsonValue all_dims = args["Input Dims"] ? args["Input Dims"] : args["Input dims"];
  JsonValue::Iterator dims = all_dims.begin();
  JsonValue::Iterator value = args["Concrete Inputs"].begin();
  std::vector<Argument> arguments;
  for (const JsonValue& type : args["Input type"]) {
    arguments.push_back(ReadArgument(type.IfString(), *dims, *value));
    if (dims != JsonValue::end()) ++dims;
    if (value != JsonValue::end()) ++value;
  }
  return arguments;
}

// The first versions with metadata kept counts in 32 bits, so a large one came out negative.
void ReadElements(JsonValue count, Maybe<int64_t>& elements) {
  if (count && count.Integer() >= 0) elements = count.Integer(0, kMaxMessageBytes);
}

void ReadGroupMetadata(JsonValue args, GroupFields& group) {
  if (const JsonValue name = args["Process Group Name"]) group.name = Printable(name.Text());
  // A counter within the process, from 0.
  if (const Maybe<int32_t> id = AsRank(args["Process Group ID"].IfInteger()))
    group.handle = *id + 1;
  if (const JsonValue size = args["Group size"]; size && size.Integer() > 0) {
    group.size = static_cast<int32_t>(size.Integer(1, kMaxRanks));
  }
  group.first_rank = AsRank(args["Global rank start"].IfInteger()).value_or(group.first_rank);
  group.stride = AsRank(args["Global rank stride"].IfInteger()).value_or(group.stride);
  group.printed_ranks = args["Process Group Ranks"].Text();
}

void ReadMetadata(JsonValue args, ParsedEvent& parsed) {
  CallFields& fields = parsed.fields;
  fields.dtype = ParseDtype(args["dtype"].IfString()).value_or(fields.dtype);
  ReadElements(args["In msg nelems"], fields.in_elements);
  ReadElements(args["Out msg nelems"], fields.out_elements);
  auto in_splits = WholeList(args["In split size"]);
  auto out_splits = WholeList(args["Out split size"]);
  if (in_splits && out_splits) fields.splits = {std::move(*in_splits), std::move(*out_splits)};

  SetRecordedRank(fields, args["Rank"].IfInteger());
  fields.peer_rank = AsRank(args[fields.op == Op::kSend ? "Dst Rank" : "Src Rank"].IfInteger());
  if (const Maybe<int64_t> sequence = args["Seq"].IfInteger(); sequence.value_or(-1) >= 0) {
    fields.sequence = sequence;
    if (fields.op) fields.sequence_counts_transfers = IsPointToPoint(*fields.op);
  }
  const std::string async = Lowercase(args["Is asynchronized op"].Text());
  fields.blocking = async == "false" || async == "0";
  ReadGroupMetadata(args, parsed.group);
  TranslateTorchcomms(fields);
}

}  // namespace

std::optional<ParsedEvent> ParseHostEvent(std::string_view name, JsonValue args) {
  const std::string_view collective = args["Collective name"].IfString();
  std::optional<ParsedEvent> parsed = ParseEvent(name, ReadArguments(args), collective);
  if (parsed && name == kParamCommsName && !collective.empty()) ReadMetadata(args, *parsed);
  return parsed;
}

Argument FirstTensor(JsonValue args) {
  for (Argument& argument : ReadArguments(args)) {
    if (argument.kind == Kind::kTensors && argument.dtype != Dtype::kUnknown)
      return std::move(argument);
  }
  return {};
}

// RCCL hands some calls to kernels with other names, which only the metadata gives away. PyTorch's
// optional search for NaN gets that too.
bool RunsCall(std::string_view kernel_name, JsonValue args) {
  return IsLibraryKernel(kernel_name) ||
         (args["Collective name"] && !Contains(kernel_name, "checkForNaN"));
}

ParsedEvent ParseKernel(std::string_view name, JsonValue args) {
  const std::string_view collective = args["Collective name"].IfString();
  ParsedEvent parsed{.fields = {.op = ParseCollectiveName(collective),
                                .collective_name = std::string(collective)}};
  if (!collective.empty()) ReadMetadata(args, parsed);
  if (!parsed.fields.op) parsed = {.fields = {.op = OpInKernelName(name)}};
  parsed.fields.choice = ChoiceInKernelName(name);
  parsed.fields.reduction = ReductionInKernelName(name);
  return parsed;
}

}  // namespace commreplay
