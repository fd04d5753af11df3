#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "trace/folding.h"
#include "trace/trace.h"

// Finds a job's classes by colour refinement. Ranks start with one colour if they run the same
// program and work, and groups if they have the same shape. Then a group's colour takes in those of
// its members, and a rank's those of its groups, until no class splits. Two ranks of one class now
// meet the same classes in every call, so by induction over the calls they do the same at the same
// times. A slow rank splits off only the ranks that can tell where it is.
//
// A colour is a 64-bit hash. Among a thousand classes two collide once in 10^13 jobs.
namespace commreplay {

// A hash that is good enough to be summed, which gives one of a multiset.
inline uint64_t Mixed(uint64_t first, auto... rest) {
  const auto scramble = [](uint64_t bits) {  // SplitMix64.
    bits += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  };
  uint64_t hash = scramble(first);
  ((hash = scramble(hash ^ static_cast<uint64_t>(rest))), ...);
  return hash;
}

Classes ClassesOf(std::span<const uint64_t> colours);

// What tells ranks and groups apart beyond the trace. Each part may be empty.
struct Distinctions {
  std::vector<uint64_t> of_rank;
  std::vector<uint64_t> of_group;
  // Adds to each group's colour that of its neighbours. The last call has the final classes.
  std::function<void(const Classes& groups, std::span<uint64_t> colours)> add_neighbours;
  int64_t neighbours = 0;  // How many that visits.
};

// False if the trace lacks ranks, members or peers, or if folding it would gain little.
bool FindClasses(const Trace& trace, const Distinctions& distinctions, Folding& folding);

// The same, or null.
std::shared_ptr<const Folding> FoldingOf(const Trace& trace, const Distinctions& distinctions = {});

}  // namespace commreplay
