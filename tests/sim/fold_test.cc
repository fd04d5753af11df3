#include <fmt/core.h>
#include <google/protobuf/util/message_differencer.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "report/summarise/summarise.h"
#include "sim/calibration/residuals.h"
#include "sim/catalog.h"
#include "sim/places.h"
#include "sim/predict.h"
#include "sim/unseen_waits.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/random_trace.h"
#include "tests/support/traces.h"
#include "trace/generate/llm.h"
#include "trace/generate/sweep.h"
#include "trace/match/unfold.h"
#include "trace/transform/fit.h"

namespace commreplay {
namespace {

// The standard's distributions differ between libraries; its engines do not.
class Draw {
 public:
  explicit Draw(uint64_t seed) : bits_(seed) {}

  int32_t Below(size_t end) { return static_cast<int32_t>(bits_() % end); }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  std::mt19937_64 bits_;
};

Trace DrawLlm(Draw& draw) {
  Llm llm{.tp = draw.OneOf({1, 2, 3, 4, 8}), .pp = draw.OneOf({1, 2, 3})};
  llm.ep = draw.OneOf({1, 1, 2, 4});
  llm.dp = llm.ep * (1 + (24 + draw.Below(72)) / (llm.tp * llm.pp * llm.ep));
  llm.sharding = draw.OneOf({Sharding::kNone, Sharding::kOptimizer, Sharding::kFull});
  llm.sequence_parallel = draw.Below(2) == 0;
  llm.layers = llm.pp;
  llm.vocabulary = draw.OneOf({0, 32'000});
  llm.microbatches = 1 + draw.Below(3);
  llm.tflops = draw.OneOf({400, 40'000});
  llm.experts = llm.ep > 1 ? 2 * llm.ep : 0;
  llm.routing_skew = llm.ep > 1 ? draw.OneOf({0.0, 0.5}) : 0;
  return GenerateLlm(llm);
}

Trace DrawSweep(Draw& draw) {
  const auto op = [&] {
    return draw.OneOf({Op::kAllReduce, Op::kAllGather, Op::kAllToAll, Op::kBroadcast, Op::kReduce,
                       Op::kGather, Op::kScatter, Op::kSend, Op::kPermute, Op::kBarrier});
  };
  Sweep sweep;
  sweep.ops = {op(), op()};
  sweep.sizes_bytes = {1 << 10, 64 << 20};
  sweep.iterations = 1;
  sweep.group_size = draw.OneOf({2, 3, 4, 12});
  sweep.group_stride = draw.OneOf({1, 2, 4, 8});
  const int32_t tile = *sweep.group_size * sweep.group_stride;
  sweep.ranks = tile * (1 + (24 + draw.Below(100)) / tile);
  return GenerateSweep(sweep);
}

// Every op, with uneven splits, coalesced calls, streams and waits.
Trace DrawReplicas(Draw& draw) {
  const int32_t ranks = draw.OneOf({2, 3, 4, 6});
  const Trace job = RandomTrace(draw.Below(1 << 30),
                                {.ranks = ranks, .most_operations = 12, .most_elements = 1 << 20});
  return FitToRanks(job, ranks * draw.OneOf({16, 20, 24}), {});
}

// Runs of a few kinds and scales, each with a bump of its own.
Corrections DrawCorrections(const System& system, Draw& draw) {
  Corrections corrections;
  for (const Op op : {Op::kAllReduce, Op::kAllGather, Op::kAllToAll, Op::kSend}) {
    for (const int32_t ranks : {2, 4, 12}) {
      for (const int32_t stride : {1, 4, 8}) {
        const std::array points = {
            Measurement{{op, ranks, stride}, 1 << 10, 10.0 + draw.Below(90)},
            Measurement{{op, ranks, stride}, 64 << 20, 500.0 + draw.Below(5000)}};
        corrections.curves.merge(ResidualsOf(system, points).curves);
      }
    }
  }
  return corrections;
}

System DrawSystem(Draw& draw) {
  const std::span<const BuiltInSystem> all = BuiltInSystems();
  System system = LoadSystem(std::string(all[draw.Below(all.size())].name));
  Overrides overrides;
  if (draw.Below(4) == 0) overrides.gpus_per_node = draw.OneOf({1, 2, 3, 4});
  if (draw.Below(2) == 0) overrides.nics_per_node = draw.OneOf({1, 2, 3});
  if (draw.Below(2) == 0) overrides.oversubscription = draw.OneOf({2, 7});
  system = WithOverrides(system, overrides);
  system.network.nodes_per_leaf = draw.OneOf({1, 2, 3, 4});
  system.network.rails = draw.Below(2) == 0;
  if (system.node.nodes_per_domain > 1) system.node.nodes_per_domain = draw.OneOf({2, 3});
  return system;
}

// Sums may differ in their last digits, since they are taken in another order.
void ExpectSameResults(const Result& folded, const Result& whole) {
  namespace util = google::protobuf::util;
  util::DefaultFieldComparator comparator;
  comparator.set_float_comparison(util::DefaultFieldComparator::APPROXIMATE);
  comparator.SetDefaultFractionAndMargin(1e-11, 1e-7);
  std::string differences;
  util::MessageDifferencer differencer;
  differencer.set_field_comparator(&comparator);
  differencer.ReportDifferencesToString(&differences);
  EXPECT_TRUE(differencer.Compare(folded, whole)) << differences.substr(0, 1500);
}

void ExpectSameCalls(const Schedule& folded, const Pass& of_folded, const Schedule& whole,
                     const Pass& of_whole) {
  const OperationNumbers numbers(folded);
  for (int32_t rank = 0; rank < whole.trace.world_size; ++rank) {
    ASSERT_TRUE(of_folded.Find(rank)->calls == of_whole.ranks[rank].calls) << "rank " << rank;
    ASSERT_EQ(of_folded.Find(rank)->total_ns, of_whole.ranks[rank].total_ns) << "rank " << rank;
    for (int32_t call = 0; call < std::ssize(whole.operation_of[rank]); ++call) {
      ASSERT_EQ(numbers.Of({rank, call}), whole.operation_of[rank][call]);
    }
  }
}

// Returns whether the job folded.
bool ExpectFoldingChangesNothing(const Trace& trace, const System& system, Draw& draw) {
  SimulationOptions options{
      .mode = draw.OneOf({Mode::kDrained, Mode::kChained, Mode::kPaced, Mode::kPaced})};
  for (int slow = draw.OneOf({0, 0, 1, 2}); slow > 0; --slow) {
    options.slow_ranks[draw.Below(trace.world_size)] = 1.5;
  }
  const Schedule whole = PrepareToRun(trace);
  const Schedule folded = FoldForSystem(PrepareFolded(trace), system, options.slow_ranks);
  EXPECT_TRUE(folded.trace == whole.trace);
  if (folded.folding() == nullptr) return false;

  const Timings of_whole = Simulate(whole, system, options);
  const Timings of_folded = Simulate(folded, system, options);
  EXPECT_EQ(of_folded.passes[0].folding.get(), folded.folding());
  ExpectSameCalls(folded, of_folded.passes[0], whole, of_whole.passes[0]);
  for (const Maybe<int32_t> rank : {Maybe<int32_t>(), Maybe(draw.Below(trace.world_size))}) {
    const SummaryOptions summary{.rank = rank, .colls_per_batch = 3};
    ExpectSameResults(Summarise(folded, of_folded, summary), Summarise(whole, of_whole, summary));
  }
  return true;
}

void ExpectForSeeds(int seeds, Trace (*draw_job)(Draw&),
                    System (*draw_system)(Draw&) = DrawSystem) {
  int folded = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Draw draw(seed);
    const Trace trace = draw_job(draw);
    folded += ExpectFoldingChangesNothing(trace, draw_system(draw), draw) ? 1 : 0;
  }
  EXPECT_GE(folded, seeds / 8);
}

TEST(Fold, KeepsTheResultOfTrainingSteps) { ExpectForSeeds(30, DrawLlm); }
TEST(Fold, KeepsTheResultOfSweeps) { ExpectForSeeds(60, DrawSweep); }
TEST(Fold, KeepsTheResultOfReplicasOfAnyJob) { ExpectForSeeds(40, DrawReplicas); }

Trace DrawAnyJob(Draw& draw) { return draw.OneOf({DrawLlm, DrawSweep, DrawReplicas})(draw); }

TEST(Fold, KeepsTheResultOnACorrectedSystemWithOtherNics) {
  ExpectForSeeds(30, DrawAnyJob, [](Draw& draw) {
    System system = DrawSystem(draw);
    system.calibrated.network = NetworkOf(system);
    system.network.fitted_nics_per_node = system.network.nics_per_node;
    system.corrections = std::make_shared<Corrections>(DrawCorrections(system, draw));
    return WithOverrides(system, {.nics_per_node = draw.OneOf({1, 4, 5, 12})});
  });
}

TEST(Fold, KeepsTheResultOnPcieAndOverTcp) {
  ExpectForSeeds(48, DrawAnyJob, [](Draw& draw) {
    // With an odd number of ranks on a node, its last bridge has one GPU.
    System system = WithOverrides(LoadSystem(draw.OneOf({"l40s-pcie", "rtxpro6000-pcie"})),
                                  {.gpus_per_node = draw.OneOf({3, 4, 8}),
                                   .fabric = draw.OneOf({Fabric::kRoce, Fabric::kTcp})});
    system.node.gpus_per_bridge = draw.OneOf({2, 2, 3, 4});
    return system;
  });
}

TEST(Fold, KeepsTheResultOfARecordedRankThatIsGrown) {
  for (const char* file : {"traces/fsdp-nccl/rank0.json.gz", "traces/ddp-gloo/rank0.json.gz"}) {
    const Trace trace = FitToRanks(ReadTrace(std::vector{SourcePath(file)}), 32, {});
    for (int seed = 0; seed < 3; ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", file, seed));
      Draw draw(seed);
      EXPECT_TRUE(ExpectFoldingChangesNothing(trace, RoundSystem(), draw));
    }
  }
}

TEST(Fold, FindsTheSameUnseenWaits) {
  Trace trace = ReadTrace(std::vector{SourcePath("traces/fsdp-nccl/rank0.json.gz")});
  trace.world_size = 32;
  std::vector<bool> is_recorded(trace.world_size);
  is_recorded[0] = true;
  Schedule whole = PrepareToRun(trace);
  Schedule folded = PrepareFolded(trace);
  EXPECT_GT(SetUnseenWaits(RoundSystem(), is_recorded, whole), 0);
  SetUnseenWaits(RoundSystem(), is_recorded, folded);
  EXPECT_NE(folded.folding(), nullptr);
  EXPECT_TRUE(folded.trace == whole.trace);
}

// Its loads are too many to be sorted by comparing them.
TEST(Fold, PlacesAGroupOfThousandsAsOneOfAFew) {
  const Topology topology(WithOverrides(RoundSystem(), {.nics_per_node = 2}));
  const Footprint few = topology.Place(StridedGroup("", 0, 1, 16).members).footprint;
  const Footprint many = topology.Place(StridedGroup("", 0, 1, 1600).members).footprint;
  EXPECT_EQ(many.busiest, few.busiest);
  EXPECT_EQ(many.loads.size(), 100 * few.loads.size());
  EXPECT_TRUE(std::ranges::is_sorted(many.loads, {}, &LinkLoad::link));
}

int32_t CountClasses(const Llm& llm, const SlowRanks& slow_ranks = {}) {
  return FoldForSystem(PrepareFolded(GenerateLlm(llm)), RoundSystem(), slow_ranks)
      .folding()
      ->ranks.count();
}

TEST(Fold, SplitsOffOnlyWhatASlowRankOrUnevenTrafficTouches) {
  for (const int32_t replicas : {16, 64}) {
    Llm llm{.tp = 8, .pp = 3, .dp = replicas, .layers = 3};
    EXPECT_EQ(CountClasses(llm), 3);
    // In each stage: with the slow rank's replica or not, and with its tensor shard or not.
    EXPECT_EQ(CountClasses(llm, {{77, 2}}), 3 * 4);
    llm.ep = llm.experts = 4;
    llm.routing_skew = 1;
    EXPECT_EQ(CountClasses(llm), 3 * 4);
  }
}

TEST(Fold, UnfoldsForAnotherSystemOrSlowRank) {
  const Trace trace = GenerateLlm({.tp = 4, .dp = 8, .layers = 1});
  const Schedule whole = PrepareToRun(trace);
  const Schedule folded = Predict(trace, RoundSystem(), {}).schedule;
  ASSERT_NE(folded.folding(), nullptr);
  const auto expect_same = [&](const System& system, const SimulationOptions& options) {
    ExpectSameResults(Summarise(folded, Simulate(folded, system, options)),
                      Summarise(whole, Simulate(whole, system, options)));
  };
  expect_same(WithOverrides(RoundSystem(), {.gpus_per_node = 3}), {});
  expect_same(RoundSystem(), {.slow_ranks = {{5, 2}}});
}

TEST(Fold, ReportsFaultsAsTheUnfoldedJobDoes) {
  Partition pairs;
  for (int32_t rank = 0; rank < 32; rank += 2) pairs.push_back({rank, rank + 1});
  const auto expect_same = [&](const std::vector<Call>& even, const std::vector<Call>& odd) {
    std::vector<std::vector<Call>> ranks;
    for (size_t pair = 0; pair < pairs.size(); ++pair) ranks.insert(ranks.end(), {even, odd});
    const Trace trace = TraceOf(ranks, {pairs});
    EXPECT_EQ(FindingOf([&] { PrepareFolded(trace); }), FindingOf([&] { PrepareToRun(trace); }));
  };
  expect_same({Collective(Op::kAllReduce, 8, 2, 1)}, {Collective(Op::kAllReduce, 4, 2, 1)});
  expect_same({SendTo(1, 8, 1), RecvFrom(1, 8, 1)}, {SendTo(0, 8, 1), RecvFrom(0, 8, 1)});
}

TEST(Fold, CountsMoreCallsThanCouldBeHeld) {
  constexpr int32_t kRanks = 1 << 16;
  constexpr int32_t kIterations = (1 << 15) + 1;
  Sweep sweep;
  sweep.ops = {Op::kAllReduce};
  sweep.sizes_bytes = {1024};
  sweep.ranks = kRanks;
  sweep.group_size = 1;
  sweep.iterations = kIterations;
  const Trace trace = GenerateSweep(sweep);
  const Prediction run = Predict(trace, RoundSystem(), {});
  const Result result = Summarise(run.schedule, run.timings);
  EXPECT_EQ(result.collectives(0).sizes(0).count(), 2'147'549'184);
  EXPECT_EQ(result.collectives(0).histogram(0).count(), 2'147'549'184);
  EXPECT_TRUE(Mentions(ToJson(result), {"\"total_calls\": 2147549184,"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { PrepareToRun(trace); }), {"2,147,549,184"}));
}

}  // namespace
}  // namespace commreplay
