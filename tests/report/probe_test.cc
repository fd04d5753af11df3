#include "report/probe/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "report/probe/document.h"
#include "report/render/render.h"
#include "report/result.h"
#include "tests/support/harness.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

using Member = ProbeTest::Member;
using Slowdown = std::function<double(const ProbeTest&)>;

// Standard deviations of a time's logarithm.
struct Spread {
  double between_tests = 0.01;
  double between_passes = 0.01;
};

// Hosts n0, n1, ... with so many ranks each, which are dealt out in turn.
std::vector<RankPlace> Dealt(const std::vector<int32_t>& ranks_by_host) {
  std::vector<RankPlace> places;
  for (int32_t slot = 0; slot < std::ranges::max(ranks_by_host); ++slot) {
    for (size_t host = 0; host < ranks_by_host.size(); ++host) {
      if (slot < ranks_by_host[host]) places.push_back({fmt::format("n{}", host)});
    }
  }
  return places;
}

ProbePlan PlanOf(const std::vector<int32_t>& ranks_by_host, int32_t partners = 7) {
  return PlanProbe(Dealt(ranks_by_host), {.partners = partners, .bytes = 1 << 20});
}

Timings TimesOf(const ProbePlan& plan, const Slowdown& slowdown, Spread spread = {},
                uint32_t seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  Timings timings{.source = Source::kReplayed, .passes = std::vector<Pass>(9)};
  timings.environment.nvlink_domain_size = 8;
  for (Pass& pass : timings.passes) pass.ranks.resize(plan.ranks);
  for (const ProbeTest& test : plan.tests) {
    const double level_ns = 1e6 * slowdown(test) * std::exp(spread.between_tests * normal(random));
    for (Pass& pass : timings.passes) {
      const int64_t time_ns =
          std::llround(level_ns * std::exp(spread.between_passes * normal(random)));
      for (const Member& member : test.members) {
        pass.ranks[member.rank].calls.resize(member.call + 1);
        pass.ranks[member.rank].calls.back() = {0, time_ns};
      }
    }
  }
  return timings;
}

double Healthy(const ProbeTest& /*test*/) { return 1; }

// Slows the tests of these kinds that have a member for which `is_bad` holds.
Slowdown Slowing(const std::set<ProbeTest::Kind>& kinds,
                 const std::function<bool(const Member&)>& is_bad, double factor = 2) {
  return [=](const ProbeTest& test) {
    return kinds.contains(test.kind) && std::ranges::any_of(test.members, is_bad) ? factor : 1;
  };
}

Slowdown BadCables(const std::set<int32_t>& hosts, double factor = 2) {
  return Slowing(
      {ProbeTest::kRail}, [=](const Member& member) { return hosts.contains(member.host); },
      factor);
}

// "host n1, rail n2 3", in order of name.
std::string Named(const Probe& probe) {
  std::vector<std::string> names;
  for (const results::Suspect& of : probe.suspects()) {
    std::string& name = names.emplace_back(of.part() + " " + of.host());
    for (const std::string& more : {of.peer_host(), of.gpu(), of.rail()}) {
      if (!more.empty()) name += " " + more;
    }
  }
  std::ranges::sort(names);
  return Join(names, ", ");
}

std::string Named(const ProbePlan& plan, const Slowdown& slowdown) {
  return Named(JudgeProbe(plan, TimesOf(plan, slowdown)));
}

ProbePlan Expecting(ProbePlan plan, double time_us) {
  for (ProbeTest& test : plan.tests) {
    test.expected_us = time_us;
    test.most_expected_us = 1.3 * time_us;
  }
  return plan;
}

TEST(ProbePlan, GivesEachPlayerItsPartnersOnce) {
  for (int32_t players = 2; players < 40; ++players) {
    for (const int32_t partners : {1, 3, 50}) {
      std::vector<std::set<int32_t>> met(players);
      for (const Pairing& round : PairOff(players, partners)) {
        std::set<int32_t> busy;
        for (const auto& [a, b] : round) {
          EXPECT_TRUE(busy.insert(a).second && busy.insert(b).second);
          EXPECT_TRUE(met[a].insert(b).second && met[b].insert(a).second);
        }
        EXPECT_EQ(std::ssize(round), players / 2);
      }
      for (const auto& others : met) EXPECT_GE(std::ssize(others), std::min(partners, players - 1));
    }
  }
}

