#include <filesystem>

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/input_file.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

class Convert : public testing::Test {
 protected:
  // Runs the command with -o, and reads what it wrote.
  Trace Written(std::vector<std::string> words, const std::string& name = "out.ctrace") {
    words.insert(words.end(), {"-o", folder.PathOf(name)});
    const Outcome outcome = RunCommreplay(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return ReadTrace(std::vector{folder.PathOf(name)});
  }

  // The message of a command that must fail and leave nothing behind.
  static std::string Refusal(std::vector<std::string> words) {
    const TempFolder empty;
    words.insert(words.end(), {"-o", empty.PathOf("out")});
    const Outcome outcome = RunCommreplay(words);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(std::filesystem::is_empty(empty.path()));
    return outcome.err;
  }

  TempFolder folder;
  const std::string pipeline = SourcePath("traces/pipeline-param");
};

TEST_F(Convert, EveryFormatReadsBackAsTheSameTraffic) {
  const std::string fingerprint = Fingerprint(ReadTrace(std::vector{pipeline}));
  for (const std::string format : {"ctrace", "json", "param", "chakra"}) {
    EXPECT_EQ(Fingerprint(Written({"convert", pipeline, "--to", format}, format)), fingerprint)
        << format;
  }
  Written({"convert", pipeline}, "by-name.JSON");
  EXPECT_EQ(ContentsOf(folder.PathOf("by-name.JSON")), ContentsOf(folder.PathOf("json")));
}

TEST_F(Convert, AFolderIsRewrittenOnlyIfNothingWouldBeLeftOver) {
  Written({"convert", pipeline, "--to", "param"}, "ranks/");
  EXPECT_EQ(Written({"convert", pipeline, "--to", "param", "--ranks", "8"}, "ranks").world_size, 8);
  const Outcome outcome =
      RunCommreplay({"convert", pipeline, "--to", "param", "-o", folder.PathOf("ranks")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"also holds"}));
  EXPECT_EQ(ReadTrace(std::vector{folder.PathOf("ranks")}).ranks.size(), 8);
}

TEST_F(Convert, NeverWritesIntoTheFolderThatItRead) {
  const Trace before = Written({"convert", pipeline, "--to", "param"}, "ranks");
  const std::string ranks = folder.PathOf("ranks");
  for (const std::string& input : {ranks, ListFiles(std::vector{ranks}).front().path}) {
    const Outcome outcome =
        RunCommreplay({"convert", input, "--to", "param", "--ops", "all_reduce", "-o", ranks});
    EXPECT_TRUE(Mentions(outcome.err, {"overwrite"}));
  }
  EXPECT_EQ(CountCalls(ReadTrace(std::vector{ranks})), CountCalls(before));
}

TEST_F(Convert, FillsInRanksOnlyIfAsked) {
  const std::string one_rank = folder.Write("0.json", R"([{"comms": "all_reduce", "world_size": 4,
      "in_msg_size": 4, "out_msg_size": 4, "dtype": "float"}])");
  for (const std::string format : {"param", "chakra"}) {
    EXPECT_EQ(CountCalls(Written({"convert", one_rank, "--to", format}, format)), 1) << format;
    EXPECT_EQ(CountCalls(Written({"convert", one_rank, "--to", format, "--fill"}, format)), 4);
  }
  EXPECT_TRUE(Mentions(Refusal({"convert", pipeline + "/0.json", "--fill"}), {"pipeline stage"}));
}

