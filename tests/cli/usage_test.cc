#include <filesystem>

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// The indented lines that follow `heading`, without their indent.
std::vector<std::string> LinesUnder(std::string_view help, std::string_view heading) {
  std::vector<std::string> lines;
  help.remove_prefix(help.find(heading));
  while (!help.empty()) {
    const std::string_view line = TakeLine(help);
    if (line.starts_with("  ") && line[2] != ' ') lines.emplace_back(line.substr(2));
  }
  return lines;
}

TEST(Usage, AnUnknownCommandListsTheCommands) {
  const Outcome outcome = RunCommreplay({"statz"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"statz", "simulate"}));
}

TEST(Usage, AMisspeltFlagIsRefused) {
  const Outcome outcome = RunCommreplay({"stats", "trace.json", "--dry-rnu"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"--dry-rnu"}));
}

TEST(Usage, AForgottenValueIsNamed) {
  EXPECT_TRUE(Mentions(RunCommreplay({"stats", "t.json", "-o"}).err, {" -o needs a value"}));
  EXPECT_TRUE(Mentions(RunCommreplay({"stats", "t.json", "--label", "--salvage"}).err,
                       {"--label needs a value"}));
  EXPECT_TRUE(Mentions(RunCommreplay({"generate"}).err, {"needs one of", "sweep", "llm"}));
}

TEST(Usage, ATraceIsNotWrittenUnderAnotherFormatsName) {
  const TempFolder folder;
  const Outcome outcome =
      RunCommreplay({"convert", SourcePath("traces/ddp-gloo"), "-o", folder.PathOf("job.et")});
  EXPECT_TRUE(Mentions(outcome.err, {"job.et", "--to"}));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Usage, EveryExampleInTheHelpRuns) {
  const std::vector<std::string> commands = LinesUnder(RunCommreplay({"--help"}).out, "Usage:");
  ASSERT_GE(commands.size(), 12);
  const TempFolder folder;
  std::filesystem::create_directory_symlink(SourcePath("traces"), folder.PathOf("traces"));
  const auto run = [&](const std::string& line) {
    return RunProgram(
        {"sh", "-c", R"(cd "$0" && PATH=$1:$PATH && )" + line, folder.path(), BuildPath("")});
  };
  const bool has_mpi = !Contains(run("commreplay replay --backend mpi").err, "without MPI");
  for (const std::string& command : commands) {
    const std::string name = command.substr(0, command.find("  "));
    const std::vector<std::string> examples =
        LinesUnder(run("commreplay help " + name).out, "Examples:");
    EXPECT_FALSE(examples.empty()) << name;
    for (const std::string& example : examples) {
      if (Contains(example, "mpiexec") && !has_mpi) continue;
      const Outcome outcome = run(example);
      // Examples of a finding are there to show one.
      EXPECT_LE(outcome.status, name == "check" || name == "compare" ? 1 : 0) << example << '\n'
                                                                              << outcome.err;
    }
  }
}

TEST(Check, SaysWhetherATraceCanRun) {
  const TempFolder folder;
  const auto check = [&](const std::string& fields_of_rank_1) {
    const std::string call = R"([{"comms": "all_reduce", "dtype": "Float", "world_size": 2, )";
    folder.Write("0.json", call + R"("in_msg_size": 4, "out_msg_size": 4}])");
    folder.Write("1.json", call + fields_of_rank_1 + "}]");
    return RunCommreplay({"check", folder.path()});
  };
  const Outcome matching = check(R"("in_msg_size": 4, "out_msg_size": 4)");
  EXPECT_EQ(matching.status, 0);
  EXPECT_TRUE(Mentions(matching.out, {"2 calls on 2 of 2 ranks", "can be simulated"}));
  const Outcome differing = check(R"("in_msg_size": 5, "out_msg_size": 5)");
  EXPECT_EQ(differing.status, 1);
  EXPECT_TRUE(Mentions(differing.out, {"Mismatches (1)", "5 elements", "4 elements"}));

  const Outcome one_stage =
      RunCommreplay({"check", "--format", "json", SourcePath("traces/pipeline-param/0.json")});
  EXPECT_EQ(one_stage.status, 0);
  EXPECT_TRUE(Mentions(one_stage.out, {"cannot be simulated", "also profile rank 2"}));
}

}  // namespace
}  // namespace commreplay
