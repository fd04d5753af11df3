#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "sim/topology.h"
#include "trace/fill/schedule.h"

namespace commreplay {

// What the cost model needs of a group for all its collectives.
struct PlacedGroup {
  std::shared_ptr<const Placement> placement;
  std::shared_ptr<const Exchange> even_all_to_all;  // Null until it is needed.
};

// The links that each group of a job loads, and how, as Topology gives them. Groups that are
// copies, a whole number of Topology::RanksPerRepeat apart, are worked out only twice: the second
// shows how far each link moves with the copy.
class GroupLinks {
 public:
  // The schedule must be folded.
  GroupLinks(const Schedule& schedule, const System& system);

  // By group. Groups of one class and one colour pay the same for each operation if they are alone.
  [[nodiscard]] std::vector<uint64_t> Colours() const;

  // Colours each link by the classes that load it, and adds the colours of its links to each
  // group's. See Distinctions::add_neighbours.
  void AddSharers(const Classes& groups, std::span<uint64_t> colours);
  [[nodiscard]] int64_t uses() const { return uses_; }

  // As of the last AddSharers. Links of one class carry the same load at all times.
  [[nodiscard]] Classes LinkClasses() const;

  [[nodiscard]] PlacedGroup Place(GroupId group) const;
  // Whether any operation has the footprint of its placement.
  [[nodiscard]] bool HasRing(GroupId group) const { return PatternsOf(group).has_ring; }

 private:
  // One operation for each way in which a class of groups loads links.
  struct Patterns {
    bool has_ring = false;  // Or a tree: any collective that is no exchange.
    bool has_even_all_to_all = false;
    std::vector<OperationId> exchanges;
  };
  struct LinkUse {
    LinkId link = 0;
    uint64_t role = 0;  // A hash of the weight that each pattern puts on it.
    int32_t step = 0;   // From one repeat to the next.
    LinkKind kind = kGpuLink;
  };
  struct Shape {
    uint64_t colour = 0;
    std::vector<LinkUse> uses;
    int64_t repeat = 0;  // In which its first member lies.
    bool has_steps = false;
  };
  struct Copy {
    const Shape* shape = nullptr;
    int64_t repeats = 0;  // Beyond the shape's.
  };

  void FindPatterns();
  [[nodiscard]] const Patterns& PatternsOf(GroupId group) const;
  [[nodiscard]] bool ReachesLastDomain(std::span<const int32_t> ranks) const;
  Copy CopyFor(GroupId group);
  Shape ShapeOf(GroupId group);
  [[nodiscard]] uint64_t ColourOf(const PlacedGroup& group, const Patterns& patterns) const;
  static bool FindSteps(const Shape& later, Shape& shape);

  const Schedule& schedule_;
  Topology topology_;
  int32_t ranks_per_node_;
  std::vector<Patterns> patterns_;  // By the schedule's class.
  std::deque<Shape> shapes_;
  std::unordered_map<uint64_t, Shape*> shape_of_key_;
  std::vector<Copy> copies_;               // By group.
  std::map<GroupId, PlacedGroup> placed_;  // Those that were worked out.
  int64_t uses_ = 0;
  std::vector<uint64_t> link_colours_;  // By LinkId.
};

}  // namespace commreplay
