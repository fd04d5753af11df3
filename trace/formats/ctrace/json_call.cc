#include "trace/formats/ctrace/json_call.h"

#include <algorithm>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Such a call is written with one size, "bytes", so that an edit cannot set its buffers at odds.
bool CanHaveOneSize(const Call& call) {
  Call probe = call;
  SetBuffers(probe, 1, 2);
  return Bytes(probe) == 1 || (call.op == Op::kAllToAll && call.even);
}

Call WithOneSize(Call call, int64_t bytes) {
  SetBuffers(call, bytes, 1);
  return call;
}

void WriteSizes(const Call& call, const Program& program, JsonWriter& object) {
  Call implied = {};
  if (call.splits) {
    const Splits& splits = program.splits[*call.splits];
    object.List("send_bytes", splits.send_bytes).List("recv_bytes", splits.recv_bytes);
    Program scratch;
    SetSplits(splits, implied, scratch);
  } else if (Bytes(call) && CanHaveOneSize(call) && WithOneSize(call, *Bytes(call)) == call) {
    object.Number("bytes", Bytes(call));
    implied = call;
  }
  if (call.in_bytes != implied.in_bytes) object.Number("in_bytes", call.in_bytes);
  if (call.out_bytes != implied.out_bytes) object.Number("out_bytes", call.out_bytes);
  if (call.even) object.Boolean("even", true);
}

// Left behind when an op is edited, such a key would be ignored or, worse, counted.
void RefuseKeysOfOtherOps(JsonValue object, Op op) {
  const std::pair<std::string_view, bool> keys[] = {
      {"bytes", op != Op::kBarrier},       {"in_bytes", HasInput(op)},
      {"out_bytes", HasOutput(op)},        {"send_bytes", op == Op::kAllToAll},
      {"recv_bytes", op == Op::kAllToAll}, {"peer", HasPeer(op)},
      {"source", op == Op::kPermute}};
  for (const auto& [key, applies] : keys) {
    if (!applies && object[key]) throw Error("{} takes no \"{}\"; delete it", Name(op), key);
  }
}

void ReadSizes(JsonValue object, Call& call, Program& program) {
  if (object["send_bytes"] || object["recv_bytes"]) {
    SetSplits({object["send_bytes"].Integers(), object["recv_bytes"].Integers()}, call, program);
  }
  call.even = object["even"] && object["even"].Boolean();
  if (call.even && call.splits) throw Error("a call with \"send_bytes\" cannot be \"even\"");
  if (const JsonValue bytes = object["bytes"]) {
    if (!CanHaveOneSize(call) || object["in_bytes"] || object["out_bytes"]) {
      throw Error("this {} takes \"in_bytes\" and \"out_bytes\", not \"bytes\"{}", Name(call.op),
                  call.op == Op::kAllToAll ? ", unless it is \"even\"" : "");
    }
    call = WithOneSize(call, bytes.Integer(0, kMaxMessageBytes));
  }
  if (object["in_bytes"]) call.in_bytes = object["in_bytes"].Integer(0, kMaxMessageBytes);
  if (object["out_bytes"]) call.out_bytes = object["out_bytes"].Integer(0, kMaxMessageBytes);
}

template <typename Enum>
Enum Named(JsonValue name, std::optional<Enum> (*parse)(std::string_view),
           std::string_view expected) {
  const std::optional<Enum> value = parse(name.String());
  if (!value) name.Refuse(expected);
  return *value;
}

void WriteHowItRan(const Call& call, JsonWriter& object) {
  const auto [algorithm, protocol, channels] = call.choice;
  if (algorithm != Algorithm::kUnknown) object.Text("algorithm", Name(algorithm));
  if (protocol != Protocol::kUnknown) object.Text("protocol", Name(protocol));
  if (channels > 0) object.Number("channels", int32_t{channels});
  if (call.buffers != Buffers::kUnknown) {
    object.Boolean("in_place", call.buffers == Buffers::kInPlace);
  }
}

void ReadHowItRan(JsonValue object, Call& call) {
  if (const JsonValue name = object["algorithm"]) {
    call.choice.algorithm = Named(name, ParseAlgorithm, "an algorithm such as ring");
  }
  if (const JsonValue name = object["protocol"]) {
    call.choice.protocol = Named(name, ParseProtocol, "LL, LL128 or Simple");
  }
  if (const JsonValue channels = object["channels"]) {
    call.choice.channels =
        static_cast<uint8_t>(channels.Integer(1, std::numeric_limits<uint8_t>::max()));
  }
  if (const JsonValue in_place = object["in_place"]) {
    call.buffers = in_place.Boolean() ? Buffers::kInPlace : Buffers::kOutOfPlace;
  }
}