TEST(ProbePlan, RunsARoundsTestsBetweenTheSameTwoBarriers) {
  for (const std::vector<int32_t>& hosts :
       std::vector<std::vector<int32_t>>{{1}, {4}, {1, 1}, {2, 2, 2, 2, 2}, {5, 1, 3, 2}}) {
    const ProbePlan plan = PlanOf(hosts);
    const Schedule schedule = PrepareToRun(GenerateProbe(plan));
    const Trace& trace = schedule.trace;
    std::set<std::pair<int32_t, int32_t>> busy_hosts;
    std::set<int32_t> ranks_on_rails;
    std::set<std::string> names;
    for (const ProbeTest& test : plan.tests) {
      EXPECT_TRUE(names.insert(Describe(plan, test)).second);
      for (const Member& member : test.members) {
        const std::span<const Call> calls = CallsOf(trace, trace.ranks[member.rank]);
        EXPECT_EQ(std::ranges::count(calls.first(member.call), Op::kBarrier, &Call::op),
                  test.round);
        EXPECT_EQ(GroupOf(trace, trace.ranks[member.rank], calls[member.call]).name,
                  Describe(plan, test));
        if (test.kind != ProbeTest::kRail) continue;
        EXPECT_TRUE(busy_hosts.emplace(test.round, member.host).second);
        ranks_on_rails.insert(member.rank);
      }
    }
    EXPECT_EQ(std::ssize(ranks_on_rails), hosts.size() > 1 ? plan.ranks : 0);
    EXPECT_EQ(schedule.operations.size(), plan.tests.size() + plan.rounds - 1);
  }
}

TEST(Probe, TellsEachHostFromItsPartners) {
  for (const std::vector<int32_t>& hosts : std::vector<std::vector<int32_t>>{
           {1, 1, 1}, {1, 1, 1, 1}, {4, 4, 4}, {2, 2, 2, 2, 2}, {4, 1, 2, 1}, std::vector(11, 2)}) {
    const ProbePlan plan = PlanOf(hosts);
    EXPECT_EQ(JudgeProbe(plan, TimesOf(plan, Healthy)).verdict(), kProbeHealthy);
    for (int32_t bad = 0; bad < std::ssize(hosts); ++bad) {
      EXPECT_EQ(Named(plan, BadCables({bad})), fmt::format("host n{}", bad)) << hosts.size();
    }
  }
}

TEST(Probe, FindsSeveralBadHostsThoughMostPairsAreSlow) {
  EXPECT_EQ(Named(PlanOf({1, 1, 1, 1}), BadCables({0, 2})), "host n0, host n2");
  EXPECT_EQ(Named(PlanOf(std::vector(6, 2)), BadCables({1, 2})), "host n1, host n2");
  EXPECT_EQ(Named(PlanOf(std::vector(64, 1), 3), BadCables({4, 5, 6, 7})),
            "host n4, host n5, host n6, host n7");
}

TEST(Probe, NamesANicAGpuOrALink) {
  const ProbePlan plan = PlanOf({8, 8, 8, 8});
  const auto is_bad = [](const Member& member) { return member.host == 2 && member.slot == 5; };
  EXPECT_EQ(Named(plan, Slowing({ProbeTest::kRail}, is_bad)), "rail n2 5");
  EXPECT_EQ(Named(plan, Slowing({ProbeTest::kCopy}, is_bad)), "gpu n2 5");
  EXPECT_EQ(Named(plan, Slowing({ProbeTest::kGpuPair, ProbeTest::kHost}, is_bad)), "gpu n2 5");
  EXPECT_EQ(Named(plan, Slowing({ProbeTest::kGpuPair, ProbeTest::kRail}, is_bad)), "gpu n2 5");
  const auto bad_link = [](const ProbeTest& test) {
    return test.members.front().host == 1 && test.members.back().host == 3 ? 2 : 1;
  };
  EXPECT_EQ(Named(plan, bad_link), "link n1 n3");
}

