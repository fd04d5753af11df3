#include "trace/formats/pytorch/execution_trace/node.h"

#include <vector>

#include "trace/base/limits.h"
#include "trace/formats/pytorch/torchcomms.h"

namespace commreplay {
namespace {

using Kind = Argument::Kind;

constexpr int64_t kMaxId = int64_t{1} << 61;
constexpr int64_t kMaxElementBytes = 16;

// The type in "Tensor(c10::Half)" or "GenericList[Tensor(float),Tensor(float)]", if there is one
// and it is known.
Dtype CommonDtype(std::string_view type) {
  constexpr std::string_view kOpening = "Tensor(";
  std::string_view common;
  for (size_t at = 0; (at = type.find(kOpening, at)) != std::string_view::npos;) {
    at += kOpening.size();
    const std::string_view name = type.substr(at, type.find(')', at) - at);
    if (!common.empty() && name != common) return Dtype::kUnknown;
    common = name;
  }
  return ParseDtype(common).value_or(Dtype::kUnknown);
}

// A tensor is [id, storage, offset, elements, bytes per element, device], bare or in lists.
void CollectTensors(JsonValue value, bool in_bytes, std::vector<int64_t>& counts) {
  if (!value.at(0).is_number()) {
    for (const JsonValue& item : value) CollectTensors(item, in_bytes, counts);
    return;
  }
  const int64_t elements = value.at(3).Integer(0, kMaxMessageBytes);
  counts.push_back(in_bytes ? elements * value.at(4).Integer(0, kMaxElementBytes) : elements);
}

Argument ReadTensors(std::string_view type, JsonValue value) {
  Argument tensors{Kind::kTensors, CommonDtype(type), std::vector<int64_t>()};
  const bool in_bytes = tensors.dtype == Dtype::kUnknown;
  if (in_bytes) tensors.dtype = Dtype::kUint8;
  CollectTensors(value, in_bytes, *tensors.numbers);
  return tensors;
}

Maybe<int64_t> NumberOrFlag(JsonValue value) {
  if (value.type() != JsonValue::Type::kBoolean) return value.IfInteger();
  return value.Boolean() ? 1 : 0;
}

Argument ReadArgument(std::string_view type, JsonValue value) {
  if (type.find("Tensor(") != std::string_view::npos) return ReadTensors(type, value);
  if (const Maybe<int64_t> number = NumberOrFlag(value)) {
    return {.kind = value.is_number() ? Kind::kNumber : Kind::kBoolean, .numbers = {{*number}}};
  }
  // A group is the pair of its name and its description.
  if (const JsonValue text = value.is_array() ? value.at(0) : value; text.is_string()) {
    return {.kind = Kind::kText, .text = text.Text()};
  }
  if (!value.is_array()) return {};
  std::vector<int64_t> numbers;
  for (const JsonValue& item : value) {
    const Maybe<int64_t> number = NumberOrFlag(item);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return {.kind = Kind::kList, .numbers = std::move(numbers)};
}

// The bytes of a storage that a tensor takes.
struct StorageRange {
  int64_t storage = 0;
  int64_t first_byte = 0;
  int64_t end_byte = 0;
};

// Of a bare tensor only: PyTorch copies a list's tensors to or from a buffer of its own.
std::optional<StorageRange> RangeOf(JsonValue tensor) {
  const auto number = [&](size_t index) { return tensor.at(index).IfInteger().value_or(-1); };
  const int64_t storage = number(1);
  const int64_t offset = number(2);
  const int64_t elements = number(3);
  const int64_t element_bytes = number(4);
  if (!tensor.at(5).is_string() || storage <= 0 || offset < 0 || offset > kMaxMessageBytes ||
      elements <= 0 || elements > kMaxMessageBytes || element_bytes <= 0 ||
      element_bytes > kMaxElementBytes) {
    return std::nullopt;
  }
  return StorageRange{storage, offset * element_bytes, (offset + elements) * element_bytes};
}

Buffers BuffersOf(JsonValue one_tensor, JsonValue other_tensor) {
  const std::optional<StorageRange> a = RangeOf(one_tensor);
  const std::optional<StorageRange> b = RangeOf(other_tensor);
  if (!a || !b) return Buffers::kUnknown;
  const bool overlap =
      a->storage == b->storage && a->first_byte < b->end_byte && b->first_byte < a->end_byte;
  return overlap ? Buffers::kInPlace : Buffers::kOutOfPlace;
}

JsonValue ValuesOf(JsonValue side) { return side.is_object() ? side["values"] : side; }

std::vector<Argument> ReadArguments(JsonValue node, std::string_view key,
                                    std::string_view flat_types_key) {
  const JsonValue side = node[key];
  JsonValue::Iterator type = (side.is_object() ? side["types"] : node[flat_types_key]).begin();
  std::vector<Argument> arguments;
  for (const JsonValue& value : ValuesOf(side)) {
    arguments.push_back(ReadArgument((*type).IfString(), value));
    if (type != JsonValue::end()) ++type;
  }
  return arguments;
}

}  // namespace

int64_t TraceNode::id() const { return node_["id"].Integer(0, kMaxId); }

int64_t TraceNode::parent() const {
  const JsonValue parent = node_["ctrl_deps"] ? node_["ctrl_deps"] : node_["parent"];
  return (parent.is_array() ? parent.at(0) : parent).IfInteger().value_or(0);
}

int64_t TraceNode::order() const {
  const JsonValue record_id = Field("rf_id");
  return record_id ? record_id.Integer(0, kMaxId) : id();
}

JsonValue TraceNode::Field(std::string_view key) const {
  for (const JsonValue& attribute : node_["attrs"]) {
    if (attribute["name"].IfString() == key) return attribute["value"];
  }
  return node_[key];
}

JsonValue TraceNode::InputValues() const { return ValuesOf(node_["inputs"]); }

std::optional<ParsedEvent> TraceNode::Parse() const {
  std::optional<ParsedEvent> parsed =
      ParseEvent(name(), ReadArguments(node_, "inputs", "input_types"));
  if (!parsed) return parsed;
  if (parsed->fields.op == Op::kAllGather || parsed->fields.op == Op::kReduceScatter) {
    // An operator's output is its first argument.
    const JsonValue other =
        parsed->role == Role::kOperator ? InputValues().at(1) : ValuesOf(node_["outputs"]).at(0);
    parsed->fields.buffers = BuffersOf(InputValues().at(0), other);
  }
  if (parsed->role != Role::kParamComms) return parsed;
  const std::vector<Argument> outputs = ReadArguments(node_, "outputs", "output_types");
  if (!outputs.empty() && outputs.front().kind == Kind::kTensors) {
    // Away from the root, a scatter has no input to give the type.
    if (parsed->fields.dtype == Dtype::kUnknown) parsed->fields.dtype = outputs.front().dtype;
    parsed->fields.out_elements = ElementsOf(outputs.front());
  }
  TranslateTorchcomms(parsed->fields);
  return parsed;
}

}  // namespace commreplay
