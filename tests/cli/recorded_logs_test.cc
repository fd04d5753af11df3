#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

TEST(RecordedLogs, CheckNamesTheRankThatStalled) {
  const Outcome outcome = RunCommreplay({"check", SourcePath("traces/hang-flight-recorder")});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.out, {"Look first at rank 2,", "ranks 0-1 wait for ranks 2-3",
                                     "rank 3 waits for rank 2", "rank 2 is missing"}));
}

// The two samples are of one run, of which the profile has the second half.
TEST(RecordedLogs, TheLogAndTheProfileOfOneRunAgree) {
  const Trace log = ReadTrace(std::vector{SourcePath("traces/fsdp-nccl-log")}, {});
  const Trace profile = ReadTrace(std::vector{SourcePath("traces/fsdp-nccl")}, {});
  ASSERT_EQ(log.ranks.size(), profile.ranks.size());
  const std::span<const Call> logged = CallsOf(log, log.ranks.back());
  const std::span<const Call> profiled = CallsOf(profile, profile.ranks.back());
  ASSERT_EQ(logged.size(), 2 * profiled.size());
  const auto traffic = [](const Call& call) {
    return std::tuple(call.op, call.dtype, call.in_bytes, call.out_bytes);
  };
  for (size_t index = 0; index < profiled.size(); ++index) {
    EXPECT_EQ(traffic(logged[profiled.size() + index]), traffic(profiled[index])) << index;
  }
}

TEST(RecordedLogs, AWaitForARankWithoutADumpIsAFinding) {
  const std::string dumps = SourcePath("traces/hang-flight-recorder");
  const Outcome outcome = RunCommreplay({"check", dumps + "/rank0.json", dumps + "/rank1.json"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.out, {"Some ranks wait for others that left no dump.",
                                     "ranks 0-1 wait for ranks 2-3"}));
  EXPECT_FALSE(Mentions(outcome.out, {"safe"}));
}

}  // namespace
}  // namespace commreplay
