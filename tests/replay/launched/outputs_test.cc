// A replay loses neither its own result nor an earlier one.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "tests/replay/launched/launcher.h"
#include "trace/base/descriptor.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

Launcher TwoRanks() {
  return {"mpi", OnAllRanks(2, std::vector(4, Collective(Op::kAllReduce, 64, 2)))};
}

TEST(ReplayOutputs, ARunWithoutAPassLeavesTheEarlierResult) {
  for (const char* fault : {"STAND_IN_UNREACHABLE_RANK=1", "STAND_IN_FAILING_RANK=1"}) {
    Launcher launcher = TwoRanks();
    launcher.environment = {fault};
    const std::string path = launcher.folder().Write("earlier.json", "earlier");
    const Outcome outcome = launcher.Run({"--warmup", "10", "--format", "json", "-o", path});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(ContentsOf(path), "earlier");
    EXPECT_TRUE(Mentions(outcome.out, {"\"failed\""}));
  }
}

TEST(ReplayOutputs, WhatWouldStopTheReportIsFoundBeforeTheFirstCall) {
  const Launcher launcher = TwoRanks();
  const std::string trace = launcher.folder().PathOf("trace.ctrace");
  for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--format", "html", "--table", "calls", "--passes", "30000"}, "200,000 rows"},
           {{"--format", "json", "-o", "/dev/full"}, "No space"},
           {{"--timeline", "/dev/full"}, "No space"},
           {{"--timeline", trace}, "overwrite"}}) {
    const Outcome outcome = launcher.Run(flags);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(Mentions(outcome.err, {cause}));
    EXPECT_TRUE(launcher.LogLines(0, "launch").empty());
  }
}

TEST(ReplayOutputs, ARunOutlivesTheFolderOfItsCheckpoints) {
  const Launcher launcher = TwoRanks();
  const TempFolder& folder = launcher.folder();
  const std::string timeline = folder.PathOf("timeline.json");
  const std::string result = folder.PathOf("out/result.json");
  const std::string log = folder.Write("stderr", "");
  std::filesystem::create_directory(folder.PathOf("out"));
  Launcher logged = TwoRanks();
  logged.before_launcher = {"sh", "-c", R"(exec "$@" 2> "$0")", log};
  std::future<Outcome> job = std::async(std::launch::async, [&] {
    return logged.Run(
        {"--passes", "1000000", "--format", "json", "-o", result, "--timeline", timeline});
  });
  ASSERT_TRUE(RunsUntil(job, [&] { return std::filesystem::exists(result); }));
  std::filesystem::rename(folder.PathOf("out"), folder.PathOf("gone"));
  ASSERT_TRUE(RunsUntil(job, [&] { return Contains(ContentsOf(log), "the run goes on"); }));
  logged.Signal(1, SIGTERM);
  EXPECT_TRUE(Mentions(job.get().out, {"\"interrupted\""}));
  EXPECT_TRUE(std::filesystem::exists(timeline));
}

TEST(ReplayOutputs, PassesShowOnTheLaunchersTerminal) {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  ASSERT_TRUE(terminal.is_open() && unlockpt(terminal.get()) == 0);
  Launcher launcher = TwoRanks();
  launcher.before_launcher = {"sh", "-c", R"(exec "$@" 2> "$0")", ptsname(terminal.get())};
  std::future<Outcome> job = launcher.StartEndless();
  std::string shown;
  ASSERT_TRUE(RunsUntil(job, [&] {
    std::array<char, 256> bytes{};
    const ssize_t count = read(terminal.get(), bytes.data(), bytes.size());
    if (count > 0) shown.append(bytes.data(), count);
    return Contains(shown, "replaying [");
  }));
  launcher.Signal(1, SIGTERM);
  EXPECT_EQ(job.get().status, 1);
}

TEST(ReplayOutputs, ADryRunOnSomeRanksIsRefused) {
  const Words dry_run = {"--dry-run", "--system", "h100-sxm"};
  for (const bool leader_is_dry : {true, false}) {
    Launcher launcher = TwoRanks();
    launcher.ranks = 1;
    launcher.launcher_flags = launcher.RankCommand(leader_is_dry ? dry_run : Words());
    launcher.launcher_flags.insert(launcher.launcher_flags.begin(), {"-n", "1"});
    launcher.launcher_flags.emplace_back(":");
    const Outcome outcome = launcher.Run(leader_is_dry ? Words() : dry_run);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(Mentions(outcome.err, {"differ from rank 0's"}));
  }
  EXPECT_EQ(TwoRanks().Succeed(dry_run).source(), "simulated");
}

}  // namespace
}  // namespace commreplay
