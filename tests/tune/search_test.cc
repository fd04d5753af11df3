// The search on made-up machines, whose noise is seeded.

#include "tune/search/search.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "trace/timings.h"
#include "tune/tried_values.h"
#include "tune/tuning.h"

namespace commreplay::tune {
namespace {

struct Machine {
  std::function<double(const Settings&)> factor = [](const Settings&) { return 1.0; };
  double noise = 0.01;         // The deviation of a time's logarithm.
  double disturbed_share = 0;  // Of runs, which take 2 to 50 times as long.
  double drift = 0;            // Each run is slower than the last by this.
  std::function<std::string(const RunOrder&)> fault = [](const RunOrder&) { return ""; };
  std::vector<RunOrder> orders;

  Findings Tune(const SearchSpace& space, const Rules& rules = {}, unsigned seed = 1) {
    std::mt19937 random(seed);
    orders.clear();
    return Search(space, rules, [&](const RunOrder& order) {
      orders.push_back(order);
      std::uniform_real_distribution<double> uniform;
      double pass_us = 100 * factor(order.settings) * std::pow(1 + drift, orders.size()) *
                       std::lognormal_distribution(0.0, noise)(random);
      if (uniform(random) < disturbed_share) pass_us *= 2 * std::pow(25, uniform(random));
      return Measurement{.failure_status = fault(order), .wall_seconds = 1, .pass_us = pass_us};
    });
  }

