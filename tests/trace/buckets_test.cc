#include "tests/support/harness.h"
#include "tests/trace/what_if_jobs.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

struct Ddp {
  int gradients_per_bucket = 1;
  bool shows_gradients = true;
  bool syncs_norms = false;
  int microbatches = 1;
  int steps = 1;
};

// 20 ms forwards, then four gradients of 1 MiB at 10 ms each, the loss, and 5 ms of update.
void AddStep(const Ddp& ddp, Script& script) {
  std::vector<int32_t> buckets;
  for (int microbatch = 1; microbatch <= ddp.microbatches; ++microbatch) {
    script.work.Compute(20 * kMs);
    for (int gradient = 1; gradient <= 4; ++gradient) {
      if (ddp.syncs_norms && gradient == 3) script.Block(64);
      script.work.Compute(10 * kMs);
      if (ddp.shows_gradients) script.work.FinishGradient(kMiB);
      if (microbatch < ddp.microbatches || gradient % ddp.gradients_per_bucket != 0) continue;
      buckets.push_back(script.Issue(ddp.gradients_per_bucket * kMiB));
    }
  }
  for (const int32_t bucket : buckets) script.Await(bucket);
  script.Block(4);
  script.work.Compute(5 * kMs);
}

Trace Job(const Ddp& ddp) {
  Script script;
  for (int step = 0; step < ddp.steps; ++step) {
    script.EnterStep(step);
    AddStep(ddp, script);
  }
  return JobOf({script, script});
}

TEST(Buckets, MergedOnesWaitForTheirLastGradientAndAreWaitedFor) {
  const Trace merged = Changed(Job({.steps = 2}), {.bucket_mb = 100.0});
  EXPECT_EQ(SizesOf(merged, 1), (Numbers{4 * kMiB, 4, 4 * kMiB, 4}));
  EXPECT_EQ(TimesMs(merged, 1), (Numbers{60, 64, 130, 134, 140}));
  EXPECT_EQ(merged.programs[0].calls[0].wait_after, 0);
  EXPECT_EQ(CountOfNotes(merged.notes, NoteId::kRebucketed), 2);
  EXPECT_EQ(merged.changes.settings.at("bucket-mb"), "100");
}

TEST(Buckets, SplittingGivesTheJobThatHadSuchBuckets) {
  const Trace split = Changed(Job({.gradients_per_bucket = 4}), {.bucket_mb = 1.0});
  const Trace recorded = PrepareToRun(Job({})).trace;
  EXPECT_EQ(split.programs, recorded.programs);
  EXPECT_EQ(TimesMs(split), (Numbers{30, 40, 50, 60, 60, 66}));
  EXPECT_EQ(CountOfNotes(split.notes, NoteId::kGradientsInterpolated), 0);
}

TEST(Buckets, ABucketClosesOnceItHasReachedTheCap) {
  const Trace recut = Changed(Job({.gradients_per_bucket = 2}), {.bucket_mb = 2.5});
  EXPECT_EQ(SizesOf(recut), (Numbers{3 * kMiB, kMiB, 4}));
  EXPECT_EQ(TimesMs(recut)[0], 50);
  const Trace same = Changed(Job({.gradients_per_bucket = 2}), {.bucket_mb = 1.5});
  EXPECT_EQ(CountOfNotes(same.notes, NoteId::kNothingToChange), 1);
}

TEST(Buckets, ATimelineOverrulesGuessedWaits) {
  Trace trace = Job({});
  for (Program& program : trace.programs) {
    for (Call& call : program.calls) call.wait_after = 0;
  }
  EXPECT_EQ(SizesOf(Changed(trace, {.bucket_mb = 100.0})), (Numbers{4 * kMiB, 4}));
}

TEST(Buckets, TheLastIsNoBlockingCall) {
  EXPECT_EQ(TimesMs(Changed(Job({}), {.overlap = {Op::kAllReduce}})),
            (Numbers{30, 40, 50, 60, 61, 66}));
}

TEST(Buckets, OnlyTheLastMicrobatchIsSent) {
  const Trace split =
      Changed(Job({.gradients_per_bucket = 4, .microbatches = 2}), {.bucket_mb = 2.0});
  EXPECT_EQ(TimesMs(split)[0], 100);
}

TEST(Buckets, BlockingCallsAmongThemStay) {
  EXPECT_EQ(SizesOf(Changed(Job({.syncs_norms = true}), {.bucket_mb = 100.0})),
            (Numbers{64, 4 * kMiB, 4}));
}

