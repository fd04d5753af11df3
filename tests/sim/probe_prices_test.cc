#include "sim/probe_prices.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "sim/catalog.h"

namespace commreplay {
namespace {

constexpr int64_t kBytes = 128 << 20;

// The last test of its kind, on 100 hosts with 4 ranks each.
ProbeTest Priced(const System& system, ProbeTest::Kind kind) {
  std::vector<RankPlace> places(400);
  for (size_t rank = 0; rank < places.size(); ++rank)
    places[rank].host = std::to_string(rank % 100);
  const ProbePlan plan = PriceProbe(PlanProbe(places, {.partners = 1, .bytes = kBytes}), system);
  return *std::ranges::find(plan.tests.rbegin(), plan.tests.rend(), kind, &ProbeTest::kind);
}

TEST(ProbePrices, ARailTakesOneNicEvenInAnNvlinkRack) {
  for (const char* name : {"h100-sxm", "gb200-nvl72"}) {
    const System system = WithOverrides(LoadSystem(name), {.nic_gbps = 100});
    const double wire_us = kBytes * 8 / 100e3;
    const ProbeTest rail = Priced(system, ProbeTest::kRail);
    EXPECT_GT(*rail.expected_us, wire_us) << name;
    EXPECT_LT(*rail.expected_us, 1.5 * wire_us) << name;
    EXPECT_GT(*rail.most_expected_us, *rail.expected_us);
    EXPECT_LT(*Priced(system, ProbeTest::kGpuPair).expected_us, wire_us / 5);
    EXPECT_LT(*Priced(system, ProbeTest::kCopy).expected_us, wire_us / 20);
  }
}

TEST(ProbePrices, LeaveRoomForPairsThatShareUplinks) {
  const System system = WithOverrides(LoadSystem("h100-sxm"), {.oversubscription = 3});
  const ProbeTest rail = Priced(system, ProbeTest::kRail);
  EXPECT_GT(*rail.most_expected_us, 3 * *rail.expected_us);
}

}  // namespace
}  // namespace commreplay
