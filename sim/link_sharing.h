#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <queue>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "sim/topology.h"
#include "trace/base/maybe.h"

namespace commreplay {

// The transfers that are under way, and when each ends.
//
// Alone, a transfer keeps each of its links busy for some share of its time: that is its demand.
// Where the demands on a link add up to more than the link has, all its transfers slow down by that
// sum. Each runs at the pace of its most crowded link, so no link carries more than its rate.
//
// Transfers over the same links therefore keep one pace. They form a route, which is retimed as a
// whole, so that a thousand coalesced calls cost no more at each event than one.
class LinkSharing {
 public:
  struct Ended {
    int32_t id = 0;
    int64_t start_ns = 0;
    int64_t alone_ns = 0;
  };

  // Starts a transfer now. `demand` is that on the footprint's busiest link of each kind.
  void Start(int32_t id, int64_t alone_ns, const Footprint& footprint, const PerLinkKind& demand);

  // Unknown if nothing is under way.
  Maybe<int64_t> NextEndNs();

  // Moves the clock, at most to NextEndNs(), and returns the transfers that end then. The list is
  // valid until the next call.
  std::span<const Ended> AdvanceTo(int64_t time_ns);

 private:
  // Demands are whole numbers, so that a link is exactly idle again when its transfers have left.
  static constexpr int64_t kFullLink = int64_t{1} << 24;

  // Work is counted in exact fractions of a nanosecond, so that a transfer's end does not depend on
  // which others share its route. Folded, those are not the same ones.
  using Work = __int128_t;
  static constexpr int64_t kNanosecond = int64_t{1} << 62;

  struct Link {
    int64_t demand = 0;
    int64_t overload = 0;  // The demand as its transfers know it, if it is more than kFullLink.
    std::vector<int32_t> routes;
  };
  struct Transfer {
    Ended identity;
    std::vector<int64_t> demands;  // On each link of its route.
  };
  struct Route {
    std::vector<LinkId> links;
    // How many of its links have each overload. With it, a change on one link costs little even for
    // a route that has thousands.
    std::map<int64_t, int32_t> overloads;
    int64_t slowdown = kFullLink;
    // The route's own clock runs slower by the slowdown. It read `work` at `since_ns`.
    int64_t work_per_ns = kNanosecond;
    Work work = 0;
    int64_t since_ns = 0;
    using Due = std::pair<Work, int32_t>;  // On that clock, the end of a transfer.
    std::priority_queue<Due, std::vector<Due>, std::greater<>> transfers;
    Maybe<int64_t> end_ns;  // Its entry in ends_.

    [[nodiscard]] Work WorkAt(int64_t time_ns) const;
    [[nodiscard]] int64_t FirstEndNs() const;
  };

  int32_t RouteOver(const std::vector<LinkId>& links);
  void EndFirstTransfer(Route& route);
  void ChangeDemand(LinkId id, int64_t change);
  void SpreadOverloads();
  void Retime(int32_t slot);

  int64_t now_ns_ = 0;
  std::vector<Link> links_;          // By LinkId.
  std::vector<Transfer> transfers_;  // These two have slots, which are used again once free.
  std::vector<Route> routes_;
  std::vector<int32_t> free_transfers_;
  std::vector<int32_t> free_routes_;
  std::set<std::pair<int64_t, int32_t>> ends_;  // The time and the route.
  std::vector<LinkId> starting_links_;          // Kept only for its memory.
  // What changed at this instant. Most of it cancels out before the clock moves on.
  std::vector<LinkId> changed_links_;
  std::vector<int32_t> changed_routes_;
  std::vector<Ended> ended_;
};

// A time `later_ns` after `time_ns`. An Error if that is past the limit.
int64_t TimeAfter(int64_t time_ns, double later_ns);

}  // namespace commreplay
