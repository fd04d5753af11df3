// Where compute lies among a rank's calls and waits: as read, and after calls have been dropped.

#include "trace/pacing.h"

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/formats/read.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

std::vector<Hold> HoldsOf(const Trace& trace, const RankTrace& rank) {
  return Holds(CallsOf(trace, rank), rank.times, Launches(trace.programs[rank.program]),
               PacingOriginNs(trace));
}

// The first rank's gap and overlap for each launch, in turn.
Numbers ComputeNs(const Trace& trace) {
  Numbers times_ns;
  for (const Hold& hold : HoldsOf(trace, trace.ranks[0])) {
    times_ns.insert(times_ns.end(), {hold.gap_ns.value_or(-1), hold.overlap_ns});
  }
  return times_ns;
}

int64_t CountQueued(const Trace& trace) {
  Notes notes;
  CautionOnPacing(trace, notes);
  return CountOfNotes(notes, NoteId::kQueueingCountsAsCompute);
}

// As in DistributedDataParallel on a slow network: the second bucket is ready 1 ms after the first,
// and queues behind it. Half a millisecond of compute follows before the waits, and 190 us after.
Trace TwoBuckets(bool has_compute, bool has_waits) {
  ProfileWriter profile;
  profile.Annotation("ProfilerStep#1", 800, 780).Annotation("ProfilerStep#2", 1590, 100);
  const auto call = [&](double host_us, double start_us, double duration_us) {
    profile.ParamComms("allreduce", host_us).Kernel(host_us + 20, start_us, duration_us);
  };
  call(1000, 2000, 5000);
  call(1200, 7010, 1000);
  call(1600, 8200, 10);
  if (has_waits) profile.ParamComms("wait", 1400).ParamComms("wait", 1460);
  if (has_compute) {
    profile.Kernel(900, 1000, 1000, 7, "gemm").Kernel(1100, 2000, 1000, 7, "gemm");
    profile.Kernel(1300, 3000, 500, 7, "gemm").Kernel(1550, 8010, 190, 7, "gemm");
  }
  return profile.Read();
}

TEST(Pacing, AProfilesKernelsTellComputeFromQueueingAndWaiting) {
  for (const bool has_waits : {true, false}) {
    const Trace trace = TwoBuckets(/*has_compute=*/true, has_waits);
    EXPECT_EQ(ComputeNs(trace), (Numbers{0, 0, 1'000'000, 500'000, 190'000, 0})) << has_waits;
    EXPECT_EQ(CountQueued(trace), 0);
  }
}

