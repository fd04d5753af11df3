#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/timings.h"
#include "trace/trace.h"

// The traffic of `probe`, which docs/probing.md describes.
namespace commreplay {

struct ProbeOptions {
  bool has_gpus = true;
  int32_t partners = 7;  // The other hosts that each one meets, on every rail.
  int64_t bytes = 0;     // Of each call. It is rounded up to whole elements.
};

struct ProbedHost {
  std::string name;
  std::vector<int32_t> ranks;  // A rank's place here is its slot, and the number of its rail.
};

// One operation, on a group of its own.
struct ProbeTest {
  enum Kind : uint8_t { kCopy, kGpuPair, kHost, kRail };
  struct Member {
    int32_t host = 0;
    int32_t slot = 0;
    int32_t rank = 0;
    int32_t call = 0;  // Among the rank's.
  };

  Kind kind = kCopy;
  int32_t round = 0;
  std::vector<Member> members;
  // Left to the simulator: its price, and the top of its range.
  Maybe<double> expected_us;
  Maybe<double> most_expected_us;
};

inline constexpr std::array kProbeKinds = {ProbeTest::kCopy, ProbeTest::kGpuPair, ProbeTest::kHost,
                                           ProbeTest::kRail};

// The tests of a round share no rank and run side by side. A barrier ends each round but the last.
struct ProbePlan {
  ProbeOptions options;
  int32_t ranks = 0;
  int32_t rounds = 0;
  std::vector<ProbedHost> hosts;
  std::vector<ProbeTest> tests;  // In order of round.
};

ProbePlan PlanProbe(std::span<const RankPlace> places, ProbeOptions options);
Trace GenerateProbe(const ProbePlan& plan);

// Rounds of disjoint pairs, in which each of `players` meets at least `partners` others, or all. No
// pair comes twice, and a player's partners lie far apart, so that a bad rack does not hide.
using Pairing = std::vector<std::pair<int32_t, int32_t>>;
std::vector<Pairing> PairOff(int32_t players, int32_t partners);

// A copy is an all_gather on one rank.
Op OpOf(ProbeTest::Kind kind);
// A host that lacks the rail takes part with an earlier one.
int32_t RailOf(const ProbeTest& test);

// "copy", "gpu pair", "host" or "rail".
std::string_view Name(ProbeTest::Kind kind);
// "rail 2 between node1 and node5". No two tests of a plan have the same.
std::string Describe(const ProbePlan& plan, const ProbeTest& test);

}  // namespace commreplay
