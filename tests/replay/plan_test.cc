#include <set>

#include "replay/distribution.h"
#include "replay/nccl/overlap.h"
#include "replay/plan/memory.h"
#include "replay/plan/order.h"
#include "tests/support/harness.h"
#include "tests/support/random_trace.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

RankPlan PlanOf(Trace trace, int32_t rank, const ReplayOptions& options = {},
                Notes* notes = nullptr) {
  const Schedule schedule = PrepareToRun(std::move(trace));
  Notes ignored;
  PlanDistributor distributor(schedule, options, std::identity(),
                              notes != nullptr ? *notes : ignored);
  return MakePlan(distributor.For(rank, std::nullopt), std::nullopt, options);
}

Call OnStream(int32_t stream, int32_t wait_after, int64_t bytes = kMebibyte) {
  Call call = Collective(Op::kAllReduce, bytes, 1);
  call.stream = stream;
  call.wait_after = wait_after;
  return call;
}

std::vector<std::vector<int32_t>> AllWaits(const RankPlan& plan) {
  std::vector<std::vector<int32_t>> waits;
  for (const PlannedLaunch& launch : plan.launches) {
    waits.emplace_back(WaitsOf(plan, launch).begin(), WaitsOf(plan, launch).end());
  }
  return waits;
}

// By launch, the earlier ones that its stream and its waits put before it.
std::vector<std::set<int32_t>> Predecessors(const RankPlan& plan) {
  std::vector<std::set<int32_t>> before;
  std::vector<std::set<int32_t>> on_stream(plan.streams);
  for (const PlannedLaunch& launch : plan.launches) {
    std::set<int32_t>& known = on_stream[launch.stream];
    for (const int32_t other : WaitsOf(plan, launch)) {
      known.insert(before[other].begin(), before[other].end());
      known.insert(other);
    }
    before.push_back(known);
    known.insert(static_cast<int32_t>(before.size()) - 1);
  }
  return before;
}

BufferPart ExtentOf(const RankPlan& plan, const PlannedLaunch& launch) {
  const std::span<const Transfer> calls = TransfersOf(plan, launch);
  return {calls.front().in_offset,
          calls.back().out_offset + calls.back().out_bytes - calls.front().in_offset};
}

TEST(Plan, TurnsWaitsIntoTheFewestDependencies) {
  std::vector calls = {OnStream(0, 1), OnStream(1, 0), OnStream(2, 0), OnStream(2, 0),
                       OnStream(0, 0)};
  calls[1].group_slot = 1;
  const RankPlan plan = PlanOf(TraceOf({calls}, {{{0}}}), 0);
  EXPECT_EQ(AllWaits(plan), (std::vector<std::vector<int32_t>>{{}, {}, {0, 1}, {}, {3}}));
  EXPECT_FALSE(plan.transfers[0].exclusive);
  EXPECT_TRUE(plan.transfers[2].exclusive);
}

TEST(Plan, KeepsACommunicatorsCallsInTurnAcrossStreams) {
  const RankPlan plan = PlanOf(TraceOf({{OnStream(0, 2), OnStream(1, 1), OnStream(2, 0)}}), 0);
  EXPECT_EQ(AllWaits(plan), (std::vector<std::vector<int32_t>>{{}, {0}, {1}}));
}

TEST(Plan, NeedsTheMemoryOfWhatIsLiveAtOnce) {
  const auto needed_mebibytes = [](const std::vector<Call>& calls) {
    return BufferLayout(PlanOf(TraceOf({calls}), 0), 0).total_bytes() / kMebibyte;
  };
  EXPECT_EQ(needed_mebibytes({OnStream(0, 0), OnStream(1, 0, 3 * kMebibyte), OnStream(2, 0)}), 6);
  EXPECT_EQ(needed_mebibytes({OnStream(0, 2), OnStream(0, 1), OnStream(0, 0)}), 2);
  EXPECT_EQ(needed_mebibytes({OnStream(0, 1), OnStream(1, 0, 3 * kMebibyte), OnStream(2, 0)}), 8);
}

TEST(Plan, RotatesBuffersFromPassToPass) {
  RankPlan plan = PlanOf(TraceOf({{OnStream(0, 0)}}), 0);
  BufferLayout layout(plan, 4 * kMebibyte);
  std::vector<int64_t> mebibytes;
  for (int pass = 0; pass < 4; ++pass) {
    layout.Rotate(plan);
    mebibytes.push_back(plan.transfers[0].in_offset / kMebibyte);
  }
  EXPECT_EQ(mebibytes, (std::vector<int64_t>{0, 2, 4, 0}));
  EXPECT_EQ(layout.total_bytes(), 6 * kMebibyte);
}

TEST(Plan, HonoursEveryWaitAndSharesBytesOnlyBetweenOrderedLaunches) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const bool coalesces = seed % 2 == 0;
    RankPlan plan = PlanOf(RandomTrace(seed), 0, {.calls_per_batch = 3, .coalesce = coalesces});
    BufferLayout layout(plan, 2048);
    layout.Rotate(plan);
    const std::vector<std::set<int32_t>> before = Predecessors(plan);
    for (int32_t later = 0; later < LaunchCount(plan); ++later) {
      const BufferPart b = ExtentOf(plan, plan.launches[later]);
      ASSERT_LE(b.offset + b.bytes, layout.total_bytes()) << seed;
      for (int32_t earlier = 0; earlier < later; ++earlier) {
        if (before[later].contains(earlier)) continue;
        const BufferPart a = ExtentOf(plan, plan.launches[earlier]);
        ASSERT_GT(plan.launches[earlier].awaited_before, later) << seed;
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset) << seed;
      }
    }
  }
}

