#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "report/nccl_tests/results.h"
#include "report/overview/document.h"
#include "report/overview/levels.h"
#include "report/render/render.h"
#include "report/timestamp.h"
#include "tests/report/made_results.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Indices = std::vector<size_t>;
constexpr int64_t kMarchFirstNoon = 1'772'366'400;

Indices ChangesIn(const std::vector<double>& times_us) {
  Indices firsts;
  for (const TimeLevel& level : FindLevels(times_us)) firsts.push_back(level.runs.front());
  firsts.erase(firsts.begin());
  return firsts;
}

// One run a day.
LoadedResults Nightly(const std::vector<double>& times_us) {
  LoadedResults loaded = MadeRuns(times_us);
  int64_t unix_s = kMarchFirstNoon;
  for (LoadedResult& run : loaded.results) {
    run.result.mutable_environment()->set_started_at(FormatTimestamp(unix_s));
    unix_s += 86400;
  }
  return loaded;
}

void Set(LoadedResult& run, const std::string& name, const std::string& value) {
  (*run.result.mutable_environment()->mutable_settings())[name] = value;
}

TEST(Timestamps, AreFoundInTheUsualForms) {
  for (const char* text :
       {"2026-03-01T12:00:00Z", "  0  2026-03-01 12:00:00", "[2026-03-01T14:30:00.123+02:30] x",
        "2026/03/01 05:00:00 -0700", "n:11:22:33 at Sun Mar  1 12:00:00 UTC 2026",
        "Sun 01 Mar 2026 12:00:00 PM UTC"}) {
    EXPECT_EQ(FindTimestamp(text).value_or(0), kMarchFirstNoon) << text;
  }
  for (const char* text :
       {"", "12:00:00", "2026-02-30 12:00:00", "2026-03-01 25:00:00", "0000:8f:00"}) {
    EXPECT_FALSE(FindTimestamp(text)) << text;
  }
}

TEST(Timestamps, ATablesOwnBeatsTheOneBeforeIt) {
  const auto start_of = [](const std::string& before, const std::string& column) {
    const std::string log =
        before + "\n1024 256 float sum -1 40.00 0.03 0.03 0 41.00 0.02 0.02 0" + column + "\n";
    return ResultsOfNcclTestsLog(log, {Op::kAllReduce, 2}).at(0).environment().started_at();
  };
  EXPECT_EQ(start_of("Sun Mar  1 12:00:00 UTC 2026", ""), "2026-03-01T12:00:00Z");
  EXPECT_EQ(start_of("Sun Mar  1 12:00:00 UTC 2026", " 2026-03-02 01:02:03"),
            "2026-03-02T01:02:03Z");
  EXPECT_EQ(start_of("Build date: 2020-03-01 12:00:00", ""), "");
}

TEST(Levels, ChangeOnlyForThreeRunsOrMore) {
  EXPECT_EQ(ChangesIn({100, 101, 99, 130, 131, 129}), Indices{3});
  EXPECT_EQ(ChangesIn({100, 101, 99, 100, 300, 101, 99, 100, 200, 200}), Indices{});
  EXPECT_EQ(ChangesIn({100, 900, 101, 99, 100, 100, 120, 121, 500, 119, 120, 120}), Indices{6});
  std::vector<double> flat(60, 100);
  std::fill_n(flat.begin() + 20, 5, 120);
  std::fill_n(flat.begin() + 40, 20, 103);
  EXPECT_EQ(ChangesIn(flat), (Indices{20, 25}));
}

