#include "trace/match/clocks.h"

#include <vector>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/edit.h"
#include "trace/fill/schedule.h"
#include "trace/transform/fit.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

constexpr int64_t kMs = 1'000'000;
constexpr int64_t kHour = 3'600'000 * kMs;
constexpr int kCalls = 8;

// Every rank's nth call ends at the same moment, every 10 ms, and takes that rank's duration.
Trace EndingTogether(Trace trace, const std::vector<int64_t>& durations_ns) {
  trace.clock = Clock::kDevice;
  for (RankTrace& rank : trace.ranks) {
    const int64_t duration_ns = durations_ns[rank.rank];
    for (int64_t call = 0; call < std::ssize(CallsOf(trace, rank)); ++call) {
      rank.times.push_back({100 * kHour + 10 * kMs * call - duration_ns, duration_ns});
    }
  }
  return trace;
}

// Rank 3 arrives 5 ms after the others.
Trace WithStraggler(Op op = Op::kAllReduce) {
  return EndingTogether(TraceOf(std::vector(4, std::vector(kCalls, Collective(op, 4096, 4)))),
                        {5 * kMs, 5 * kMs, 5 * kMs, kMs / 10});
}

Trace Shifted(Trace trace, const std::vector<int64_t>& shifts_ns) {
  for (size_t index = 0; index < shifts_ns.size(); ++index) {
    ShiftClock(trace.ranks[index], shifts_ns[index]);
  }
  return trace;
}

void ExpectRestored(const Trace& truth, const std::vector<int64_t>& shifts_ns) {
  const Trace aligned = AlignClocks(Shifted(truth, shifts_ns));
  EXPECT_TRUE(aligned.ranks == truth.ranks);
  EXPECT_EQ(aligned.notes.Count(NoteId::kClocksAligned), 1);
  EXPECT_TRUE(AlignClocks(aligned) == aligned);
}

TEST(Clocks, RemoveOffsetsAndKeepTheStraggler) {
  for (const int64_t offset_ns : {2 * kMs, -2 * kMs, 100 * kMs, -7 * kHour}) {
    ExpectRestored(WithStraggler(), {0, 0, offset_ns, offset_ns});
  }
}

TEST(Clocks, ThatAgreeStayAsTheyAre) {
  Trace trace = WithStraggler();
  for (CallTime& time : trace.ranks[1].times) time.duration_ns = *time.duration_ns + 30'000;
  trace.ranks[2].times[3].duration_ns = 9 * kMs;
  EXPECT_TRUE(AlignClocks(trace) == trace);
}

TEST(Clocks, AnOutlierDoesNotMoveTheOffset) {
  Trace trace = WithStraggler();
  trace.ranks[2].times[0].duration_ns = 9 * kMs;
  ExpectRestored(trace, {0, 0, 100 * kMs});
}

TEST(Clocks, OneShortOperationProvesAnOffsetThatLongOnesCouldHide) {
  Trace trace = WithStraggler();
  for (RankTrace& rank : trace.ranks) {
    for (CallTime& time : rank.times)
      time = {*time.start_ns + *time.duration_ns - 9 * kMs, 9 * kMs};
    rank.times[4] = {*rank.times[4].start_ns + 9 * kMs - 10'000, 10'000};
  }
  ExpectRestored(trace, {0, 0, kMs, kMs});
}

TEST(Clocks, RanksOfAHostMoveAsOne) {
  Trace trace = WithStraggler();
  for (RankTrace& rank : trace.ranks) rank.host = rank.rank < 2 ? "a" : "b";
  for (CallTime& time : trace.ranks[2].times) time.duration_ns = *time.duration_ns + 300'000;
  const Trace aligned = AlignClocks(Shifted(trace, {0, 0, 100 * kMs, 100 * kMs}));
  const auto error_ns = [&](int rank) {
    return *aligned.ranks[rank].times[0].start_ns - *trace.ranks[rank].times[0].start_ns;
  };
  EXPECT_EQ(error_ns(2), error_ns(3));
  EXPECT_NEAR(static_cast<double>(error_ns(2)), 0, 300'000);
}

TEST(Clocks, EqualHostNamesDoNotHideAnOffset) {
  Trace trace = WithStraggler();
  for (RankTrace& rank : trace.ranks) rank.host = "container";
  ExpectRestored(trace, {0, 0, 100 * kMs, 100 * kMs});
}

TEST(Clocks, FollowSendsThroughOtherRanks) {
  constexpr int64_t kBytes = 8 << 20;
  const Trace pipeline = EndingTogether(
      TraceOf(
          {{SendTo(1, kBytes)}, {RecvFrom(0, kBytes), SendTo(2, kBytes)}, {RecvFrom(1, kBytes)}}),
      {kMs, kMs, kMs});
  ExpectRestored(Shifted(pipeline, {0, 0, 10 * kMs}), {0, 100 * kMs, -kHour});
}

TEST(Clocks, ALateMemberOfABroadcastOrABufferedSendIsNoOffset) {
  Trace sends =
      TraceOf({std::vector(kCalls, SendTo(1, 2 << 20)), std::vector(kCalls, RecvFrom(0, 2 << 20))});
  for (const Trace& late : {Shifted(WithStraggler(Op::kBroadcast), {0, 50 * kMs}),
                            Shifted(EndingTogether(sends, {9'000, 9'000}), {0, 5 * kMs})}) {
    EXPECT_TRUE(AlignClocks(late) == late);
  }
}

TEST(Clocks, TimesOfQueueingShowNoOffset) {
  Trace trace = Shifted(WithStraggler(), {0, 50 * kMs});
  trace.coverage.enqueue_times = true;
  EXPECT_TRUE(AlignClocks(trace) == trace);
}

TEST(Clocks, AlignTheRecordedMembersOfALargerGroup) {
  Trace trace = WithStraggler();
  trace.ranks.resize(2);
  ExpectRestored(trace, {0, 100 * kMs});
}

TEST(Clocks, StartsHoursApartNeedNoEnds) {
  Trace trace = WithStraggler();
  trace.ranks.resize(2);
  for (RankTrace& rank : trace.ranks) {
    for (CallTime& time : rank.times) time.duration_ns = {};
  }
  ExpectRestored(trace, {0, 5 * kHour});
}

TEST(Clocks, HoldForEveryUseOfATrace) {
  const Trace truth = WithStraggler();
  const Trace skewed = Shifted(truth, {0, 100 * kMs, 0, -kHour});
  EXPECT_TRUE(MatchAsRecorded(skewed).trace.ranks == truth.ranks);
  EXPECT_TRUE(PrepareToRun(skewed).trace.ranks == PrepareToRun(truth).trace.ranks);
  EXPECT_TRUE(Select(skewed, {.max_ops = 2}).programs == Select(truth, {.max_ops = 2}).programs);
  EXPECT_TRUE(FitToRanks(skewed, 8).programs == FitToRanks(truth, 8).programs);
}

}  // namespace
}  // namespace commreplay
