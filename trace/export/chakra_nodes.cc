#include "trace/export/chakra_nodes.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/delimited_message_util.h>

#include <algorithm>
#include <cmath>

#include "proto/chakra.pb.h"
#include "trace/formats/chakra/schema.h"

namespace commreplay::chakra {
namespace {

void AppendMessage(const google::protobuf::MessageLite& message, std::string& bytes) {
  std::string framed;
  {
    google::protobuf::io::StringOutputStream stream(&framed);
    google::protobuf::util::SerializeDelimitedToZeroCopyStream(message, &stream);
  }
  bytes += framed;
}

wire::Attribute& Attribute(auto& message, std::string_view name) {
  wire::Attribute& attribute = *message.add_attributes();
  attribute.set_name(std::string(name));
  return attribute;
}

template <typename Number>
void AddIfKnown(wire::Node& node, std::string_view name, Maybe<Number> value) {
  if (value) Attribute(node, name).set_int64_value(*value);
}

void AddList(wire::Node& node, std::string_view name, std::span<const int64_t> values) {
  Attribute(node, name).mutable_int64_values()->mutable_values()->Add(values.begin(), values.end());
}

bool IsUneven(const Call& call) { return call.op == Op::kAllToAll && !call.even && Bytes(call); }

// The buffers of a call as Chakra has them: all that comm_size says, given the group's size.
Call WithChakraBuffers(Call call, Maybe<int32_t> group_size) {
  const Maybe<int64_t> share = ShareBytes(call, group_size.value_or(1));
  const bool gathers = call.op == Op::kAllGather || call.op == Op::kGather;
  const bool scatters = call.op == Op::kReduceScatter || call.op == Op::kScatter;
  if (call.op == Op::kAllToAll) {
    call.out_bytes = call.in_bytes = call.in_bytes ? call.in_bytes : call.out_bytes;
  } else if ((gathers || scatters) && !group_size) {
    call.out_bytes = {};
  } else if (share) {
    SetBuffers(call, *share, group_size.value_or(1));
  }
  return call;
}

void AddTime(const CallTime& time, wire::Node& node) {
  if (time.start_ns.value_or(0) >= 1000) node.set_start_us(*time.start_ns / 1000);
  if (time.duration_ns.value_or(0) >= 500) node.set_duration_us((*time.duration_ns + 500) / 1000);
  const auto add_if_inexact = [&](std::string_view name, Maybe<int64_t> time_ns) {
    if (time_ns && (*time_ns <= 0 || *time_ns % 1000 != 0)) AddIfKnown(node, name, time_ns);
  };
  add_if_inexact(kStartNs, time.start_ns);
  add_if_inexact(kDurationNs, time.duration_ns);
}

// Whatever of the call Chakra's own attributes do not give back.
void AddOwnAttributes(const Call& call, const Call& stated, const Group& group,
                      const Program& program, wire::Node& node) {
  const bool is_permute = call.op == Op::kPermute;
  if (node.type() == kCollectiveNode && StatedOp(call.op, group) != call.op) {
    Attribute(node, kOp).set_string_value(std::string(Name(call.op)));
  }
  if (call.in_bytes != stated.in_bytes || is_permute) {
    Attribute(node, kInBytes).set_int64_value(call.in_bytes.value_or(-1));
  }
  if (call.out_bytes != stated.out_bytes || is_permute) {
    Attribute(node, kOutBytes).set_int64_value(call.out_bytes.value_or(-1));
  }
  if (call.dtype != Dtype::kUnknown) {
    Attribute(node, kDtype).set_string_value(std::string(Name(call.dtype)));
  }
  if (call.reduction != Reduction::kUnknown) {
    Attribute(node, kReduction).set_string_value(std::string(Name(call.reduction)));
  }
  if (is_permute) Attribute(node, kPermute).set_bool_value(true);
  if (call.op == Op::kAllToAll && !call.even) Attribute(node, kUneven).set_bool_value(true);
  if (call.splits) {
    AddList(node, kSendBytes, program.splits[*call.splits].send_bytes);
    AddList(node, kRecvBytes, program.splits[*call.splits].recv_bytes);
  }
  if (group.members.empty()) Attribute(node, kGroupSize).set_int64_value(group.size.value_or(0));
  if (!IsPointToPoint(call.op) || group.members.empty()) AddIfKnown(node, kPeer, call.peer);
  AddIfKnown(node, kSource, call.source);
  AddIfKnown(node, kCoalesced, call.coalesced);
  AddIfKnown(node, kStep, call.step);
  AddIfKnown(node, kSequence, call.sequence);
}

}  // namespace

std::vector<GroupEncoding> EncodeGroups(const Trace& trace) {
  struct Inputs {
    double bytes = 0;
    int32_t members = 0;
  };
  std::vector<std::vector<Inputs>> uneven(trace.groups.size());
  for (const RankTrace& rank : trace.ranks) {
    std::vector<size_t> calls_of_slot(rank.groups.size());
    for (const Call& call : CallsOf(trace, rank)) {
      if (!IsUneven(call)) continue;
      std::vector<Inputs>& of_group = uneven[rank.groups[call.group_slot]];
      const size_t place = calls_of_slot[call.group_slot]++;
      if (place == of_group.size()) of_group.emplace_back();
      of_group[place].bytes += static_cast<double>(call.in_bytes.value_or(*Bytes(call)));
      ++of_group[place].members;
    }
  }
  // ASTRA-sim numbers calls without a pg_name by counting a rank's calls on every group, so ranks
  // agree on them only if there is no other group. Names are numbers from 1.
  const bool needs_no_name =
      trace.groups.size() == 1 &&
      trace.groups[0].members == StridedGroup("", 0, 1, trace.world_size).members;
  std::vector<GroupEncoding> encodings(trace.groups.size());
  for (size_t id = 0; id < encodings.size(); ++id) {
    if (!needs_no_name) encodings[id].pg_name = std::to_string(id + 1);
    for (const auto [bytes, members] : uneven[id]) {
      encodings[id].uneven_bytes.push_back(std::llround(bytes / members));
    }
  }
  return encodings;
}

Op StatedOp(Op op, const Group& group) {
  if (group.size == 1) return Op::kBroadcast;
  return op == Op::kBarrier ? Op::kAllReduce : op;
}

Encoder::Encoder(const Trace& trace, const RankTrace& rank,
                 std::span<const GroupEncoding> encodings)
    : trace_(trace), rank_(rank), encodings_(encodings), uneven_calls_(rank.groups.size()) {
  wire::Header header;
  header.set_version("0.0.4");
  // A job whose size nobody stated must not gain one on the way.
  if (std::all_of(rank.groups.begin(), rank.groups.end(),
                  [&](GroupId id) { return trace.groups[id].size.has_value(); })) {
    Attribute(header, kWorldSize).set_int64_value(trace.world_size);
  }
  Attribute(header, kClock).set_string_value(std::string(Name(trace.clock)));
  Attribute(header, kInIssueOrder).set_bool_value(true);
  AppendMessage(header, bytes_);
}

uint64_t Encoder::AddCompute(int64_t duration_us, std::span<const uint64_t> dependencies,
                             bool on_host, Maybe<int32_t> step) {
  wire::Node node;
  node.set_name("compute");
  node.set_type(kComputeNode);
  node.set_duration_us(duration_us);
  Attribute(node, kIsCpuOp).set_bool_value(on_host);
  AddIfKnown(node, kStep, step);
  return Add(node, dependencies);
}

void Encoder::AddCall(int32_t index, std::span<const uint64_t> dependencies,
                      std::vector<uint64_t>& added) {
  const Call& call = CallsOf(trace_, rank_)[index];
  const bool is_permute = call.op == Op::kPermute;
  const Call stated = Stated(call);
  const bool only_receives = is_permute && call.source && !call.peer;
  wire::Node node = only_receives
                        ? CommunicationNode(stated, Op::kRecv, call.source)
                        : CommunicationNode(stated, is_permute ? Op::kSend : call.op, call.peer);
  AddIfKnown(node, kStream, call.stream);
  if (!rank_.times.empty()) AddTime(rank_.times[index], node);
  AddOwnAttributes(call, stated, GroupOf(trace_, rank_, call), trace_.programs[rank_.program],
                   node);
  added.push_back(Add(node, dependencies));
  if (is_permute && call.source && call.peer) {
    node = CommunicationNode(stated, Op::kRecv, call.source);
    Attribute(node, kSecondHalf).set_bool_value(true);
    added.push_back(Add(node, dependencies));
  }
}

// The call with the buffers that other tools are told of.
Call Encoder::Stated(const Call& call) {
  Call stated = WithChakraBuffers(call, GroupOf(trace_, rank_, call).size);
  if (IsUneven(call)) {
    const GroupEncoding& encoding = encodings_[rank_.groups[call.group_slot]];
    stated.in_bytes = stated.out_bytes = encoding.uneven_bytes[uneven_calls_[call.group_slot]++];
  }
  return stated;
}

// The encodings are the ones that every version of Chakra's feeder takes.
wire::Node Encoder::CommunicationNode(const Call& stated, Op op, Maybe<int32_t> peer) const {
  const Group& group = GroupOf(trace_, rank_, stated);
  const GroupId group_id = rank_.groups[stated.group_slot];
  wire::Node node;
  node.set_name(std::string(Name(stated.op)));
  Attribute(node, kIsCpuOp).set_bool_value(false);
  if (IsPointToPoint(op)) {
    const bool sends = op == Op::kSend;
    node.set_type(sends ? kSendNode : kRecvNode);
    Attribute(node, sends ? kCommSrc : kCommDst).set_int32_value(rank_.rank);
    if (peer && !group.members.empty()) {
      Attribute(node, sends ? kCommDst : kCommSrc).set_int32_value(group.members[*peer]);
    }
    // ASTRA-sim pairs by ranks and tag alone, so the tag keeps groups apart.
    Attribute(node, kCommTag).set_int32_value(group_id);
  } else {
    node.set_type(kCollectiveNode);
    Attribute(node, kCommType)
        .set_int64_value(std::find(kCollectives.begin(), kCollectives.end(), StatedOp(op, group)) -
                         kCollectives.begin());
  }
  const Maybe<int64_t> bytes = op == Op::kRecv ? stated.out_bytes : stated.in_bytes;
  AddIfKnown(node, kCommSize, op == Op::kBarrier ? kBarrierBytes : bytes);
  const std::string& pg_name = encodings_[group_id].pg_name;
  if (!pg_name.empty()) Attribute(node, kPgName).set_string_value(pg_name);
  return node;
}

// ASTRA-sim runs one collective or send of a rank at a time, the first that is ready. Behind a
// receive, one can be late; a collective that took its turn could wait for ever for its peer.
void Encoder::ForbidOvertaking(wire::Node& node) {
  has_received_ = has_received_ || node.type() == kRecvNode;
  if (!has_received_) return;
  if (node.type() == kCollectiveNode) {
    for (const uint64_t earlier : std::exchange(not_to_overtake_, {})) {
      if (std::ranges::count(node.data_deps(), earlier) == 0) node.add_control_deps(earlier);
    }
  }
  if (node.type() == kCollectiveNode || node.type() == kSendNode)
    not_to_overtake_.push_back(node.id());
}

uint64_t Encoder::Add(wire::Node& node, std::span<const uint64_t> dependencies) {
  node.set_id(next_id_);
  node.mutable_data_deps()->Add(dependencies.begin(), dependencies.end());
  ForbidOvertaking(node);
  AppendMessage(node, bytes_);
  return next_id_++;
}

}  // namespace commreplay::chakra
