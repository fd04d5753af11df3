#include <algorithm>
#include <cmath>
#include <random>

#include "sim/calibration/calibrate.h"
#include "sim/calibration/csv.h"
#include "sim/calibration/seen.h"
#include "sim/engine.h"
#include "sim/error_band.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/seeds.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/generate/sweep.h"

namespace commreplay {
namespace {

// What `truth` would measure from 1 KiB to 1 GiB, with seeded noise of up to this share.
std::vector<Measurement> Measure(const System& truth, const std::vector<Shape>& shapes,
                                 double noise = 0) {
  std::vector<Measurement> measurements;
  for (const Shape& shape : shapes) {
    for (int power = 10; power <= 30; ++power) measurements.push_back({shape, int64_t{1} << power});
  }
  const std::vector<Cost> costs = Predictor(truth, measurements).Costs(truth);
  std::mt19937 random(1);
  for (size_t index = 0; index < costs.size(); ++index) {
    const double draw = static_cast<double>(random() % 2001) / 1000 - 1;
    measurements[index].time_us = costs[index].time_us * (1 + noise * draw);
  }
  return measurements;
}

double LargestError(const System& system, const System& truth, const std::vector<Shape>& shapes) {
  const std::vector<Measurement> predicted = Measure(system, shapes);
  const std::vector<Measurement> measured = Measure(truth, shapes);
  double largest = 0;
  for (size_t index = 0; index < measured.size(); ++index) {
    largest = std::max(largest, std::abs(predicted[index].time_us / measured[index].time_us - 1));
  }
  return largest;
}

bool IsUndetermined(const Calibration& calibration, std::string_view name) {
  return std::ranges::count(calibration.undetermined, name) == 1;
}

TEST(Predictor, AgreesWithTheEngine) {
  const System system = RoundSystem();
  constexpr int64_t kBytes = 3 << 20;
  for (int op = 0; op < kOpCount; ++op) {
    const Shape shape{static_cast<Op>(op), 24};
    const Trace trace =
        GenerateSweep({.ops = {shape.op}, .sizes_bytes = {kBytes}, .ranks = shape.ranks});
    const Timings timings = Simulate(PrepareToRun(trace), system, {});
    const Cost cost = Predictor(system, std::array{Measurement{shape, kBytes}}).Costs(system)[0];
    for (const RankTimes& rank : timings.passes[0].ranks) {
      EXPECT_NEAR(cost.time_us, static_cast<double>(*rank.total_ns) / 1e3, 1e-3) << Name(shape.op);
    }
  }
}

TEST(Calibrate, FindsASlowerNetworkAndPredictsOtherOpsAndScales) {
  System truth = RoundSystem();
  truth.fabric().hop_us = 15;
  truth.fabric().nic_share = 0.5;
  const Calibration calibration = Calibrate(
      RoundSystem(), Measure(truth, {{Op::kAllReduce, 8}, {Op::kAllReduce, 16}}, /*noise=*/0.02));
  EXPECT_NEAR(calibration.system.fabric().nic_share, 0.5, 0.015);
  EXPECT_NEAR(calibration.system.fabric().hop_us, 15, 1);
  EXPECT_LT(LargestError(calibration.system, truth, {{Op::kAllGather, 64}, {Op::kAllToAll, 32}}),
            0.08);
}

TEST(Calibrate, ReachesAMachineThatIsAHundredTimesSlower) {
  System truth = RoundSystem();
  truth.link.gb_per_s /= 100;
  truth.kernel.launch_us = 0.5;
  const std::vector<Shape> shapes = {{Op::kAllReduce, 2}, {Op::kAllToAll, 2}};
  EXPECT_LT(LargestError(Calibrate(RoundSystem(), Measure(truth, shapes)).system, truth, shapes),
            0.1);
}

TEST(Calibrate, FollowsAHandfulOfMeasurementsThatAllDisagreeWithTheBase) {
  const std::vector<Measurement> sweep = Measure(RoundSystem(), {{Op::kAllReduce, 8}});
  std::vector<Measurement> few;
  for (size_t index = 0; index < sweep.size(); index += 4) {
    few.emplace_back(sweep[index]).time_us *= 2;
  }
  const Calibration calibration = Calibrate(RoundSystem(), few);
  for (size_t index = 0; index < few.size(); ++index) {
    EXPECT_NEAR(calibration.after_us[index] / few[index].time_us, 1, 0.1) << few[index].bytes;
  }
}

TEST(Calibrate, KeepsWhatTheDataDoNotDetermine) {
  System base = RoundSystem();
  base.link.ramp_us = 0;
  System truth = base;
  truth.link.gb_per_s = 200;
  truth.fabrics[0].hop_us = 99;
  const Calibration calibration = Calibrate(base, Measure(truth, {{Op::kAllGather, 8}}));
  EXPECT_NEAR(calibration.system.link.gb_per_s, 200, 3);
  EXPECT_FALSE(IsUndetermined(calibration, "link.gb_per_s"));
  for (const auto* name :
       {"fabric.ib.hop_us", "nvls.link_share", "p2p.ll_start_us", "link.ramp_us"}) {
    EXPECT_TRUE(IsUndetermined(calibration, name)) << name;
  }
  EXPECT_EQ(calibration.system.fabric().hop_us, base.fabric().hop_us);
  EXPECT_EQ(calibration.system.nvls.link_share, base.nvls.link_share);
}

TEST(Calibrate, KeepsTheLinksRateWithoutARunOnOneNode) {
  System truth = RoundSystem();
  truth.link.gb_per_s /= 3;
  const Calibration calibration = Calibrate(RoundSystem(), Measure(truth, {{Op::kAllReduce, 16}}));
  EXPECT_TRUE(IsUndetermined(calibration, "link.gb_per_s"));
  EXPECT_EQ(CountOfNotes(calibration.notes, NoteId::kNoMeasurementWithinNode), 1);
}

TEST(Calibrate, DoubtsLinksFarFasterThanTheBases) {
  System truth = RoundSystem();
  truth.link.gb_per_s *= 3;
  const Calibration calibration = Calibrate(RoundSystem(), Measure(truth, {{Op::kAllGather, 8}}));
  EXPECT_EQ(CountOfNotes(calibration.notes, NoteId::kImplausibleLinkRate), 1);
  EXPECT_LE(calibration.system.link.ll_share, 0.5);
}

TEST(Calibrate, AFewOutliersDoNotMoveTheFit) {
  System truth = RoundSystem();
  truth.link.gb_per_s = 280;
  truth.kernel.launch_us = 8;
  const std::vector<Shape> shapes = {{Op::kAllReduce, 8}, {Op::kAllGather, 8}};
  std::vector<Measurement> measurements = Measure(truth, shapes, /*noise=*/0.02);
  const System clean = Calibrate(RoundSystem(), measurements).system;
  measurements[0].time_us *= 50;
  measurements[13].time_us *= 3;
  measurements[20].time_us *= 10;
  measurements[41].time_us /= 5;
  EXPECT_LT(LargestError(Calibrate(RoundSystem(), measurements).system, clean, shapes), 0.02);
}

TEST(Calibrate, NeverLetsANicPassItsLineRate) {
  const System truth = WithOverrides(RoundSystem(), {.nic_gbps = 800});
  const Calibration calibration =
      Calibrate(RoundSystem(), Measure(truth, {{Op::kAllGather, 4, 8}}));
  EXPECT_LE(calibration.system.fabric().nic_share, 1);
  EXPECT_GT(CountOfNotes(calibration.notes, NoteId::kFasterThanLineRate), 0);
}

TEST(Calibrate, LeavesWhatOnlyScaleShowsToLargeRuns) {
  System truth = RoundSystem();
  truth.nvls.available = false;
  System base = truth;
  truth.tree.nic_share = 0.4;
  const Calibration small =
      Calibrate(base, Measure(truth, {{Op::kAllReduce, 8}, {Op::kAllReduce, 32}}));
  EXPECT_EQ(small.system.tree.nic_share, base.tree.nic_share);
  EXPECT_EQ(CountOfNotes(small.notes, NoteId::kScaleNotCalibrated), 1);
  const Calibration large =
      Calibrate(base, Measure(truth, {{Op::kAllReduce, 16}, {Op::kAllReduce, 1024}}));
  EXPECT_NEAR(large.system.tree.nic_share, 0.4, 0.05);
}

TEST(Calibrate, TakesTheFastestAlgorithmForTimesThatAreNotNccls) {
  std::vector<Measurement> measurements = Measure(RoundSystem(), {{Op::kAllReduce, 2}});
  EXPECT_EQ(Calibrate(RoundSystem(), measurements).system.nccl.chooser, Chooser::kNccl);
  for (Measurement& measurement : measurements) measurement.is_of_cpus = true;
  EXPECT_EQ(Calibrate(RoundSystem(), measurements).system.nccl.chooser, Chooser::kFastest);
}

TEST(Calibrate, NarrowsTheRangesNearItsRunsAndKeepsTheirNccl) {
  const System base = RoundSystem();
  const Overrides machine{.nccl_version = "2.21.5"};
  const System system =
      Calibrate(base, Measure(base, {{Op::kAllReduce, 16, 1, machine}}, /*noise=*/0.02)).system;
  EXPECT_EQ(system.nccl.version, "2.21.5");
  const auto width = [](const System& of, int32_t domains, Op op = Op::kAllReduce) {
    const ErrorBand band =
        ErrorBandOf(of, {.members = 8 * domains, .domains = domains}, op, 1 << 20);
    return band.high / band.low;
  };
  EXPECT_LT(width(system, 2), width(system, 8));
  EXPECT_LT(width(system, 8), width(base, 8));
  EXPECT_LT(width(base, 8), width(base, 1024));
  EXPECT_EQ(width(system, 1), width(base, 1)) << "no run stayed within a node";
  EXPECT_GT(width(system, 2, Op::kAllToAll), width(system, 2));
  for (const Overrides& other : {Overrides{.fabric = Fabric::kRoce}, Overrides{.nic_gbps = 100}}) {
    EXPECT_EQ(width(WithOverrides(system, other), 2), width(WithOverrides(base, other), 2));
  }
}

TEST(Calibrate, AnOpWithinANodeSaysLittleOfItAcrossNodes) {
  const System base = RoundSystem();
  const std::vector<Measurement> times = Measure(base, {{Op::kAllToAll, 8}, {Op::kAllReduce, 16}});
  const std::vector<double> predicted_us(times.size(), 1);
  EXPECT_EQ(WhatWasSeen(base, times, predicted_us).ops, "all_reduce");
}

TEST(Predictor, ChoosesAsTheMeasuredCallDid) {
  const auto algorithm = [](const Measurement& measurement) {
    const System system = RoundSystem();
    return Predictor(system, std::array{measurement}).Costs(system)[0].choice.algorithm;
  };
  const Shape node{Op::kAllReduce, 8};
  constexpr int64_t kBytes = 1 << 30;
  EXPECT_EQ(algorithm({node, kBytes}), Algorithm::kNvls);
  EXPECT_EQ(algorithm({.shape = node, .bytes = kBytes, .dtype = Dtype::kInt8}), Algorithm::kRing);
  EXPECT_EQ(algorithm({.shape = node, .bytes = kBytes, .recorded = {Algorithm::kTree}}),
            Algorithm::kTree);
}

std::vector<Measurement> Parsed(std::string_view text) {
  KeepAsSeed(text);
  Notes notes;
  return ParseMeasurementCsv(text, "m.csv", notes);
}

TEST(MeasurementCsv, ReadsFilesAsPeopleSaveThem) {
  for (const std::string_view text :
       {"op,bytes,ranks,gpus_per_node,time_us\nall_reduce,1048576,16,8,12.5",
        "Tuesday, rack 4\r\n\r\nOp, Bytes ,Ranks,GPUs per node,Time (us)\r\n,,,,\r\n"
        "AllReduce, 1048576 ,16.0,8,12.5,\r\n\r\n",
        "sep=;\ntime_us;op;bytes;ranks;gpus_per_node\n12,5;all_reduce;1MiB;16;8\n",
        "op\tbytes\tranks\tgpus_per_node\ttime_us\n# "
        "first\nall_reduce\t1.048576E+06\t16\t8\t12.5\n",
        "note,\"op\",bytes,ranks,gpus_per_node,time_us\n\"a, b\",\"all_reduce\",1048576,16,8,12.5\n"
        "note,op,bytes,ranks,gpus_per_node,time_us\n"}) {
    SCOPED_TRACE(text);
    EXPECT_TRUE(LooksLikeMeasurementCsv(text));
    const std::vector<Measurement> measurements = Parsed(text);
    ASSERT_EQ(measurements.size(), 1);
    EXPECT_EQ(measurements[0].shape, (Shape{Op::kAllReduce, 16, 1, {.gpus_per_node = 8}}));
    EXPECT_EQ(measurements[0].bytes, 1 << 20);
    EXPECT_EQ(measurements[0].time_us, 12.5);
  }
}

TEST(MeasurementCsv, TakesAPointBeforeThreeDigitsOnlyIfItMustBeADecimalOne) {
  const std::string rows = "op;bytes;ranks;time_us\nall_reduce;8;2;1.371\nall_reduce;4;2;";
  for (const std::string other : {"732", "2.650", "16,5"}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Parsed(rows + other); }), {"line 2", "1.371", "thousands"}));
  }
  for (const std::string other : {"1.2", "0.950", "1234.567"}) {
    EXPECT_EQ(Parsed(rows + other).at(0).time_us, 1.371);
  }
  EXPECT_TRUE(Mentions(ErrorOf([] { Parsed("op\tbytes\tranks\ttime_us\nreduce\t8\t2\t1.371"); }),
                       {"thousands"}));
  EXPECT_EQ(Parsed("op,bytes,ranks,time_us\nreduce,8,2,1.371").at(0).time_us, 1.371);
}

