#include <google/protobuf/util/json_util.h>

#include "report/advice/advice.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

Words Together(const std::vector<Words>& parts) {
  Words all;
  for (const Words& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::string Succeed(const Words& arguments) {
  const Outcome outcome = RunCommreplay(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

TEST(Advise, EveryLinesFlagsMakeSimulateGiveItsFigure) {
  const TempFolder folder;
  const std::string trace = folder.PathOf("llm.ctrace");
  Succeed({"generate", "llm", "--tp", "2", "--dp", "2", "--layers", "2", "-o", trace});
  const Words job = {trace, "--system", "a100-sxm", "--gpus-per-node", "2", "--nic-gbps", "10"};
  const Words json = {"--format", "json"};

  Advice advice;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(
                  Succeed(Together({{"advise"}, job, json})), &advice)
                  .ok());
  ASSERT_FALSE(advice.changes().empty());
  EXPECT_LT(advice.floor_step_time_us(), advice.step_time_us());
  for (const results::Remedy& change : advice.changes()) {
    const Words flags(change.flags().begin(), change.flags().end());
    const Result alone = ParseResult(
        Succeed(Together({{"simulate", "--mode", "paced"}, job, json, flags})), "result");
    EXPECT_NEAR(change.step_time_us(),
                advice.whole_pass() ? alone.total_time_us() : alone.step_time_us(), 1e-3)
        << change.name();
  }
  for (const char* format : {"text", "csv", "tsv", "markdown", "html"}) {
    EXPECT_TRUE(Mentions(Succeed(Together({{"advise", "--format", format}, job})), {"--nic-gbps"}));
  }
}

TEST(Advise, ABadRecordedOnNamesTheFlagAndTheFault) {
  const Outcome outcome = RunCommreplay(
      {"advise", "absent", "--system", "b200", "--recorded-on", "a100-sxm,nic-gbps=fast"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"--recorded-on", "nic-gbps", "fast"}));
}

}  // namespace
}  // namespace commreplay
