#include <algorithm>
#include <cmath>
#include <random>

#include "report/statistics.h"
#include "tests/report/timed_runs.h"
#include "tests/support/harness.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

const OpSummary& OpOf(const Result& result, Op op) {
  for (const OpSummary& summary : result.collectives()) {
    if (summary.op() == Name(op)) return summary;
  }
  ADD_FAILURE() << "no " << Name(op);
  return OpSummary::default_instance();
}

std::vector<double> VectorOf(const google::protobuf::RepeatedField<double>& numbers) {
  return {numbers.begin(), numbers.end()};
}

TEST(Statistics, PercentilesInterpolateAsNumPyDoes) {
  std::vector<double> samples = {40, 10, 30, 20};
  const Distribution distribution = DistributionOf(samples, /*passes=*/2);
  EXPECT_DOUBLE_EQ(distribution.p50(), 25);
  EXPECT_DOUBLE_EQ(distribution.p95(), 38.5);
  EXPECT_DOUBLE_EQ(distribution.p99(), 39.7);
  EXPECT_EQ(distribution.min(), 10);
  EXPECT_EQ(distribution.max(), 40);
  EXPECT_EQ(distribution.mean(), 25);
  EXPECT_EQ(distribution.total(), 50);
  EXPECT_EQ(Percentile(samples, 0), 10);
  EXPECT_EQ(Percentile(samples, 100), 40);
  EXPECT_EQ(Median({7}), 7);
  EXPECT_DOUBLE_EQ(SampleStandardDeviation(samples), std::sqrt(500.0 / 3));
}

TEST(Statistics, SelectionAndRepeatedSamplesAgreeWithSorting) {
  std::mt19937 random(1);
  for (int size = 1; size < 60; ++size) {
    std::vector<RepeatedSample> repeated;
    std::vector<double> samples;
    for (int index = 0; index < size; ++index) {
      repeated.push_back({static_cast<double>(random() % 50), 1 + index % 4});
      samples.insert(samples.end(), repeated.back().count, repeated.back().value);
    }
    std::vector<double> sorted = samples;
    std::sort(sorted.begin(), sorted.end());
    const auto at = [&](double fraction) {
      const double place = fraction * static_cast<double>(sorted.size() - 1);
      return std::lerp(sorted[std::floor(place)], sorted[std::ceil(place)], std::fmod(place, 1));
    };
    for (const Distribution& got : {DistributionOf(samples), DistributionOf(repeated)}) {
      EXPECT_NEAR(got.p50(), at(0.5), 1e-9);
      EXPECT_NEAR(got.p95(), at(0.95), 1e-9);
      EXPECT_NEAR(got.p99(), at(0.99), 1e-9);
      EXPECT_NEAR(got.mean(), Mean(sorted), 1e-9);
    }
  }
}

TEST(Summarise, TellsTransferFromWaiting) {
  const Result result = ResultOf(AllReduces(4, {1'000'000, 1'000'000}),
                                 RecordingOf({{100, 500}, {400, 500}, {400, 100}, {300, 900}}));
  const OpSummary& op = OpOf(result, Op::kAllReduce);
  EXPECT_EQ(result.total_calls(), 8);
  EXPECT_EQ(result.total_time_us(), 1200);
  EXPECT_EQ(op.count(), 2);
  EXPECT_EQ(op.in_bytes().total(), 2'000'000);
  EXPECT_EQ(op.latency_us().total(), 400 + 900);
  EXPECT_EQ(op.min_latency_us().total(), 100 + 100);
  EXPECT_EQ(op.skew_us().max(), 800);
  EXPECT_EQ(op.time_per_rank_us(), 800);
  EXPECT_EQ(op.transfer_per_rank_us(), 200);
  EXPECT_EQ(op.waiting_per_rank_us(), 600);
  EXPECT_EQ(op.time_share(), 1);
  EXPECT_DOUBLE_EQ(op.sizes(0).algbw_gbps(), 10);
  EXPECT_DOUBLE_EQ(op.sizes(0).busbw_gbps(), 15);
  EXPECT_FALSE(op.sizes(0).bandwidth_is_lower_bound());

  ASSERT_EQ(result.stragglers_size(), 2);
  EXPECT_EQ(result.stragglers(0).rank(), 2);
  EXPECT_EQ(result.stragglers(0).waiting_caused_us(), 400 + 400 + 800);
  EXPECT_EQ(result.stragglers(0).arrived_last_share(), 0.5);
  EXPECT_EQ(result.stragglers(1).rank(), 0);
}

