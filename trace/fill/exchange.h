#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/call.h"

namespace commreplay {

// What is known of one member's part in an all_to_all or a permute.
struct ExchangeMember {
  // Recorded or copied; recorded sizes win.
  enum Origin : uint8_t {
    kRecorded,
    kSamePlace,  // A copy of the member at the same position in another group.
    kCopy,
  };
  Origin origin = kRecorded;
  const Call* call = nullptr;
  const Splits* splits = nullptr;
};

// Bytes by sender and then by receiver, in whole elements.
using TrafficMatrix = std::vector<std::vector<int64_t>>;

// An all_to_all that keeps all that was recorded: splits where there are any, else totals, each
// spread in proportion to the other side's. Copies absorb the difference. Empty if none can.
TrafficMatrix BuildTraffic(std::span<const ExchangeMember> members, int element_bytes);

// By position, where each member of a permute sends; no two send to the same one. Copies keep their
// destination where it is free.
std::vector<Maybe<int32_t>> BuildDestinations(std::span<const ExchangeMember> members);

}  // namespace commreplay
