#include <fmt/core.h>

#include "tests/support/harness.h"
#include "tests/support/paths.h"

namespace commreplay {
namespace {

// A folder with an nccl-tests log for each of these times.
class Logs : public TempFolder {
 public:
  Logs(std::initializer_list<double> times_us) {
    for (const double time_us : times_us) {
      Write(fmt::format("{}.log", time_us),
            fmt::format("$ all_gather_perf\n4096 128 float none -1 {} 0 0 0 9 0 0 0\n", time_us));
    }
  }
};

Outcome Compare(const Logs& baseline, const Logs& candidate, std::vector<std::string> words = {}) {
  words.insert(words.begin(),
               {"compare", "--baseline", baseline.path(), "--candidate", candidate.path()});
  return RunCommreplay(words);
}

TEST(CompareCommand, ExitsWithOneOnlyWhereTheGateSays) {
  const Logs baseline{100, 101, 102};
  const Logs slower{120, 121, 122};
  const Logs noisy{90, 115};
  EXPECT_EQ(Compare(baseline, slower).status, 1);
  EXPECT_EQ(Compare(slower, baseline).status, 0);
  EXPECT_EQ(Compare(baseline, slower, {"--threshold", "30%"}).status, 0);
  EXPECT_EQ(Compare(baseline, noisy).status, 0);
  EXPECT_EQ(Compare(baseline, noisy, {"--fail-on", "inconclusive"}).status, 1);
  EXPECT_EQ(Compare(baseline, slower, {"--threshold", "five"}).status, 2);
  EXPECT_EQ(RunCommreplay({"compare", "--baseline", baseline.path()}).status, 2);
}

TEST(CompareCommand, RefusesToJudgeWithoutAFileItCannotRead) {
  const Logs candidate{100, 101};
  candidate.Write("cut.json", R"({"format_version": 1, "sou)");
  const Outcome outcome = Compare({100, 101}, candidate);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"cut.json"}));
}

TEST(ReportCommand, SaysWhoseReportAFileIs) {
  const TempFolder folder;
  const Outcome outcome = RunCommreplay(
      {"report", folder.Write("best.json", R"({"report": "tuning", "format_version": 1})")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"best.json", "report of `commreplay tune`"}));
}

TEST(CompareCommand, ARunThatDiedBeforeItsTableStopsTheGate) {
  for (const auto& [name, text, reason] :
       {std::tuple{"7.log", "srun: error: n3: task 5: Segmentation fault\n", "failed: line 1"},
        {"job.err", "\n*** JOB 12 CANCELLED AT 9 DUE TO TIME LIMIT ***\n", "timed out: line 2"},
        {"out.txt", "n3: Test CUDA failure common.cu:1 'no device'\n", "failed: line 1"},
        {"7.log", "", "is empty"},
        {"7.log", "Loading modules\n", "holds no"}}) {
    const Logs candidate{100, 101};
    candidate.Write(name, text);
    const Outcome outcome = Compare({100, 102}, candidate, {"--format", "json"});
    EXPECT_EQ(outcome.status, 1) << text;
    EXPECT_TRUE(Mentions(outcome.out, {name, reason}));
    EXPECT_EQ(Compare(candidate, {100, 102}).status, 0) << text;
  }
}

TEST(ReportCommand, ARunThatDiedBeforeItsTableClaimsNoCounts) {
  const Logs logs{};
  const std::string log = logs.Write("7.log", "srun: error: n3: task 5: Segmentation fault\n");
  const Outcome outcome = RunCommreplay({"report", log});
  EXPECT_TRUE(Mentions(outcome.out, {"The run failed. ", "task 5"}));
  EXPECT_FALSE(Mentions(outcome.out, {"0 ranks"}));
  EXPECT_FALSE(Mentions(outcome.out, {"0 calls"}));
}

TEST(CompareCommand, OtherFilesInTheCandidateGetAWarning) {
  for (const auto& [name, text] : {std::pair{"README", "Fixes the Segmentation fault.\n"},
                                   {"why.md", "We saw Test NCCL failure.\n"},
                                   {"submit", "#!/bin/sh\ngrep 'DUE TO TIME LIMIT' *.log\n"},
                                   {"7.err", ""}}) {
    const Logs candidate{100, 101};
    candidate.Write(name, text);
    const Outcome outcome = Compare({100, 102}, candidate);
    EXPECT_EQ(outcome.status, 0) << name;
    EXPECT_TRUE(Mentions(outcome.out, {"! Skipped in the candidate: 1 file", name}));
  }
}