TEST(Plan, CutsABatchWhereAnyMemberMust) {
  const Call all_reduce = Collective(Op::kAllReduce, 8, 3);
  // The message shifts the batches of ranks 1 and 2 against rank 0's.
  const std::vector<Call> four(4, all_reduce);
  std::vector<std::vector<Call>> calls(3, four);
  calls[1].insert(calls[1].begin(), SendTo(2, 8));
  calls[2].insert(calls[2].begin(), RecvFrom(1, 8));
  Notes notes;
  const RankPlan plan = PlanOf(TraceOf(calls), 0, {.calls_per_batch = 4, .coalesce = true}, &notes);
  ASSERT_EQ(LaunchCount(plan), 2);
  EXPECT_EQ(plan.launches[0].end_call, 3);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kBatchesCut), 3);
}

TEST(Plan, MergesMessagesOnlyWherePeersBatchesLineUp) {
  const std::vector<Call> first = {SendTo(1, 8), SendTo(1, 8), RecvFrom(1, 8)};
  std::vector<Call> second = {RecvFrom(0, 8), RecvFrom(0, 8), SendTo(0, 8)};
  const ReplayOptions options{.calls_per_batch = 3, .coalesce = true};
  EXPECT_EQ(LaunchCount(PlanOf(TraceOf({first, second}), 0, options)), 1);

  // As a group, rank 0's second send would wait for a receive whose send is in the next batch.
  second.insert(second.begin(), RecvFrom(2, 8));
  Notes notes;
  EXPECT_EQ(LaunchCount(PlanOf(TraceOf({first, second, {SendTo(1, 8)}}), 0, options, &notes)), 3);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kTransfersNotCoalesced), 1);
}

TEST(Plan, LeavesOutOfACallsTimeWhatNcclQueuedItBehind) {
  const auto last_start_ns = [](int32_t last_group_slot, Overlap overlap,
                                int64_t second_bytes = 8) {
    std::vector<Call> calls = {OnStream(0, 2), OnStream(0, 1, second_bytes), OnStream(1, 0)};
    calls[2].group_slot = last_group_slot;
    std::vector<std::vector<Call>> ranks(3, calls);
    ranks[2].resize(last_group_slot == 0 ? 3 : 2);
    std::vector<CallSpan> times = {{0, 100}, {100, 200}, {0, 250}};
    LeaveOutQueueing(PlanOf(TraceOf(ranks, {{{0, 1}, {2}}}), 0), overlap, times);
    return *times[2].start_ns;
  };
  EXPECT_EQ(last_start_ns(1, Overlap::kFree), 0);
  EXPECT_EQ(last_start_ns(1, Overlap::kInLaunchOrder), 100);
  EXPECT_EQ(last_start_ns(1, Overlap::kInLaunchOrder, /*second_bytes=*/0), 0);
  EXPECT_EQ(last_start_ns(0, Overlap::kFree), 200);
}

TEST(Plan, AlignsARingExchange) {
  std::vector<std::vector<Call>> calls;
  for (int32_t rank = 0; rank < 3; ++rank) {
    calls.push_back({SendTo((rank + 1) % 3, 8), RecvFrom((rank + 2) % 3, 8)});
    for (Call& call : calls.back()) call.coalesced = 0;
  }
  const RankPlan plan = PlanOf(TraceOf(calls), 1, {.mode = Mode::kDrained});
  EXPECT_TRUE(plan.transfers[0].aligned && plan.transfers[1].aligned);
}

TEST(Plan, MakesEachCommunicatorInTheFirstRoundThatItsRanksHaveFree) {
  const auto in_group = [](int32_t slot) { return Collective(Op::kAllReduce, 8, 2, slot); };
  const std::vector<Call> calls = {in_group(1), in_group(2)};
  const Trace trace = TraceOf({calls, calls, calls, calls}, {{{0, 1}, {2, 3}}, {{0, 2}, {1, 3}}});
  EXPECT_EQ(PlanOf(trace, 0).rounds, 2);
}

TEST(Plan, GivesOverlappingMessagesACommunicatorForEachPair) {
  Call first = SendTo(2, 8);
  first.wait_after = 1;
  Call second = SendTo(0, 8);
  second.wait_after = 0;
  const RankPlan plan = PlanOf(TraceOf({{RecvFrom(1, 8)}, {first, second}, {RecvFrom(1, 8)}}), 1);
  ASSERT_EQ(plan.communicators.size(), 2);
  EXPECT_TRUE(plan.communicators_overlap);
  EXPECT_EQ(plan.transfers[0].peer, 1);
  EXPECT_EQ(plan.transfers[1].peer, 0);
  EXPECT_TRUE(Mentions(DescribeTransfer(plan, 0), {"call 0 (send of 8 B", "pair of ranks 1"}));
}

}  // namespace
}  // namespace commreplay
