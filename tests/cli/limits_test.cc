#include <filesystem>

#include "tests/support/harness.h"
#include "tests/support/paths.h"

namespace commreplay {
namespace {

// Runs a shell script in `folder`, in which "$0" is commreplay.
Outcome RunScript(const TempFolder& folder, const std::string& script) {
  return RunProgram(
      {"bash", "-c", "cd \"$1\" && " + script, BuildPath("commreplay"), folder.path()});
}

// A refusal that came only after a huge allocation would say "out of memory" here instead.
std::string RefusalInLittleMemory(const TempFolder& folder, const std::string& arguments) {
#if defined(__SANITIZE_ADDRESS__) || defined(_GLIBCXX_TSAN)
  const std::string cap;  // Sanitizers reserve terabytes of address space.
#else
  const std::string cap = "ulimit -v 1000000 && ";
#endif
  const Outcome outcome = RunScript(folder, cap + "\"$0\" " + arguments);
  EXPECT_EQ(outcome.status, 2) << outcome.err;
  return outcome.err;
}

std::string ParamCall(const std::string& elements, const std::string& ranks) {
  return R"({"comms": "all_reduce", "dtype": "Float", "in_msg_size": )" + elements +
         R"(, "out_msg_size": )" + elements + R"(, "world_size": )" + ranks + "}";
}

TEST(Limits, AHugeFile) {
  const TempFolder folder;
  std::filesystem::resize_file(folder.Write("huge.json", "["), int64_t{17} << 30);
  EXPECT_TRUE(
      Mentions(RefusalInLittleMemory(folder, "stats huge.json"), {"huge.json", "16.0 GiB"}));
}

TEST(Limits, AGzipBomb) {
  const TempFolder folder;
  ASSERT_EQ(
      RunScript(
          folder,
          "head -c 32M /dev/zero | gzip > part && for _ in {1..64}; do cat part; done > bomb.gz")
          .status,
      0);
  EXPECT_TRUE(Mentions(RefusalInLittleMemory(folder, "stats bomb.gz"), {"bomb.gz", "500 times"}));
}

TEST(Limits, DeepNesting) {
  const TempFolder folder;
  folder.Write("deep.json", R"([{"comms": "barrier", "x": )" + std::string(100'000, '[') +
                                std::string(100'000, ']') + "}]");
  EXPECT_TRUE(Mentions(RefusalInLittleMemory(folder, "stats deep.json"), {"deep.json", "nest"}));
}

TEST(Limits, RanksAndSizes) {
  const TempFolder folder;
  folder.Write("wide.json", "[" + ParamCall("1", "2000000000") + "]");
  EXPECT_TRUE(
      Mentions(RefusalInLittleMemory(folder, "stats wide.json"), {"wide.json", "2000000000"}));
  folder.Write("large.json", "[" + ParamCall("9000000000000", "2") + "]");
  EXPECT_TRUE(
      Mentions(RefusalInLittleMemory(folder, "stats large.json"), {"large.json", "4398046511104"}));
}

TEST(Limits, CallsThatWouldHaveToBeUnfolded) {
  const TempFolder folder;
  std::string calls = ParamCall("1", "32768");
  for (int doubling = 0; doubling < 16; ++doubling) calls += "," + calls;
  folder.Write("0.json", "[" + calls + "]");
  EXPECT_TRUE(Mentions(
      RefusalInLittleMemory(folder, "simulate 0.json --system h100-sxm --timeline calls.json"),
      {"2,147,483,648 calls"}));
}

TEST(Output, AFullDiskLeavesTheOlderFileAndNoOther) {
  const TempFolder folder;
  const std::string path = folder.Write("report.html", "older");
  const Outcome outcome = RunScript(
      folder, "ulimit -f 1 && \"$0\" stats -o report.html '" + SourcePath("traces/ddp-gloo") + "'");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"report.html", "too large"}));
  EXPECT_EQ(ContentsOf(path), "older");
  EXPECT_EQ(RunScript(folder, "ls -A").out, "report.html\n");
}

TEST(Output, AClosedPipeIsAnError) {
  const TempFolder folder;
  // The pipe's reading end is closed before the program starts.
  const Outcome outcome =
      RunScript(folder, "mkfifo pipe && exec 3<>pipe 4>pipe 3<&- && \"$0\" systems >&4");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"standard output", "Broken pipe"}));
}

}  // namespace
}  // namespace commreplay
