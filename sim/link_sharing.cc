#include "sim/link_sharing.h"

#include <algorithm>
#include <cmath>

#include "trace/base/error.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

template <typename Item>
int32_t TakeSlot(std::vector<Item>& items, std::vector<int32_t>& free_slots) {
  if (free_slots.empty()) {
    items.emplace_back();
    return static_cast<int32_t>(items.size()) - 1;
  }
  const int32_t slot = free_slots.back();
  free_slots.pop_back();
  return slot;
}

}  // namespace

int64_t TimeAfter(int64_t time_ns, double later_ns) {
  if (later_ns > static_cast<double>(kMaxDurationNs - time_ns)) {
    throw Error("the simulated run would take more than 52 days; check the system's rates");
  }
  return time_ns + std::llround(later_ns);
}

LinkSharing::Work LinkSharing::Route::WorkAt(int64_t time_ns) const {
  return work + Work{time_ns - since_ns} * work_per_ns;
}

int64_t LinkSharing::Route::FirstEndNs() const {
  const Work left = std::max<Work>(0, transfers.top().first - work) + work_per_ns / 2;
  const Work left_ns = work_per_ns == kNanosecond ? left / kNanosecond : left / work_per_ns;
  return TimeAfter(since_ns, static_cast<double>(left_ns));
}

void LinkSharing::Start(int32_t id, int64_t alone_ns, const Footprint& footprint,
                        const PerLinkKind& demand) {
  const int32_t slot = TakeSlot(transfers_, free_transfers_);
  Transfer& transfer = transfers_[slot];
  transfer.identity = {id, now_ns_, alone_ns};
  transfer.demands.clear();
  starting_links_.clear();

  PerLinkKind demand_per_weight{};
  for (const LinkKind kind : kLinkKinds) {
    if (demand[kind] > 0) {
      demand_per_weight[kind] = kFullLink * demand[kind] / footprint.busiest[kind];
    }
  }
  for (const LinkLoad& load : footprint.loads) {
    const auto link_demand =
        load.copies * static_cast<int64_t>(load.weight * demand_per_weight[load.kind]);
    if (link_demand == 0) continue;
    if (load.link >= std::ssize(links_)) links_.resize(load.link + 1);
    // Folded, a class of links may have loads of several weights.
    if (starting_links_.empty() || starting_links_.back() != load.link) {
      starting_links_.push_back(load.link);
      transfer.demands.push_back(0);
    }
    transfer.demands.back() += link_demand;
    ChangeDemand(load.link, link_demand);
  }
  const int32_t route_slot = RouteOver(starting_links_);
  Route& route = routes_[route_slot];
  route.transfers.emplace(route.WorkAt(now_ns_) + Work{alone_ns} * kNanosecond, slot);
  changed_routes_.push_back(route_slot);
}

int32_t LinkSharing::RouteOver(const std::vector<LinkId>& links) {
  if (!links.empty()) {
    const LinkId quietest =
        std::ranges::min(links, {}, [&](LinkId id) { return links_[id].routes.size(); });
    for (const int32_t slot : links_[quietest].routes) {
      if (routes_[slot].links == links) return slot;
    }
  }
  const int32_t slot = TakeSlot(routes_, free_routes_);
  Route& route = routes_[slot];
  route.links = links;
  route.overloads.clear();
  route.slowdown = kFullLink;
  route.work_per_ns = kNanosecond;
  route.work = 0;
  route.since_ns = now_ns_;
  for (const LinkId id : links) {
    Link& link = links_[id];
    link.routes.push_back(slot);
    if (link.overload != 0) ++route.overloads[link.overload];
  }
  return slot;
}

Maybe<int64_t> LinkSharing::NextEndNs() {
  SpreadOverloads();
  for (const int32_t slot : changed_routes_) Retime(slot);
  changed_routes_.clear();
  if (ends_.empty()) return {};
  return ends_.begin()->first;
}

std::span<const LinkSharing::Ended> LinkSharing::AdvanceTo(int64_t time_ns) {
  now_ns_ = time_ns;
  ended_.clear();
  while (!ends_.empty() && ends_.begin()->first == time_ns) {
    const int32_t slot = ends_.begin()->second;
    ends_.erase(ends_.begin());
    Route& route = routes_[slot];
    route.end_ns = {};
    while (!route.transfers.empty() && route.FirstEndNs() <= time_ns) EndFirstTransfer(route);
    if (route.transfers.empty()) {
      for (const LinkId id : route.links) std::erase(links_[id].routes, slot);
      free_routes_.push_back(slot);
    } else {
      changed_routes_.push_back(slot);
    }
  }
  return ended_;
}

void LinkSharing::EndFirstTransfer(Route& route) {
  const int32_t slot = route.transfers.top().second;
  route.transfers.pop();
  const Transfer& transfer = transfers_[slot];
  for (size_t index = 0; index < route.links.size(); ++index) {
    ChangeDemand(route.links[index], -transfer.demands[index]);
  }
  free_transfers_.push_back(slot);
  ended_.push_back(transfer.identity);
}

void LinkSharing::ChangeDemand(LinkId id, int64_t change) {
  Link& link = links_[id];
  link.demand += change;
  if (link.demand > kFullLink || link.overload != 0) changed_links_.push_back(id);
}

void LinkSharing::SpreadOverloads() {
  for (const LinkId id : changed_links_) {
    Link& link = links_[id];
    const int64_t overload = link.demand > kFullLink ? link.demand : 0;
    if (overload == link.overload) continue;
    for (const int32_t slot : link.routes) {
      std::map<int64_t, int32_t>& overloads = routes_[slot].overloads;
      if (link.overload != 0 && --overloads[link.overload] == 0) overloads.erase(link.overload);
      if (overload != 0) ++overloads[overload];
      changed_routes_.push_back(slot);
    }
    link.overload = overload;
  }
  changed_links_.clear();
}

void LinkSharing::Retime(int32_t slot) {
  Route& route = routes_[slot];
  const int64_t slowdown = route.overloads.empty() ? kFullLink : route.overloads.rbegin()->first;
  if (slowdown != route.slowdown) {
    route.work = route.WorkAt(now_ns_);
    route.work_per_ns = static_cast<int64_t>(Work{kNanosecond} * kFullLink / slowdown);
    route.since_ns = now_ns_;
    route.slowdown = slowdown;
  }
  const int64_t end_ns = route.FirstEndNs();
  if (route.end_ns == end_ns) return;
  if (route.end_ns) ends_.erase({*route.end_ns, slot});
  route.end_ns = end_ns;
  ends_.emplace(end_ns, slot);
}

}  // namespace commreplay