TEST(Buckets, WithoutGradientsMergingIsExactAndSplittingInterpolates) {
  const Trace merged = Changed(Job({.shows_gradients = false}), {.bucket_mb = 2.0});
  EXPECT_EQ(SizesOf(merged), (Numbers{2 * kMiB, 2 * kMiB, 4}));
  EXPECT_EQ(CountOfNotes(merged.notes, NoteId::kGradientsInterpolated), 0);
  for (const int gradients : {2, 4}) {
    const Trace split = Changed(Job({.gradients_per_bucket = gradients, .shows_gradients = false}),
                                {.bucket_mb = 1.0});
    EXPECT_EQ(TimesMs(split), (Numbers{30, 40, 50, 60, 60, 66}));
    EXPECT_EQ(CountOfNotes(split.notes, NoteId::kGradientsInterpolated), 1);
  }
}

TEST(Buckets, TheCapCountsGradientsBeforeAHookCompressesThem) {
  const Trace compressed = Changed(Job({}), {.casts = {{Op::kAllReduce, Dtype::kBfloat16}}});
  EXPECT_EQ(SizesOf(Changed(compressed, {.bucket_mb = 2.0})), (Numbers{kMiB, kMiB, 2}));
}

TEST(Buckets, ALateRankStaysAsLate) {
  Trace trace = Job({.gradients_per_bucket = 4});
  for (WorkGraph& graph : trace.work) graph.activities[CallActivities(graph)[0]].unseen_wait_ns = 9;
  const WorkGraph graph = Changed(trace, {.bucket_mb = 2.0}).work[0];
  EXPECT_EQ(graph.activities[CallActivities(graph)[0]].unseen_wait_ns, 0);
  EXPECT_EQ(graph.activities[CallActivities(graph)[1]].unseen_wait_ns, 9);
}

// As on a GPU, which copies the first bucket back while the second is in its queue.
TEST(Buckets, AWaitMovesBehindALaterCall) {
  Script script;
  const int32_t first = script.Issue(kMiB);
  script.calls.push_back(script.calls[first]);
  script.calls.back().sequence = 2;
  Trace trace = JobOf({script, script});
  for (WorkGraph& graph : trace.work) {
    const ActivityId kernel =
        AddActivity(graph, {.kind = WorkKind::kCompute, .duration_ns = 10 * kMs}, {});
    AddActivity(graph, {.kind = WorkKind::kCopy, .duration_ns = 5 * kMs},
                std::vector<Dependency>{{0}, {kernel}});
    AddActivity(graph, {.kind = WorkKind::kCall, .lane = 1, .duration_ns = kMs},
                std::vector<Dependency>{{0}, {kernel}});
  }
  EXPECT_EQ(TimesMs(Changed(trace, {.bucket_mb = 2.0})), (Numbers{10, 17}));
}

TEST(Buckets, ALossOnTheirStreamIsNone) {
  Script script;
  for (const int64_t bytes : {kMiB, kMiB, int64_t{4}}) script.Issue(bytes);
  EXPECT_EQ(SizesOf(Changed(JobOf({script, script}), {.bucket_mb = 9.0})), (Numbers{2 * kMiB, 4}));
}

TEST(Buckets, TensorParallelCallsAreNone) {
  Script script;
  for (int layer = 0; layer < 3; ++layer) {
    script.work.Compute(kMs);
    script.Block(kMiB);
  }
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         Changed(JobOf({script, script}), {.bucket_mb = 9.0});
                       }),
                       {"--bucket-mb", "record_shapes"}));
}

TEST(Buckets, NeighboursOnTheComputeStreamAreNone) {
  Script script;
  script.work.Compute(kMs);
  script.Issue(kMiB);
  script.Block(kMiB);
  script.work.Compute(kMs);
  Trace trace = JobOf({script, script});
  EXPECT_EQ(SizesOf(Changed(trace, {.bucket_mb = 9.0})), Numbers{2 * kMiB});
  for (WorkGraph& graph : trace.work) {
    for (Activity& activity : graph.activities) activity.lane = 0;
  }
  EXPECT_TRUE(Mentions(ErrorOf([&] { Changed(trace, {.bucket_mb = 9.0}); }), {"--bucket-mb"}));
}

TEST(Buckets, TheirGroupHoldsReplicas) {
  const Trace grown = Changed(Job({}), {.ranks = 6, .grow = kGrowReplicas});
  EXPECT_EQ(grown.groups[0].size, 6);
  EXPECT_EQ(grown.changes.growth.value().role, GroupRole::kData);
}

}  // namespace
}  // namespace commreplay
