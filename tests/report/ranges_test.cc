#include "report/summarise/ranges.h"

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "report/summarise/summarise.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

const Cell& CellOf(const Result& result, Op op) {
  for (const OpSummary& summary : result.collectives()) {
    if (summary.op() == Name(op)) return summary.sizes(0);
  }
  return Cell::default_instance();
}

std::pair<double, double> EndsOf(const results::Range& range) {
  return {std::round(range.low()), std::round(range.high())};
}

// Two ranks run an all_reduce of 300 us, which may take half or double that, and then an all_gather
// of 100 us that is exact.
Result Simulated(Mode mode, const Assumptions& assumptions = {}, int64_t unseen_wait_ns = 0) {
  const std::vector<Call> calls = {Collective(Op::kAllReduce, 64, 2),
                                   Collective(Op::kAllGather, 64, 2)};
  Schedule schedule = PrepareToRun(TraceOf({calls, calls}));
  for (WorkGraph& graph : schedule.trace.work) {
    graph.activities[CallActivities(graph)[0]].unseen_wait_ns = unseen_wait_ns;
  }
  const RankTimes rank{.calls = {{0, 300'000}, {300'000, 100'000}}, .total_ns = 400'000};
  const Timings timings{.source = Source::kSimulated,
                        .mode = mode,
                        .clock = Clock::kDevice,
                        .passes = {{{rank, rank}}},
                        .explanations = {{.low_factor = 0.5, .high_factor = 2}, {}},
                        .explanation_of_operation = {0, 1}};
  return Summarise(schedule, timings, {.assumptions = assumptions});
}

TEST(Ranges, TheErrorsOfAChainedPassAddUp) {
  const Result result = Simulated(Mode::kChained);
  EXPECT_EQ(EndsOf(CellOf(result, Op::kAllReduce).latency_range_us()), std::pair(150.0, 600.0));
  EXPECT_EQ(EndsOf(CellOf(result, Op::kAllGather).latency_range_us()), std::pair(100.0, 100.0));
  EXPECT_EQ(EndsOf(result.total_time_range_us()), std::pair(250.0, 700.0));
}

TEST(Ranges, AnUnseenWaitIsNoPriceAndMayBeGone) {
  const Assumptions assumptions{.unseen_wait_share = 0.5,
                                .without_unseen_waits = JobTime{200'000},
                                .range = JobTimeRange{{400'000}, {150'000}, {500'000}}};
  const Result result = Simulated(Mode::kPaced, assumptions, 200'000);
  EXPECT_EQ(EndsOf(CellOf(result, Op::kAllReduce).latency_range_us()), std::pair(50.0, 400.0));
  EXPECT_EQ(EndsOf(result.total_time_range_us()), std::pair(150.0, 500.0));
  EXPECT_DOUBLE_EQ(result.assumptions().total_time_without_waiting_us(), 200);
}

TEST(Ranges, WaitingMovesAsThePassDoes) {
  Result result;
  result.set_source("simulated");
  result.set_mode("paced");
  result.set_total_time_us(1000);
  Cell& cell = *result.add_collectives()->add_sizes();
  cell.mutable_latency_us()->set_p50(900);
  cell.mutable_min_latency_us()->set_p50(100);
  SetPriceRange(std::array{Explanation{.low_factor = 0.5, .high_factor = 2}}, {{0, 900}}, cell);
  FinishRanges({}, {.range = JobTimeRange{{1e6}, {0.95e6}, {1.1e6}}}, result);
  EXPECT_EQ(EndsOf(cell.latency_range_us()), std::pair(760.0 + 50, 880.0 + 200));
}

TEST(Ranges, ARecordingHasNoneButShowsItsMostFrequentChoice) {
  std::vector<Call> logging(3, Collective(Op::kAllReduce, 64, 2));
  const std::vector<Call> silent = logging;
  logging[0].choice = {Algorithm::kRing, Protocol::kSimple, 8};
  logging[1].choice = logging[2].choice = {Algorithm::kTree, Protocol::kLl, 2};
  const MatchedTrace matched = MatchAsRecorded(TraceOf({silent, logging}));
  const Result result = Summarise(matched, RecordedTimings(matched.trace));
  const Cell& cell = CellOf(result, Op::kAllReduce);
  EXPECT_EQ(cell.algorithm(), "tree");
  EXPECT_EQ(cell.protocol(), "LL");
  EXPECT_EQ(cell.channels(), 2);
  EXPECT_FALSE(cell.has_latency_range_us() || result.has_total_time_range_us());
}

}  // namespace
}  // namespace commreplay
