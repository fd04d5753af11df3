#include "report/suspects/suspects.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "report/suspects/document.h"
#include "tests/support/harness.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using Observations = std::vector<Observation>;

Observation On(const std::vector<int>& hosts, double time_us) {
  Observation observation{.kind = "all_reduce", .time_us = time_us};
  for (const int host : hosts) {
    observation.parts.push_back({fmt::format("n{}", host)});
    observation.source += observation.parts.back().host;
  }
  return observation;
}

Observations AllPairs(int hosts, const std::function<bool(int, int)>& is_slow) {
  Observations pairs;
  for (int a = 0; a < hosts; ++a) {
    for (int b = a + 1; b < hosts; ++b)
      pairs.push_back(On({a, b}, (is_slow(a, b) ? 150 : 100) + a));
  }
  return pairs;
}

// "host n1, link n2 n3".
std::string Named(const Observations& observations) {
  std::vector<std::string> names;
  for (const Suspect& of : FindSuspects(observations)) {
    std::string& name = names.emplace_back(of.part() + " " + of.host());
    for (const std::string& more : {of.peer_host(), of.gpu(), of.rail()}) {
      if (!more.empty()) name += " " + more;
    }
  }
  return Join(names, ", ");
}

TEST(Suspects, ABadHostIsToldFromItsPartnersAndFromABadLink) {
  for (const int hosts : {3, 4, 8}) {
    EXPECT_EQ(Named(AllPairs(hosts, [](int, int) { return false; })), "");
    EXPECT_EQ(Named(AllPairs(hosts, [](int a, int b) { return a == 1 || b == 1; })), "host n1");
    EXPECT_EQ(Named(AllPairs(hosts, [](int a, int b) { return a == 1 && b == 2; })), "link n1 n2");
  }
  EXPECT_EQ(Named(AllPairs(8, [](int a, int b) { return a == 0 || (a == 4 && b == 6); })),
            "link n4 n6, host n0");
}

TEST(Suspects, LargerSetsNarrowDownToOneHost) {
  Observations sets;
  for (int line = 0; line < 4; ++line) {
    sets.push_back(On({4 * line, 4 * line + 1, 4 * line + 2, 4 * line + 3}, line == 1 ? 140 : 100));
  }
  EXPECT_EQ(Named(sets), "host n4, host n5, host n6, host n7");
  const std::vector<Suspect> tied = FindSuspects(sets);
  EXPECT_EQ(tied.back().candidates(), 4);
  EXPECT_EQ(SentencesOn({tied.begin(), tied.end()}, "run").size(), 1);
  for (int line = 0; line < 4; ++line) {
    sets.push_back(On({line, line + 4, line + 8, line + 12}, line == 2 ? 140 : 100));
  }
  EXPECT_EQ(Named(sets), "host n6");
  EXPECT_NEAR(FindSuspects(sets).front().slowdown(), 1.4, 1e-9);
}

TEST(Suspects, AHostThatMetOnlyBadPartnersIsInnocent) {
  Observations pairs = {On({0, 1}, 150), On({0, 2}, 150), On({1, 3}, 150), On({2, 4}, 150)};
  for (const int host : {3, 4, 5, 6, 7}) pairs.push_back(On({host, host + 1}, 100));
  EXPECT_EQ(Named(pairs), "host n1, host n2");
}

TEST(Suspects, NameARailOrAGpuWhereTheHostsOthersAreWell) {
  Observations observations;
  for (const std::string part : {"0", "1", "2"}) {
    for (Observation pair : AllPairs(4, [&](int a, int) { return a == 0 && part == "2"; })) {
      for (UsedPart& end : pair.parts) end.rail = part;
      observations.push_back(pair);
    }
    for (const std::string host : {"n0", "n1", "n2", "n3"}) {
      observations.push_back(
          {host, "copy", {{host, part}}, host == "n3" && part == "1" ? 30.0 : 10});
    }
  }
  EXPECT_EQ(Named(observations), "gpu n3 1, rail n0 2");
}

TEST(Suspects, NeedPeersOrAnExpectedTime) {
  EXPECT_EQ(Named({}), "");
  EXPECT_EQ(Named({On({0}, 100), On({0}, 300), On({0}, 310), On({0}, 101), On({0}, 305)}), "");
  Observation alone = On({0}, 120);
  alone.expected_us = 100;
  EXPECT_EQ(Named({alone}), "");
  alone.time_us = 130;
  EXPECT_EQ(Named({alone}), "host n0");
}

TEST(Suspects, OneSlowRunAmongAHostsNormalOnesAccusesNobody) {
  EXPECT_EQ(Named({On({0}, 100), On({1}, 101), On({2}, 99), On({2}, 200), On({2}, 100)}), "");
}

TEST(Suspects, FindOneBadHostAmongAThousandNoisyOnes) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 0.05);
  int false_alarms = 0;
  for (int trial = 0; trial < 20; ++trial) {
    Observations pairs;
    for (int host = 0; host < 1000; ++host) {
      pairs.push_back(On({host, (host + 1) % 1000}, 100 * std::exp(noise(random))));
    }
    false_alarms += Named(pairs).empty() ? 0 : 1;
    pairs[499].time_us *= 1.5;
    pairs[500].time_us *= 1.5;
    EXPECT_TRUE(Named(pairs).starts_with("host n500")) << Named(pairs);
  }
  EXPECT_LE(false_alarms, 2);
}

}  // namespace
}  // namespace commreplay
