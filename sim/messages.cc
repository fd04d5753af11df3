#include "sim/messages.h"

#include <array>
#include <utility>
#include <vector>

namespace commreplay {

Exchange MessagesOf(const Topology& topology, const Schedule& schedule, const Operation& operation,
                    std::span<const int32_t> ranks, const Placement& group) {
  const Trace& trace = schedule.trace;
  const std::span<const CallRef> members = MembersOf(schedule, operation);
  if (const Call& send = CallAt(trace, members[0]); send.op == Op::kSend) {
    const Call& receive = CallAt(trace, members[1]);
    ExchangeBuilder builder(topology, group, std::array{ranks[*receive.peer], ranks[*send.peer]});
    builder.Add(0, 1, static_cast<double>(*send.in_bytes));
    return std::move(builder).Build();
  }

  ExchangeBuilder builder(topology, group, ranks);
  for (int32_t member = 0; member < operation.member_count; ++member) {
    const Call& call = CallAt(trace, members[member]);
    if (call.op == Op::kAllToAll) {
      const Program& program = trace.programs[trace.ranks[members[member].rank_index].program];
      const std::vector<int64_t>& send_bytes = program.splits[*call.splits].send_bytes;
      for (int32_t peer = 0; peer < operation.member_count; ++peer) {
        builder.Add(member, peer, static_cast<double>(send_bytes[peer]));
      }
    } else if (call.op == Op::kScatter) {
      builder.Add(*call.peer, member, static_cast<double>(*call.out_bytes));
    } else if (call.peer) {  // A gather, or a permute with a destination.
      builder.Add(member, *call.peer, static_cast<double>(*call.in_bytes));
    }
  }
  return std::move(builder).Build();
}

}  // namespace commreplay