Maybe<int32_t> Optional32(JsonValue value) { return value ? Int32Of(value) : Maybe<int32_t>(); }
Maybe<int64_t> Optional64(JsonValue value) { return value ? value.Integer() : Maybe<int64_t>(); }
Maybe<int64_t> OptionalDuration(JsonValue value) {
  return value ? value.Integer(0, kMaxDurationNs) : Maybe<int64_t>();
}

}  // namespace

int32_t Int32Of(JsonValue value) {
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max();
  return static_cast<int32_t>(value.Integer(-kMost, kMost));
}

void RefuseOtherKeys(JsonValue object, std::initializer_list<std::string_view> keys) {
  for (const JsonValue& member : object.Object()) {
    if (std::ranges::find(keys, member.key()) != keys.end()) continue;
    throw Error("\"{}\" is not a key here; the keys are {}", Printable(member.key()),
                Join(std::vector<std::string>(keys.begin(), keys.end()), ", "));
  }
}

void WriteJsonCall(const Call& call, const CallTime& time, const Program& program,
                   const BlockTree& blocks, JsonWriter& object) {
  object.Text("op", Name(call.op)).Number("group_slot", call.group_slot);
  if (call.dtype != Dtype::kUnknown) object.Text("dtype", Name(call.dtype));
  WriteSizes(call, program, object);
  if (call.reduction != Reduction::kUnknown) object.Text("reduction", Name(call.reduction));
  if (call.library != Library::kBackend) object.Text("library", Name(call.library));
  WriteHowItRan(call, object);
  object.Number(HasRoot(call.op) ? "root" : "peer", call.peer)
      .Number("source", call.source)
      .Number("sequence", call.sequence)
      .Number("stream", call.stream)
      .Number("coalesced", call.coalesced)
      .Number("wait_after", call.wait_after)
      .Number("start_ns", time.start_ns)
      .Number("duration_ns", time.duration_ns)
      .Number("step", call.step);
  if (call.block != kNoBlock) object.List("blocks", blocks.Path(call.block));
}

CallLine ReadJsonCall(JsonValue object, Program& program, BlockTree& blocks) {
  Call call{.op = Named(object["op"], ParseOp, "an op such as all_reduce")};
  const std::string_view peer = HasRoot(call.op) ? "root" : "peer";
  RefuseOtherKeys(
      object, {"program",    "op",        "group_slot",  "dtype",      "bytes",      "in_bytes",
               "out_bytes",  "even",      "send_bytes",  "recv_bytes", "reduction",  peer,
               "source",     "sequence",  "stream",      "coalesced",  "wait_after", "compute_ns",
               "overlap_ns", "start_ns",  "duration_ns", "step",       "blocks",     "library",
               "activity",   "algorithm", "protocol",    "channels",   "in_place"});
  RefuseKeysOfOtherOps(object, call.op);
  if (object["dtype"]) call.dtype = Named(object["dtype"], ParseDtype, "a type such as bfloat16");
  if (object["reduction"]) {
    call.reduction =
        Named(object["reduction"], ParseReduction, "sum, product, max, min or average");
  }
  if (object["library"])
    call.library = Named(object["library"], ParseLibrary, "a library such as deepep");
  ReadHowItRan(object, call);
  ReadSizes(object, call, program);
  call.group_slot = Optional32(object["group_slot"]).value_or(0);
  call.peer = Optional32(object[peer]);
  call.source = Optional32(object["source"]);
  call.sequence = Optional64(object["sequence"]);
  call.stream = Optional32(object["stream"]);
  call.coalesced = Optional32(object["coalesced"]);
  call.wait_after = Optional32(object["wait_after"]);
  call.step = Optional32(object["step"]);
  if (const JsonValue names = object["blocks"]) {
    for (const JsonValue& name : names.Array())
      call.block = blocks.Enter(call.block, name.String());
  }
  program.calls.push_back(call);
  return {
      .time = {Optional64(object["start_ns"]), Optional64(object["duration_ns"])},
      .compute = {OptionalDuration(object["compute_ns"]), OptionalDuration(object["overlap_ns"])},
      .activity = Optional32(object["activity"])};
}

}  // namespace commreplay
