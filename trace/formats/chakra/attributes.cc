#include "trace/formats/chakra/attributes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "proto/chakra.pb.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/chakra/schema.h"

namespace commreplay::chakra {
namespace {

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxInt64 = std::numeric_limits<int64_t>::max();

std::optional<int64_t> WholeNumber(double value) {
  if (std::abs(value) > 0x1p62 || value != std::floor(value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::optional<int64_t> IfInteger(const wire::Attribute& attribute) {
  if (attribute.has_int64_value()) return attribute.int64_value();
  if (attribute.has_bool_value()) return attribute.bool_value() ? 1 : 0;
  if (attribute.has_int32_value()) return attribute.int32_value();
  if (attribute.has_uint64_value()) return static_cast<int64_t>(attribute.uint64_value());
  if (attribute.has_uint32_value()) return attribute.uint32_value();
  if (attribute.has_sint32_value()) return attribute.sint32_value();
  if (attribute.has_sint64_value()) return attribute.sint64_value();
  if (attribute.has_fixed32_value()) return attribute.fixed32_value();
  if (attribute.has_fixed64_value()) return static_cast<int64_t>(attribute.fixed64_value());
  if (attribute.has_sfixed32_value()) return attribute.sfixed32_value();
  if (attribute.has_sfixed64_value()) return attribute.sfixed64_value();
  if (attribute.has_double_value()) return WholeNumber(attribute.double_value());
  if (attribute.has_float_value()) return WholeNumber(attribute.float_value());
  return ParseInteger(attribute.string_value());
}

int64_t Integer(const wire::Attribute& attribute, int64_t least = 0, int64_t most = kMaxInt64) {
  const std::optional<int64_t> value = IfInteger(attribute);
  if (!value) throw Error("{} should be a whole number", attribute.name());
  if (*value < least || *value > most) {
    throw Error("{} is {}, but should be from {} to {}", attribute.name(), *value, least, most);
  }
  return *value;
}

int32_t Small(const wire::Attribute& attribute, int64_t least = 0, int64_t most = kMaxInt32) {
  return static_cast<int32_t>(Integer(attribute, least, most));
}

std::string Text(const wire::Attribute& attribute) {
  return attribute.has_string_value() ? std::string(attribute.string_value())
                                      : std::to_string(Integer(attribute));
}

template <typename Value>
Value Known(std::optional<Value> value, const wire::Attribute& attribute) {
  if (!value) throw Error("{} cannot be \"{}\"", attribute.name(), Printable(Text(attribute)));
  return *value;
}

std::vector<int64_t> Integers(const wire::Integers& list) {
  return {list.values().begin(), list.values().end()};
}

// comm_size is the input, except that a receive has only an output.
void SetSize(int64_t bytes, Call& call) {
  if (call.op == Op::kBarrier) return;
  if (call.op != Op::kRecv) call.in_bytes = bytes;
  const bool scales = call.op == Op::kAllGather || call.op == Op::kGather ||
                      call.op == Op::kReduceScatter || call.op == Op::kScatter;
  if (call.op != Op::kSend && !scales) call.out_bytes = bytes;
}

// The converter lists a kernel's inputs as "['Tensor(float)', 'Tensor(float)']".
Dtype DtypeOfInputs(const wire::Node& node) {
  constexpr std::string_view kOpening = "Tensor(";
  wire::Tensors inputs;
  if (!node.has_inputs() || !inputs.ParseFromString(node.inputs())) return Dtype::kUnknown;
  std::optional<Dtype> common;
  std::string_view rest = inputs.types();
  for (size_t at = 0; (at = rest.find(kOpening)) != std::string_view::npos;) {
    rest.remove_prefix(at + kOpening.size());
    const std::optional<Dtype> dtype = ParseDtype(rest.substr(0, rest.find(')')));
    if (!dtype || (common && common != dtype)) return Dtype::kUnknown;
    common = dtype;
  }
  return common.value_or(Dtype::kUnknown);
}

void ReadOwnAttribute(const wire::Attribute& attribute, Communication& read) {
  const std::string_view name = attribute.name();
  // A buffer that was not recorded is written as -1.
  const auto buffer = [&]() -> Maybe<int64_t> {
    const int64_t bytes = Integer(attribute, -1, kMaxMessageBytes);
    return bytes < 0 ? Maybe<int64_t>() : bytes;
  };
  Call& call = read.call;
  if (name == kDtype) call.dtype = Known(ParseDtype(Text(attribute)), attribute);
  if (name == kReduction) call.reduction = Known(ParseReduction(Text(attribute)), attribute);
  if (name == kInBytes) call.in_bytes = buffer();
  if (name == kOutBytes) call.out_bytes = buffer();
  if (name == kPeer) call.peer = Small(attribute);
  if (name == kSource) call.source = Small(attribute);
  if (name == kUneven && Integer(attribute) != 0) call.even = false;
  if (name == kSendBytes) read.splits.send_bytes = Integers(attribute.int64_values());
  if (name == kRecvBytes) read.splits.recv_bytes = Integers(attribute.int64_values());
  if (name == kPermute && Integer(attribute) != 0) call.op = Op::kPermute;
  if (name == kSecondHalf) read.second_half = Integer(attribute) != 0;
  if (name == kCoalesced) call.coalesced = Small(attribute, -kMaxInt32);
  if (name == kStep) call.step = Small(attribute, -kMaxInt32);
  if (name == kSequence) call.sequence = Integer(attribute, -kMaxInt64);
  if (name == kGroupSize) read.group.unlisted_size = Small(attribute, 0, kMaxRanks);
  if (name == kStartNs) read.time.start_ns = Integer(attribute, -kMaxInt64);
  if (name == kDurationNs) read.time.duration_ns = Integer(attribute, 0, kMaxDurationNs);
}

GroupUse OnDimensions(std::vector<bool> dimensions) {
  std::string name = "involved_dim ";
  for (const bool is_involved : dimensions) name += is_involved ? '1' : '0';
  return {.name = std::move(name), .dimensions = std::move(dimensions)};
}

// Chakra writes no zeros, so a time of 0 and an absent one look alike: both are unknown.
CallTime TimeOf(const wire::Node& node) {
  CallTime time;
  if (node.start_us() > kMaxInt64 / 1000) throw Error("its start time is impossible");
  if (node.start_us() > 0) time.start_ns = static_cast<int64_t>(node.start_us()) * 1000;
  if (node.duration_us() > 0) time.duration_ns = DurationNs(node);
  return time;
}

}  // namespace

void ReadHeader(const wire::Header& header, Graph& graph) {
  for (const wire::Attribute& attribute : header.attributes()) {
    const std::string_view name = attribute.name();
    if (name == "schema" && attribute.string_value() == "symbolic_tensor_network") {
      graph.notes.Add(NoteId::kElementCountsAsBytes,
                      "Symbolic Tensor Graph writes element counts as comm_size. They are read as "
                      "bytes, as ASTRA-sim reads them.");
    }
    if (name == kInIssueOrder) graph.in_issue_order = Integer(attribute) != 0;
    if (name == kWorldSize) graph.world_size = Small(attribute, 1, kMaxRanks);
    for (const Clock clock : {Clock::kNone, Clock::kHost}) {
      if (name == kClock && attribute.string_value() == Name(clock)) graph.clock = clock;
    }
  }
}

// Only the PyTorch converter writes a tid. Its early versions put a kernel's stream there.
Node ReadPlace(const wire::Node& node) {
  Node place;
  Maybe<int32_t> stream;
  for (const wire::Attribute& attribute : node.attributes()) {
    const std::string_view name = attribute.name();
    if (name == kIsCpuOp) place.on_host = Integer(attribute) != 0;
    if (name == kStep) place.step = Small(attribute, -kMaxInt32);
    if (name == kTid) place.lane = Small(attribute, -kMaxInt64, kMaxInt64);
    if (name == kStream) stream = Small(attribute, -kMaxInt64, kMaxInt64);
  }
  if (place.lane && stream && !place.on_host) place.lane = stream;
  if (!place.lane && !place.on_host) place.stream = stream;
  return place;
}

int64_t DurationNs(const wire::Node& node) {
  if (node.duration_us() > kMaxDurationNs / 1000) {
    throw Error("a duration of {} microseconds is impossible", node.duration_us());
  }
  return static_cast<int64_t>(node.duration_us()) * 1000;
}

bool StatesOperations(const wire::Node& node) {
  // Fewer take under a microsecond, so a duration of 0 may be true.
  static constexpr int64_t kLeastOperations = 1'000'000;
  return std::ranges::any_of(node.attributes(), [](const wire::Attribute& attribute) {
    return attribute.name() == kNumOps &&
           IfInteger(attribute).value_or(kLeastOperations) >= kLeastOperations;
  });
}

Communication ReadCommunication(const wire::Node& node) {
  const bool is_collective = node.type() == kCollectiveNode;
  Communication read{.time = TimeOf(node), .has_op = !is_collective};
  Call& call = read.call;
  call.op = node.type() == kSendNode ? Op::kSend : Op::kRecv;
  const std::string_view peer_name = node.type() == kSendNode ? kCommDst : kCommSrc;
  Maybe<int64_t> bytes;
  std::optional<Op> own_op;
  std::vector<bool> dimensions;
  for (const wire::Attribute& attribute : node.attributes()) {
    const std::string_view name = attribute.name();
    // Sends and receives may carry a comm_type too, which means something else there.
    if (name == kCommType && is_collective) {
      call.op = kCollectives[Integer(attribute, 0, kCollectives.size() - 1)];
      read.has_op = true;
    } else if (name == kCommSize) {
      bytes = Integer(attribute, 0, kMaxMessageBytes);
    } else if (name == kPgName) {
      read.group.name = Text(attribute);
    } else if (name == peer_name && !is_collective) {
      read.envelope.peer_rank = Small(attribute, 0, kMaxRanks - 1);
    } else if (name == kCommTag) {
      read.envelope.tag = Small(attribute, -kMaxInt32, kMaxInt64);
    } else if (name == kStream) {
      call.stream = Small(attribute, -kMaxInt64, kMaxInt64);
    } else if (name == kOp && is_collective) {
      own_op = Known(ParseOp(Text(attribute)), attribute);
    } else if (name == kInvolvedDim) {
      const auto& involved = attribute.bool_values().values();
      dimensions.assign(involved.begin(), involved.end());
    }
  }
  if (is_collective && read.group.name.empty() &&
      std::count(dimensions.begin(), dimensions.end(), false) > 0) {
    read.group = OnDimensions(std::move(dimensions));
  }
  call.op = own_op.value_or(call.op);
  if (bytes) SetSize(*bytes, call);
  call.even = call.op == Op::kAllToAll;
  const Dtype dtype = DtypeOfInputs(node);
  if (bytes.value_or(0) % ElementBytes(dtype) == 0) call.dtype = dtype;
  for (const wire::Attribute& attribute : node.attributes()) {
    if (attribute.name().starts_with(kOwnPrefix)) ReadOwnAttribute(attribute, read);
  }
  return read;
}

}  // namespace commreplay::chakra
