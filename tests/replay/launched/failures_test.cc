// No failure may leave a job hanging, or pass for a success.

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "tests/replay/launched/launcher.h"
#include "tests/support/stated_work.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

Trace AllReduces(int32_t ranks, int64_t bytes = 64) {
  return OnAllRanks(ranks, std::vector(4, Collective(Op::kAllReduce, bytes, ranks)));
}

// Rank 1 spends nearly all of a pass before its call, and so rank 0 inside its own.
Trace WaitingForRank1(int64_t compute_ns = 50'000'000) {
  const Call call = Collective(Op::kAllReduce, 64, 2);
  return WithCompute(TraceOf({{call}, {call}}), {{0, compute_ns}}, 1);
}

// For the end of a Launcher's environment: runs a shell's command before rank 1 starts.
Words OnRank1(std::string_view command) {
  return {
      "sh", "-c",
      fmt::format(R"(if [ "${{PMI_RANK:-${{PMIX_RANK:-$RANK}}}}" = 1 ]; then {}; fi; exec "$@")",
                  command),
      "sh"};
}

TEST_P(Backends, CatchesWrongData) {
  Launcher launcher = For(AllReduces(2));
  launcher.environment = {"STAND_IN_CORRUPT_RANK=1"};
  const Outcome outcome = launcher.Run({"--validate"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"wrong data on rank", "call 0 (all_reduce", "element 15"}));
  EXPECT_EQ(launcher.SavedResult().status(), "wrong data");
}

TEST_P(Backends, EndsAJobWithAFrozenRank) {
  const Launcher launcher = For(WaitingForRank1());
  std::future<Outcome> job = launcher.StartEndless({"--mode", "paced", "--timeout", "2"});
  launcher.Signal(1, SIGSTOP);
  const Outcome outcome = job.get();
  EXPECT_EQ(outcome.status, UnderMpiexec() ? 1 : 128 + SIGKILL);
  EXPECT_TRUE(Mentions(outcome.err, {"timed out", "rank 1: no answer", "rank 0: ", "timed pass"}));
  const Result result = launcher.SavedResult();
  EXPECT_EQ(result.status(), "timed out");
  EXPECT_GT(result.passes(), 0);
  EXPECT_EQ(launcher.LogLines(0, "abort").size(), OnNccl() ? 1 : 0);
}

TEST_P(Backends, EndsAJobWithAFrozenRank0) {
  const Launcher launcher = For(WaitingForRank1());
  std::future<Outcome> job = launcher.StartEndless({"--mode", "paced", "--timeout", "2"});
  launcher.Signal(0, SIGSTOP);
  const Outcome outcome = job.get();
  EXPECT_EQ(outcome.status, UnderMpiexec() ? 1 : 128 + SIGKILL);
  EXPECT_TRUE(Mentions(outcome.err, {"timed out", "rank 0: no answer", "rank 1: "}));
  // Open MPI's launcher wakes a rank and sends it SIGTERM before it kills it, so rank 0 may report.
  const std::string status = launcher.SavedResult().status();
  const bool has_reported = status == "timed out" || status == "interrupted";
  EXPECT_TRUE(status == "killed" || (has_reported && UnderMpiexec() && !Launcher::IsMpich()))
      << status;
}

TEST_P(Backends, NamesAKilledRank) {
  if (UnderMpiexec() && !Launcher::IsMpich()) {
    GTEST_SKIP() << "other launchers may end the job before it can report";
  }
  for (const int32_t victim : {1, 0}) {
    const Launcher launcher = For(WaitingForRank1());
    std::future<Outcome> job = launcher.StartEndless({"--mode", "paced"});
    launcher.Signal(victim, SIGKILL);
    const Outcome outcome = job.get();
    EXPECT_NE(outcome.status, 0);
    const Result result = launcher.SavedResult();
    EXPECT_GT(result.passes(), 0);
    EXPECT_EQ(result.status(), victim == 0 ? "killed" : "lost rank");
    EXPECT_TRUE(Mentions(outcome.err, {fmt::format("rank {} died", victim)}));
    if (victim != 0) {
      EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
    }
  }
}

TEST_P(Backends, StopsOnASignalToAnyRank) {
  for (const auto& [rank, signal] : {std::pair{0, SIGINT}, {1, SIGTERM}}) {
    const Launcher launcher = For(WaitingForRank1());
    std::future<Outcome> job = launcher.StartEndless({"--mode", "paced"});
    launcher.Signal(rank, signal);
    const Outcome outcome = job.get();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(Mentions(outcome.err, {fmt::format("rank {} was sent SIG", rank)}));
    EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
    EXPECT_EQ(launcher.SavedResult().status(), "interrupted");
    EXPECT_GT(launcher.SavedResult().passes(), 0);
  }
}

TEST_P(Backends, ReportsAnErrorOfTheLibraryWithThePassesBeforeIt) {
  Launcher launcher = For(AllReduces(2));
  launcher.environment = {"STAND_IN_FAILING_RANK=1"};
  const Outcome outcome = launcher.Run({"--passes", "10"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 1 failed", OnNccl() ? "network error" : "MPI",
                                     "timed pass 4, call ", "(all_reduce of 64 B) on group"}));
  EXPECT_EQ(launcher.SavedResult().status(), "failed");
  EXPECT_EQ(launcher.SavedResult().passes(), 3);
  EXPECT_EQ(launcher.LogLines(1, "abort").size(), OnNccl() ? 1 : 0);
}