TEST(Summarise, AMissingOrUntimedMemberLeavesOnlyALowerBound) {
  Trace one_recorded = AllReduces(2, {1'000'000});
  one_recorded.ranks.pop_back();
  for (const Result& result : {ResultOf(one_recorded, RecordingOf({{500}})),
                               ResultOf(AllReduces(2, {1'000'000}), RecordingOf({{500}, {}}))}) {
    const OpSummary& op = OpOf(result, Op::kAllReduce);
    EXPECT_FALSE(op.has_min_latency_us() || op.has_skew_us() || op.has_waiting_per_rank_us());
    EXPECT_EQ(op.time_per_rank_us(), 500);
    EXPECT_DOUBLE_EQ(op.sizes(0).algbw_gbps(), 2);
    EXPECT_TRUE(op.sizes(0).bandwidth_is_lower_bound());
    EXPECT_TRUE(result.stragglers().empty());
  }
}

TEST(Summarise, WhatWasNotTimedIsLeftOutAndNoted) {
  const Result result = ResultOf(AllReduces(2, {8, 8, 8}),
                                 RecordingOf({{10, kUntimed, 50}, {30, kUntimed, kUntimed}}));
  const OpSummary& op = OpOf(result, Op::kAllReduce);
  EXPECT_EQ(op.count(), 3);
  EXPECT_EQ(op.latency_us().min(), 30);
  EXPECT_EQ(op.min_latency_us().max(), 10);
  EXPECT_EQ(CountOfNotes(NotesOf(result), NoteId::kUntimedOperations), 1);
  EXPECT_EQ(CountOfNotes(NotesOf(result), NoteId::kPartlyTimedOperations), 1);
}

TEST(Summarise, UnknownSizesAndTimesStayAbsent) {
  const Call sizeless{.op = Op::kAllGather};
  const Result result = ResultOf(TraceOf({{sizeless}, {sizeless}}), RecordingOf({{}, {}}));
  const OpSummary& op = OpOf(result, Op::kAllGather);
  EXPECT_EQ(op.count(), 1);
  EXPECT_FALSE(op.has_in_bytes() || op.has_latency_us() || op.has_time_per_rank_us());
  EXPECT_FALSE(op.sizes(0).has_bytes() || op.sizes(0).has_algbw_gbps());
  EXPECT_FALSE(result.has_total_time_us() || result.has_time_per_rank_us() || result.has_traffic());
}

TEST(Summarise, CallsThatDoNotMatchGiveNoFiguresAcrossRanks) {
  const Trace trace =
      TraceOf({{Collective(Op::kAllReduce, 8, 2)}, {Collective(Op::kAllReduce, 16, 2)}});
  const OpSummary op = OpOf(ResultOf(trace, RecordingOf({{10}, {30}})), Op::kAllReduce);
  EXPECT_EQ(op.sizes_size(), 2);
  EXPECT_FALSE(op.has_skew_us());
}

TEST(Summarise, BuffersAreTheLargestAmongMembersOrOneRanksOwn) {
  const auto exchange = [](int64_t in_bytes, int64_t out_bytes) {
    return std::vector{Call{.op = Op::kAllToAll, .in_bytes = in_bytes, .out_bytes = out_bytes}};
  };
  const Trace trace = TraceOf({exchange(100, 20), exchange(40, 120)});
  const Timings timings = RecordingOf({{70}, {30}});
  const OpSummary whole = OpOf(ResultOf(trace, timings), Op::kAllToAll);
  EXPECT_EQ(whole.in_bytes().total(), 100);
  EXPECT_EQ(whole.out_bytes().total(), 120);
  EXPECT_EQ(whole.sizes(0).bytes(), 120);

  const Result own = ResultOf(trace, timings, {.rank = 1});
  EXPECT_EQ(own.total_calls(), 1);
  EXPECT_EQ(own.total_time_us(), 30);
  EXPECT_EQ(own.collectives(0).in_bytes().total(), 40);
  EXPECT_EQ(own.collectives(0).latency_us().max(), 30);
  EXPECT_EQ(own.collectives(0).skew_us().max(), 40);
  EXPECT_EQ(own.collectives(0).waiting_per_rank_us(), 0);
  EXPECT_TRUE(Mentions(ErrorOf([&] { ResultOf(trace, timings, {.rank = 2}); }), {"ranks 0-1"}));
}

