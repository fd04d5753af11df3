#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/batches.h"
#include "sim/cost.h"
#include "sim/rings.h"
#include "sim/topology.h"
#include "trace/fill/schedule.h"

namespace commreplay {

// Whether its members lie in more than one domain.
bool UsesNetwork(const Topology& topology, const Schedule& schedule, const Operation& operation);

struct Price {
  Cost cost;
  const Footprint& footprint;  // Valid until the next operation is priced.
};

// Gives a schedule's operations to the cost model, working out each group's placement only once.
class Pricer {
 public:
  Pricer(const System& system, const Schedule& schedule);

  // Once for each operation.
  Price PriceOf(OperationId id);

  [[nodiscard]] const Topology& topology() const { return topology_; }

 private:
  struct KnownGroup {
    std::optional<Placement> placement;
    std::optional<Exchange> even_all_to_all;
    // A group tends to repeat its last collective.
    Op last_op = Op::kBarrier;
    Maybe<int64_t> last_bytes;
    Cost last_cost;
  };

  [[nodiscard]] Exchange MessagesOf(const Operation& operation, const Placement& group) const;
  // Each fills cost_of_whole_, or returns false if the send is in no such thing.
  bool PriceRing(OperationId send, const Placement& group);
  bool PriceBatch(OperationId send, const Placement& group);

  const System& system_;
  const Schedule& schedule_;
  Topology topology_;
  std::vector<KnownGroup> groups_;
  Exchange exchange_;
  RingFinder rings_;
  BatchFinder batches_;
  // The cost of a whole ring or batch, for its sends that are yet to be priced.
  std::unordered_map<OperationId, Cost> cost_of_whole_;
};

}  // namespace commreplay
