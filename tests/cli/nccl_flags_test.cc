#include <fmt/core.h>

#include <string>
#include <vector>

#include "report/result.h"
#include "tests/support/harness.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

class NcclFlagsTest : public testing::Test {
 protected:
  [[nodiscard]] Outcome Run(Words words, const Words& flags) const {
    words.insert(words.end(), {trace_, "--format", "json"});
    words.insert(words.end(), flags.begin(), flags.end());
    return RunCommreplay(words);
  }

  [[nodiscard]] Result Simulated(const Words& flags, const Words& command = {"simulate"}) const {
    const Outcome outcome = Run(command, flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return ParseResult(outcome.out, "result");
  }

  static std::string Chosen(const Result& result) {
    const Cell& cell = result.collectives(0).sizes(0);
    return fmt::format("NCCL {}: {} {} on {}", result.environment().versions().at("nccl"),
                       cell.algorithm(), cell.protocol(), cell.channels());
  }

  TempFolder folder_;
  const std::string trace_ = folder_.Write("trace.json", R"({
    "commreplay_trace": 2, "world_size": 4, "nccl_version": "2.21.5",
    "groups": [{"name": "all", "members": [0, 1, 2, 3]}],
    "ranks": [{"rank": 0, "program": 0, "groups": [0]}],
    "calls": [{"program": 0, "op": "all_reduce", "dtype": "float32", "group_slot": 0,
               "bytes": 1048576, "algorithm": "tree", "protocol": "Simple", "channels": 2}]})");
};

TEST_F(NcclFlagsTest, ComeBeforeWhatTheTraceStates) {
  for (const Words& command : {Words{"simulate"}, {"replay", "--dry-run"}}) {
    EXPECT_EQ(Chosen(Simulated({"--system", "a100-sxm"}, command)),
              "NCCL 2.21.5: tree Simple on 2");
    const Result result =
        Simulated({"--system", "a100-sxm", "--nccl-version", "v2.27.3-1", "--nccl-env",
                   "NCCL_ALGO=Ring", "--nccl-env", "NCCL_PROTO=^LL,Simple", "--nccl-env",
                   "NCCL_MAX_CTAS=3", "--nccl-env", "NCCL_IB_HCA=mlx5"},
                  command);
    EXPECT_EQ(Chosen(result), "NCCL 2.27.3: ring LL128 on 3");
    EXPECT_EQ(CountOfNotes(NotesOf(result.notes()), NoteId::kNcclVariableIgnored, "NCCL_IB_HCA"),
              1);
  }
}

TEST_F(NcclFlagsTest, SayWhenAVersionIsNotFollowed) {
  const auto notes = [&](const std::string& system, const std::string& version) {
    return NotesOf(Simulated({"--system", system, "--nccl-version", version}).notes());
  };
  EXPECT_EQ(CountOfNotes(notes("a100-sxm", "2.4"), NoteId::kNcclReleaseNotModelled), 1);
  EXPECT_EQ(CountOfNotes(notes("mi300x", "2.27"), NoteId::kNcclVersionUnused), 1);
}

TEST_F(NcclFlagsTest, AreRefusedByEveryCommandWhereNcclWouldRefuseThem) {
  for (const Words& command :
       {Words{"simulate"}, {"plan"}, {"advise"}, {"calibrate", "-o", folder_.PathOf("s.toml")}}) {
    const Outcome outcome = Run(command, {"--system", "b200", "--nccl-env", "NCCL_ALGO=Rign"});
    EXPECT_EQ(outcome.status, 2) << command[0];
    EXPECT_TRUE(Mentions(outcome.err, {"NCCL_ALGO", "Rign"}));
  }
}

TEST_F(NcclFlagsTest, AShortSystemFileGivesWhatItsFlagsDo) {
  const std::string file = folder_.Write("mine.toml", R"(base = "h100-sxm"
    [network]
    fabric = "tcp"
    [nccl]
    version = "2.30"
    proto = "LL")");
  const Result of_file = Simulated({"--system", file, "--ranks", "16"});
  const Result of_flags = Simulated(
      {"--system", "h100-sxm", "--ranks", "16", "--fabric", "tcp", "--nccl-env", "NCCL_PROTO=LL"});
  EXPECT_EQ(of_file.total_time_us(), of_flags.total_time_us());
  EXPECT_EQ(Chosen(of_file), Chosen(of_flags)) << "the trace's version comes before the file's";
}

}  // namespace
}  // namespace commreplay
