// Replays across two hosts, which are network namespaces on one switch.

#include "tests/replay/launched/hosts.h"

#include "tests/replay/launched/launcher.h"

namespace commreplay {
namespace {

TEST_P(Backends, SpansHosts) {
  if (!UnderMpiexec() || !CanMakeHosts()) {
    GTEST_SKIP() << "needs MPICH's launcher, iproute2 and leave to make namespaces";
  }
  Launcher launcher =
      For(OnAllRanks(4, {Collective(Op::kAllReduce, 4096, 4), Collective(Op::kAllToAll, 4096, 4)}));
  SpreadOverHosts(launcher, 2, 2);
  const Result result = launcher.Succeed({"--validate"});
  EXPECT_EQ(result.environment().nodes(), 2);
  EXPECT_EQ(result.environment().gpus_per_node(), 2);
  EXPECT_EQ(result.environment().hosts(1), "host2");

  // The news of a failure on the second host reaches rank 0, and every rank says where it is.
  launcher.environment = {"STAND_IN_FAILING_RANK=3"};
  const Outcome outcome = launcher.Run({"--passes", "50"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 3 failed"}));
  EXPECT_FALSE(Mentions(outcome.err, {"no answer"}));
  EXPECT_EQ(launcher.SavedResult().status(), "failed");
}

}  // namespace
}  // namespace commreplay