TEST(MeasurementCsv, RowsMayDescribeTheirNetwork) {
  const std::vector<Measurement> measurements = Parsed(
      "op,bytes,ranks,time_us,fabric,nics_per_node,nic_gbps\nsendrecv,8,2,1,EFA,32,100\nbarrier,0,"
      "2,1\n");
  EXPECT_EQ(measurements.at(0).shape, (Shape{Op::kSend, 2, 1, {{}, Fabric::kEfa, 32, 100}}));
  EXPECT_EQ(measurements.at(1).shape, (Shape{Op::kBarrier, 2}));
}

TEST(MeasurementCsv, NamesTheLineAndValueOfAFault) {
  const std::vector<std::array<std::string, 2>> faults = {
      {"all_reduse,8,2,1", "op is \"all_reduse\""},
      {"all_reduce,-8,2,1", "bytes is \"-8\""},
      {"all_reduce,1.000,2,1", "thousands"},
      {"all_reduce,1,024,2,1", "5 fields under 4 headings"},
      {"all_reduce,8,0,1", "ranks is \"0\""},
      {"all_reduce,8,2,0", "time_us is \"0\""},
      {"all_reduce,8,2,\"1,250\"", "thousands"},
      {"all_reduce,8,2", "time_us is \"\""}};
  for (const auto& fault : faults) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Parsed("op,bytes,ranks,time_us\n\n" + fault[0]); }),
                         {"m.csv: line 3", fault[1]}));
  }
  EXPECT_TRUE(Mentions(ErrorOf([] { Parsed("op,bytes,time_us\n"); }), {"ranks is missing"}));
  EXPECT_TRUE(
      Mentions(ErrorOf([] { Parsed("op,bytes,ranks,time_ms\n"); }), {"no header", "time_us"}));
}

}  // namespace
}  // namespace commreplay
