#include <vector>

#include "tests/report/timed_runs.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

// Each of two ranks makes three calls on a group of its own, and then one with the other.
Trace MostlyLocal() {
  std::vector<Call> calls(3, Collective(Op::kAllGather, 1000, 1, /*group_slot=*/1));
  calls.push_back(Collective(Op::kAllGather, 1000, 2));
  for (Call& call : calls) call.block = kNoBlock + 1;
  Trace trace = TraceOf({{Collective(Op::kBarrier, 0, 2), Collective(Op::kBarrier, 0, 1, 1)},
                         {Collective(Op::kBarrier, 0, 2), Collective(Op::kBarrier, 0, 1, 1)}},
                        {{{0}, {1}}});
  trace.blocks.Enter(kNoBlock, "forward");
  for (Program& program : trace.programs) program.calls = calls;
  return trace;
}

TEST(GroupsOfOneRank, AreListedAndStayOutOfPercentiles) {
  for (const Source source : {Source::kRecorded, Source::kSimulated, Source::kReplayed}) {
    Timings timings = RecordingOf({{2, 2, 2, 100}, {2, 2, 2, 100}});
    timings.source = source;
    const Result result = ResultOf(MostlyLocal(), timings, {.colls_per_batch = 1});
    const OpSummary& op = result.collectives(0);
    EXPECT_EQ(op.count(), 7);
    EXPECT_EQ(op.time_per_rank_us(), 106);
    EXPECT_EQ(op.latency_us().min(), 100);
    EXPECT_EQ(op.min_latency_us().min(), 100);
    EXPECT_EQ(result.blocks(0).latency_us().min(), 100);
    EXPECT_EQ(result.batches().latency_us().min(), 100);
    EXPECT_EQ(op.sizes(0).group_size(), 1);
    EXPECT_EQ(op.sizes(0).count(), 6);
    EXPECT_FALSE(op.sizes(0).has_algbw_gbps());
    EXPECT_TRUE(op.sizes(1).has_algbw_gbps());
  }
}

Trace OneSendOnCpus() {
  Trace trace = TraceOf({{SendTo(1, 20'000)}, {RecvFrom(0, 20'000)}});
  trace.clock = Clock::kHost;
  for (RankTrace& rank : trace.ranks) rank.host = "a";
  return trace;
}

TEST(BufferedSends, GiveALowerBoundAndNoStraggler) {
  Timings timings = RecordingOf({{1}, {20}});
  timings.passes[0].ranks[1].calls[0].start_ns = 500'000;
  const Result result = ResultOf(OneSendOnCpus(), timings);
  const Cell& cell = result.collectives(0).sizes(0);
  EXPECT_DOUBLE_EQ(cell.algbw_gbps(), 20.0 / 520) << "the receive may have been a mere copy";
  EXPECT_TRUE(cell.bandwidth_is_lower_bound());
  EXPECT_EQ(result.stragglers_size(), 0);
}

TEST(BufferedSends, LastUntilTheirReceiveEnds) {
  Timings timings = RecordingOf({{2}, {50}});
  timings.passes[0].ranks[0].calls[0].start_ns = 30'000;
  const Result result = ResultOf(OneSendOnCpus(), timings);
  const OpSummary& receives = result.collectives(0);
  EXPECT_EQ(receives.transfer_per_rank_us(), 10);
  EXPECT_EQ(receives.sizes(0).min_latency_us().p50(), 20);
  EXPECT_DOUBLE_EQ(receives.sizes(0).algbw_gbps(), 1);
  EXPECT_FALSE(receives.sizes(0).bandwidth_is_lower_bound());
  EXPECT_EQ(result.collectives(1).time_per_rank_us(), 1);
}

}  // namespace
}  // namespace commreplay
