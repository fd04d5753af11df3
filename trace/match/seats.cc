#include "trace/match/seats.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "trace/match/fold.h"

namespace commreplay {
namespace {

// What a program does on one of its groups.
struct SlotUse {
  bool is_direct = false;
  // An all_to_all that is even only if the other members' sizes say so.
  bool has_unsettled_shares = false;
  int64_t elements_divisor = 0;  // Common to its all_to_all calls, or 0.
  std::set<int32_t> roots;

  void Add(const Call& call) {
    if (call.op == Op::kAllToAll) {
      const int64_t bytes = call.in_bytes.value_or(0);
      const int element_bytes = ElementBytes(call.dtype);
      is_direct |= call.splits || call.in_bytes != call.out_bytes || bytes % element_bytes != 0;
      has_unsettled_shares |= !call.even || !call.in_bytes;
      elements_divisor = std::gcd(elements_divisor, bytes / element_bytes);
    } else if (call.op == Op::kBroadcast || call.op == Op::kReduce) {
      if (call.peer) roots.insert(*call.peer);
    } else if (HasRoot(call.op) || HasPeer(call.op)) {
      is_direct = true;
    }
  }
};

// By program, then by slot.
std::vector<std::vector<SlotUse>> SlotUsesOf(const Trace& trace) {
  std::vector<std::vector<SlotUse>> uses(trace.programs.size());
  for (const RankTrace& rank : trace.ranks) {
    std::vector<SlotUse>& slots = uses[rank.program];
    const bool is_new = slots.empty();
    slots.resize(std::max(slots.size(), rank.groups.size()));
    if (!is_new) continue;
    for (const Call& call : CallsOf(trace, rank)) slots[call.group_slot].Add(call);
  }
  return uses;
}

// What all members do on a group.
struct GroupUse {
  const SlotUse* first = nullptr;
  bool is_direct = false;

  void Add(const SlotUse& use, int32_t group_size) {
    if (first == &use) return;
    is_direct |= use.is_direct || use.elements_divisor % group_size != 0 ||
                 (first != nullptr && (use.has_unsettled_shares || first->has_unsettled_shares));
    if (first == nullptr) first = &use;
  }
};

}  // namespace

std::vector<uint64_t> SeatsOf(const Trace& trace) {
  const std::vector<std::vector<SlotUse>> slot_uses = SlotUsesOf(trace);
  std::vector<GroupUse> group_uses(trace.groups.size());
  for (const RankTrace& rank : trace.ranks) {
    for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
      const GroupId id = rank.groups[slot];
      group_uses[id].Add(slot_uses[rank.program][slot], *trace.groups[id].size);
    }
  }
  std::vector<uint64_t> seats(trace.ranks.size());
  for (const RankTrace& rank : trace.ranks) {
    for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
      const GroupId id = rank.groups[slot];
      const std::set<int32_t>& roots = slot_uses[rank.program][slot].roots;
      if (!group_uses[id].is_direct && roots.empty()) continue;
      const int32_t position = *PositionInGroup(trace.groups[id], rank.rank);
      if (group_uses[id].is_direct || roots.contains(position)) {
        seats[rank.rank] += Mixed(slot, position);
      }
    }
  }
  return seats;
}

}  // namespace commreplay