TEST(Summarise, StrideKeepsGroupsApartAndSideBySideGroupsDoNotAddUp) {
  const std::vector calls = {Collective(Op::kAllReduce, 64, 2, 1),
                             Collective(Op::kAllReduce, 64, 2, 2)};
  const Trace trace = TraceOf(std::vector(4, calls), {{{0, 1}, {2, 3}}, {{0, 2}, {1, 3}}});
  const OpSummary op = OpOf(
      ResultOf(trace, RecordingOf(std::vector(4, std::vector<int64_t>{10, 90}))), Op::kAllReduce);
  ASSERT_EQ(op.sizes_size(), 2);
  EXPECT_EQ(op.sizes(1).group_stride(), 2);
  EXPECT_EQ(op.sizes(1).count(), 2);
  EXPECT_EQ(op.sizes(1).latency_us().total(), 180);
  EXPECT_EQ(op.sizes(1).time_per_rank_us(), 90);
  ASSERT_EQ(op.histogram_size(), 1);
  EXPECT_EQ(op.histogram(0).min_bytes(), 64);
  EXPECT_EQ(op.histogram(0).count(), 4);
}

TEST(Summarise, ATransferIsListedUnderBothOpsButTimedOnce) {
  Trace trace = TraceOf({{SendTo(1, 4000)}, {RecvFrom(0, 4000)}});
  const BlockId stage = trace.blocks.Enter(kNoBlock, "stage");
  for (Program& program : trace.programs) program.calls[0].block = stage;
  const Result result = ResultOf(trace, RecordingOf({{20}, {100}}));
  const OpSummary& send = OpOf(result, Op::kSend);
  const OpSummary& recv = OpOf(result, Op::kRecv);
  EXPECT_TRUE(send.has_in_bytes() && !send.has_out_bytes());
  EXPECT_TRUE(recv.has_out_bytes() && !recv.has_in_bytes());
  EXPECT_EQ(send.latency_us().p50(), 100);
  EXPECT_EQ(send.time_per_rank_us(), 10);
  EXPECT_EQ(recv.waiting_per_rank_us(), 40);
  EXPECT_EQ(result.time_per_rank_us(), 60);
  EXPECT_EQ(result.blocks(0).count(), 1);
  EXPECT_EQ(result.stragglers(0).rank(), 0);
}

// Puts every rank's calls in one launch and one block, and starts them together.
Result ResultOfOneLaunch(Trace trace, const std::vector<std::vector<int64_t>>& latencies_us,
                         Maybe<int64_t> start_ns = 0) {
  const BlockId block = trace.blocks.Enter(kNoBlock, "launch");
  for (Program& program : trace.programs) {
    for (Call& call : program.calls) {
      call.coalesced = 0;
      call.block = block;
    }
  }
  for (RankTrace& rank : trace.ranks) rank.host = "a";
  Timings timings = RecordingOf(latencies_us);
  for (RankTimes& rank : timings.passes[0].ranks) {
    for (CallTime& time : rank.calls) time.start_ns = start_ns;
  }
  return ResultOf(trace, timings);
}

