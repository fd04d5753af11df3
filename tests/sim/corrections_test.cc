#include "sim/corrections.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "sim/calibration/calibrate.h"
#include "sim/calibration/residuals.h"
#include "sim/catalog.h"
#include "sim/parameters.h"
#include "sim/system_file.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/seeds.h"

namespace commreplay {
namespace {

constexpr RunKind kTree{Op::kAllReduce, 8, Algorithm::kTree, Protocol::kLl};
constexpr RunKind kRing{Op::kAllGather, 8, Algorithm::kRing, Protocol::kSimple};

TEST(Corrections, FollowACurveAndFadeBeyondIt) {
  const Corrections corrections{{{kTree, {{16, {{1024, 1}, {4096, 4}}}}}}};
  const auto factor = [&](double bytes) { return CorrectionFactor(corrections, kTree, 16, bytes); };
  EXPECT_DOUBLE_EQ(factor(2048), 2);
  EXPECT_DOUBLE_EQ(factor(4096), 4);
  EXPECT_DOUBLE_EQ(factor(8192), 4);
  EXPECT_DOUBLE_EQ(factor(16384), 1);
  EXPECT_EQ(CorrectionFactor(corrections, kRing, 16, 4096), 1);
  EXPECT_DOUBLE_EQ(CorrectionFactor(corrections, kTree, 32, 4096), 1) << "one run carries nothing";
}

TEST(Corrections, CarryToOtherScalesOnlyWhatTwoRunsAgreeOn) {
  const Corrections corrections{
      {{kTree, {{16, {{1024, 1.2}, {2048, 0.8}}}, {64, {{1024, 4.8}, {2048, 1.5}}}}}}};
  EXPECT_DOUBLE_EQ(CorrectionFactor(corrections, kTree, 32, 1024), 2.4);
  EXPECT_DOUBLE_EQ(CorrectionFactor(corrections, kTree, 2048, 1024), 1.2);
  EXPECT_DOUBLE_EQ(CorrectionFactor(corrections, kTree, 2048, 2048), 1);
}

TEST(Corrections, OfARingGoByAMembersShare) {
  const Corrections corrections{{{kRing, {{16, {{16 << 10, 2}}}, {32, {{32 << 10, 2}}}}}}};
  EXPECT_DOUBLE_EQ(CorrectionFactor(corrections, kRing, 1024, 1024 << 10), 2);
  EXPECT_DOUBLE_EQ(CorrectionFactor(corrections, kRing, 1024, 32 << 10), 1);
}

TEST(Corrections, KeepOnlyWhatANeighbourConfirms) {
  const Corrections residuals{
      {{kTree,
        {{16, {{1, 1.02}, {2, 1.02}, {4, 9}, {8, 0.7}, {16, 0.5}, {32, 1}, {64, 2}}},
         {32, {{64, 3}}}}}}};
  const CorrectionCurve expected = {{1, 1}, {2, 1}, {4, 1}, {8, 0.7}, {16, 0.7}, {32, 1}, {64, 2}};
  EXPECT_EQ(Confirmed(residuals).curves.at(kTree).at(16), expected);
  EXPECT_EQ(Thinned(Confirmed(residuals)).curves.at(kTree).at(16).count(2), 0);
  EXPECT_TRUE(Confirmed({{{kTree, {{16, {{1, 1.02}, {2, 1.02}}}}}}}).curves.empty());
}

// A fabric on which messages of 256 KiB to 512 KiB take twice as long, as no parameter has it.
Measurement OnAQuirkyFabric(int32_t ranks, int64_t peer_bytes) {
  const Shape shape{Op::kAllToAll, ranks};
  const double quirk = peer_bytes >= 256 << 10 && peer_bytes <= 512 << 10 ? 2 : 1;
  return {shape, ranks * peer_bytes,
          quirk * CostOf(RoundSystem(), shape, ranks * peer_bytes).time_us};
}

System CalibratedToTheQuirk(const System& base = RoundSystem()) {
  std::vector<Measurement> measurements;
  for (const int32_t ranks : {16, 32}) {
    for (int64_t bytes = 64; bytes <= 64 << 20; bytes *= 2) {
      measurements.push_back(OnAQuirkyFabric(ranks, bytes));
    }
  }
  return Calibrate(base, measurements).system;
}

TEST(CorrectedSystem, GivesTheMeasuredTimesAndTheirLikesAtScale) {
  // Calibrating again must not correct twice.
  for (const System& system :
       {CalibratedToTheQuirk(), CalibratedToTheQuirk(CalibratedToTheQuirk())}) {
    for (const int32_t ranks : {16, 32, 512}) {
      for (const int64_t peer_bytes : {1 << 10, 256 << 10, 4 << 20}) {
        const Measurement truth = OnAQuirkyFabric(ranks, peer_bytes);
        EXPECT_NEAR(CostOf(system, truth.shape, truth.bytes).time_us / truth.time_us, 1, 0.05)
            << peer_bytes << " bytes to each of " << ranks;
      }
    }
  }
}

std::vector<Measurement> SweepOf(int32_t ranks, double factor) {
  const System system = RoundSystem();
  const Shape shape{Op::kAllReduce, ranks};
  std::vector<Measurement> sweep;
  for (int64_t bytes = 1 << 10; bytes <= 1 << 30; bytes *= 4) {
    sweep.push_back({shape, bytes, factor * CostOf(system, shape, bytes).time_us});
  }
  return sweep;
}

// On so many ranks, after runs that took a factor of the model's time.
double FactorAfter(const std::vector<std::pair<int32_t, double>>& runs, int32_t ranks) {
  std::vector<Measurement> measurements;
  for (const auto& [run_ranks, factor] : runs) {
    std::ranges::copy(SweepOf(run_ranks, factor), std::back_inserter(measurements));
  }
  System system = RoundSystem();
  system.corrections = std::make_shared<Corrections>(Confirmed(ResidualsOf(system, measurements)));
  const Shape shape{Op::kAllReduce, ranks};
  return CostOf(system, shape, 1 << 12).time_us / CostOf(RoundSystem(), shape, 1 << 12).time_us;
}

TEST(CorrectedSystem, DoesNotRepeatABadRun) {
  EXPECT_DOUBLE_EQ(FactorAfter({{16, 1}, {32, 1}, {32, 2}}, 32), 1) << "one of two repeats";
  EXPECT_DOUBLE_EQ(FactorAfter({{16, 1}, {24, 10}, {32, 1}}, 24), 1);
  EXPECT_DOUBLE_EQ(FactorAfter({{16, 1}, {32, 1}, {64, 0.001}}, 48), 1) << "in milliseconds";
  EXPECT_DOUBLE_EQ(FactorAfter({{16, 1.2}, {24, 10}, {32, 1.2}}, 24), 1.2);

  EXPECT_DOUBLE_EQ(FactorAfter({{16, 1}, {32, 2}}, 32), 2);
  EXPECT_DOUBLE_EQ(FactorAfter({{16, 1}, {32, 4}, {64, 5}}, 64), 5) << "another run confirms it";
  EXPECT_DOUBLE_EQ(FactorAfter({{32, 4}}, 32), 4) << "nothing contradicts it";
}

TEST(CorrectedSystem, DoesNotStretchWhatFewerNicsOrUplinksAdd) {
  System uncorrected = RoundSystem();
  uncorrected.network.nodes_per_leaf = 2;
  uncorrected.calibrated.network = NetworkOf(uncorrected);
  uncorrected = WithOneChoice(uncorrected);
  for (const Op op : {Op::kAllReduce, Op::kAllToAll, Op::kSend}) {
    const Cost measured = CostOf(uncorrected, {op, 32}, 64 << 20);
    System system = uncorrected;
    system.corrections = std::make_shared<Corrections>(
        Corrections{{{RunKindOf(op, 32, 8, measured.choice), {{32, {{64 << 20, 2}}}}}}});
    for (const Overrides& machine : {Overrides{.nics_per_node = 1},
                                     {.oversubscription = 8},
                                     {.nics_per_node = 2, .nic_gbps = 10, .oversubscription = 4}}) {
      const Shape shape{op, 32, 1, machine};
      const double added_us =
          CostOf(system, shape, 64 << 20).time_us - CostOf(uncorrected, shape, 64 << 20).time_us;
      EXPECT_NEAR(added_us / measured.time_us, 1, 0.01) << Name(op);
    }
  }
}

TEST(CorrectedSystem, DoesNotStretchWhatASlowerNetworkAdds) {
  const System system = CalibratedToTheQuirk();
  System uncorrected = system;
  uncorrected.corrections.reset();
  const auto added_us = [&](const Overrides& machine) {
    const Shape shape{Op::kAllToAll, 32, 1, machine};
    return CostOf(system, shape, 8 << 20).time_us - CostOf(uncorrected, shape, 8 << 20).time_us;
  };
  EXPECT_GT(added_us({}), 100);
  EXPECT_NEAR(added_us({.nic_gbps = 4}) / added_us({}), 1, 0.01);
  EXPECT_LT(added_us({.nic_gbps = 800}), added_us({}));
  EXPECT_EQ(added_us({.fabric = Fabric::kEfa}), 0);
}

TEST(CorrectedSystem, NeverPassesTheLineRate) {
  System system = WithOverrides(PlainSystem(), {.gpus_per_node = 1});
  const RunKind kind{Op::kAllReduce, 1, Algorithm::kRing, Protocol::kSimple};
  system.corrections = std::make_shared<Corrections>(Corrections{{{kind, {{2, {{1e8, 0.1}}}}}}});
  EXPECT_DOUBLE_EQ(CostOf(system, {Op::kAllReduce, 2}, 100'000'000).time_us, 10'000);
}

System Parsed(std::string_view text) {
  KeepAsSeed(text);
  Notes notes;
  return ParseSystem(text, "s.toml", BaseSystem, notes);
}

TEST(CorrectionsInAFile, ReadBackAndCountInItsFingerprint) {
  System system = CalibratedToTheQuirk();
  const System read = Parsed(FormatSystem(system));
  EXPECT_EQ(read.corrections->curves, system.corrections->curves);
  EXPECT_EQ(FingerprintOf(read), FingerprintOf(system));
  system.corrections.reset();
  EXPECT_NE(FingerprintOf(read), FingerprintOf(system));
}

TEST(CorrectionsInAFile, AreOfItsOwnNetworkUnlessItNamesAnother) {
  const std::string wiring = "base = 'b200'\n[network]\nfabric = 'roce'\n";
  const System system =
      Parsed(wiring +
             "[[corrections]]\nop = 'all_reduce'\nranks = 16\nranks_per_domain = 8\n"
             "algorithm = 'tree'\nprotocol = 'LL'\nfactors = [[1024, 2]]\n");
  EXPECT_DOUBLE_EQ(CostOf(system, {Op::kAllReduce, 16}, 1024).time_us,
                   2 * CostOf(Parsed(wiring), {Op::kAllReduce, 16}, 1024).time_us);
}

TEST(CorrectionsInAFile, NameTheLineOfAFault) {
  const std::string curve =
      "[[corrections]]\nop = 'all_reduce'\nranks = 16\nranks_per_domain = 8\nalgorithm = 'tree'\n"
      "protocol = 'LL'\nfactors = [[1024, 2]]\n";
  EXPECT_EQ(CorrectionFactor(*Parsed("base = 'b200'\n" + curve).corrections, kTree, 16, 1024), 2);
  const std::vector<std::array<std::string, 4>> faults = {
      {"all_reduce", "all_reduse", "line 3", "op"},
      {"ranks = 16", "ranks = 0", "line 4", "ranks"},
      {"protocol = 'LL'", "", "line 2", "lack protocol"},
      {"[1024, 2]", "[1024, 0]", "line 8", "factors"},
      {"[1024, 2]", "[1024, 2], [1024, 3]", "line 8", "each size once"},
      {"[[1024, 2]]", "[]", "line 8", "factors"},
      {"2]]\n", "2]]\nnic_gbps = 100", "line 9", "no key nic_gbps"},
      {"2]]\n", "2]]\n" + curve, "line 9", "repeat"},
      {"[[corrections]]", "[corrections]", "line 2", "[[corrections]]"}};
  for (const auto& [from, to, place, cause] : faults) {
    std::string text = "base = 'b200'\n" + curve;
    text.replace(text.find(from), from.size(), to);
    EXPECT_TRUE(Mentions(ErrorOf([&] { Parsed(text); }), {"s.toml: " + place, cause}));
  }
}

}  // namespace
}  // namespace commreplay
