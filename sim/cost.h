#pragma once

#include <cstdint>
#include <string_view>

#include "sim/system.h"
#include "sim/topology.h"
#include "trace/choice.h"
#include "trace/op.h"

namespace commreplay {

// What most of an operation's time goes to. The last three depend on the job around it, so only
// the engine gives them.
enum class Limit : uint8_t {
  kLatency,
  kCopy,
  kChannels,
  kGpuLink,
  kNic,
  kUplink,
  kSharing,
  kLastNode,
  kRecordedTime  // It has no size, and so no price.
};

std::string_view Name(Limit limit);

inline constexpr double kLeastTimeUs = 1e-3;  // Times are kept in nanoseconds.

// An operation that has the machine to itself. docs/simulator.md derives the formulas.
struct Cost {
  double time_us = 0;
  Algorithm algorithm = Algorithm::kLocal;
  Protocol protocol = Protocol::kSimple;
  Limit limit = Limit::kLatency;
  // How long the busiest link of each kind needs at its full rate: never more than time_us.
  PerLinkKind busy_us{};
};

// Whether the library makes an op out of sends and receives.
constexpr bool IsExchange(Op op) {
  return IsPointToPoint(op) || op == Op::kAllToAll || op == Op::kGather || op == Op::kScatter ||
         op == Op::kPermute;
}

// For the other ops: the fastest algorithm and protocol. `bytes` is nccl-tests' size.
Cost CollectiveCost(const System& system, const Placement& group, Op op, double bytes);

// The faster protocol for an exchange within `group` whose sizes are multiplied by `scale`.
Cost ExchangeCost(const System& system, const Placement& group, const Exchange& exchange,
                  double scale);

}  // namespace commreplay
