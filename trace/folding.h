#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// A large job does the same thing many times over. Folded, its ranks and its groups lie in classes
// that cannot be told apart, and only the first of each class is worked out:
//
//   ranks   0 1 2 3 | 4 5 6 7        classes of ranks:   A x 4, B x 4
//   groups  {0,4} {1,5} {2,6} {3,7}  classes of groups:  {A,B} x 4
//
// The trace itself stays whole. trace/match/fold.h finds the classes.
namespace commreplay {

// Classes are numbered in order of their first item.
struct Classes {
  std::vector<int32_t> of;     // By item.
  std::vector<int32_t> first;  // These two are by class.
  std::vector<int32_t> size;

  [[nodiscard]] int32_t count() const { return static_cast<int32_t>(first.size()); }
};

// A member of a group that stands for so many of its members, itself included.
struct StandIn {
  int32_t position = 0;
  int32_t members = 1;
};

// Of a trace that holds all its ranks. A simulation extends it; see sim/places.h.
struct Folding {
  virtual ~Folding() = default;

  Classes ranks;
  Classes groups;
  // By class of groups: those of its first group, in order of position. Where ranks send to each
  // other directly, every member stands for itself.
  std::vector<std::vector<StandIn>> stand_ins;
};

// Without a folding, each rank and each group is a class of its own.
inline size_t ClassOfRank(const Folding* folding, size_t rank_index) {
  return folding == nullptr ? rank_index : folding->ranks.of[rank_index];
}
inline size_t ClassOfGroup(const Folding* folding, size_t group) {
  return folding == nullptr ? group : folding->groups.of[group];
}

// A rank that stands for so many.
struct RankClass {
  int32_t rank_index = 0;
  int32_t ranks = 1;
};

// In order of class, for a trace that holds so many ranks.
std::vector<RankClass> RankClasses(const Folding* folding, size_t ranks);

}  // namespace commreplay
