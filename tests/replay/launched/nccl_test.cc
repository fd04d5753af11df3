// What only the nccl back end has, against the stand-in.

#include <algorithm>
#include <filesystem>
#include <set>

#include "tests/replay/launched/spans.h"
#include "tests/support/paths.h"
#include "tests/support/random_trace.h"
#include "tests/support/stated_work.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

TEST(Nccl, LaunchesBehindTheGateWithoutWaitingAndRotatesBuffers) {
  constexpr size_t kCalls = 100;
  const Launcher launcher("nccl", OnAllRanks(2, std::vector(kCalls, AllReduce(8))));
  // On a busy machine the watchdog may open the gate, so this waits for a run in which it did not.
  for (int run = 1; CountOfNotes(launcher.Succeed({"--passes", "1"}), NoteId::kHostStalled) > 0;
       ++run) {
    ASSERT_LT(run, 20) << "the host stalls in every run";
  }
  const Words log = launcher.LogLines(0, "");
  const auto first =
      std::ranges::find_if(log, [](auto& line) { return Contains(line, "held=true"); });
  ASSERT_GE(log.end() - first, kCalls);
  std::set<std::string> lines;
  for (const std::string& line : std::span(first, kCalls)) {
    EXPECT_TRUE(Mentions(line, {"launch all_reduce", "held=true"}));
    lines.insert(line);
  }
  EXPECT_EQ(lines.size(), kCalls) << "a buffer was used twice";
}

TEST(Nccl, OpensTheGateForAHostThatIsStuckBehindIt) {
  Launcher launcher("nccl", OnAllRanks(2, std::vector(20, AllReduce(8))));
  launcher.environment = {"STAND_IN_QUEUE_TASKS=10"};
  EXPECT_EQ(CountOfNotes(launcher.Succeed({"--passes", "1"}), NoteId::kHostStalled), 2);
}

TEST(Nccl, DoesNotChargeACallForItsPlaceInTheLaunchOrder) {
  // Rank 0's third call has a stream to itself, but NCCL starts it after the second.
  const Call pending = With(AllReduce(64, 1), &Call::wait_after, 2);
  const Trace trace =
      WithCompute(TraceOf({{pending, With(pending, &Call::wait_after, 1), AllReduce(64, 2)},
                           {AllReduce(64, 1), AllReduce(64, 1)},
                           {AllReduce(64, 2)}},
                          {{{0, 1}, {2}}, {{0, 2}, {1}}}),
                  {{0, kHoldNs}}, 1);
  const std::vector<Span> spans =
      SpansOfRank0(Launcher("nccl", trace), {"--mode", "paced", "--warmup", "0"});
  ASSERT_EQ(spans.size(), 3);
  EXPECT_GE(spans[2].start_us + 1, spans[0].end_us);
}

TEST(Nccl, StaysAheadOfTheDeviceByALimitedNumberOfCalls) {
  const Launcher launcher("nccl", OnAllRanks(2, std::vector(600, AllReduce(8))));
  launcher.Succeed({"--passes", "1", "--warmup", "0", "--no-call-timing"});
  const Words log = launcher.LogLines(0, "");
  const auto first_launch =
      std::ranges::find_if(log, [](auto& line) { return line.starts_with("launch"); });
  EXPECT_LT(std::find(first_launch, log.end(), "query") - first_launch, 400);
  EXPECT_EQ(launcher.LogLines(0, "launch").size(), 600);
}

TEST(Nccl, ReplaysAGraph) {
  const Trace trace = RandomTrace(7, {.ranks = 3, .most_operations = 80});
  const Launcher launcher("nccl", trace);
  const Result result = launcher.Succeed({"--cuda-graph", "--warmup", "2", "--passes", "3"});
  EXPECT_EQ(launcher.LogLines(0, "launch_graph").size(), 1 + 3);
  EXPECT_GT(result.time_per_rank_us(), 0);
  EXPECT_EQ(result.environment().settings().count("cuda-graph"), 1);
  launcher.Succeed({"--cuda-graph", "--warmup", "2", "--no-call-timing"});
}

TEST(Nccl, MakesDoWithAnOldLibrary) {
  Trace trace = TwoGroupsAndALateRank(/*first_waits_after=*/1);
  for (Program& program : trace.programs) {
    for (Call& call : program.calls) call.dtype = Dtype::kFloat8E4m3;
  }
  Launcher launcher("nccl", trace);
  launcher.environment = {"STAND_IN_NCCL_VERSION=21805"};
  const Result result = launcher.Succeed({"--validate", "--mode", "paced", "--passes", "1"});
  EXPECT_EQ(CountOfNotes(result, NoteId::kStreamsSerialised), 1);
  EXPECT_EQ(CountOfNotes(result, NoteId::kReductionSubstituted, "sum of uint8"), 2);
  launcher.environment = {"STAND_IN_CUDA_VERSION=12020"};
  EXPECT_EQ(CountOfNotes(launcher.Succeed(), NoteId::kStreamsSerialised), 1);
}

TEST(Nccl, KeepsItsLogOutOfTheReport) {
  Launcher launcher("nccl", OnAllRanks(2, {AllReduce(8)}));
  launcher.environment = {"NCCL_DEBUG=WARN"};
  const Outcome outcome = launcher.Run({"--format", "json"});
  EXPECT_TRUE(Mentions(outcome.err, {"NCCL version"}));
  EXPECT_FALSE(Mentions(outcome.out, {"NCCL version"}));
  EXPECT_TRUE(outcome.out.starts_with("{"));
}

TEST(Nccl, SharesAGpuOnlyIfAsked) {
  Launcher launcher("nccl", OnAllRanks(2, {AllReduce(8)}));
  launcher.environment = {"STAND_IN_GPUS=1"};
  const Outcome refused = launcher.Run();
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(Mentions(refused.err, {"ranks 0 and 1", "--share-gpu"}));
  EXPECT_EQ(CountOfNotes(launcher.Succeed({"--share-gpu"}), NoteId::kGpuShared), 1);
}

TEST(Nccl, LoadsTheLibraryThatItIsGiven) {
  Launcher launcher("nccl", OnAllRanks(1, {AllReduce(8)}));
  const std::string library = launcher.folder().PathOf("chosen.so");
  std::filesystem::create_symlink(BuildPath("stand_in/libnccl.so.2"), library);
  launcher.environment = {"LD_DEBUG=files"};
  EXPECT_TRUE(Mentions(launcher.Run({"--nccl-library", library}).err, {"file=" + library}));
  EXPECT_EQ(launcher.SavedResult().status(), "ok");
}

TEST(Nccl, SaysWhatIsMissing) {
  Launcher launcher("nccl", OnAllRanks(1, {AllReduce(8)}));
  const Outcome no_nccl = launcher.Run({"--nccl-library", "/absent/libnccl.so.2"});
  EXPECT_EQ(no_nccl.status, 2);
  EXPECT_TRUE(Mentions(no_nccl.err, {"NCCL is missing", "/absent/libnccl.so.2"}));
  launcher.environment = {"STAND_IN_GPUS=0"};
  const Outcome no_gpu = launcher.Run();
  EXPECT_EQ(no_gpu.status, 2);
  EXPECT_TRUE(Mentions(no_gpu.err, {"no GPU", "--backend mpi"}));
}

}  // namespace
}  // namespace commreplay