TEST(Pacing, QueueingThatCannotBeToldFromComputeIsNoted) {
  const Trace trace = TwoBuckets(/*has_compute=*/false, /*has_waits=*/true);
  EXPECT_EQ(ComputeNs(trace), (Numbers{0, 0, 5'010'000, 0, 190'000, 0}));
  EXPECT_EQ(CountQueued(trace), 1);
  EXPECT_EQ(
      CountOfNotes(Select(trace, {.steps = {{1, 1}}}).notes, NoteId::kQueueingCountsAsCompute), 1);
}

TEST(Pacing, ComputeThatOutlastsACallRunsUpToItsWait) {
  ProfileWriter profile;
  profile.ParamComms("allreduce", 1000).Kernel(1020, 2000, 100);
  profile.Kernel(1100, 2000, 500, 7, "gemm").Kernel(1110, 2500, 500, 7, "gemm");
  profile.ParamComms("wait", 1200).Kernel(1300, 3000, 70, 7, "gemm");
  profile.ParamComms("allreduce", 1400).Kernel(1420, 3070, 100);
  EXPECT_EQ(ComputeNs(profile.Read()), (Numbers{0, 1'000'000, 70'000, 0}));
}

TEST(Pacing, AStallIsNoComputeEvenIfOnlyALaterWaitWasRecorded) {
  ProfileWriter profile;
  profile.Kernel(900, 1000, 1000, 7, "gemm");
  profile.ParamComms("allreduce", 1000).Kernel(1020, 2000, 25'000);
  profile.Kernel(1100, 27'001, 3000, 7, "gemm").ParamComms("wait", 1200);
  profile.ParamComms("allreduce", 1400).Kernel(1420, 30'001, 100);
  EXPECT_EQ(ComputeNs(profile.Read()), (Numbers{0, 0, 3'001'000, 0}));
}

TEST(Pacing, ComputeBetweenTwoStallsIsKeptAndTheyAreNot) {
  ProfileWriter profile;
  profile.Kernel(900, 1000, 1000, 7, "gemm");
  profile.ParamComms("allreduce", 1000).Kernel(1020, 2000, 10'000, 20);
  profile.ParamComms("allreduce", 1100).Kernel(1120, 2000, 5000, 21);
  profile.ParamComms("wait", 1200).Kernel(1260, 7000, 3000, 7, "gemm");
  profile.ParamComms("wait", 1300).Kernel(1360, 12'000, 40, 7, "gemm");
  profile.ParamComms("allreduce", 1400).Kernel(1420, 12'040, 100);
  EXPECT_EQ(ComputeNs(profile.Read()), (Numbers{0, 0, 0, 3'000'000, 40'000, 0}));
}

TEST(Pacing, AHostThatHasYetToWaitIsComputing) {
  ProfileWriter profile;
  profile.Kernel(900, 950, 10, 7, "gemm");
  profile.ParamComms("allreduce", 1000).Kernel(1020, 1030, 100);
  profile.ParamComms("wait", 3030).Kernel(3100, 3110, 10, 7, "gemm");
  profile.ParamComms("allreduce", 3200).Kernel(3220, 3230, 100);
  EXPECT_EQ(ComputeNs(profile.Read()), (Numbers{0, 2'000'000, 200'000, 0}));
}

TEST(Pacing, WithTheRecordedEndsEveryCallOfASampleStartsAsRecorded) {
  for (const char* sample : {"traces/fsdp-nccl", "traces/ddp-gloo"}) {
    const Trace trace = ReadTrace(std::vector{SourcePath(sample)});
    for (const RankTrace& rank : trace.ranks) {
      const std::vector<Launch> launches = Launches(trace.programs[rank.program]);
      const std::vector<Hold> holds = HoldsOf(trace, rank);
      const std::vector<bool> queued = FindQueued(rank.times, launches);
      std::vector<int64_t> released_ns(launches.size() + 1);
      int64_t now_ns = *PacingOriginNs(trace);
      for (size_t index = 0; index < launches.size(); ++index) {
        const RecordedSpan span = SpanOf(launches[index], rank.times);
        now_ns = std::max(now_ns, released_ns[index]) + *holds[index].gap_ns;
        ASSERT_TRUE(now_ns == *span.start_ns || (queued[index] && now_ns < *span.start_ns))
            << sample << ", rank " << rank.rank << ", launch " << index;
        now_ns += holds[index].overlap_ns;
        int64_t& released = released_ns[launches[index].awaited_before];
        released = std::max(released, *span.end_ns);
      }
    }
  }
}

// Three steps of 10 ns of compute, a broadcast, 20 ns more and an all_reduce.
Trace Steps(bool is_recorded) {
  std::vector<Call> calls;
  std::vector<CallTime> times;
  int64_t now_ns = 0;
  for (int32_t index = 0; index < 6; ++index) {
    Call& call = calls.emplace_back(Collective(index % 2 ? Op::kAllReduce : Op::kBroadcast, 8, 1));
    const int64_t compute_ns = index % 2 ? 20 : 10;
    call.step = index / 2;
    if (!is_recorded || index == 0) call.compute_ns = compute_ns;
    times.push_back({now_ns + compute_ns, 1000});
    now_ns += compute_ns + 1000;
  }
  Trace trace = TraceOf({calls});
  if (!is_recorded) return trace;
  trace.clock = Clock::kHost;
  trace.ranks[0].times = times;
  return trace;
}

TEST(Pacing, AnOpThatIsLeftOutLeavesItsComputeButNotItsLatency) {
  for (const bool is_recorded : {true, false}) {
    EXPECT_EQ(ComputeNs(Select(Steps(is_recorded), {.ops = {Op::kAllReduce}})),
              (Numbers{30, 0, 30, 0, 30, 0}));
  }
}

TEST(Pacing, AStepThatIsLeftOutTakesItsComputeWithIt) {
  for (const bool is_recorded : {true, false}) {
    const Trace trace = Steps(is_recorded);
    EXPECT_EQ(ComputeNs(Select(trace, {.steps = {{0, 0}, {2, 2}}})),
              (Numbers{10, 0, 20, 0, 10, 0, 20, 0}));
    EXPECT_EQ(ComputeNs(Select(trace, {.ops = {Op::kAllReduce}, .steps = {{2, 2}}})),
              (Numbers{30, 0}));
  }
  const Trace last = Select(Steps(/*is_recorded=*/true), {.steps = {{2, 2}}});
  EXPECT_EQ(HoldsOf(last, last.ranks[0])[0].due_ns, 10) << "it would count as late";
}

TEST(Pacing, ARaggedStartTakesItsComputeWithIt) {
  std::vector<Call> calls(2, Collective(Op::kAllReduce, 8, 2));
  for (const int index : {0, 1}) {
    calls[index].sequence = index;
    calls[index].compute_ns = 10;
  }
  EXPECT_EQ(ComputeNs(PrepareToRun(TraceOf({calls, {calls[1]}})).trace), (Numbers{10, 0}));
}

TEST(Pacing, ComputeAroundADroppedCallStaysOnItsSideOfAWait) {
  std::vector<Call> calls = {Collective(Op::kAllReduce, 8, 1), Collective(Op::kBroadcast, 8, 1),
                             Collective(Op::kBroadcast, 8, 1), Collective(Op::kAllReduce, 8, 1)};
  calls[0].wait_after = 1;
  calls[1].compute_ns = 100;
  calls[1].overlap_ns = 20;
  calls[2].compute_ns = 3;
  EXPECT_EQ(ComputeNs(Select(TraceOf({calls}), {.ops = {Op::kAllReduce}})),
            (Numbers{-1, 120, 3, 0}));
}

TEST(Pacing, ComputeAfterTheLastCallThatIsKeptStays) {
  EXPECT_EQ(ComputeNs(Select(Steps(/*is_recorded=*/false), {.ops = {Op::kBroadcast}})),
            (Numbers{10, 0, 30, 0, 30, 20}));
}

TEST(Pacing, ASelectionSaysIfStartsKeepTheTimeOfWhatItLeftOut) {
  Trace trace = Steps(/*is_recorded=*/true);
  const Selection outer_steps{.steps = {{0, 0}, {2, 2}}};
  EXPECT_FALSE(Select(trace, outer_steps).coverage.partial_steps);
  for (CallTime& time : trace.ranks[0].times) time.duration_ns = {};
  EXPECT_TRUE(Select(trace, outer_steps).coverage.partial_steps);
  EXPECT_FALSE(Select(trace, {.steps = {{1, 2}}}).coverage.partial_steps);
}

TEST(Pacing, ALaunchsComputeCannotOverflow) {
  Call call = Collective(Op::kAllReduce, 8, 1);
  call.coalesced = 0;
  call.compute_ns = call.overlap_ns = kMaxDurationNs;
  EXPECT_EQ(ComputeNs(TraceOf({std::vector(3000, call)})), Numbers(2, kMaxDurationNs));
}

TEST(Pacing, ASelectionSaysIfItCutsAStep) {
  const Trace trace = Steps(/*is_recorded=*/false);
  EXPECT_TRUE(Select(trace, {.max_ops = 3}).coverage.partial_steps);
  EXPECT_FALSE(Select(trace, {.max_ops = 4}).coverage.partial_steps);
  EXPECT_FALSE(Select(trace, {.ops = {Op::kBroadcast}, .max_ops = 1}).coverage.partial_steps);
}

}  // namespace
}  // namespace commreplay
