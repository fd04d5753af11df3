#include "trace/formats/nccl/calls.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <string>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using Direction = std::pair<Op, int32_t>;
using Peer = std::pair<int32_t, int32_t>;  // A group slot, and a position in that group.

Direction DirectionOf(const Call& call) { return {call.op, call.peer.value_or(-1)}; }
Peer PeerOf(const Call& call) { return {call.group_slot, call.peer.value_or(-1)}; }

// Since NCCL 2.27, a communicator's opCount rises only after a launch that uses the network. Finds
// the peers whose launches do raise it: it rose after nothing but transfers with that one peer.
std::set<Peer> PeersThatRaiseOpCount(std::span<const Call> calls,
                                     std::span<const Maybe<int64_t>> op_counts) {
  struct SameCount {  // Neighbouring calls with one opCount.
    int64_t op_count = 0;
    Maybe<int32_t> only_peer;
  };
  std::set<Peer> peers;
  std::map<int32_t, SameCount> stretch_by_slot;
  for (size_t index = 0; index < op_counts.size(); ++index) {
    if (!op_counts[index]) continue;
    const Call& call = calls[index];
    const SameCount next{*op_counts[index], IsPointToPoint(call.op) ? call.peer : Maybe<int32_t>()};
    SameCount& stretch = stretch_by_slot.try_emplace(call.group_slot, next).first->second;
    if (next.op_count != stretch.op_count) {
      if (stretch.only_peer) peers.emplace(call.group_slot, *stretch.only_peer);
      stretch = next;
    } else if (next.only_peer != stretch.only_peer) {
      stretch.only_peer = {};
    }
  }
  return peers;
}

size_t EndOfLaunch(std::span<const Call> calls, std::span<const Maybe<int64_t>> op_counts,
                   const std::set<Peer>& raising_peers, size_t first) {
  if (!IsPointToPoint(calls[first].op)) return first + 1;
  std::set<Direction> directions = {DirectionOf(calls[first])};
  bool op_count_will_rise = false;
  size_t end = first + 1;
  for (; end < calls.size(); ++end) {
    const Call& call = calls[end];
    if (!IsPointToPoint(call.op) || call.group_slot != calls[first].group_slot ||
        call.stream != calls[first].stream ||
        (!op_counts.empty() && op_counts[end] != op_counts[first])) {
      break;
    }
    op_count_will_rise = op_count_will_rise || raising_peers.contains(PeerOf(calls[end - 1]));
    if (op_count_will_rise) continue;
    // Coming back to a peer starts the next launch; several tensors in a row for one peer do not.
    const bool repeats = DirectionOf(call) == DirectionOf(calls[end - 1]);
    if (!repeats && !directions.insert(DirectionOf(call)).second) break;
  }
  return end;
}

}  // namespace

std::optional<Call> CallOfFunction(std::string_view name, Notes& notes) {
  std::string_view function = name;
  // As in "mscclpp_ncclAllReduce" and "mscclFuncAllReduce".
  for (const std::string_view library : {"nccl", "mscclFunc"}) {
    if (const size_t at = function.rfind(library); at != std::string_view::npos) {
      function.remove_prefix(at + library.size());
    }
  }
  // RCCL appends the algorithm: "AllToAllPivot", "AlltoAllGda", "AlltoAllvGda".
  const std::string key = SpellingKey(function);
  if (key.starts_with("alltoall")) {
    return Call{.op = Op::kAllToAll, .even = !key.starts_with("alltoallv")};
  }
  const std::optional<Op> op = ParseOp(key);
  const bool has_counts_per_peer = op != Op::kRecv && key.ends_with('v');
  if (op && !has_counts_per_peer) return Call{.op = *op, .even = op == Op::kAllToAll};
  notes.Add(NoteId::kUnknownOp, fmt::format("Skipped calls of {}, which is not a known op.",
                                            Printable(name.substr(0, 40))));
  return std::nullopt;
}

int64_t CoalesceTransfers(std::span<Call> calls, std::span<const Maybe<int64_t>> op_counts) {
  const std::set<Peer> raising_peers = PeersThatRaiseOpCount(calls, op_counts);
  int32_t groups = 0;
  for (size_t first = 0; first < calls.size();) {
    const size_t end = EndOfLaunch(calls, op_counts, raising_peers, first);
    if (end - first > 1) {
      for (Call& call : calls.subspan(first, end - first)) call.coalesced = groups;
      ++groups;
    }
    first = end;
  }
  return groups;
}

}  // namespace commreplay
