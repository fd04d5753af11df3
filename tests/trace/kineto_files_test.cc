// Merged profiles, and several captures of each rank.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

// Process ids are JSON. All ranks use the same correlations, as real ones do.
std::string CallEvents(std::string_view host, std::string_view gpu, int start, int duration,
                       std::string_view more_args = {}) {
  return fmt::format(
      R"({{"ph": "X", "cat": "cpu_op", "name": "record_param_comms", "pid": {0}, "tid": 1, )"
      R"("ts": {2}, "dur": 50, "args": {{"Collective name": "allreduce", "dtype": "Float", {6})"
      R"("In msg nelems": 8, "Process Group Name": "0", "Process Group Ranks": "[0, 1]"}}}},)"
      R"({{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": {0}, "tid": 1, )"
      R"("ts": {3}, "dur": 2, "args": {{"correlation": {2}}}}},)"
      R"({{"ph": "X", "cat": "kernel", "name": "ncclDevKernel_Generic", "pid": {1}, "tid": 7, )"
      R"("ts": {4}, "dur": {5}, "args": {{"correlation": {2}, "stream": 7}}}})",
      host, gpu, start, start + 10, start + 100, duration, more_args);
}

std::string Merged(const std::vector<std::string>& events) {
  return fmt::format(R"({{"traceEvents": [{}]}})", Join(events, ","));
}

std::string ProcessName(int process, std::string_view name) {
  return fmt::format(
      R"({{"ph": "M", "name": "process_name", "pid": {}, "args": {{"name": "{}"}}}})", process,
      name);
}

std::string SglangCall(std::string_view label, int start, int duration) {
  return CallEvents(fmt::format(R"("[{}] 42")", label), fmt::format(R"("[{}] 0")", label), start,
                    duration);
}

Numbers StartsUs(const Trace& trace, size_t rank_index) {
  Numbers starts;
  for (const CallTime& time : trace.ranks.at(rank_index).times) {
    starts.push_back(*time.start_ns / 1000);
  }
  return starts;
}

