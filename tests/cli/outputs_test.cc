// No command loses an input, or a report that it has made.

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/paths.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

class Outputs : public testing::Test {
 protected:
  static void ExpectKept(Words words, const std::string& input) {
    const std::string before = ContentsOf(input);
    words.push_back(input);
    const Outcome outcome = RunCommreplay(words);
    EXPECT_EQ(outcome.status, 2) << words.front();
    EXPECT_TRUE(Mentions(outcome.err, {"overwrite"}));
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(ContentsOf(input), before);
  }

  TempFolder folder;
  std::string trace = SourcePath("traces/pipeline-param");
};

TEST_F(Outputs, ASystemFileIsKeptUnderAnyName) {
  const std::string system = folder.Write("a.toml", RunCommreplay({"systems", "h100-sxm"}).out);
  fs::create_symlink(system, folder.PathOf("link.json"));
  fs::create_hard_link(system, folder.PathOf("twin.json"));
  for (const std::string& name : {system, folder.PathOf("link.json"), folder.PathOf("twin.json")}) {
    for (const char* flag : {"-o", "--timeline"}) {
      ExpectKept({"simulate", trace, "--system", system, "--format", "json", flag}, name);
    }
  }
}

TEST_F(Outputs, AFoldersResultsAreKeptAndItsReportsReplaced) {
  const std::string result = folder.PathOf("1.json");
  ASSERT_EQ(RunCommreplay({"simulate", trace, "--system", "h100-sxm", "-o", result}).status, 0);
  const Words compare = {"compare", "--baseline", folder.path(), "--candidate", folder.path()};
  for (Words words : {Words{"report", folder.path()}, compare}) {
    words.emplace_back("-o");
    ExpectKept(words, result);
    words.push_back(folder.PathOf("summary.html"));
    for (int run = 0; run < 2; ++run) EXPECT_EQ(RunCommreplay(words).status, 0) << words.front();
  }
}

TEST_F(Outputs, ARecordingAmongResultsIsKept) {
  const std::string recording = folder.Write("0.json", ContentsOf(trace + "/0.json"));
  const Words simulate = {"simulate", trace, "--system", "b200", "-o", folder.PathOf("run.json")};
  ASSERT_EQ(RunCommreplay(simulate).status, 0);
  ExpectKept({"report", folder.path(), "-o"}, recording);
}

TEST_F(Outputs, ATimelineInTheTracesFolderIsReplaced) {
  fs::copy(trace, folder.path());
  const Words simulate = {"simulate", folder.path(), "--system",
                          "b200",     "--timeline",  folder.PathOf("timeline.json")};
  for (int run = 0; run < 2; ++run) EXPECT_EQ(RunCommreplay(simulate).err, "");
}

TEST_F(Outputs, OneThatFailsCostsNeitherTheOthersNorTheReport) {
  const std::string path = folder.PathOf("out.json");
  for (const auto& [report, timeline] :
       {std::pair<std::string, std::string>{"/dev/full", path}, {path, "/dev/full"}}) {
    fs::remove(path);
    const Outcome outcome = RunCommreplay({"simulate", trace, "--system", "h100-sxm", "--format",
                                           "json", "-o", report, "--timeline", timeline});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(Mentions(outcome.err, {"/dev/full"}));
    EXPECT_TRUE(Mentions(outcome.out, {"\"simulated\""}));
    EXPECT_TRUE(fs::exists(path));
  }
}

TEST_F(Outputs, AReportThatQuotesAFailureIsNoFailedRun) {
  ASSERT_EQ(
      RunCommreplay({"simulate", trace, "--system", "b200", "-o", folder.PathOf("1.json")}).status,
      0);
  const std::string died = folder.Write("2.log", "Segmentation fault\n");
  const Words report = {"report", folder.path(), "-o", folder.PathOf("summary.txt")};
  const Words compare = {"compare",
                         "--baseline",
                         folder.path(),
                         "--candidate",
                         folder.path(),
                         "-o",
                         folder.PathOf("gate.txt")};
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(RunCommreplay(report).status, 0);
    EXPECT_EQ(RunCommreplay(compare).status, 1);
  }
  fs::remove(died);
  EXPECT_EQ(RunCommreplay(compare).status, 0);
}

}  // namespace
}  // namespace commreplay
