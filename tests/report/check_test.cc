#include "report/check/check.h"

#include <string>
#include <vector>

#include "report/check/document.h"
#include "report/render/render.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"

namespace commreplay {
namespace {

using Ranks = std::vector<int32_t>;

Ranks RanksIn(const auto& field) { return {field.begin(), field.end()}; }

Call AllReduce(int64_t bytes) { return Collective(Op::kAllReduce, bytes, 2); }

TEST(CheckTrace, TellsItsVerdictsApart) {
  const Check ok = CheckTrace(TraceOf({{AllReduce(4)}, {AllReduce(4)}}));
  EXPECT_EQ(ok.verdict(), "ok");
  EXPECT_FALSE(ok.is_finding());

  Trace differing = TraceOf({{AllReduce(4)}, {AllReduce(8)}});
  EXPECT_EQ(CheckTrace(differing).verdict(), "mismatch");
  differing.coverage.groups_guessed = true;
  EXPECT_EQ(CheckTrace(differing).verdict(), "cannot_tell");
  EXPECT_FALSE(CheckTrace(differing).is_finding());

  const Check deadlock =
      CheckTrace(TraceOf({{SendTo(1, 4), RecvFrom(1, 4)}, {SendTo(0, 4), RecvFrom(0, 4)}}));
  EXPECT_EQ(deadlock.verdict(), "deadlock");
  EXPECT_TRUE(deadlock.is_finding());
  EXPECT_EQ(deadlock.deadlock().count(), 2);
}

TEST(CheckTrace, ATimeoutIsAFindingAlthoughTheCallsMatch) {
  Trace trace = TraceOf({{AllReduce(4)}, {AllReduce(4)}});
  trace.timeouts = {{.rank = 1, .op = "ALLREDUCE", .sequence = 1}};
  const Check check = CheckTrace(trace);
  EXPECT_EQ(check.verdict(), "timeout");
  EXPECT_TRUE(check.is_finding());
  EXPECT_EQ(RanksIn(check.ranks_without_timeout()), Ranks{0});
}

TEST(CheckTrace, GathersTheRanksOfEachOperationThatTimedOut) {
  const Check check = CheckTrace({.world_size = 5,
                                  .timeouts = {{0, "0", "ALLTOALL_BASE", 9, 8, 8},
                                               {1, "0", "ALLTOALL_BASE", 9, 4, 8},
                                               {3, "0", "ALLREDUCE", 9, 1, 1}}});
  ASSERT_EQ(check.timeouts_size(), 2);
  EXPECT_EQ(check.timeouts(0).op(), "all_reduce");
  EXPECT_EQ(RanksIn(check.timeouts(1).ranks()), (Ranks{0, 1}));
  EXPECT_FALSE(check.timeouts(1).has_in_elements());
  EXPECT_EQ(RanksIn(check.ranks_without_timeout()), (Ranks{2, 4}));
}

TEST(CheckTrace, TextHoldsWholeSentencesAndCsvEveryProblem) {
  const Check check =
      CheckTrace(TraceOf({std::vector(60, AllReduce(4)), std::vector(60, AllReduce(8))}));
  const Document document = DocumentOf(check);
  EXPECT_TRUE(Mentions(Render(document, DocumentFormat::kText), {check.mismatches().listed(0)}));
  EXPECT_EQ(FindTable(document, "").rows.size(), 60);
}

}  // namespace
}  // namespace commreplay