TEST(Probe, TakesWhatAllHostsShareForTheirDesign) {
  const auto far_socket = [](const ProbeTest& test) {
    const bool crosses = test.members.front().slot / 2 != test.members.back().slot / 2;
    return (test.kind == ProbeTest::kRail ? RailOf(test) >= 2 : crosses) ? 1.8 : 1;
  };
  for (const int32_t hosts : {1, 4}) {
    const ProbePlan plan = PlanOf(std::vector(hosts, 4));
    Timings timings = TimesOf(plan, far_socket);
    timings.environment.nvlink_domain_size = 1;
    const Probe probe = JudgeProbe(plan, timings);
    EXPECT_EQ(Named(probe), "");
    EXPECT_EQ(NotesOf(probe.notes()).Count(NoteId::kRailsDiffer), hosts > 1 ? 1 : 0);
  }
  const Slowdown bad_nic = Slowing(
      {ProbeTest::kRail}, [](const Member& of) { return of.host == 1 && of.slot == 0; }, 1.5);
  EXPECT_EQ(
      Named(PlanOf({4, 4, 4, 4}), [&](const auto& of) { return far_socket(of) * bad_nic(of); }),
      "rail n1 0");
}

TEST(Probe, NamesEveryEndOfARailThatIsSlowEverywhere) {
  const ProbePlan plan = PlanOf({4, 4, 4});
  const Probe probe = JudgeProbe(
      plan,
      TimesOf(plan, Slowing({ProbeTest::kRail}, [](const Member& of) { return of.slot == 1; })));
  EXPECT_EQ(Named(probe), "rail n0 1, rail n1 1, rail n2 1");
  EXPECT_EQ(NotesOf(probe.notes()).Count(NoteId::kRailSlowEverywhere), 1);
}

TEST(Probe, SaysWhatFewHostsCannotTell) {
  const ProbePlan alone = PlanOf({1});
  const Probe of_one_rank = JudgeProbe(alone, TimesOf(alone, Healthy));
  EXPECT_EQ(of_one_rank.verdict(), kProbeInconclusive);
  EXPECT_FALSE(IsFinding(of_one_rank));

  const auto is_slot_1 = [](const Member& member) { return member.slot == 1; };
  EXPECT_EQ(Named(PlanOf({8}), Slowing({ProbeTest::kGpuPair}, is_slot_1)), "gpu n0 1");

  const ProbePlan two = PlanOf({4, 4});
  const Probe probe = JudgeProbe(two, TimesOf(two, Slowing({ProbeTest::kRail}, is_slot_1)));
  EXPECT_EQ(Named(probe), "rail n0 1, rail n1 1");
  EXPECT_EQ(probe.suspects(0).candidates(), 2);
  EXPECT_EQ(NotesOf(probe.notes()).Count(NoteId::kTooFewHosts), 1);
  EXPECT_EQ(Named(two, BadCables({0})), "");
}

TEST(Probe, HoldsTimesAgainstASystemsRange) {
  EXPECT_EQ(Named(Expecting(PlanOf({1}), 750), Healthy), "");
  EXPECT_EQ(Named(Expecting(PlanOf({1}), 650), Healthy), "host n0");
  EXPECT_EQ(Named(Expecting(PlanOf({2, 2}), 1000), BadCables({0})), "host n0, host n1");
  EXPECT_EQ(Named(Expecting(PlanOf({2, 2, 2, 2}), 1000), BadCables({0, 1, 2, 3})),
            "host n0, host n1, host n2, host n3");
}

TEST(Probe, FindsOneBadHostAmongAThousandInThreeRounds) {
  const ProbePlan plan = PlanOf(std::vector(1000, 1), 3);
  ASSERT_EQ(plan.rounds, 1 + 3);
  for (int32_t seed = 0; seed < 5; ++seed) {
    const int32_t bad = 199 * seed;
    const Timings timings = TimesOf(plan, BadCables({bad}, 1.3), {0.02, 0.05}, seed);
    EXPECT_EQ(Named(JudgeProbe(plan, timings)), fmt::format("host n{}", bad));
  }
}

// The aim is 1%. --gtest_output=xml shows the counts.
TEST(Probe, SeldomAccusesANoisyHealthyCluster) {
  struct Case {
    int32_t hosts;
    int32_t gpus;
    Spread spread;
    int32_t trials;
  };
  for (const auto& [hosts, gpus, spread, trials] :
       {Case{4, 1, {0.02, 0.4}, 400}, Case{5, 4, {0.03, 0.1}, 100},
        Case{1000, 1, {0.05, 0.1}, 20}}) {
    const ProbePlan plan = PlanOf(std::vector(hosts, gpus), 3);
    int32_t false_alarms = 0;
    for (int32_t seed = 0; seed < trials; ++seed) {
      false_alarms += IsFinding(JudgeProbe(plan, TimesOf(plan, Healthy, spread, seed))) ? 1 : 0;
    }
    RecordProperty(fmt::format("false_alarms_on_{}_hosts_of_{}_trials", hosts, trials),
                   false_alarms);
    EXPECT_LE(false_alarms, 1 + trials / 50) << hosts;
  }
}