TEST(Summarise, ALaunchCountsOnceAndIsSplitBySize) {
  for (const Maybe<int64_t> start_ns : {Maybe<int64_t>(5000), Maybe<int64_t>()}) {
    const Result result =
        ResultOfOneLaunch(AllReduces(2, {1000, 3000}), {{100, 100}, {500, 500}}, start_ns);
    const OpSummary& op = OpOf(result, Op::kAllReduce);
    EXPECT_DOUBLE_EQ(result.time_per_rank_us(), 300);
    EXPECT_DOUBLE_EQ(result.blocks(0).time_per_rank_us(), 300);
    EXPECT_DOUBLE_EQ(op.transfer_per_rank_us(), 100);
    EXPECT_DOUBLE_EQ(op.waiting_per_rank_us(), 200);
    EXPECT_DOUBLE_EQ(result.stragglers(0).waiting_caused_us(), 400);
    EXPECT_DOUBLE_EQ(op.sizes(0).time_per_rank_us(), 75);
    EXPECT_EQ(op.sizes(0).latency_us().p50(), 500);
    EXPECT_TRUE(op.sizes(0).bandwidth_is_lower_bound() && op.sizes(1).bandwidth_is_lower_bound());
    EXPECT_EQ(result.has_busy_per_rank_us(), start_ns.has_value());
  }
}

TEST(Summarise, ACallThatOutlastsItsLaunchMatesHasTheRestToItself) {
  const Result result = ResultOfOneLaunch(AllReduces(1, {1000, 3000, 8}), {{40, 100, kUntimed}});
  EXPECT_DOUBLE_EQ(result.collectives(0).sizes(1).time_per_rank_us(), 10);
  EXPECT_DOUBLE_EQ(result.collectives(0).sizes(2).time_per_rank_us(), 30 + 60);
}

TEST(Summarise, AnExchangeCountsOnceAndItsLargerHalfHasAnExactBandwidth) {
  const auto exchange = [](int64_t there_bytes, int64_t back_bytes) {
    return ResultOfOneLaunch(TraceOf({{SendTo(1, there_bytes), RecvFrom(1, back_bytes)},
                                      {SendTo(0, back_bytes), RecvFrom(0, there_bytes)}}),
                             {{100, 100}, {100, 100}}, /*start_ns=*/0);
  };
  const Result even = exchange(1'000'000, 1'000'000);
  EXPECT_DOUBLE_EQ(even.time_per_rank_us(), 100);
  EXPECT_DOUBLE_EQ(OpOf(even, Op::kSend).sizes(0).algbw_gbps(), 10);
  EXPECT_FALSE(OpOf(even, Op::kSend).sizes(0).bandwidth_is_lower_bound());
  const Result uneven = exchange(8, 1'000'000);
  EXPECT_TRUE(OpOf(uneven, Op::kSend).sizes(0).bandwidth_is_lower_bound());
  EXPECT_FALSE(OpOf(uneven, Op::kSend).sizes(1).bandwidth_is_lower_bound());
}

TEST(Summarise, CountsAndTotalsAreForOnePass) {
  const Timings timings = ReplayOf(
      Mode::kChained,
      {PassOf({{10, 10}, {10, 30}}), PassOf({{20, 20}, {20, 30}}), PassOf({{90, 90}, {90, 90}})});
  const Result result = ResultOf(AllReduces(2, {8, 8}), timings);
  const Cell& cell = result.collectives(0).sizes(0);
  EXPECT_EQ(result.passes(), 3);
  EXPECT_EQ(result.total_time_us(), 50);
  EXPECT_EQ(result.collectives(0).in_bytes().total(), 16);
  EXPECT_EQ(cell.count(), 2);
  EXPECT_EQ(cell.latency_us().total(), 90);
  EXPECT_EQ(cell.latency_us().p50(), 30);
  EXPECT_EQ(VectorOf(cell.pass_latency_p50_us()), (std::vector<double>{20, 25, 90}));
  EXPECT_EQ(VectorOf(cell.pass_min_latency_p50_us()), (std::vector<double>{10, 20, 90}));
  EXPECT_EQ(VectorOf(cell.pass_time_per_rank_us()), (std::vector<double>{30, 45, 180}));
  EXPECT_DOUBLE_EQ(result.stragglers(0).waiting_caused_us(), 10);
}

TEST(Summarise, DrainedBandwidthComesFromTheLongestCall) {
  const Result result =
      ResultOf(AllReduces(2, {1'000'000}), ReplayOf(Mode::kDrained, {PassOf({{100}, {500}})}));
  EXPECT_DOUBLE_EQ(result.collectives(0).sizes(0).algbw_gbps(), 2);
  EXPECT_FALSE(result.collectives(0).sizes(0).bandwidth_is_lower_bound());
}