TEST_F(Convert, SaysWhatOtherToolsDoNotGet) {
  const auto notes = [&](const std::string& trace, const std::string& format) {
    const TempFolder empty;
    const Outcome outcome =
        RunCommreplay({"convert", trace, "--to", format, "-o", empty.PathOf("out")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  };
  for (const std::string format : {"param", "chakra"}) {
    EXPECT_TRUE(Mentions(notes(pipeline + "/0.json", format), {"--fill"}));
    EXPECT_TRUE(Mentions(notes(SourcePath("traces/hang-flight-recorder"), format), {"job hung"}));
  }
}

TEST_F(Convert, AFailedWriteLeavesNoFolder) {
  const std::string sizeless = folder.Write("t.json", R"({"commreplay_trace": 1, "world_size": 2,
      "groups": [{}], "ranks": [{"rank": 0, "groups": [0]}, {"rank": 1, "program": 1, "groups": [0]}],
      "calls": [{"op": "barrier"}, {"op": "reduce", "program": 1}]})");
  EXPECT_TRUE(Mentions(Refusal({"convert", sizeless, "--to", "param"}), {"rank 1", "size"}));
}

TEST_F(Convert, FlagsSelectUnderOurNamesAndParams) {
  const std::string job = folder.Write("0.json", R"([
      {"comms": "barrier", "world_size": 2, "markers": ["step 1", "a, b"]},
      {"comms": "barrier", "markers": ["step 2", "a"]},
      {"comms": "barrier", "markers": ["step 3", "b"]},
      {"comms": "all_to_allv", "in_split": [1, 3], "out_split": [1, 3], "dtype": "int"}])");
  const std::vector<std::pair<std::vector<std::string>, int64_t>> selections = {
      {{"--ops", "Barrier,reduce"}, 3},
      {{"--allow-ops", "all_to_allv"}, 1},
      {{"--allow-ops", "batch_isend_irecv,barrier"}, 3},
      {{"--allow-ops", "all"}, 4},
      {{"--steps", "1,2-3"}, 3},
      {{"--blocks", "a,b"}, 2},
      {{"--blocks", "a, b"}, 1},
      {{"--max-ops", "2"}, 2},
      {{"--max-msg-cnt", "0"}, 4},
      {{"--ranks", "3"}, 12}};
  for (const auto& [flag, calls] : selections) {
    EXPECT_EQ(CountCalls(Written({"convert", job, flag[0], flag[1]})), calls) << flag[0];
  }
  EXPECT_TRUE(Written({"convert", job, "--rebalance-policy", "equal"}).programs[0].calls[3].even);
}

TEST_F(Convert, ABadFlagIsNamed) {
  const std::vector<std::pair<std::string, std::string>> flags = {
      {"--ops", "all_reduse"}, {"--steps", "5-3"},      {"--steps", "-1"}, {"--max-ops", "ten"},
      {"--ranks", "0"},        {"--rebalance", "best"}, {"--to", "xml"}};
  for (const auto& [flag, value] : flags) {
    EXPECT_TRUE(Mentions(Refusal({"convert", pipeline, flag + "=" + value}), {flag, value}));
  }
}

using Generate = Convert;

TEST_F(Generate, ASweepTakesListsAndRangesOfSizes) {
  const Trace trace = Written({"generate", "sweep", "--op", "sendrecv", "--ranks", "2", "--bytes",
                               "1K..5K,1M", "--dtype", "bf16"});
  std::vector<int64_t> sent;
  for (const Call& call : trace.programs[0].calls) {
    if (call.op == Op::kSend && call.dtype == Dtype::kBfloat16) sent.push_back(*call.in_bytes);
  }
  EXPECT_EQ(sent, (std::vector<int64_t>{1024, 2048, 4096, 1 << 20}));
  EXPECT_TRUE(Mentions(
      Refusal({"generate", "sweep", "--op", "reduce", "--ranks", "2", "--bytes", "2G..1G"}),
      {"--bytes", "2G..1G"}));
  EXPECT_TRUE(Mentions(
      Refusal({"generate", "sweep", "--op", "reduce", "--ranks", "2", "--bytes", "1,000,000"}),
      {"write 1000000"}));
}

TEST_F(Generate, ExpertCountsDriveTheSplits) {
  const std::string counts =
      folder.Write("counts.json", R"({"logical_count": [[0, 0, 0, 0], [1, 2, 1, 0]]})");
  const Trace trace =
      Written({"generate", "llm", "--ep", "2", "--layers", "1", "--hidden", "8",
               "--sequence-length", "100", "--top-k", "1", "--expert-counts", counts});
  EXPECT_EQ(trace.programs[0].splits.at(0).send_bytes, (std::vector<int64_t>{75 * 16, 25 * 16}));
  EXPECT_TRUE(Mentions(
      Refusal({"generate", "llm", "--ep", "2", "--experts", "8", "--expert-counts", counts}),
      {"counts.json", "4 experts"}));
  EXPECT_TRUE(Mentions(Refusal({"generate", "llm", "--ep", "2", "--expert-counts", counts}),
                       {"counts.json", "--top-k"}));
  EXPECT_TRUE(
      Mentions(Refusal({"generate", "llm", "--dp", "2", "--top-k", "2"}), {"--top-k needs"}));
}

}  // namespace
}  // namespace commreplay
