// What becomes of a rank's work when its calls are selected, reordered, copied or stored.

#include "trace/work_edit.h"

#include <array>
#include <string>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/compute/play.h"
#include "trace/compute/recorded.h"
#include "trace/compute/steps.h"
#include "trace/edit.h"
#include "trace/fill/schedule.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"
#include "trace/transform/fit.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

using Numbers = std::vector<int64_t>;

// Three steps of 10 ns of compute, a broadcast, 20 ns more and an all_reduce.
Trace Steps(bool is_recorded) {
  std::vector<Call> calls;
  std::vector<CallTime> times;
  std::vector<StatedCompute> stated;
  int64_t now_ns = 0;
  for (int32_t index = 0; index < 6; ++index) {
    calls.push_back(Collective(index % 2 ? Op::kAllReduce : Op::kBroadcast, 8, 1));
    calls.back().step = index / 2;
    const int64_t compute_ns = index % 2 ? 20 : 10;
    if (!is_recorded || index == 0) stated.push_back({index, compute_ns});
    times.push_back({now_ns + compute_ns, 1000});
    now_ns += compute_ns + 1000;
  }
  Trace trace = TraceOf({calls});
  if (is_recorded) {
    trace.clock = Clock::kHost;
    trace.ranks[0].times = times;
  }
  return WithCompute(trace, stated);
}

TEST(KeptWork, AnOpThatIsLeftOutLeavesItsComputeButNotItsLatency) {
  for (const bool is_recorded : {true, false}) {
    EXPECT_EQ(ReadyTimesNs(Select(Steps(is_recorded), {.ops = {Op::kAllReduce}})),
              (Numbers{30, 60, 90, 90}));
    EXPECT_EQ(ReadyTimesNs(Select(Steps(is_recorded), {.ops = {Op::kBroadcast}})),
              (Numbers{10, 40, 70, 90}));
  }
}

TEST(KeptWork, AStepThatIsLeftOutTakesItsComputeWithIt) {
  for (const bool is_recorded : {true, false}) {
    const Trace trace = Steps(is_recorded);
    EXPECT_EQ(ReadyTimesNs(Select(trace, {.steps = {{0, 0}, {2, 2}}}), 100),
              (Numbers{10, 130, 240, 360, 460}));
    EXPECT_EQ(ReadyTimesNs(Select(trace, {.ops = {Op::kAllReduce}, .steps = {{2, 2}}})),
              (Numbers{30, 30}));
  }
  EXPECT_EQ(Select(Steps(/*is_recorded=*/true), {.steps = {{2, 2}}}).ranks[0].work_origin_ns, 4060);
}

TEST(KeptWork, StartsWithoutDurationsLoseTheTimeOfWhatIsCut) {
  std::vector<Call> calls(4, Collective(Op::kAllReduce, 8, 1));
  for (int32_t step = 0; step < 4; ++step) calls[step].step = step;
  Trace trace = TraceOf({calls});
  trace.ranks[0].times = {{0}, {100}, {1100}, {1300}};
  EXPECT_EQ(ReadyTimesNs(Select(trace, {.steps = {{0, 1}, {3, 3}}})), (Numbers{0, 100, 300, 300}));
}

TEST(KeptWork, ARaggedStartTakesItsComputeWithIt) {
  std::vector<Call> calls(2, Collective(Op::kAllReduce, 8, 2));
  for (const int index : {0, 1}) calls[index].sequence = index;
  const Trace trace = WithCompute(TraceOf({calls, {calls[1]}}), {{0, 7}, {1, 10}}, 0);
  EXPECT_EQ(ReadyTimesNs(PrepareToRun(trace).trace), (Numbers{10, 10}));
}

TEST(KeptWork, ComputeAroundADroppedCallStaysOnItsSideOfAWait) {
  std::vector<Call> calls = {Collective(Op::kAllReduce, 8, 1), Collective(Op::kBroadcast, 8, 1),
                             Collective(Op::kBroadcast, 8, 1), Collective(Op::kAllReduce, 8, 1)};
  calls[0].wait_after = 1;
  const Trace trace = Select(WithCompute(TraceOf({calls}), {{1, 100}, Overlap(1, 20), {2, 3}}),
                             {.ops = {Op::kAllReduce}});
  EXPECT_EQ(ReadyTimesNs(trace, 50), (Numbers{0, 123, 173}));
  EXPECT_EQ(ReadyTimesNs(trace, 500), (Numbers{0, 503, 1003}));
}

TEST(KeptWork, ALaunchsComputeCannotOverflow) {
  Call call = Collective(Op::kAllReduce, 8, 1);
  call.coalesced = 0;
  std::vector<StatedCompute> stated;
  for (int32_t index = 0; index < 3000; ++index) stated.push_back({index, kMaxDurationNs});
  EXPECT_EQ(ReadyTimesNs(WithCompute(TraceOf({std::vector(3000, call)}), stated)).back(),
            kMaxDurationNs);
}

