#include "sim/coalesced_sends.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace commreplay {

std::vector<OperationId> CoalescedSends::TakeRing(OperationId send) {
  in_ring_search_.resize(schedule_.operations.size());
  std::vector<OperationId> ring;
  Maybe<OperationId> next = send;
  for (; next && !in_ring_search_[*next]; next = NextInRing(*next)) {
    in_ring_search_[*next] = true;
    ring.push_back(*next);
  }
  if (next != send) ring.clear();
  return ring;
}

Maybe<OperationId> CoalescedSends::NextInRing(OperationId send) const {
  const CallRef receive = EndsOf(send)[kReceiver];
  const Launch& launch = LaunchOf(receive);
  if (launch.call_count() != 2) return {};
  const int32_t other = receive.call == launch.first_call ? receive.call + 1 : launch.first_call;
  const Call& call = CallAt(schedule_.trace, {receive.rank_index, other});
  const OperationId next = schedule_.operation_of[receive.rank_index][other];
  const bool continues = call.op == Op::kSend &&
                         call.in_bytes == CallAt(schedule_.trace, receive).out_bytes &&
                         schedule_.operations[next].group == schedule_.operations[send].group;
  return continues ? next : Maybe<OperationId>();
}

std::vector<OperationId> CoalescedSends::TakeExchange(OperationId send) {
  messages_.resize(schedule_.operations.size());
  if (messages_[send].taken) return {};
  if (std::ranges::all_of(EndsOf(send), [&](CallRef end) { return IsAlone(end); })) {
    messages_[send].taken = true;
    return {};
  }

  // For each side, by rank. A rank's other launches run at other times, so their messages are left
  // to other exchanges.
  std::array<std::unordered_map<int32_t, const Launch*>, 2> launches;
  std::vector<OperationId> sends;
  std::vector<std::pair<OperationId, size_t>> to_search;
  const auto join = [&](OperationId id) {
    const std::span<const CallRef> ends = EndsOf(id);
    for (const size_t side : {kSender, kReceiver}) {
      const auto known = launches[side].find(ends[side].rank_index);
      if (known != launches[side].end() && known->second != &LaunchOf(ends[side])) return false;
    }
    for (const size_t side : {kSender, kReceiver}) {
      if (launches[side].try_emplace(ends[side].rank_index, &LaunchOf(ends[side])).second) {
        to_search.emplace_back(id, side);
      }
    }
    messages_[id].taken = true;
    sends.push_back(id);
    return true;
  };
  join(send);
  while (!to_search.empty()) {
    const auto [id, side] = to_search.back();
    to_search.pop_back();
    if (!messages_[id].queued[side]) QueueLaunch(EndsOf(id)[side]);
    const auto queues = queues_.find(KeyOf(id, side));
    if (queues == queues_.end()) continue;
    // Two ranks pair their messages in order, so none can join behind one that cannot.
    for (OperationId& head : queues->second) {
      while (head != kNone && (messages_[head].taken || join(head))) {
        head = messages_[head].next[side];
      }
    }
    std::erase(queues->second, kNone);
    if (queues->second.empty()) queues_.erase(queues);
  }
  if (sends.size() == 1) sends.clear();
  return sends;
}

void CoalescedSends::QueueLaunch(CallRef end) {
  const Launch& launch = LaunchOf(end);
  std::map<std::pair<QueueKey, int32_t>, OperationId> tail_of_peer;
  for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
    const Op op = CallAt(schedule_.trace, {end.rank_index, call}).op;
    if (!IsPointToPoint(op)) continue;
    const size_t side = op == Op::kSend ? kSender : kReceiver;
    const OperationId id = schedule_.operation_of[end.rank_index][call];
    messages_[id].queued[side] = true;
    if (messages_[id].taken) continue;
    const QueueKey key = KeyOf(id, side);
    const auto [tail, is_new] =
        tail_of_peer.try_emplace({key, EndsOf(id)[1 - side].rank_index}, id);
    if (is_new) {
      queues_[key].push_back(id);
    } else {
      messages_[std::exchange(tail->second, id)].next[side] = id;
    }
  }
}

Exchange CoalescedSends::ExchangeOf(const Placement& group,
                                    std::span<const OperationId> sends) const {
  std::vector<int32_t> ranks;
  std::unordered_map<int32_t, int32_t> place_of_rank;
  const auto place = [&](CallRef end) {
    const auto [entry, is_new] = place_of_rank.try_emplace(end.rank_index, ranks.size());
    if (is_new) ranks.push_back(end.rank_index);
    return entry->second;
  };
  std::map<std::pair<int32_t, int32_t>, double> bytes_of_pair;
  for (const OperationId send : sends) {
    const std::span<const CallRef> ends = EndsOf(send);
    bytes_of_pair[{place(ends[0]), place(ends[1])}] +=
        static_cast<double>(CallAt(schedule_.trace, ends[0]).in_bytes.value_or(0));
  }
  ExchangeBuilder builder(topology_, group, ranks);
  for (const auto& [pair, bytes] : bytes_of_pair) builder.Add(pair.first, pair.second, bytes);
  return std::move(builder).Build();
}

std::span<const CallRef> CoalescedSends::EndsOf(OperationId send) const {
  return MembersOf(schedule_, schedule_.operations[send]);
}

bool CoalescedSends::LeavesDomain(OperationId send) const {
  const std::span<const CallRef> ends = EndsOf(send);
  return topology_.DomainOf(ends[0].rank_index) != topology_.DomainOf(ends[1].rank_index);
}

const Launch& CoalescedSends::LaunchOf(CallRef call) const {
  const LaunchGraph& graph = graphs_[schedule_.trace.ranks[call.rank_index].program];
  return graph.launches[graph.launch_of_call[call.call]];
}

bool CoalescedSends::IsAlone(CallRef end) const {
  const Launch& launch = LaunchOf(end);
  const auto op_of = [&](int32_t call) {
    return CallAt(schedule_.trace, {end.rank_index, call}).op;
  };
  return launch.call_count() == 1 ||
         (launch.call_count() == 2 && op_of(launch.first_call) != op_of(launch.first_call + 1));
}

CoalescedSends::QueueKey CoalescedSends::KeyOf(OperationId send, size_t side) const {
  const CallRef end = EndsOf(send)[side];
  return {end.rank_index, LaunchOf(end).first_call, side, schedule_.operations[send].group,
          LeavesDomain(send)};
}

}  // namespace commreplay
