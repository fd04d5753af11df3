#include "tests/support/harness.h"
#include "trace/base/text.h"
#include "tune/runs/command_line.h"
#include "tune/runs/process.h"
#include "tune/runs/run_folder.h"
#include "tune/tried_values.h"

namespace commreplay::tune {
namespace {

TEST(TriedValues, TakeEscapedCommasAndRepeatedNames) {
  std::vector<std::string> values;
  for (const Option& option : ParseTriedValues(Words{R"(A=Ring\,Tree,x=y,)", R"(A=a\\,b\n,x=y)"})) {
    values.push_back(option.settings.at("A"));
  }
  EXPECT_EQ(values, (Words{"Ring,Tree", "x=y", "", R"(a\)", R"(b\n)"}));
  for (const char* bad : {"A", "=1", "1A=1", "A B=1", "nccl-library=x", "A=1\n2"}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { ParseTriedValues(Words{bad}); }), {"--try"})) << bad;
  }
}

TEST(Launcher, IsSplitAsAShellWouldButNeverExpanded) {
  EXPECT_EQ(SplitLauncher(R"( srun  -J "a \"b\"" --x='$y;'z\ w '' * )"),
            (Words{"srun", "-J", "a \"b\"", "--x=$y;z w", "", "*"}));
  for (const char* bad : {"", "mpiexec -n $N", "a | b", "a \"$b\"", "a 'b"}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { SplitLauncher(bad); }), {"--launcher"})) << bad;
  }
}

TEST(Launcher, StartsEachRankThroughEnv) {
  const ReplayRecipe recipe{{"/bin/torchrun", "--nnodes=2"}, "/c", {"--passes=2"}, "/old.so"};
  EXPECT_EQ(CommandFor(recipe, {{"A", "x y"}, {kLibrary, "/new.so"}}, {"t"}),
            (Words{"/bin/torchrun", "--nnodes=2", "--no-python", "env", "A=x y", "/c", "replay",
                   "--passes=2", "--show-env=A", "--nccl-library=/new.so", "t"}));
  EXPECT_EQ(CommandFor(recipe, {}, {}).back(), "--nccl-library=/old.so");
}

TEST(Exports, GiveAShellTheSameValues) {
  const std::string value = "ring;allreduce:^tree 'q' $HOME \\ *";
  const std::string script = Join(ExportLines({{"A", value}, {kLibrary, "/n cc.so"}}), "\n");
  const std::string out = RunProgram({"env", "-u", "LD_PRELOAD", "sh", "-c",
                                      script + R"(; printf %s "$A|$LD_PRELOAD")"})
                              .out;
  EXPECT_EQ(out, value + "|/n cc.so");
}

TEST(Supervisor, GivesTheStatusAndTheOutput) {
  const TempFolder folder;
  Supervisor supervisor;
  const ProcessEnd end = supervisor.Run(Words{"sh", "-c", "echo $A >&2; exit 3"}, {{"A", "b"}},
                                        folder.PathOf("log"), std::nullopt);
  EXPECT_EQ(end.cause, ProcessEnd::kByItself);
  EXPECT_EQ(end.exit_status, 3);
  EXPECT_EQ(ContentsOf(folder.PathOf("log")), "b\n");
  EXPECT_TRUE(Mentions(
      ErrorOf([&] { supervisor.Run(Words{"no-such-launcher"}, {}, folder.PathOf("log"), 1); }),
      {"no-such-launcher"}));
}

TEST(Supervisor, EndsTheWholeGroupOfARunThatHangs) {
  const TempFolder folder;
  const std::string lock = folder.PathOf("lock");
  const Words command = {"sh", "-c", R"((trap '' TERM; flock "$0" sleep 200) & wait)", lock};
  EXPECT_EQ(Supervisor().Run(command, {}, folder.PathOf("log"), 0.3).cause, ProcessEnd::kDeadline);
  EXPECT_EQ(RunProgram({"flock", "--wait", "60", lock, "true"}).status, 0);
}

TEST(RunFolder, KeepsRunsButNotTheFailuresAtItsEnd) {
  const TempFolder parent;
  const Identity identity = {{"launcher", "srun"}};
  {
    RunFolder folder(parent.PathOf("runs"), identity);
    folder.Keep({"a", 1.5, "wrong data", "tab\tand\nline"});
    folder.Keep({"b", 2});
    folder.Keep({"c", 3, "failed", "the allocation ended"});
    EXPECT_TRUE(Mentions(ErrorOf([&] { RunFolder(folder.path(), identity); }), {"another tune"}));
  }
  const RunFolder folder(parent.PathOf("runs"), identity);
  EXPECT_EQ(folder.Find("a")->failure_status, "wrong data");
  EXPECT_EQ(folder.Find("b")->wall_seconds, 2);
  EXPECT_FALSE(folder.Find("c"));
}

TEST(RunFolder, RefusesOtherSearchesOtherFilesAndDamage) {
  const TempFolder parent;
  const auto error_of = [&](const std::string& path, const Identity& identity) {
    return ErrorOf([&] { RunFolder(path, identity); });
  };
  const std::string path = RunFolder(parent.PathOf("runs"), {{"try", "A=1"}}).path();
  EXPECT_TRUE(Mentions(error_of(path, {{"try", "A=2"}}), {path, "A=1"}));
  EXPECT_TRUE(Mentions(error_of(path, {{"try", "A=1"}, {"variable B", "2"}}), {"variable B"}));
  EXPECT_TRUE(Mentions(error_of(parent.path(), {}), {"other files"}));
  parent.Write("runs/runs.tsv", "a\t1\t\t\nb\n");
  EXPECT_TRUE(Mentions(error_of(path, {{"try", "A=1"}}), {"runs.tsv", "line 2"}));
}

}  // namespace
}  // namespace commreplay::tune
