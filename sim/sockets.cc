#include "sim/sockets.h"

#include <algorithm>

#include "sim/cost.h"

namespace commreplay {
namespace {

// What a TCP socket takes from a sender. Linux sizes it by the connection: 1 to 2.4 MB was measured
// on links of 250 and 1,000 Mb/s.
constexpr double kSocketBytes = 3 << 19;

}  // namespace

System WithSockets(System system) {
  constexpr double kUnlimitedGbPerS = 1e6;
  system.fabric().p2p_share = 1;
  system.p2p.network_channel_gb_per_s = kUnlimitedGbPerS;
  return system;
}

double WritingUs(int64_t bytes, double transfer_us) {
  const double buffered_share = kSocketBytes / std::max(static_cast<double>(bytes), kSocketBytes);
  return std::max(transfer_us * (1 - buffered_share), kLeastTimeUs);
}

Maybe<OperationId> SendBefore(const MatchedTrace& matched, CallRef receive) {
  const Call& own = CallAt(matched.trace, receive);
  for (int32_t index = receive.call - 1; index >= 0; --index) {
    const Call& call = CallAt(matched.trace, {receive.rank_index, index});
    if (!IsPointToPoint(call.op) || call.group_slot != own.group_slot || call.peer != own.peer) {
      continue;
    }
    if (call.op != Op::kSend) break;
    return matched.operation_of[receive.rank_index][index];
  }
  return {};
}

}  // namespace commreplay