TEST(Summarise, ARootThatLeavesEarlyDoesNotFlatterAReplay) {
  const std::vector calls = {Collective(Op::kBroadcast, 1'000'000, 2)};
  const Result result =
      ResultOf(TraceOf({calls, calls}), ReplayOf(Mode::kChained, {PassOf({{1}, {500}})}));
  EXPECT_DOUBLE_EQ(result.collectives(0).sizes(0).algbw_gbps(), 2);
  EXPECT_TRUE(result.collectives(0).sizes(0).bandwidth_is_lower_bound());
}

TEST(Summarise, ARunWithoutACompletedPassStillShowsItsCalls) {
  Timings timings = ReplayOf(Mode::kChained, {});
  timings.status = "timed out";
  timings.failure = "rank 1 is in all_reduce\nrank 0 is too";
  const Result result = ResultOf(AllReduces(2, {8, 8}), timings, {.colls_per_batch = 1});
  EXPECT_EQ(result.status(), "timed out");
  EXPECT_EQ(result.failure(), "rank 1 is in all_reduce. rank 0 is too");
  EXPECT_EQ(result.passes(), 0);
  EXPECT_EQ(result.collectives(0).count(), 2);
  EXPECT_FALSE(result.has_total_time_us() || result.batches().has_latency_us());
}

TEST(Summarise, ACallCountsOnceInEachBlockAroundIt) {
  Trace trace = AllReduces(2, {8, 8, 8});
  const BlockId outer = trace.blocks.Enter(kNoBlock, "layer");
  const BlockId inner = trace.blocks.Enter(trace.blocks.Enter(outer, "attention"), "layer");
  trace.blocks.Enter(kNoBlock, "no calls");
  for (Program& program : trace.programs) {
    program.calls[0].block = outer;
    program.calls[1].block = inner;
  }
  const Result result = ResultOf(trace, RecordingOf({{10, 20, 99}, {30, 40, 99}}));
  ASSERT_EQ(result.blocks_size(), 2);
  EXPECT_EQ(result.blocks(0).name(), "layer");
  EXPECT_EQ(result.blocks(0).count(), 2);
  EXPECT_EQ(result.blocks(0).latency_us().total(), 70);
  EXPECT_EQ(result.blocks(0).time_per_rank_us(), 50);
  EXPECT_EQ(result.blocks(1).count(), 1);
}

TEST(Summarise, BatchesRunFromFirstStartToLastEndAndAShortOneCounts) {
  Timings timings = RecordingOf({{10, 10, 10, 10, 7}, {10, 10, 10, 10, 5}});
  timings.passes[0].ranks[1].calls[2].duration_ns = 80'000;  // Outlasts the call after it.
  const Trace trace = AllReduces(2, {8, 8, 8, 8, 8});
  const results::Batches batches = ResultOf(trace, timings, {.colls_per_batch = 2}).batches();
  EXPECT_EQ(batches.count(), 3);
  EXPECT_EQ(batches.latency_us().min(), 7);
  EXPECT_EQ(batches.latency_us().total(), 20 + 80 + 7);

  const RankTimes only_batches{.total_ns = 9000, .batches_ns = {6000, 2000}};
  const Result result = ResultOf(trace, ReplayOf(Mode::kChained, {{{only_batches, only_batches}}}),
                                 {.colls_per_batch = 4});
  EXPECT_EQ(result.batches().latency_us().total(), 8);
  EXPECT_EQ(result.total_time_us(), 9);
  EXPECT_FALSE(result.collectives(0).has_latency_us());
}

TEST(Summarise, TellsTheShareOfTimeOutsideSteps) {
  Trace trace = AllReduces(2, {8, 8});
  for (Program& program : trace.programs) program.calls[1].step = 1;
  EXPECT_EQ(ResultOf(trace, RecordingOf({{30, 10}, {30, 10}})).share_outside_steps(), 0.75);
}

