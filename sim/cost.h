#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>

#include "sim/nccl/choose.h"
#include "sim/system.h"
#include "sim/topology.h"
#include "trace/choice.h"
#include "trace/op.h"

// The cost of an operation that has the machine to itself: first the library's choice, and then
// our price for it. docs/simulator.md derives the formulas.
namespace commreplay {

// What most of an operation's time goes to. The last three depend on the job around it, so only
// the engine gives them.
enum class Limit : uint8_t {
  kLatency,
  kCopy,
  kChannels,
  kGpuLink,
  kBridge,
  kNic,
  kUplink,
  kFeed,
  kSharing,
  kLastNode,
  kRecordedTime  // It has no size, and so no price.
};

std::string_view Name(Limit limit);

inline constexpr double kLeastTimeUs = 1e-3;  // Times are kept in nanoseconds.

struct Cost {
  double time_us = 0;
  Choice choice;
  Limit limit = Limit::kLatency;
  // How long the busiest link of each kind needs at its full rate: never more than time_us.
  PerLinkKind busy_us{};
};

// Whether the library makes an op out of sends and receives.
constexpr bool IsExchange(Op op) {
  return IsPointToPoint(op) || op == Op::kAllToAll || op == Op::kGather || op == Op::kScatter ||
         op == Op::kPermute;
}

// Collectives of one launch that NCCL treats as one.
struct Fusion {
  int32_t calls = 1;
  double bytes = 0;  // Of them all.

  friend bool operator==(const Fusion&, const Fusion&) = default;
};

// One call of a collective that is no exchange.
struct CollectiveCall {
  CollectiveRequest request;
  Choice recorded;  // Kept as far as it is known, and can run here.
  Fusion fusion;

  friend bool operator==(const CollectiveCall&, const CollectiveCall&) = default;
};

GroupLayout LayoutOf(const Placement& group);

// The messages into which nccl-tests' size of an exchange is divided.
constexpr int32_t SharesOf(Op op, int32_t ranks) {
  return op == Op::kAllToAll || HasRoot(op) ? ranks : 1;
}

// Another NIC can move NCCL to a worse choice, but whether it does hangs on wiring that we know
// only for the fitted count. So fewer are never priced as faster than that, nor more as slower.
class CostModel {
 public:
  // The system outlives the model. Only what calibration fits may change meanwhile.
  explicit CostModel(const System& system) : system_(system) {}

  Cost Of(const Placement& group, const CollectiveCall& call);
  // The exchange's sizes are multiplied by `scale`. `group` is its communicator.
  Cost Of(Op op, const Placement& group, const Exchange& exchange, double scale);

  // What NCCL would choose for it, which holds however the fitted parameters change.
  Choice NcclChoiceFor(const Placement& group, const CollectiveRequest& request);

 private:
  // `system` differs from the model's at most in its number of NICs. `group` is placed on
  // that, and `own_group` on the model's.
  Cost CostOn(const System& system, const Placement& group, const Placement& own_group,
              const CollectiveCall& call);
  const NcclCommunicator& CommunicatorOf(const System& system, const GroupLayout& layout);

  const System& system_;
  // And by the NICs' number and rate.
  std::map<std::tuple<GroupLayout, int32_t, double>, NcclCommunicator> communicators_;
};

}  // namespace commreplay
