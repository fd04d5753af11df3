#pragma once

#include <memory>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sim/coalesced_sends.h"
#include "sim/cost.h"
#include "sim/error_band.h"
#include "sim/prices.h"
#include "sim/topology.h"
#include "trace/fill/schedule.h"

namespace commreplay {

struct PlacedFolding;

// Whether its members lie in more than one domain.
bool UsesNetwork(const Topology& topology, const Schedule& schedule, const Operation& operation);

struct Price {
  Cost cost;
  const Footprint& footprint;  // Valid until the next operation is priced.
  ErrorBand band = {};
};

// Gives a schedule's operations to the cost model, working out each group's placement only once.
class Pricer {
 public:
  // `graphs` are by program, and `folding` is the schedule's, if it has one.
  Pricer(const System& system, const Schedule& schedule, std::span<const LaunchGraph> graphs,
         Prices prices, const PlacedFolding* folding);

  // Once for each operation.
  Price PriceOf(OperationId id);

  [[nodiscard]] const Topology& topology() const { return topology_; }

 private:
  struct KnownGroup {
    std::shared_ptr<const Placement> placement;
    std::shared_ptr<const Exchange> even_all_to_all;
    // A group tends to repeat its last collective.
    std::optional<CollectiveCall> last_call;
    Cost last_cost;
  };
  // The size is -1 until a band is known.
  struct KnownBand {
    std::tuple<Op, int64_t, int32_t> op_bytes_and_domains = {Op::kBarrier, -1, 0};
    ErrorBand band;
  };

  Price ExpectedPriceOf(OperationId id);
  // After ExpectedPriceOf, which places the group.
  ErrorBand BandOf(const Operation& operation);

  [[nodiscard]] size_t ClassOf(const Operation& operation) const {
    return ClassOfGroup(schedule_.folding(), operation.group);
  }
  [[nodiscard]] CollectiveCall CollectiveCallOf(const Operation& operation) const;
  // The one that carries exchange_.
  [[nodiscard]] const Placement& CommunicatorFor(const Call& call, const Placement& group) const;
  // Names the last node as the limit, where its few ranks make it that.
  [[nodiscard]] Cost WithLastNodeNamed(Cost cost, const Placement& group,
                                       const Footprint& footprint) const;
  // Each fills cost_of_whole_, or returns false if the send is in no ring or exchange.
  bool PriceRing(OperationId send, const Placement& group);
  bool PriceExchange(OperationId send, const Placement& group);

  System system_;  // With the job's NCCL.
  const Schedule& schedule_;
  Topology topology_;
  CostModel costs_;
  Prices prices_;
  bool has_choices_to_keep_;
  std::vector<KnownGroup> groups_;  // These two are by class.
  std::vector<KnownBand> last_bands_;
  Placement pair_within_{.members = 2, .domains = 1, .most_in_a_domain = 2};
  Placement pair_across_;
  std::vector<std::vector<Fusion>> fusions_;  // By program.
  Exchange exchange_;
  CoalescedSends coalesced_;
  // The cost of a whole ring or exchange, for its sends that are yet to be priced.
  std::unordered_map<OperationId, Cost> cost_of_whole_;
};

}  // namespace commreplay