TEST_P(Backends, WaitsPastTheTimeoutForARankThatIsGettingOn) {
  const Result result =
      For(WaitingForRank1(3'000'000'000))
          .Succeed({"--mode", "paced", "--timeout", "2", "--warmup", "0", "--passes", "1"});
  EXPECT_GT(result.total_time_us(), 2e6);
}

TEST_P(Backends, SaysWhichCallARankIsInAndWhichRankComputes) {
  const std::vector<Call> calls = {Collective(Op::kAllReduce, 8, 2),
                                   Collective(Op::kAllReduce, 64, 2)};
  const Launcher launcher = For(WithCompute(TraceOf({calls, calls}), {{1, 50'000'000'000}}, 1));
  // Nothing shows when rank 1 has seen call 0 end, so a signal that came sooner is sent again.
  std::string message;
  do {
    std::filesystem::remove(launcher.folder().PathOf("run/log.0"));
    std::future<Outcome> job = std::async(std::launch::async, [&] {
      return launcher.Run({"--mode", "paced"});
    });
    ASSERT_TRUE(RunsUntil(job, [&] { return launcher.LogLines(0, "launch").size() >= 2; }));
    launcher.Signal(1, SIGTERM);  // ThreadSanitizer holds back a signal to a rank inside MPI.
    message = job.get().err;
  } while (Contains(message, "rank 1: in warm-up pass 1, call 0"));
  EXPECT_TRUE(Mentions(
      message, {"rank 0: in warm-up pass 1, call 1 (all_reduce of 64 B) on group \"0\" (ranks 0-1)",
                "rank 1: in warm-up pass 1, standing still for compute at call 1"}));
}

TEST_P(Backends, RefusesToWaitForARankOnAnotherClock) {
  Trace trace = AllReduces(2);
  trace.ranks[0].times.assign(4, {0});
  trace.ranks[1].times.assign(4, {500'000'000'000});  // Too near for the clocks to be aligned.
  const Outcome outcome = For(trace).Run({"--mode", "paced"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 1 on ", "call 0", "500 s", "one clock"}));
}

TEST_P(Backends, WritesAResultForAFailureWhileItStarts) {
  if (!UnderMpiexec()) GTEST_SKIP() << "the fault is put into MPI";
  Launcher launcher = For(AllReduces(2));
  launcher.environment = {"STAND_IN_UNREACHABLE_RANK=1"};
  const Outcome outcome = launcher.Run();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 0 failed", "starting up"}));
  const Result result = launcher.SavedResult();
  EXPECT_EQ(result.status(), "failed");
  EXPECT_EQ(result.world_size(), 2);
  EXPECT_EQ(result.passes(), 0);
  EXPECT_FALSE(result.has_fingerprint());
}

TEST_P(Backends, RefusesRanksWithDifferentFlags) {
  Launcher launcher = For(AllReduces(2));
  launcher.environment = OnRank1(R"(set -- "$@" --mode paced)");
  const Outcome outcome = launcher.Run();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 1 on ", "differ from rank 0's"}));
  EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
}

TEST_P(Backends, RefusesATraceThatDoesNotFit) {
  const Launcher launcher = For(AllReduces(2, int64_t{1} << 42));
  const Outcome outcome = launcher.Run();
  EXPECT_EQ(outcome.status, 2);
  // Four calls need the room of one. An MPI with 32-bit counts refuses sooner.
  if (OnNccl() || Launcher::IsMpich()) {
    EXPECT_TRUE(Mentions(outcome.err, {OnNccl() ? "need 8.00 TiB" : "need 16.0 TiB", "is free"}));
  }
  EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
  EXPECT_TRUE(launcher.LogLines(0, "launch").empty());
}

TEST_P(Backends, EndsAllRanksWithOneMessageForBadInput) {
  Launcher launcher = For(AllReduces(3));
  launcher.ranks = 2;
  const auto expect_refusal = [&](const Words& flags, int status, std::string_view cause) {
    const Outcome outcome = launcher.Run(flags);
    EXPECT_EQ(outcome.status, status);
    EXPECT_TRUE(Mentions(outcome.err, {cause}));
    EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
  };
  expect_refusal({}, 2, "the trace has 3 ranks");
  expect_refusal({"--no-such-flag"}, 2, "--no-such-flag");
  expect_refusal({"--coalesce"}, 2, "needs --colls-per-batch");
  launcher.folder().Write("deadlock/0.json", R"([{"comms":"recv","src_rank":1,"dst_rank":0,
      "in_msg_size":1,"out_msg_size":1,"dtype":"int","world_size":2}, {"comms":"barrier"},
      {"comms":"send","src_rank":1,"dst_rank":0,"in_msg_size":1,"out_msg_size":1,"dtype":"int"}])");
  launcher.folder().Write("deadlock/1.json",
                          ContentsOf(launcher.folder().PathOf("deadlock/0.json")));
  expect_refusal({"--trace-path", launcher.folder().PathOf("deadlock")}, 1, "eadlock");
}

TEST(Nccl, NamesTheOneRankThatHasNoGpu) {
  Launcher launcher("nccl", AllReduces(2));
  launcher.environment = OnRank1("export STAND_IN_GPUS=0");
  const Outcome outcome = launcher.Run();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 1 on ", "no GPU"}));
  EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
}

}  // namespace
}  // namespace commreplay
