#include <filesystem>

#include "report/result.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"

namespace commreplay {
namespace {

// Four ranks with nine all_reduce calls each, all timed.
std::string Recording() { return SourcePath("traces/ddp-gloo"); }

Outcome Stats(std::vector<std::string> flags, const std::string& trace = Recording()) {
  flags.insert(flags.begin(), {"stats", trace});
  return RunCommreplay(std::move(flags));
}

int64_t CountOf(std::string_view text, std::string_view part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(Stats, WritesAResultWithTheFlagsApplied) {
  const Outcome outcome =
      Stats({"--format", "json", "--rank", "2", "--colls-per-batch", "4", "--label", "before"});
  const Result result = ParseResult(outcome.out, "output");
  EXPECT_EQ(result.source(), "recorded");
  EXPECT_EQ(result.rank(), 2);
  EXPECT_EQ(result.total_calls(), 9);
  EXPECT_EQ(result.batches().count(), 3);
  EXPECT_EQ(result.label(), "before");
}

TEST(Stats, TheExtensionGivesTheFormatUnlessAFlagDoes) {
  const TempFolder folder;
  for (const auto& [name, start] : {std::pair{"r.json", "{"},
                                    {"r.CSV", "op,bytes,"},
                                    {"r.tsv", "op\tbytes\t"},
                                    {"r.md", "# "},
                                    {"r.html", "<!DOCTYPE html>"},
                                    {"r.txt", "Recorded"},
                                    {"r", "Recorded"}}) {
    EXPECT_EQ(Stats({"-o", folder.PathOf(name)}).out, "");
    EXPECT_TRUE(ContentsOf(folder.PathOf(name)).starts_with(start)) << name;
  }
  Stats({"-o", folder.PathOf("r.out"), "--format", "json"});
  EXPECT_TRUE(LooksLikeResult(ContentsOf(folder.PathOf("r.out"))));
}

TEST(Stats, BadFlagsAreRefusedAndLeaveNoFile) {
  const TempFolder folder;
  const auto refusal = [](std::vector<std::string> flags) {
    const Outcome outcome = Stats(std::move(flags));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    return outcome.err;
  };
  const std::string csv = folder.PathOf("r.csv");
  EXPECT_TRUE(Mentions(refusal({"-o", folder.PathOf("r.pdf")}), {"r.pdf", "--format"}));
  EXPECT_TRUE(Mentions(refusal({"-o", folder.PathOf("absent/r.csv")}), {"cannot write"}));
  EXPECT_TRUE(Mentions(refusal({"-o", csv, "--table", "size"}), {"sizes", "calls"}));
  EXPECT_TRUE(Mentions(refusal({"-o", csv, "--rank", "4"}), {"ranks 0-3"}));
  EXPECT_TRUE(Mentions(refusal({"-o", csv, "--timeline", "/." + csv}), {"two files"}));
  EXPECT_TRUE(Mentions(refusal({"--format", "json", "--table", "sizes"}), {"--table"}));
  EXPECT_TRUE(Mentions(refusal({"--colls-per-batch", "0"}), {"colls-per-batch"}));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Stats, NeverWritesOverItsTrace) {
  const TempFolder folder;
  const std::string profile = ContentsOf(SourcePath("traces/pipeline-param/0.json"));
  const std::string path = folder.Write("0.json", profile);
  for (const char* flag : {"-o", "--timeline"}) {
    EXPECT_TRUE(Mentions(Stats({flag, folder.PathOf("./0.json")}, path).err, {"overwrite"}));
  }
  EXPECT_EQ(RunCommreplay({"convert", path, "-o", path}).status, 2);
  EXPECT_TRUE(Mentions(Stats({"-o", path}, folder.path()).err, {"overwrite"}));
  EXPECT_EQ(ContentsOf(path), profile);
}

TEST(Stats, ReplacesItsOwnOutputInTheTracesFolder) {
  const TempFolder folder;
  folder.Write("0.json", ContentsOf(SourcePath("traces/pipeline-param/0.json")));
  const std::string result = folder.PathOf("result.json");
  for (int run = 0; run < 2; ++run) EXPECT_EQ(Stats({"-o", result}, folder.path()).status, 0);
  EXPECT_TRUE(Mentions(RunCommreplay({"calibrate", result, "--system", "b200", "-o", result}).err,
                       {"overwrite"}));
  for (const char* command : {"report", "imbalance"}) {
    EXPECT_TRUE(Mentions(RunCommreplay({command, result, "-o", result}).err, {"overwrite"}));
  }
}

TEST(Stats, StandardOutputByNameIsAppendedTo) {
  const TempFolder folder;
  for (const char* name : {"-", "/dev/stdout"}) {
    const std::string log = folder.Write("log", "earlier\n");
    RunProgram({"sh", "-c", R"("$0" stats "$1" -o "$2" >> "$3")", BuildPath("commreplay"),
                Recording(), name, log});
    EXPECT_TRUE(ContentsOf(log).starts_with("earlier\nRecorded")) << name;
  }
}

TEST(Stats, TakesOpsAsUsersOfParamListThem) {
  for (const char* ops : {"ALL", "all_reduce,wait,init"}) {
    EXPECT_EQ(Stats({"--allow-ops", ops}).out, Stats({}).out) << ops;
  }
  EXPECT_EQ(Stats({"--ops", "wait"}).status, 2);
}

TEST(Stats, CallsTableHasARowForEachCall) {
  const Outcome outcome = Stats({"--table", "calls", "--format", "csv"});
  EXPECT_TRUE(outcome.out.starts_with("pass,rank,call,operation,op,"));
  EXPECT_EQ(CountOf(outcome.out, "\n"), 1 + 36);
  EXPECT_EQ(CountOf(Stats({"--table", "calls", "--rank", "1"}).out, "  all_reduce  "), 9);
}

TEST(Stats, CsvSendsItsNotesToStandardError) {
  const TempFolder folder;
  const auto rank_file = [&](const std::string& name, const std::string& elements) {
    folder.Write(name, R"([{"comms": "all_reduce", "dtype": "float", "in_msg_size": )" + elements +
                           R"(, "out_msg_size": )" + elements + "}]");
  };
  rank_file("0.json", "4");
  rank_file("1.json", "8");
  const Outcome outcome = Stats({"--format", "csv"}, folder.path());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(CountOf(outcome.out, "\n"), 3);
  EXPECT_TRUE(Mentions(outcome.err, {"do not match"}));
}

TEST(Stats, ATraceWithoutTimesHasNoTimeline) {
  const TempFolder folder;
  const Outcome outcome =
      Stats({"--timeline", folder.PathOf("t.json")}, SourcePath("traces/pipeline-param"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"t.json", "simulate"}));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Stats, TimelineHasASliceForEachCall) {
  const TempFolder folder;
  EXPECT_EQ(Stats({"--timeline", folder.PathOf("t.json")}).status, 0);
  EXPECT_EQ(CountOf(ContentsOf(folder.PathOf("t.json")), R"("cat": "call")"), 36);
}

}  // namespace
}  // namespace commreplay