TEST(KinetoMerged, EveryWayOfMarkingRanksGivesEachItsOwnKernel) {
  const std::vector<std::vector<std::string>> files = {
      {SglangCall("TP01-DP01-EP01", 0, 11), SglangCall("TP00-DP00-EP00", 0, 10)},
      {SglangCall("TP00-PP00", 0, 10), SglangCall("TP00-PP01", 0, 11)},
      {CallEvents(R"("rank0_9")", R"("rank0_0")", 0, 10),
       CallEvents(R"("rank1_9")", R"("rank1_0")", 0, 11)},
      {CallEvents("90", "10", 0, 10), CallEvents("91", "11", 0, 11), ProcessName(90, "Rank 0"),
       ProcessName(10, "Rank 0 GPU"), ProcessName(91, "Rank 1"), ProcessName(11, "Rank 1 GPU")},
      {CallEvents("0", "0", 0, 10), CallEvents("1", "1", 0, 11)},
      {CallEvents("90", "0", 0, 11, R"("Rank": 1,)"),
       CallEvents("91", "0", 0, 10, R"("Rank": 0,)")}};
  for (const std::vector<std::string>& events : files) {
    SCOPED_TRACE(events.front());
    const Trace trace = ReadFiles({{"merged.json", Merged(events)}});
    ASSERT_EQ(trace.ranks.size(), 2);
    EXPECT_EQ(DurationsUs(trace), Numbers{10});
    EXPECT_EQ(trace.ranks[1].times.at(0).duration_ns, 11'000);
  }
}

TEST(KinetoMerged, RanksThatCannotBeToldApartAreRefusedUnlessTheirOwnFilesAreThere) {
  const std::vector<std::vector<std::string>> files = {
      {CallEvents("90", "0", 0, 10), CallEvents("91", "1", 0, 11)},
      {SglangCall("TP00-DP00", 0, 10), SglangCall("TP00-DP01", 0, 11)},
      {CallEvents("9", "0", 0, 10, R"("Rank": 0,)"), CallEvents("9", "0", 70, 9, R"("Rank": 1,)")}};
  for (const std::vector<std::string>& events : files) {
    const NamedContents merged{"m.json", Merged(events)};
    EXPECT_TRUE(Mentions(ErrorOf([&] { ReadFiles({merged}); }), {"m.json", "merged"}));
    const Trace trace =
        ReadFiles({merged, {"a.json", ProfileWriter().Call("allreduce", 0).Text()}});
    EXPECT_EQ(CountCalls(trace), 1);
    EXPECT_EQ(trace.notes.Count(NoteId::kMergedCopiesLeftOut), 1);
  }
}

TEST(KinetoMerged, ItGivesOnlyTheRanksThatHaveNoFileOfTheirOwn) {
  const Trace trace =
      ReadFiles({{"merged.json", Merged({SglangCall("TP00", 0, 5), SglangCall("TP01", 0, 6)})},
                 {"1-TP-0.json", ProfileWriter().Call("allreduce", 0).Text()}});
  EXPECT_EQ(CountCalls(trace), 2);
  EXPECT_EQ(DurationsUs(trace), Numbers{10});
  EXPECT_EQ(trace.notes.Count(NoteId::kMergedCopiesLeftOut), 1);
}

TEST(KinetoMerged, CapturesInOneFileLoseTheirPause) {
  const auto span = [](int start) {
    return fmt::format(R"json({{"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", )json"
                       R"("pid": "[TP00] Spans", "ts": {}, "dur": 500}})",
                       start);
  };
  const Trace trace =
      ReadFiles({{"m.json", Merged({SglangCall("TP00", 0, 10), span(0),
                                    SglangCall("TP00", 90'000, 10), span(90'000)})}});
  EXPECT_EQ(StartsUs(trace, 0), (Numbers{100, 210}));
}

// A step of 1 ms, with a call whose kernel starts 300 us into it.
NamedContents Capture(int rank, int step, double start) {
  return {fmt::format("box_{}.{}.json", rank, 1e9 - start),
          ProfileWriter(rank, 2)
              .Annotation(fmt::format("ProfilerStep#{}", step), start, 1000)
              .Call("allreduce", start + 200)
              .Text()};
}

TEST(KinetoCaptures, TheyAreReadInOrderWithoutThePausesAndRanksStayAligned) {
  const Trace trace = ReadFiles({Capture(0, 5, 0), Capture(0, 15, 50'000), Capture(0, 25, 90'000),
                                 Capture(1, 5, 7), Capture(1, 15, 50'020), Capture(1, 25, 90'020)});
  EXPECT_EQ(Each(trace, &Call::step), (Numbers{5, 15, 25}));
  EXPECT_EQ(StartsUs(trace, 0), (Numbers{300, 1300, 2300}));
  EXPECT_EQ(StartsUs(trace, 1), (Numbers{307, 1320, 2320}));
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 3);
  EXPECT_EQ(trace.notes.Count(NoteId::kCapturesJoined), 6);
}

TEST(KinetoCaptures, StepsThatCountFromTheStartAgainStayApart) {
  const Trace trace = ReadFiles({Capture(0, 2, 0), Capture(0, 2, 50'000)});
  EXPECT_EQ(Each(trace, &Call::step), (Numbers{2, 3}));
  EXPECT_EQ(BlocksOf(trace, 1), "ProfilerStep#3");
}

TEST(KinetoCaptures, OneThatARankLacksIsLeftOut) {
  const Trace trace = ReadFiles({Capture(0, 5, 0), Capture(0, 15, 50'000), Capture(1, 15, 50'020)});
  EXPECT_EQ(Each(trace, &Call::step), Numbers{15});
  EXPECT_EQ(trace.notes.Count(NoteId::kCapturesLeftOut), 1);
}

TEST(KinetoCaptures, FilesThatOverlapInTimeAreNoCaptures) {
  EXPECT_TRUE(Mentions(ErrorOf([] {
                         ReadFiles({Capture(0, 5, 0), Capture(0, 5, 10)});
                       }),
                       {"both rank 0"}));
}

}  // namespace
}  // namespace commreplay
