#include "trace/formats/pytorch/torchcomms.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace commreplay {
namespace {

constexpr std::string_view kTransfersName = "batch_op_issue";

// torch.distributed has splits only on an all_to_all, and other names for those.
bool IsTorchcomms(const CallFields& fields) {
  const std::string_view name = fields.collective_name;
  if (name.ends_with("_v") || name == kTransfersName) return true;
  if (!fields.op || !fields.splits) return false;
  if (fields.op == Op::kAllToAll) return name.ends_with("_single") && fields.splits->in.size() == 1;
  return !fields.splits->in.empty() || !fields.splits->out.empty();
}

// An all_gather_v or reduce_scatter_v lists each member's share.
void TranslateUneven(CallFields& fields) {
  if (!fields.splits) {  // The list was shortened, and the members' own sizes would not match.
    fields.in_elements = fields.out_elements = {};
  } else if (std::ranges::adjacent_find(fields.splits->in, std::not_equal_to()) !=
             fields.splits->in.end()) {
    fields.origin = Origin::kTorchcommsInPieces;
  }
}

void SetPieces(HostCall& call) {
  const SplitFields lengths = std::exchange(call.fields.splits, {}).value_or(SplitFields());
  const auto add = [&](Op op, const std::vector<int64_t>& counts) {
    for (const int64_t elements : counts) {
      call.pieces.push_back({.op = op, .in_elements = elements, .out_elements = elements});
    }
  };
  if (call.fields.op == Op::kSend) {
    add(Op::kSend, lengths.in);
    add(Op::kRecv, lengths.out);
  } else {
    add(call.fields.op == Op::kAllGather ? Op::kBroadcast : Op::kReduce, lengths.in);
  }
}

// A barrier or a wait does not show whose it is, but only torch.distributed gives its groups a
// first rank.
void DropProcessWideNumbers(HostRank& rank) {
  std::set<std::string_view> numbered;
  for (const GroupFields& group : rank.groups) {
    if (group.first_rank >= 0) numbered.insert(group.name);
  }
  const auto drop = [&](CallFields& fields) {
    if (fields.group && numbered.contains(rank.groups[*fields.group].name)) return;
    fields.sequence = {};
    fields.sequence_counts_transfers = {};
  };
  for (HostCall& call : rank.calls) drop(call.fields);
  for (HostEvent& wait : rank.waits) drop(wait.fields);
}

// The NCCLX back end records the caller in place of a broadcast's root. With the other back ends,
// the other members name the root.
void DropOwnRoots(std::vector<HostCall>& calls) {
  std::map<int32_t, int32_t> own_positions;  // By group.
  for (const HostCall& call : calls) {
    const CallFields& fields = call.fields;
    if (fields.group && fields.own_position) own_positions[*fields.group] = *fields.own_position;
  }
  for (HostCall& call : calls) {
    CallFields& fields = call.fields;
    if (fields.origin == Origin::kTorchDistributed || fields.op != Op::kBroadcast) continue;
    const auto own = own_positions.find(fields.group.value_or(-1));
    if (own != own_positions.end() && fields.peer == own->second) fields.peer = {};
  }
}

}  // namespace

std::optional<Op> ParseCollectiveName(std::string_view name) {
  if (name == "all_gather_p_exec") return Op::kAllGather;
  if (name == "reduce_scatter_quantized") return Op::kReduceScatter;
  if (name == "device_alltoallv_single") return Op::kAllToAll;
  return ParseOp(name);
}

void TranslateTorchcomms(CallFields& fields) {
  if (!IsTorchcomms(fields)) return;
  const std::string_view collective_name = fields.collective_name;
  fields.origin = Origin::kTorchcomms;
  if (collective_name == kTransfersName && fields.splits) {
    fields.op = Op::kSend;
    fields.origin = Origin::kTorchcommsInPieces;
  } else if (collective_name == "all_to_all_single") {
    fields.splits = SplitFields();
    return;
  } else if (collective_name == "all_gather_p_exec") {
    fields.out_elements = {};
  } else if (collective_name == "all_gather" || collective_name == "all_gather_v") {
    std::swap(fields.in_elements, fields.out_elements);  // The list of outputs is its "input".
  }
  if (collective_name.ends_with("_v")) TranslateUneven(fields);
  if (fields.origin != Origin::kTorchcommsInPieces) fields.splits = {};
}

void CompleteTorchcommsCalls(HostRank& rank) {
  if (std::ranges::all_of(rank.calls, [](const HostCall& call) {
        return call.fields.origin == Origin::kTorchDistributed;
      })) {
    return;
  }
  DropProcessWideNumbers(rank);
  DropOwnRoots(rank.calls);
  for (HostCall& call : rank.calls) {
    if (call.fields.origin == Origin::kTorchcommsInPieces) SetPieces(call);
  }
}

}  // namespace commreplay
