#include <fmt/core.h>

#include <algorithm>

#include "tests/report/timed_runs.h"
#include "tests/support/harness.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

constexpr int64_t kMegabyte = 1'000'000;

struct Span {
  int64_t start_us = 0;
  int64_t duration_us = 0;
};

Timings TimingsOf(const std::vector<std::vector<Span>>& ranks) {
  Timings timings = RecordingOf({});
  for (const std::vector<Span>& spans : ranks) {
    std::vector<CallTime>& calls = timings.passes[0].ranks.emplace_back().calls;
    for (const Span span : spans) calls.push_back({span.start_us * 1000, span.duration_us * 1000});
  }
  return timings;
}

Trace OnOneHost(Trace trace) {
  for (RankTrace& rank : trace.ranks) rank.host = "a";
  return trace;
}

Trace OneSend(int64_t bytes = kMegabyte) {
  return TraceOf({{SendTo(1, bytes)}, {RecvFrom(0, bytes)}});
}

// As a table shows it, for the first cell of the op.
std::string BandwidthOf(const Trace& trace, const Timings& timings, Op op = Op::kSend) {
  const Result result = ResultOf(trace, timings);
  const Cell& cell = std::ranges::find(result.collectives(), Name(op), &OpSummary::op)->sizes(0);
  if (!cell.has_algbw_gbps()) return "none";
  return fmt::format("{:.3g}{}", cell.algbw_gbps(), cell.bandwidth_is_lower_bound() ? "*" : "");
}

TEST(RecordedTransfers, RunFromTheSendsStartToTheReceivesEnd) {
  const Trace trace = OnOneHost(OneSend());
  EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{100, 5}}, {{0, 140}}})), "25");
  EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{100, 35}}, {{130, 10}}})), "25*");
  EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{100, 5}}, {{195, 5}}})), "10*");
  EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{100, 5}}, {{195, 5}}}), Op::kRecv), "10*");
}

TEST(RecordedTransfers, ComeFromTheOperationsThatShowThem) {
  const Trace trace = OnOneHost(
      TraceOf({std::vector(3, SendTo(1, kMegabyte)), std::vector(3, RecvFrom(0, kMegabyte))}));
  EXPECT_EQ(BandwidthOf(
                trace, TimingsOf({{{100, 5}, {200, 5}, {400, 5}}, {{0, 140}, {300, 5}, {600, 5}}})),
            "25");
}

TEST(RecordedTransfers, NeverGainFromAClockOffset) {
  EXPECT_EQ(BandwidthOf(OneSend(), TimingsOf({{{100, 5}}, {{0, 110}}})), "none");
  // The transfer takes 40 us, and the barrier 10 us after its last arrival.
  const Call barrier = Collective(Op::kBarrier, 0, 2);
  const Trace trace = TraceOf({{SendTo(1, kMegabyte), barrier}, {RecvFrom(0, kMegabyte), barrier}});
  for (const int64_t offset_us : {-30, 0, 30}) {
    EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{100, 5}, {105, 45}},
                                            {{50 + offset_us, 90}, {140 + offset_us, 10}}})),
              "20*");
  }
  EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{100, 5}, {105, 1005}}, {{50, 1050}, {1100, 10}}})),
            "0.99");
}

TEST(RecordedTransfers, AllowForDriftSinceTheLastRoundTrip) {
  const Call barrier = Collective(Op::kBarrier, 0, 2);
  const Trace trace = TraceOf({{barrier, SendTo(1, kMegabyte)}, {barrier, RecvFrom(0, kMegabyte)}});
  EXPECT_EQ(BandwidthOf(trace, TimingsOf({{{0, 10}, {1'000'010, 5}}, {{0, 10}, {10, 1'000'040}}})),
            "10*");
}

TEST(RecordedTransfers, CountOnlyWhatNoBufferHoldsWithoutTheOtherEndOrStarts) {
  for (const Op op : {Op::kSend, Op::kRecv}) {
    const auto alone = [&](int64_t bytes, uint8_t channels) {
      Trace trace = OneSend(bytes);
      trace.ranks.erase(trace.ranks.begin() + (op == Op::kSend ? 1 : 0));
      for (Program& program : trace.programs) program.calls[0].choice.channels = channels;
      return BandwidthOf(trace, RecordingOf({{1000}}), op);
    };
    EXPECT_EQ(alone(kMegabyte, 2), "none");
    EXPECT_EQ(alone((8 << 20) + 20 * kMegabyte, 2), "20*");
    EXPECT_EQ(alone((8 << 20) + 20 * kMegabyte, 0), "none");
  }
  Timings timings = RecordingOf({{5}, {6}});
  for (RankTimes& rank : timings.passes[0].ranks) rank.calls[0].start_ns = {};
  EXPECT_EQ(BandwidthOf(OnOneHost(OneSend()), timings), "none");
}