TEST(KeptWork, ASelectionSaysIfItCutsAStep) {
  const Trace trace = Steps(/*is_recorded=*/false);
  const Trace cut = Select(trace, {.max_ops = 3});
  EXPECT_TRUE(cut.coverage.partial_steps);
  EXPECT_EQ(cut.work[0].activities.front().step, 0);
  EXPECT_FALSE(cut.work[0].activities.back().step);
  EXPECT_FALSE(Select(trace, {.max_ops = 4}).coverage.partial_steps);
  EXPECT_FALSE(Select(trace, {.ops = {Op::kBroadcast}, .max_ops = 1}).coverage.partial_steps);
}

TEST(KeptWork, QueueingThatCannotBeToldFromComputeIsNoted) {
  std::vector<Call> calls(2, Collective(Op::kAllReduce, 8, 1));
  calls[0].wait_after = 1;
  Trace trace = TraceOf({calls});
  trace.clock = Clock::kDevice;
  trace.ranks[0].times = {{0, 5'000'000}, {5'010'000, 1000}};
  const auto count_queued = [](Trace paced) {
    InferMissingWork(paced);
    Notes notes;
    CautionOnPacing(paced, notes);
    return CountOfNotes(notes, NoteId::kQueueingCountsAsCompute);
  };
  EXPECT_EQ(count_queued(trace), 1);
  EXPECT_EQ(count_queued(FitToRanks(trace, 2)), 2);
  EXPECT_EQ(count_queued(WithCompute(trace, {{1, 1'000'000}})), 0);
}

constexpr int64_t kMs = 1'000'000;

// Rank 0 of two, in five steps of 100 + N ms on the GPU. Its host takes 30 ms a step, and so gets
// further and further ahead. Step 3 makes no call, and the others two of 10 ms, between kernels.
Trace GpuSteps() {
  Trace trace = TraceOf({{}, {}});
  RecordedWork work(WorkSource::kGpuProfile);
  const BlockId blocks[] = {trace.blocks.Enter(kNoBlock, "forward"),
                            trace.blocks.Enter(kNoBlock, "backward")};
  trace.ranks.pop_back();
  Maybe<int32_t> last_on_host;
  Maybe<int32_t> last_on_gpu;
  const auto follow = [&](Maybe<int32_t>& last, int32_t node) {
    if (last) work.Order(*last, node);
    last = node;
  };
  int64_t now_ns = 30 * kMs;
  for (int32_t step = 0; step < 5; ++step) {
    follow(last_on_host, work.Add({.step = step, .duration_ns = 30 * kMs}, step * 30 * kMs));
    const auto kernel = [&](int64_t ms) {
      const Activity activity{.kind = WorkKind::kCompute,
                              .lane = work.Lane("stream"),
                              .label = work.Label("gemm"),
                              .step = step,
                              .duration_ns = ms * kMs};
      follow(last_on_gpu, work.Add(activity, now_ns));
      work.Order(*last_on_host, *last_on_gpu);
      now_ns += ms * kMs;
    };
    kernel(step == 3 ? 70 : 50);
    work.AddGradient(*last_on_gpu, 8);
    for (size_t index = 0; index < 2 && step != 3; ++index) {
      Call& call = trace.programs[0].calls.emplace_back(
          Collective(index == 0 ? Op::kAllGather : Op::kAllReduce, 8, 2));
      call.step = step;
      call.block = blocks[index];
      trace.ranks[0].times.push_back({now_ns, 10 * kMs});
      follow(last_on_gpu, work.AddCall({.lane = work.Lane("stream"), .step = step},
                                       trace.ranks[0].times.back(), false));
      now_ns += 10 * kMs;
    }
    kernel(30 + step);
  }
  trace.clock = Clock::kDevice;
  trace.work = {std::move(work).Finish().graph};
  trace.ranks[0].work = 0;
  trace.ranks[0].work_origin_ns = 0;
  return trace;
}

std::vector<StepTime> StepsOf(const Trace& trace) {
  Validate(trace);
  const WorkGraph& graph = trace.work[*trace.ranks[0].work];
  return DeviceSteps(graph, PlayWork(graph, *trace.ranks[0].work_origin_ns));
}

TEST(KeptWork, AProfilesStepAloneIsAsItWasRecorded) {
  const std::vector<StepTime> all = StepsOf(GpuSteps());
  for (const int32_t step : {0, 1, 2, 4}) {
    const Trace alone = Select(GpuSteps(), {.steps = {{step, step}}});
    EXPECT_EQ(StepsOf(alone), std::vector{all[step]});
    EXPECT_EQ(alone.work[0].gradients.size(), 1);
  }
}