TEST(Levels, RaiseFewFalseAlarmsAndFindAChangeOfFiveDeviations) {
  std::mt19937 random(1);
  for (const int runs : {10, 30, 100}) {
    for (const double deviation : {0.02, 0.05, 0.1}) {
      std::normal_distribution<double> noise(0, deviation);
      constexpr int kTrials = 200;
      int false_alarms = 0;
      int found = 0;
      for (int trial = 0; trial < kTrials; ++trial) {
        std::vector<double> times_us(runs);
        for (double& time_us : times_us) time_us = 100 * std::exp(noise(random));
        false_alarms += ChangesIn(times_us).empty() ? 0 : 1;
        for (int run = runs / 2; run < runs; ++run) times_us[run] *= std::exp(5 * deviation);
        found += ChangesIn(times_us) == Indices{times_us.size() / 2} ? 1 : 0;
      }
      EXPECT_LE(false_alarms, kTrials / 40) << runs << " runs at " << deviation;
      EXPECT_GE(found, runs > 10 ? kTrials * 9 / 10 : 0) << runs << " runs at " << deviation;
    }
  }
}

TEST(Trend, NamesTheFirstRunOfAChangeAndWhatDiffered) {
  LoadedResults loaded = Nightly({100, 101, 400, 99, 100, 300, 301, 299, 300});
  for (size_t run = 5; run < 9; ++run) Set(loaded.results[run], "NCCL_ALGO", "Tree");
  std::ranges::reverse(loaded.results);
  const Overview overview = OverviewOf(loaded);
  ASSERT_EQ(overview.trends_size(), 1);
  ASSERT_EQ(overview.trends(0).changes_size(), 1);
  const results::LastingChange& change = overview.trends(0).changes(0);
  EXPECT_EQ(overview.runs(change.first_run()).path(), "run5");
  EXPECT_NEAR(change.change(), 2, 1e-9);
  ASSERT_EQ(change.differences_size(), 1);
  EXPECT_EQ(change.differences(0).candidate(0), "Tree");
  EXPECT_TRUE(Mentions(Render(DocumentOf(overview), DocumentFormat::kHtml),
                       {"run5 (2026-03-06", "days since"}));
}

TEST(Trend, SetupsThatRunSideBySideHaveLinesOfTheirOwn) {
  LoadedResults loaded = Nightly({100, 150, 101, 151, 99, 149, 100, 200, 101, 201, 99, 199});
  for (size_t run = 1; run < 12; run += 2) Set(loaded.results[run], "NCCL_ALGO", "Tree");
  const Overview overview = OverviewOf(loaded);
  ASSERT_EQ(overview.trends_size(), 2);
  EXPECT_EQ(overview.trends(0).changes_size(), 0);
  ASSERT_EQ(overview.trends(1).changes_size(), 1);
  EXPECT_EQ(overview.trends(1).changes(0).first_run(), 7);
}

TEST(Trend, AChangeOfTheWholeClusterAccusesNoHost) {
  const auto suspects_among = [](const std::string& hosts) {
    LoadedResults loaded = Nightly({100, 101, 99, 100, 101, 99, 150, 151, 149});
    for (size_t run = 0; run < hosts.size(); ++run) {
      loaded.results[run].result.mutable_environment()->add_hosts(hosts.substr(run, 1));
    }
    return OverviewOf(loaded).suspects_size();
  };
  EXPECT_EQ(suspects_among("abcabcabz"), 0);
  EXPECT_EQ(suspects_among("abcabczzz"), 1);
}

TEST(Ranking, SaysWhichConfigurationIsFastestAndWhatDiffers) {
  LoadedResults loaded = MadeRuns({130, 131, 100, 101, 101, 102, 5});
  for (const int run : {2, 3}) Set(loaded.results[run], "NCCL_ALGO", "Tree");
  for (const int run : {4, 5}) Set(loaded.results[run], "NCCL_ALGO", "NVLS");
  loaded.results[6].result.set_mode("drained");
  const Overview overview = OverviewOf(loaded);
  ASSERT_EQ(overview.rankings_size(), 1);
  const auto& ranked = overview.rankings(0).configurations();
  ASSERT_EQ(ranked.size(), 3);
  EXPECT_EQ(ranked[0].configuration(), 2);
  EXPECT_FALSE(ranked[1].is_slower());
  EXPECT_TRUE(ranked[2].is_slower());
  EXPECT_TRUE(Mentions(DocumentOf(overview).headlines.at(1).text, {"NCCL_ALGO", "Tree", "NVLS"}));
}

}  // namespace
}  // namespace commreplay
