#include "trace/formats/pytorch/flight_recorder/entry.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/printed_lists.h"
#include "trace/formats/common/pytorch_buffers.h"

namespace commreplay {
namespace {

// A call's inputs, or its outputs.
struct Tensors {
  std::vector<int64_t> bytes;
  Maybe<int64_t> total_bytes;  // Unknown without shapes or types.
  Dtype dtype = Dtype::kUnknown;
};

Tensors ReadTensors(JsonValue shapes, JsonValue dtypes) {
  if (!shapes) return {};
  Tensors tensors{.total_bytes = 0};
  JsonValue::Iterator next_dtype = dtypes.begin();
  for (const JsonValue& shape : shapes.Array()) {
    const int64_t elements = ShapeElements(shape);
    if (next_dtype == JsonValue::end()) return {};
    const std::optional<Dtype> dtype = ParseDtype((*next_dtype).IfString());
    ++next_dtype;
    if (!dtype && elements == 0) continue;  // The placeholder for a side that only a root has.
    if (!dtype) return {};
    tensors.dtype = tensors.bytes.empty() || *dtype == tensors.dtype ? *dtype : Dtype::kUnknown;
    tensors.bytes.push_back(MessageBytes(elements, *dtype));
    tensors.total_bytes = MessageBytes(*tensors.total_bytes + tensors.bytes.back(), Dtype::kUint8);
  }
  return tensors;
}

// NCCL's scatter records its sides the wrong way round, and only the root has both.
void SetRootedBuffers(const Tensors& inputs, const Tensors& outputs, DumpEntry& entry) {
  if (!inputs.total_bytes || !outputs.total_bytes) return;
  const int64_t smaller = std::min(*inputs.total_bytes, *outputs.total_bytes);
  const int64_t larger = std::max(*inputs.total_bytes, *outputs.total_bytes);
  entry.is_root = smaller > 0;
  Call& call = entry.call;
  const bool gathers = call.op == Op::kGather;
  (gathers ? call.in_bytes : call.out_bytes) = entry.is_root ? smaller : larger;
  if (entry.is_root) (gathers ? call.out_bytes : call.in_bytes) = larger;
}

void SetSizes(JsonValue value, DumpEntry& entry) {
  Tensors inputs = ReadTensors(value["input_sizes"], value["input_dtypes"]);
  Tensors outputs = ReadTensors(value["output_sizes"], value["output_dtypes"]);
  Call& call = entry.call;
  call.dtype = inputs.bytes.empty() ? outputs.dtype : inputs.dtype;
  if (call.op == Op::kGather || call.op == Op::kScatter) {
    SetRootedBuffers(inputs, outputs, entry);
  } else if (IsPointToPoint(call.op)) {  // The tensor is listed on both sides.
    (call.op == Op::kSend ? call.in_bytes : call.out_bytes) =
        (inputs.bytes.empty() ? outputs : inputs).total_bytes;
  } else {
    if (!inputs.bytes.empty()) call.in_bytes = inputs.total_bytes;
    if (!outputs.bytes.empty()) call.out_bytes = outputs.total_bytes;
  }
  if (entry.function.ends_with("_v")) {
    const std::vector<int64_t>& shares = (call.op == Op::kAllGather ? outputs : inputs).bytes;
    if (std::ranges::adjacent_find(shares, std::not_equal_to()) != shares.end()) {
      entry.uneven_bytes = shares;
    }
  }
  if (call.op == Op::kAllToAll && inputs.bytes.size() > 1 &&
      inputs.bytes.size() == outputs.bytes.size()) {
    entry.splits = {std::move(inputs.bytes), std::move(outputs.bytes)};
  }
}

// "0->1" or "0<-1": the rank's own position in the group, then its peer's.
void SetEnds(std::string_view ends, DumpEntry& entry) {
  const size_t arrow = ends.find(entry.call.op == Op::kSend ? "->" : "<-");
  if (arrow == std::string_view::npos) return;
  const auto position = [](std::string_view text) -> Maybe<int32_t> {
    const int64_t number = ParseInteger(Trim(text)).value_or(-1);
    return number >= 0 && number < kMaxRanks ? static_cast<int32_t>(number) : Maybe<int32_t>();
  };
  entry.position = position(ends.substr(0, arrow));
  entry.call.peer = position(ends.substr(arrow + 2));
}

void SetCall(JsonValue value, DumpEntry& entry) {
  std::string_view name = value["profiling_name"].String();
  name.remove_prefix(name.find(':') + 1);  // The back end, if there is one.
  const std::string_view function = name.substr(0, name.find(' '));
  entry.function = function;
  if (function.ends_with("coalesced") && value["input_sizes"].size() == 0) {
    entry.kind = DumpEntry::Kind::kCoalescedEnd;
    return;
  }
  const std::optional<Op> op = function.ends_with("barrier") ? Op::kBarrier : ParseOp(function);
  if (!op) {
    const bool declares = function == "split" || function == "new_window";
    entry.kind = declares ? DumpEntry::Kind::kDeclaration : DumpEntry::Kind::kUnknown;
    return;
  }
  entry.call.op = *op;
  entry.call.buffers = function.ends_with("_oop") ? Buffers::kOutOfPlace : BuffersInPytorch(*op);
  if (op != Op::kBarrier) SetSizes(value, entry);
  if (IsPointToPoint(*op)) SetEnds(name.substr(function.size()), entry);
}

}  // namespace

DumpEntry ParseDumpEntry(JsonValue value) {
  DumpEntry entry;
  SetCall(value.Object(), entry);

  // "pg_id" counts a process's own groups, so it stands in for the name only in the oldest dumps.
  const JsonValue group = value["process_group"];
  entry.group = Printable((group.is_array() ? group.at(0) : group ? group : value["pg_id"]).Text());
  entry.in_default_group =
      entry.group.empty() || entry.group == "0" || group.at(1).IfString() == "default_pg";
  entry.collective_number = value["collective_seq_id"].IfInteger();
  entry.transfer_number = value["p2p_seq_id"].IfInteger();
  entry.record_id = value["record_id"].IfInteger();

  // Gloo's calls are only ever retired. NCCL's are also retired when they time out.
  const std::string_view state = value["state"].IfString();
  const std::string_view name = value["profiling_name"].String();
  const std::string_view backend = name.substr(0, name.find(':'));
  entry.described_as_backend = group.at(1).IfString() == backend;
  entry.retired =
      value["retired"].type() == JsonValue::Type::kBoolean && value["retired"].Boolean();
  entry.finished = state.empty() || state == "completed" || (backend != "nccl" && entry.retired);
  if (const JsonValue duration = value["duration_ms"]) {
    const double duration_ns = duration.Real() * 1e6;
    if (duration_ns < 0 || duration_ns > kMaxDurationNs) duration.Refuse("a possible time");
    entry.duration_ns = std::llround(duration_ns);
  }
  return entry;
}

}  // namespace commreplay