TEST(Probe, AllowsForRanksThatTakeTurnsOnACore) {
  const ProbePlan plan = PlanOf({1, 1, 1, 1});
  const auto named = [&](const Slowdown& slowdown) {
    Timings timings = TimesOf(plan, slowdown);
    timings.notes.Add(NoteId::kHostOversubscribed, "Crowded.");
    return Named(JudgeProbe(plan, timings));
  };
  EXPECT_EQ(named(BadCables({1}, 5)), "");
  EXPECT_EQ(named(BadCables({1}, 20)), "host n1");
  EXPECT_EQ(named(Slowing(
                {ProbeTest::kCopy}, [](const Member& of) { return of.host == 1; }, 20)),
            "");
}

TEST(Probe, NamesAThrottledGpuOnce) {
  const ProbePlan plan = PlanOf({4, 4});
  Timings timings =
      TimesOf(plan, Slowing({ProbeTest::kCopy}, [](const Member& of) { return of.rank == 3; }));
  timings.environment.gpus = {{.rank = 0}, {.rank = 3, .slow = true}, {.rank = 4, .slow = true}};
  const Probe probe = JudgeProbe(plan, timings);
  EXPECT_EQ(Named(probe), "gpu n0 2, gpu n1 1");
  EXPECT_EQ(probe.suspects(1).finding(), 2);
}

TEST(Probe, BlamesAFailureOnItsCause) {
  const ProbePlan plan = PlanOf({1, 1, 1, 1});
  const auto judge = [&](const std::vector<RankFault>& faults) {
    return JudgeProbe(plan, {.status = kStatusFailed, .failure = "why"}, faults);
  };
  using enum RankFault::Kind;
  EXPECT_EQ(judge({}).verdict(), kProbeFailed);
  EXPECT_EQ(Named(judge({{kFailed, 1}, {kSilent, 2}, {kStuck, 3, 2}})), "host n2");
  EXPECT_EQ(Named(judge({{kSilent, 1}, {kSilent, 2}, {kSilent, 3}})), "host n0");
  EXPECT_EQ(Named(judge({{kSilent, 1}, {kDied, 3}})), "host n3");

  // Call 2 is the first pair's, in which n0 meets n3; calls 1 and 3 are the barriers around it.
  const Probe hung = judge({{kStuck, 0, 2}, {kStuck, 1, 3}, {kStuck, 2, 3}, {kStuck, 3, 2}});
  EXPECT_EQ(Named(hung), "host n0, host n3");
  EXPECT_EQ(hung.suspects(0).candidates(), 2);
  EXPECT_EQ(Named(judge({{kStuck, 0, 2}, {kStuck, 3, 1}})), "");

  // A host that sends wrong data need never receive any.
  std::vector<RankFault> wrong;
  for (const ProbeTest& test : plan.tests) {
    const Member& first = test.members.front();
    if (test.members.back().host == 3 && first.host != 3)
      wrong.push_back({kWrongData, first.rank, first.call});
  }
  EXPECT_EQ(Named(judge(wrong)), "host n3");
}

TEST(Probe, IsKeptAsJsonAndShownInEveryFormat) {
  const ProbePlan plan = PlanOf({2, 2, 2, 2});
  const Probe probe = JudgeProbe(plan, TimesOf(plan, BadCables({2})));
  const TempFolder folder;
  const std::string json = ToJson(probe);
  EXPECT_EQ(ToJson(ReadProbe(folder.Write("probe.json", json)).value()), json);
  EXPECT_FALSE(ReadProbe(folder.Write("advice.json", R"({"report": "advice", "name": "probe"})")));
  const std::string cut = folder.Write("cut.json", json.substr(0, json.size() / 2));
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadProbe(cut); }), {"cut.json"}));

  const Document document = DocumentOf(probe);
  EXPECT_EQ(document.charts.size(), 1);
  EXPECT_EQ(FindTable(document, "hosts").rows.front().front(), Value("n2"));
  EXPECT_EQ(FindTable(document, "").rows.size(), plan.tests.size());
  using enum DocumentFormat;
  for (const DocumentFormat format : {kText, kMarkdown, kHtml, kCsv, kTsv}) {
    EXPECT_TRUE(Mentions(Render(document, format), {"n2"}));
  }
}

}  // namespace
}  // namespace commreplay