  [[nodiscard]] int64_t RunsOf(const Settings& settings) const {
    return std::ranges::count(orders, settings, &RunOrder::settings);
  }
};

SearchSpace Trying(const std::vector<std::string>& words) { return {ParseTriedValues(words)}; }

bool Has(const Settings& settings, const char* name, const char* value) {
  return settings.contains(name) && settings.at(name) == value;
}

// The variable T is the factor itself.
double ByT(const Settings& settings) {
  return settings.contains("T") ? std::stod(settings.at("T")) : 1;
}

Settings Recommended(const Findings& findings) {
  return findings.recommended ? findings.recommended->settings : Settings();
}

Standing LastStandingOf(const Findings& findings, const Settings& settings) {
  return std::ranges::find(findings.trials.rbegin(), findings.trials.rend(), settings,
                           &Trial::settings)
      ->standing;
}

TEST(Gain, IsTheTrimmedMeansInterval) {
  // The logarithms -9, -0.3, -0.2, -0.2, -0.1 and 5 are winsorised to -0.3, -0.3, ..., -0.1, -0.1,
  // whose squares sum to 0.04. With four kept, the error is the root of 0.04 / (4 * 3).
  std::vector<double> candidate_us;
  for (const double log : {-0.2, 5.0, -0.3, -0.1, -9.0, -0.2})
    candidate_us.push_back(std::exp(log));
  const Gain gain = GainOf(candidate_us, std::vector(7, 1.0), 0.025);
  const double reach = 3.182446 * std::sqrt(0.04 / 12);
  EXPECT_NEAR(gain.estimate, 1 - std::exp(-0.2), 1e-9);
  EXPECT_NEAR(gain.low, 1 - std::exp(-0.2 + reach), 1e-6);
  EXPECT_NEAR(gain.high, 1 - std::exp(-0.2 - reach), 1e-6);
}

TEST(Search, FindsTheBestValueAndDropsLosersEarly) {
  Machine machine{.factor = ByT, .noise = 0.003};
  const Findings findings = machine.Tune(Trying({"T=2,0.5,0.8", "UNUSED=a,b"}));
  EXPECT_EQ(Recommended(findings), (Settings{{"T", "0.5"}}));
  EXPECT_EQ(findings.ending, Ending::kSettled);
  EXPECT_NEAR(findings.recommended->gain->estimate, 0.5, 0.01);
  EXPECT_EQ(findings.recommended->stage, Stage::kConfirmation);
  EXPECT_EQ(machine.RunsOf({{"T", "2"}}), 3);
  EXPECT_EQ(machine.RunsOf({{"T", "0.8"}}), 3);
  EXPECT_EQ(LastStandingOf(findings, {{"T", "2"}}), Standing::kSlower);
}

TEST(Search, InterleavesInAChangingOrderAndValidatesEachCandidate) {
  Machine machine{.noise = 0.2};
  machine.Tune(Trying({"A=1,2,3"}));
  std::set<std::vector<Settings>> sequences;
  for (size_t round = 0; round < 3; ++round) {
    std::vector<Settings> sequence;
    for (const RunOrder& order : std::span(machine.orders).subspan(4 * round, 4)) {
      sequence.push_back(order.settings);
      EXPECT_EQ(order.validate, round == 0);
    }
    EXPECT_EQ(std::set(sequence.begin(), sequence.end()).size(), 4U);
    sequences.insert(sequence);
  }
  EXPECT_GT(sequences.size(), 1U);
  std::set<std::string> keys;
  for (const RunOrder& order : machine.orders) EXPECT_TRUE(keys.insert(order.key).second);
}

TEST(Search, CombinesSettingsThatEachEarnTheirPlace) {
  // C helps only on top of A. D helps alone, but adds nothing to A.
  Machine machine{.factor = [](const Settings& settings) {
    const bool has_a = settings.contains("A");
    const double first = has_a ? 0.6 : settings.contains("D") ? 0.7 : 1;
    return first * (settings.contains("B") ? 0.85 : 1) *
           (has_a && settings.contains("C") ? 0.9 : 1);
  }};
  const Findings findings = machine.Tune(Trying({"A=1", "B=1", "C=1", "D=1", "E=1"}));
  EXPECT_EQ(Recommended(findings), (Settings{{"A", "1"}, {"B", "1"}, {"C", "1"}}));
  EXPECT_TRUE(findings.recommended->against.empty());
  EXPECT_NEAR(findings.recommended->gain->estimate, 1 - 0.6 * 0.85 * 0.9, 0.02);
}

TEST(Search, DoesNotBelieveAWinnerThatWasOnlyLuckyInTheRace) {
  Machine machine;
  machine.factor = [&](const Settings& settings) {
    return !settings.empty() && machine.orders.back().key.starts_with("01") ? 0.5 : 1.0;
  };
  const Findings findings = machine.Tune(Trying({"A=1"}));
  EXPECT_EQ(findings.trials.front().standing, Standing::kAhead);
  EXPECT_FALSE(findings.recommended);
}

TEST(Search, RarelyRecommendsWhatDoesNothingHoweverManyAreTried) {
  constexpr int kSearches = 100;
  const SearchSpace space = Trying({"A=1,2,3,4,5", "B=1,2,3,4,5", "C=1,2"});
  int wrong = 0;
  for (Machine machine : {Machine{.noise = 0.1}, Machine{.noise = 0.05, .disturbed_share = 0.3},
                          Machine{.noise = 0.05, .drift = 0.01}}) {
    for (int seed = 0; seed < kSearches; ++seed) {
      const Rules rules{.threshold = 0,
                        .budget_seconds = seed % 4 == 0 ? std::optional(300.0) : std::nullopt};
      wrong += machine.Tune(space, rules, seed).recommended ? 1 : 0;
    }
  }
  RecordProperty("wrong", wrong);
  EXPECT_LE(wrong, kFalseRecommendationRate * 3 * kSearches);
}

TEST(Search, FindsALargeGainOnADisturbedMachineAndItsIntervalHolds) {
  constexpr int kSearches = 100;
  Machine machine{.factor = ByT, .noise = 0.1, .disturbed_share = 0.25};
  int right = 0;
  int missed_by_interval = 0;
  for (int seed = 0; seed < kSearches; ++seed) {
    const Findings findings = machine.Tune(Trying({"T=2,0.15,0.6", "UNUSED=a,b"}), {}, seed);
    if (Recommended(findings) != Settings{{"T", "0.15"}}) continue;
    ++right;
    const Gain gain = *findings.recommended->gain;
    missed_by_interval += gain.low > 0.85 || gain.high < 0.85 ? 1 : 0;
  }
  RecordProperty("right", right);
  EXPECT_GE(right, 95);
  EXPECT_LE(missed_by_interval, 5);
}

TEST(Search, FindsASmallGainWithoutABudget) {
  Machine machine{.factor = ByT, .noise = 0.02};
  int found = 0;
  for (int seed = 0; seed < 100; ++seed) {
    found += machine.Tune(Trying({"T=0.95,1.05", "UNUSED=a,b"}), {}, seed).recommended ? 1 : 0;
  }
  RecordProperty("found", found);
  EXPECT_GE(found, 90);
}

TEST(Search, ABudgetSettlesWhatTheRoundLimitCannot) {
  Machine machine{.noise = 0.05};
  EXPECT_EQ(machine.Tune(Trying({"A=1,2,3"})).ending, Ending::kRoundLimit);
  EXPECT_EQ(machine.Tune(Trying({"A=1,2,3"}), {.budget_seconds = 5000}).ending, Ending::kSettled);
  EXPECT_EQ(machine.Tune(Trying({"A=1,2,3"}), {.budget_seconds = 10}).ending, Ending::kCutShort);
  EXPECT_EQ(machine.orders.size(), 10U);
}

TEST(Search, RecommendsNothingThatTheBudgetLeftUnconfirmed) {
  Machine machine{.factor = ByT};
  EXPECT_FALSE(machine.Tune(Trying({"T=0.5"}), {.budget_seconds = 9}).recommended);
  EXPECT_TRUE(machine.Tune(Trying({"T=0.5"}), {.budget_seconds = 18}).recommended);
}

TEST(Search, GoesOnWithoutACandidateThatFailsAtAnyTime) {
  for (const int64_t good_runs : {0, 3, 6, 12}) {
    Machine machine{.factor = ByT, .noise = 0.001};
    machine.fault = [&](const RunOrder& order) {
      const Settings best = {{"T", "0.3"}};
      return order.settings == best && machine.RunsOf(best) > good_runs ? kStatusWrongData : "";
    };
    const Findings findings = machine.Tune(Trying({"T=0.3,0.7", "UNUSED=a"}));
    EXPECT_EQ(Recommended(findings), (Settings{{"T", "0.7"}})) << good_runs;
    EXPECT_EQ(LastStandingOf(findings, {{"T", "0.3"}}), Standing::kFailed);
  }
}

TEST(Search, GivesACandidateThatFailsOnceAnotherRun) {
  Machine machine{.factor = ByT};
  machine.fault = [&](const RunOrder& order) {
    return !order.settings.empty() && machine.RunsOf(order.settings) == 2 ? kStatusFailed : "";
  };
  EXPECT_TRUE(machine.Tune(Trying({"T=0.5"})).recommended);
}

TEST(Search, OutlastsOneFailureOfTheBaselineButNotThree) {
  Machine machine{.factor = ByT};
  machine.fault = [&](const RunOrder& order) {
    return order.settings.empty() && machine.RunsOf({}) == 2 ? kStatusFailed : "";
  };
  EXPECT_TRUE(machine.Tune(Trying({"T=0.5"})).recommended);
  machine.fault = [](const RunOrder& order) { return order.settings.empty() ? kStatusFailed : ""; };
  const Findings findings = machine.Tune(Trying({"T=0.5"}));
  EXPECT_EQ(findings.ending, Ending::kBaselineFailed);
  EXPECT_TRUE(IsFinding(TuningOf(findings, {}, false)));
}

TEST(Search, BlamesNoLibraryForTheLossOfTheCluster) {
  for (size_t good_runs = 0; good_runs < 8; ++good_runs) {
    Machine machine;
    machine.fault = [&](const RunOrder&) {
      return machine.orders.size() > good_runs ? kStatusFailed : "";
    };
    const Findings findings = machine.Tune({.libraries = {"new"}});
    EXPECT_EQ(findings.ending, Ending::kBaselineFailed) << good_runs;
    EXPECT_EQ(TuningOf(findings, {}, false).verdict(), "inconclusive") << good_runs;
  }
}

TEST(Search, RacesADerivedOptionAgainstTheLeader) {
  Machine machine{.factor = [](const Settings& settings) {
    return settings.contains("TABLE") ? 0.5 : ByT(settings);
  }};
  SearchSpace space = Trying({"T=0.8"});
  space.derive = [](const Heat&) { return Option{{{"TABLE", "1"}}, {"T"}}; };
  EXPECT_EQ(Recommended(machine.Tune(space)), (Settings{{"TABLE", "1"}}));
  EXPECT_EQ(machine.RunsOf({{"T", "0.8"}, {"TABLE", "1"}}), 0);
}

TEST(Search, GivesALibraryAVerdictEitherWay) {
  Machine machine{.noise = 0.003};
  machine.factor = [](const Settings& settings) {
    return Has(settings, kLibrary, "slow") ? 1.1 : Has(settings, kLibrary, "fast") ? 0.9 : 1;
  };
  machine.fault = [](const RunOrder& order) {
    return Has(order.settings, kLibrary, "broken") ? kStatusTimedOut : "";
  };
  const auto tuning = [&](const std::vector<std::string>& libraries) {
    return TuningOf(machine.Tune({.libraries = libraries}), {}, false);
  };
  EXPECT_EQ(tuning({"same"}).verdict(), "unchanged");
  EXPECT_FALSE(IsFinding(tuning({"same"})));
  EXPECT_EQ(tuning({"fast"}).verdict(), "improved");
  EXPECT_EQ(tuning({"fast", "slow"}).recommended().at(kLibrary), "fast");
  EXPECT_TRUE(IsFinding(tuning({"fast", "slow"})));
  EXPECT_TRUE(IsFinding(tuning({"broken"})));
}

}  // namespace
}  // namespace commreplay::tune
