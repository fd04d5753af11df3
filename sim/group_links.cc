#include "sim/group_links.h"

#include <algorithm>
#include <bit>
#include <unordered_set>
#include <utility>

#include "sim/cost.h"
#include "sim/messages.h"
#include "trace/match/fold.h"

namespace commreplay {
namespace {

uint64_t BitsOf(double number) { return std::bit_cast<uint64_t>(number); }

// Equal for operations of a group whose messages load the same links in the same proportions.
uint64_t PatternOf(const Schedule& schedule, const Operation& operation) {
  uint64_t hash = 0;
  for (const CallRef member : MembersOf(schedule, operation)) {
    const Call& call = CallAt(schedule.trace, member);
    const int64_t bytes = Bytes(call).value_or(0);
    hash = Mixed(hash, call.op, call.peer.value_or(-1), call.splits.value_or(-1),
                 IsPointToPoint(call.op) ? std::min<int64_t>(bytes, 1) : bytes);
  }
  return hash;
}

uint64_t ColourOfExchange(const Exchange& exchange) {
  return Mixed(BitsOf(exchange.own_bytes), BitsOf(exchange.domain_bytes),
               BitsOf(exchange.network_bytes), BitsOf(exchange.rank_bytes),
               BitsOf(exchange.rank_network_bytes), exchange.network_peers);
}

}  // namespace

GroupLinks::GroupLinks(const Schedule& schedule, const System& system)
    : schedule_(schedule), topology_(system), ranks_per_node_(system.node.gpus_used) {
  FindPatterns();
  LinkId links = 0;
  copies_.reserve(schedule.trace.groups.size());
  for (GroupId group = 0; group < std::ssize(schedule.trace.groups); ++group) {
    const auto [shape, repeats] = copies_.emplace_back(CopyFor(group));
    uses_ += std::ssize(shape->uses);
    for (const LinkUse& use : shape->uses)
      links = std::max(links, use.link + use.step * repeats + 1);
  }
  link_colours_.resize(links);
}

void GroupLinks::FindPatterns() {
  patterns_.resize(schedule_.folding()->groups.count());
  std::unordered_set<uint64_t> seen;
  for (OperationId id = 0; id < std::ssize(schedule_.operations); ++id) {
    if (schedule_.KeptNs(id)) continue;
    const Operation& operation = schedule_.operations[id];
    const Call& call = CallAt(schedule_.trace, MembersOf(schedule_, operation).front());
    Patterns& patterns = patterns_[schedule_.folding()->groups.of[operation.group]];
    if (!IsExchange(call.op)) {
      patterns.has_ring = true;
    } else if (call.op == Op::kAllToAll && !call.splits) {
      patterns.has_even_all_to_all = true;
    } else if (seen.insert(Mixed(operation.group, PatternOf(schedule_, operation))).second) {
      patterns.exchanges.push_back(id);
    }
  }
}

const GroupLinks::Patterns& GroupLinks::PatternsOf(GroupId group) const {
  return patterns_[schedule_.folding()->groups.of[group]];
}

// A partly filled domain is the one in which one more rank would lie.
bool GroupLinks::ReachesLastDomain(std::span<const int32_t> ranks) const {
  return topology_.DomainOf(std::ranges::max(ranks)) ==
         topology_.DomainOf(schedule_.trace.world_size);
}

GroupLinks::Copy GroupLinks::CopyFor(GroupId group) {
  const std::vector<int32_t>& members = schedule_.trace.groups[group].members;
  const int64_t period = topology_.RanksPerRepeat();
  uint64_t key = Mixed(schedule_.folding()->groups.of[group], members[0] % period,
                       ReachesLastDomain(members) ? group : -1);
  for (const int32_t member : members) key = Mixed(key + (member - members[0]));
  Shape*& known = shape_of_key_[key];
  if (known == nullptr || !known->has_steps) {
    Shape shape = ShapeOf(group);
    if (known == nullptr || !FindSteps(shape, *known)) {
      known = &shapes_.emplace_back(std::move(shape));
    }
  }
  return {known, members[0] / period - known->repeat};
}

PlacedGroup GroupLinks::Place(GroupId group) const {
  if (const auto known = placed_.find(group); known != placed_.end()) return known->second;
  PlacedGroup placed{
      std::make_shared<Placement>(topology_.Place(schedule_.trace.groups[group].members))};
  if (PatternsOf(group).has_even_all_to_all) {
    placed.even_all_to_all = std::make_shared<Exchange>(topology_.EvenAllToAll(*placed.placement));
  }
  return placed;
}

GroupLinks::Shape GroupLinks::ShapeOf(GroupId group) {
  const std::vector<int32_t>& members = schedule_.trace.groups[group].members;
  const Patterns& patterns = PatternsOf(group);
  const PlacedGroup& placed = placed_.try_emplace(group, Place(group)).first->second;
  Shape shape{.colour = ColourOf(placed, patterns),
              .repeat = members[0] / topology_.RanksPerRepeat()};
  std::vector<LinkUse>& uses = shape.uses;
  int32_t pattern = 0;
  const auto add = [&](const Footprint& footprint) {
    const uint64_t of_pattern = Mixed(++pattern);
    if (uses.empty()) uses.reserve(footprint.loads.size());
    for (const LinkLoad& load : footprint.loads) {
      uses.push_back({load.link, Mixed(of_pattern + load.kind, BitsOf(load.weight)), 0, load.kind});
    }
  };
  if (patterns.has_ring) add(placed.placement->footprint);
  if (patterns.has_even_all_to_all) add(placed.even_all_to_all->footprint);
  for (const OperationId id : patterns.exchanges) {
    const Exchange exchange =
        MessagesOf(topology_, schedule_, schedule_.operations[id], members, *placed.placement);
    add(exchange.footprint);
    shape.colour = Mixed(shape.colour, ColourOfExchange(exchange));
  }
  // Coalesced sends are priced as a whole, so it matters which of them have a link in common.
  if (pattern > 1) std::ranges::sort(uses, {}, &LinkUse::link);
  size_t count = 0;
  for (const LinkUse use : uses) {
    if (count > 0 && uses[count - 1].link == use.link) {
      uses[count - 1].role += use.role;
    } else {
      uses[count++] = use;
    }
  }
  uses.resize(count);
  for (const LinkUse& use : uses) shape.colour += Mixed(use.role);
  return shape;
}

// All but the links: how many members each node and each domain holds, and whether Pricer may name
// the last node as the limit.
uint64_t GroupLinks::ColourOf(const PlacedGroup& group, const Patterns& patterns) const {
  const std::vector<int32_t>& ranks = group.placement->ranks;
  uint64_t colour = group.even_all_to_all ? ColourOfExchange(*group.even_all_to_all) : 0;
  uint64_t of_domain = 0;
  for (auto first = ranks.begin(); first != ranks.end();) {
    const int32_t next_node = (*first / ranks_per_node_ + 1) * ranks_per_node_;
    const auto end = std::find_if(first, ranks.end(), [&](int32_t of) { return of >= next_node; });
    of_domain += Mixed(end - first);
    if (end == ranks.end() || topology_.DomainOf(*end) != topology_.DomainOf(*first)) {
      colour += Mixed(of_domain);
      if (end != ranks.end()) of_domain = 0;
    }
    first = end;
  }
  if (group.placement->domains == 1 || !ReachesLastDomain(ranks)) return colour;
  const int32_t last_domain = topology_.DomainOf(ranks.back());
  const auto add = [&](const Footprint& footprint) {
    colour = Mixed(colour, of_domain, topology_.HasBusiestLink(last_domain, kNic, footprint),
                   topology_.HasBusiestLink(last_domain, kGpuLink, footprint));
  };
  if (patterns.has_ring) add(group.placement->footprint);
  if (patterns.has_even_all_to_all) add(group.even_all_to_all->footprint);
  return colour;
}

// False unless all links of a kind move by one step, and keep their roles.
bool GroupLinks::FindSteps(const Shape& later, Shape& shape) {
  const int64_t repeats = later.repeat - shape.repeat;
  if (later.colour != shape.colour || later.uses.size() != shape.uses.size()) return false;
  std::vector<LinkUse> moved = later.uses;
  std::ranges::stable_sort(moved, {}, &LinkUse::kind);
  std::ranges::stable_sort(shape.uses, {}, &LinkUse::kind);
  std::map<LinkKind, int64_t> steps;
  for (size_t index = 0; index < moved.size(); ++index) {
    const LinkUse& use = shape.uses[index];
    const int64_t distance = moved[index].link - use.link;
    const int64_t step =
        steps.try_emplace(use.kind, repeats == 0 ? 0 : distance / repeats).first->second;
    if (distance != step * repeats || moved[index].role != use.role) return false;
  }
  if (repeats == 0) return true;  // A twin, on the same ranks.
  for (LinkUse& use : shape.uses) use.step = static_cast<int32_t>(steps[use.kind]);
  shape.has_steps = true;
  return true;
}

std::vector<uint64_t> GroupLinks::Colours() const {
  std::vector<uint64_t> colours;
  colours.reserve(copies_.size());
  for (const Copy& copy : copies_) {
    colours.push_back(Mixed(copy.shape->colour, schedule_.folding()->groups.of[colours.size()]));
  }
  return colours;
}

void GroupLinks::AddSharers(const Classes& groups, std::span<uint64_t> colours) {
  std::ranges::fill(link_colours_, 0);
  for (size_t group = 0; group < copies_.size(); ++group) {
    const auto [shape, repeats] = copies_[group];
    const uint64_t colour = Mixed(groups.of[group]);
    for (const LinkUse& use : shape->uses) {
      link_colours_[use.link + use.step * repeats] += Mixed(colour ^ use.role);
    }
  }
  for (size_t group = 0; group < copies_.size(); ++group) {
    const auto [shape, repeats] = copies_[group];
    uint64_t sum = 0;
    for (const LinkUse& use : shape->uses) {
      sum += Mixed(link_colours_[use.link + use.step * repeats] ^ use.role);
    }
    colours[group] += sum;
  }
}

Classes GroupLinks::LinkClasses() const { return ClassesOf(link_colours_); }

}  // namespace commreplay