TEST(RecordedTransfers, OfARootEndWithTheLastMember) {
  const auto on_three = [](Op op) {
    return OnOneHost(TraceOf(std::vector(3, std::vector{Collective(op, kMegabyte, 3)})));
  };
  const Trace broadcast = on_three(Op::kBroadcast);
  const Timings root_last = TimingsOf({{{100, 5}}, {{0, 120}}, {{0, 140}}});
  EXPECT_EQ(BandwidthOf(broadcast, root_last, Op::kBroadcast), "25");
  EXPECT_EQ(BandwidthOf(broadcast, TimingsOf({{{0, 5}}, {{45, 5}}, {{95, 5}}}), Op::kBroadcast),
            "10*");
  EXPECT_EQ(
      BandwidthOf(on_three(Op::kReduce), TimingsOf({{{45, 5}}, {{0, 5}}, {{20, 5}}}), Op::kReduce),
      "20*");
  Trace root_alone = broadcast;
  root_alone.ranks.resize(1);
  EXPECT_EQ(BandwidthOf(root_alone, RecordingOf({{5}}), Op::kBroadcast), "none");
}

TEST(RecordedTransfers, OfASmallAllToAllAreNotItsLastArrivalsCopies) {
  const auto on_cpus = [](int64_t bytes) {
    Trace trace = TraceOf(std::vector(2, std::vector{Collective(Op::kAllToAll, bytes / 2, 2)}));
    trace.clock = Clock::kHost;
    return trace;
  };
  const Timings one_late = RecordingOf({{1000}, {10}});
  EXPECT_EQ(BandwidthOf(on_cpus(100'000), one_late, Op::kAllToAll), "0.1*");
  EXPECT_EQ(BandwidthOf(on_cpus(100'000), RecordingOf({{101}, {100}}), Op::kAllToAll), "1");
  EXPECT_EQ(BandwidthOf(OnOneHost(on_cpus(100'000)), one_late, Op::kAllToAll), "10");
  EXPECT_EQ(BandwidthOf(on_cpus(kMegabyte), one_late, Op::kAllToAll), "100");
}

TEST(RecordedTransfers, OnAGuessedGroupHaveNoBusBandwidth) {
  Trace trace = AllReduces(4, {kMegabyte});
  trace.coverage.groups_guessed = true;
  trace.groups[0].name.clear();
  const Timings two_pairs = RecordingOf({{1000}, {1000}, {4000}, {4000}});
  EXPECT_EQ(BandwidthOf(trace, two_pairs, Op::kAllReduce), "0.25*");
  EXPECT_FALSE(ResultOf(trace, two_pairs).collectives(0).sizes(0).has_busbw_gbps());
}

TEST(RecordedTransfers, AreNotTheTimesOfQueueing) {
  Trace trace = AllReduces(2, {kMegabyte});
  trace.coverage.enqueue_times = true;
  EXPECT_EQ(BandwidthOf(trace, RecordingOf({{5}, {5}}), Op::kAllReduce), "none");
}

TEST(RecordedTransfers, AreBoundsIfTheRankComputedUntilItsWait) {
  const auto computing_for = [](int64_t compute_us) {
    Trace trace = AllReduces(2, {kMegabyte});
    trace.notes.Add(NoteId::kAsyncTimesIncludeSlack, "Timed until the wait.");
    WorkGraph& work = trace.work.emplace_back(WorkGraph{.source = WorkSource::kCpuProfile});
    AddActivity(work, {.kind = WorkKind::kCall, .duration_ns = 1'000'000}, {});
    AddActivity(work, {.kind = WorkKind::kCompute, .duration_ns = compute_us * 1000}, {});
    for (RankTrace& rank : trace.ranks) rank.work = 0;
    return BandwidthOf(trace, RecordingOf({{1000}, {1000}}), Op::kAllReduce);
  };
  EXPECT_EQ(computing_for(10), "1");
  EXPECT_EQ(computing_for(990), "1*");
}

}  // namespace
}  // namespace commreplay