TEST(CompareCommand, RefusesALogWithAZeroedStretch) {
  const Logs candidate{100, 101};
  const std::string row = "4096 128 float none -1 100 0 0 0 9 0 0 0\n";
  candidate.Write("hole.log",
                  "$ all_gather_perf\n" + row + row + row + std::string(99, '\0') + row);
  const Outcome outcome = Compare({100, 102}, candidate);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"hole.log", "offset 141", "zero bytes"}));
}

TEST(CompareCommand, ShowsTheThresholdAsGiven) {
  EXPECT_TRUE(Mentions(Compare({100}, {101}, {"--threshold", "0.15"}).out, {" 0.15%"}));
}

TEST(CompareCommand, WritesEachFormatAndStillTellsTheVerdict) {
  const TempFolder out;
  for (const auto& [name, part] : {std::pair{"a.xml", "<failure message=\"regressed"},
                                   {"a.md", "| regressed"},
                                   {"a.json", R"("verdict": "regressed")"},
                                   {"a.csv", "all_gather,4096,float32,8,1,"},
                                   {"a.html", "<svg"}}) {
    const Outcome outcome = Compare({100, 101, 102}, {120, 121, 122}, {"-o", out.PathOf(name)});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(Mentions(outcome.err, {"Regressed"}));
    EXPECT_TRUE(Mentions(ContentsOf(out.PathOf(name)), {part}));
  }
}

TEST(ReportCommand, RendersASavedResultAsItWasFirstShown) {
  const TempFolder folder;
  const std::string trace = SourcePath("traces/fsdp-nccl");
  ASSERT_EQ(RunCommreplay({"stats", trace, "-o", folder.PathOf("a.json")}).status, 0);
  EXPECT_EQ(RunCommreplay({"report", folder.PathOf("a.json")}).out,
            RunCommreplay({"stats", trace}).out);
}

TEST(ReportCommand, TheCommandLineAloneChoosesBetweenAResultAndASummary) {
  const auto is_summary = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"report", "--format", "json"});
    const Outcome outcome = RunCommreplay(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return static_cast<bool>(Mentions(outcome.out, {R"("report": "summary")"}));
  };
  const Logs logs{100};
  const std::string log = logs.PathOf("100.log");
  EXPECT_FALSE(is_summary({log}));
  EXPECT_TRUE(is_summary({log, "--summary"}));
  EXPECT_TRUE(is_summary({log, log}));
  EXPECT_TRUE(is_summary({logs.path()}));
  EXPECT_EQ(RunCommreplay({"report", logs.path(), "--table", "runs"}).status, 0);
  const std::string archive = logs.PathOf("logs.tar.gz");
  ASSERT_EQ(RunProgram({"tar", "-czf", archive, "-C", logs.path(), "100.log"}).status, 0);
  EXPECT_TRUE(is_summary({archive}));

  const std::string table =
      "$ all_gather_perf\n"
      "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
      "4096 128 float none -1 100 0 0 0 9 0 0 0\n";
  const std::string twice = logs.Write("twice.txt", table + table);
  const Outcome outcome = RunCommreplay({"report", twice});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"twice.txt", "2 runs", "--summary"}));
  EXPECT_TRUE(is_summary({twice, "--summary"}));
}

TEST(ReportCommand, NamesAnUnreadableFileAndShowsTheRest) {
  const Logs logs{100, 101};
  const std::string cut = logs.Write("cut.json", "{");
  const Outcome outcome = RunCommreplay({"report", logs.path(), "--format", "markdown"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(Mentions(outcome.out, {"cut.json could not be read", "100.log", "101.log"}));
  EXPECT_EQ(RunCommreplay({"report", cut}).status, 2);
}

TEST(ImbalanceCommand, RefusesFlagsThatDoNotApplyToItsInput) {
  const TempFolder folder;
  const std::string counts = folder.Write("counts.json", R"({"logical_count": [[3, 1]]})");
  EXPECT_TRUE(
      Mentions(RunCommreplay({"imbalance", counts, "--ep-size", "2"}).out, {"rank 0 (1.50x)"}));
  EXPECT_TRUE(Mentions(RunCommreplay({"imbalance", counts, "--steps", "1"}).err, {"--steps"}));
  EXPECT_TRUE(
      Mentions(RunCommreplay({"imbalance", SourcePath("traces/ddp-gloo"), "--per-expert"}).err,
               {"--per-expert"}));
}

}  // namespace
}  // namespace commreplay