TEST(KeptWork, AProfilesStepsFollowEachOtherWithOrWithoutCalls) {
  const std::vector<StepTime> apart = StepsOf(Select(GpuSteps(), {.steps = {{1, 1}, {4, 4}}}));
  EXPECT_EQ(apart, (std::vector<StepTime>{{1, 130 * kMs, 231 * kMs}, {4, 231 * kMs, 335 * kMs}}));
  EXPECT_EQ(StepsOf(Select(GpuSteps(), {.steps = {{2, 3}}})).size(), 2);
}

TEST(KeptWork, AProfilesCallThatIsLeftOutKeepsItsTime) {
  EXPECT_EQ(StepsOf(Select(GpuSteps(), {.ops = {Op::kAllReduce}})), StepsOf(GpuSteps()));
  EXPECT_EQ(StepsOf(Select(GpuSteps(), {.blocks = {"forward"}})), StepsOf(GpuSteps()));
}

TEST(KeptWork, FilledAndFittedRanksShareTheirOriginalsGraph) {
  const Trace trace = GpuSteps();
  for (const Trace& grown : {PrepareToRun(trace).trace, FitToRanks(trace, 8)}) {
    EXPECT_EQ(grown.work, trace.work);
    EXPECT_EQ(grown.ranks.back().work, 0);
    EXPECT_EQ(grown.ranks.back().work_origin_ns, 0);
  }
  EXPECT_TRUE(FitToRanks(TraceOf({{Collective(Op::kAllReduce, 8, 1)}}), 4).work.empty());
}

TEST(KeptWork, ACallThatOvertakesTakesItsComputeAlong) {
  std::vector<Call> calls(3, Collective(Op::kAllReduce, 8, 1));
  calls[0].wait_after = 1;
  Trace trace = WithCompute(TraceOf({calls}), {{0, 10}, {1, 20}, {2, 5}});
  RearrangeCalls(trace, 0, std::array{1, 0, 2});
  EXPECT_EQ(ReadyTimesNs(trace, 100), (Numbers{30, 10, 135, 235}));
  // The last call has overtaken two that it waited for.
  RearrangeCalls(trace, 0, std::array{2, 0, 1});
  EXPECT_EQ(ReadyTimesNs(trace, 100), (Numbers{35, 30, 10, 135}));
}

TEST(StoredWork, ComesBackFromBothForms) {
  Trace trace = PrepareToRun(GpuSteps()).trace;
  trace.work[0].gpu_model = "A100";
  EXPECT_TRUE(DecodeCtrace(EncodeCtrace(trace)) == trace);
  EXPECT_TRUE(DecodeCtraceJson(EncodeCtraceJson(trace)) == trace);
  EXPECT_TRUE(DecodeCtraceRank(EncodeCtrace(trace), 1).work.empty());

  trace.work[0].dependencies.back().on = 1000;
  EXPECT_TRUE(Mentions(ErrorOf([&] { DecodeCtrace(EncodeCtrace(trace)); }), {"earlier"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { DecodeCtraceJson(EncodeCtraceJson(trace)); }), {"earlier"}));
}

// Three blocking calls after 1, 2 and 4 ns of compute, with their lines picked anew. A number past
// theirs stands for `added`.
Numbers AfterEditing(const std::vector<size_t>& picks, const std::string& added = "") {
  const std::string text = EncodeCtraceJson(WithCompute(
      TraceOf({std::vector(3, Collective(Op::kAllReduce, 8, 1))}), {{0, 1}, {1, 2}, {2, 4}}));
  const size_t first = text.find('{', text.find("\"calls\": ["));
  std::vector<std::string> lines;
  size_t end = first;
  while (lines.size() < 3) {
    const size_t start = text.find('{', end);
    end = text.find('}', start) + 1;
    lines.push_back(text.substr(start, end - start));
  }
  std::vector<std::string> picked;
  picked.reserve(picks.size());
  for (const size_t pick : picks) picked.push_back(pick < 3 ? lines[pick] : added);
  return ReadyTimesNs(
      DecodeCtraceJson(text.substr(0, first) + Join(picked, ",") + text.substr(end)), 100);
}

TEST(StoredWork, LinesCanBeDeletedCopiedMovedAndAdded) {
  EXPECT_EQ(AfterEditing({0, 1, 2}), (Numbers{1, 103, 207, 307}));
  EXPECT_EQ(AfterEditing({0, 2}), (Numbers{1, 107, 207}));
  EXPECT_EQ(AfterEditing({0, 1, 1, 2}), (Numbers{1, 103, 203, 307, 407}));
  EXPECT_EQ(AfterEditing({2, 0, 1}), (Numbers{1, 101, 203, 307}));
  EXPECT_EQ(AfterEditing({0, 3, 1}, R"({"op": "barrier", "compute_ns": 30, "overlap_ns": 500})"),
            (Numbers{1, 131, 633, 737}));
}

}  // namespace
}  // namespace commreplay