TEST(Summarise, RunsWithoutWorkDivideThePassAmongItsSteps) {
  Trace trace = AllReduces(2, {8, 8});
  for (Program& program : trace.programs) {
    program.calls[0].step = 4;
    program.calls[1].step = 5;
  }
  const RankTimes times{
      .calls = {{0, 60'000}, {40'000, 60'000}}, .total_ns = 300'000, .late_ns = {0, 8000}};
  const Result result = ResultOf(trace, ReplayOf(Mode::kPaced, {{{times, times}}}));
  EXPECT_EQ(result.step_time_us(), 150);
  EXPECT_FALSE(result.has_exposed_us());
  EXPECT_EQ(result.lateness_us().max(), 8);
  EXPECT_FALSE(ResultOf(trace, RecordingOf({{1, 1}, {1, 1}})).has_step_time_us());

  RankTimes stalled = times;
  stalled.total_ns = 9'000'000;
  const Timings passes =
      ReplayOf(Mode::kPaced, {{{times, times}}, {{stalled, stalled}}, {{times, times}}});
  EXPECT_EQ(ResultOf(trace, passes).step_time_us(), 150);
  trace.coverage.partial_steps = true;
  EXPECT_FALSE(ResultOf(trace, passes).has_step_time_us());
}

TEST(Summarise, RanksThatArriveTogetherShareTheBlameAndAnEarlyRootGetsNone) {
  Call broadcast = Collective(Op::kBroadcast, 8, 3);
  broadcast.peer = 2;
  const Trace trace =
      TraceOf(std::vector(3, std::vector{Collective(Op::kAllReduce, 8, 3), broadcast}));
  const Result result = ResultOf(trace, RecordingOf({{10, 50}, {10, 50}, {70, 1}}));
  ASSERT_EQ(result.stragglers_size(), 2);
  EXPECT_EQ(result.stragglers(0).waiting_caused_us(), 30);
  EXPECT_EQ(result.stragglers(1).waiting_caused_us(), 30);
}

TEST(Summarise, ACellNamesWhatMostOfItsTimeWentOn) {
  Timings timings = ReplayOf(Mode::kChained, {PassOf({{10, 10, 90}, {10, 10, 90}})});
  timings.explanations = {{"ring", "LL", "NVLink"}, {"tree", "Simple", "NIC"}};
  timings.explanation_of_operation = {0, 0, 1};
  const Cell cell = ResultOf(AllReduces(2, {8, 8, 8}), timings).collectives(0).sizes(0);
  EXPECT_EQ(cell.algorithm(), "tree");
  EXPECT_EQ(cell.protocol(), "Simple");
  EXPECT_EQ(cell.limiting_link(), "NIC");
}

TEST(Summarise, TrafficFollowsPeersRootsAndSplits) {
  Call broadcast = Collective(Op::kBroadcast, 1000, 3);
  broadcast.peer = 1;
  Call gather = Collective(Op::kGather, 100, 3);
  gather.peer = 2;
  const Call unsplit{.op = Op::kAllToAll, .in_bytes = 12, .out_bytes = 12};
  std::vector ranks(3, std::vector{Collective(Op::kAllReduce, 12, 3), broadcast, gather, unsplit});
  ranks[0].push_back(SendTo(1, 20'000));
  ranks[1].push_back(RecvFrom(0, 20'000));
  const results::Traffic traffic = ResultOf(TraceOf(ranks), {}).traffic();
  EXPECT_EQ(VectorOf(traffic.bytes()),
            (std::vector<double>{0, 20'008, 108, 1008, 0, 1108, 8, 8, 0}));
  EXPECT_EQ(traffic.calls_left_out(), 3);

  Trace trace = TraceOf({{unsplit}, {unsplit}});
  trace.programs[0].calls[0].splits = 0;
  trace.programs[0].splits = {{{4, 8}, {4, 8}}};
  EXPECT_EQ(VectorOf(ResultOf(trace, {}).traffic().bytes()), (std::vector<double>{0, 8, 4, 0}));
}

TEST(Summarise, ManyRanksShareBinsThatKeepTheTotal) {
  const results::Traffic traffic = ResultOf(AllReduces(250, {1000}), {}).traffic();
  EXPECT_EQ(traffic.ranks_per_bin(), 4);
  EXPECT_EQ(traffic.bins(), 63);
  EXPECT_NEAR(Mean(VectorOf(traffic.bytes())) * 63 * 63, 2 * 249 * 1000, 1e-3);
}

}  // namespace
}  // namespace commreplay
