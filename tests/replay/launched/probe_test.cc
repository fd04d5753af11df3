#include "report/probe/probe.h"

#include <algorithm>
#include <csignal>
#include <future>
#include <string>

#include "report/result.h"
#include "tests/replay/launched/hosts.h"
#include "tests/replay/launched/launcher.h"

namespace commreplay {
namespace {

Launcher ProbeOn(const std::string& backend, int32_t ranks) {
  return {backend, OnAllRanks(ranks, {Call{}}), "probe"};
}

Probe SavedProbe(const Launcher& launcher) { return ReadProbe(launcher.SavedPath()).value(); }

TEST_P(Backends, ProbesOneHost) {
  for (const int32_t ranks : {1, 2}) {
    // The stand-in's times mean nothing. Neither do those of a shared GPU, so they are not judged.
    Words flags = {"--bytes", "4K"};
    if (OnNccl()) flags.emplace_back("--share-gpu");
    Launcher launcher = ProbeOn(GetParam(), ranks);
    launcher.environment = {"STAND_IN_GPUS=1"};
    const Outcome outcome = launcher.Run(flags);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Probe probe = SavedProbe(launcher);
    EXPECT_EQ(probe.status(), "ok");
    EXPECT_EQ(probe.verdict(), kProbeInconclusive);
    EXPECT_EQ(probe.rounds(), ranks);
    EXPECT_GT(probe.tests(0).time_us(), 0);
  }
}

TEST_P(Backends, ProbeNamesThePartThatGivesWrongData) {
  Launcher launcher = ProbeOn(GetParam(), 4);
  launcher.environment = {"STAND_IN_CORRUPT_RANK=2"};
  EXPECT_EQ(launcher.Run({"--bytes", "4K"}).status, 1);
  const Probe probe = SavedProbe(launcher);
  EXPECT_EQ(probe.status(), "wrong data");
  ASSERT_EQ(probe.suspects_size(), 1);
  EXPECT_EQ(probe.suspects(0).part(), OnNccl() ? "gpu" : "host");
  EXPECT_EQ(probe.suspects(0).gpu(), probe.environment().places(2).gpu());
}

TEST_P(Backends, ProbeNamesAHotGpu) {
  if (!OnNccl()) GTEST_SKIP() << "needs GPUs";
  Launcher launcher = ProbeOn(GetParam(), 3);
  launcher.environment = {"STAND_IN_SLOW_RANK=1"};
  EXPECT_EQ(launcher.Run({"--bytes", "4K"}).status, 1);
  const Probe probe = SavedProbe(launcher);
  EXPECT_EQ(probe.status(), "ok");
  EXPECT_TRUE(std::ranges::any_of(probe.suspects(), [&](const results::Suspect& suspect) {
    return suspect.has_symptom() && suspect.gpu() == probe.environment().places(1).gpu();
  }));
}

TEST_P(Backends, ProbeHoldsAHostAgainstASystem) {
  const Launcher launcher = ProbeOn(GetParam(), 1);
  // No CPU copies as fast as this GPU.
  EXPECT_EQ(launcher.Run({"--bytes", "8M", "--system", "h100-sxm"}).status, 1);
  const Probe probe = SavedProbe(launcher);
  ASSERT_EQ(probe.suspects_size(), 1);
  EXPECT_NEAR(probe.suspects(0).slowdown(), probe.tests(0).time_us() / probe.tests(0).expected_us(),
              1e-3);
  EXPECT_TRUE(Mentions(RunCommreplay({"report", launcher.SavedPath()}).out,
                       {probe.suspects(0).host(), "h100-sxm"}));
}

TEST_P(Backends, ProbeRefusesBadFlagsOnce) {
  const Launcher launcher = ProbeOn(GetParam(), 2);
  for (const Words& flags : {Words{"--bytes", "0"}, Words{"--nic-gbps", "100"}}) {
    const Outcome outcome = launcher.Run(flags);
    EXPECT_EQ(outcome.status, 2);
    if (UnderMpiexec()) {
      EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
    }
  }
}

TEST(ProbeOfHosts, NamesTheHostWhoseLinkIsLimited) {
  if (!CanMakeHosts() || !CanLimitLinks()) GTEST_SKIP() << "needs MPICH, namespaces and tc";
  Launcher launcher = ProbeOn("mpi", 4);
  SpreadOverHosts(launcher, 4, 1, /*slow_host=*/3);
  const Outcome outcome = launcher.Run({"--bytes", "256K", "--passes", "5"});
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  const Probe probe = SavedProbe(launcher);
  EXPECT_EQ(probe.status(), "ok");
  // On a loaded machine, another host may really be slow too.
  ASSERT_GE(probe.suspects_size(), 1);
  EXPECT_EQ(probe.suspects(0).host(), "host3") << ToJson(probe);
  EXPECT_EQ(probe.suspects(0).part(), "host");
  EXPECT_EQ(probe.suspects(0).candidates(), 1);
}

TEST(ProbeOfHosts, NamesTheHostThatGivesWrongData) {
  if (!CanMakeHosts()) GTEST_SKIP() << "needs MPICH and namespaces";
  // Ranks 0 and 3 are on the first host, 1 and 4 on the second, and 2 alone on the third.
  Launcher launcher = ProbeOn("nccl", 5);
  SpreadOverHosts(launcher, 3, 1);
  launcher.environment = {"STAND_IN_CORRUPT_RANK=4"};
  EXPECT_EQ(launcher.Run({"--bytes", "4K"}).status, 1);
  const Probe probe = SavedProbe(launcher);
  ASSERT_EQ(probe.suspects_size(), 1);
  EXPECT_EQ(probe.suspects(0).host(), "host2");
  EXPECT_EQ(probe.suspects(0).gpu(), probe.environment().places(4).gpu());
}

TEST(ProbeOfHosts, NamesTheHostThatFreezes) {
  if (!CanMakeHosts()) GTEST_SKIP() << "needs MPICH and namespaces";
  Launcher launcher = ProbeOn("mpi", 3);
  SpreadOverHosts(launcher, 3, 1);
  std::future<Outcome> job = std::async(std::launch::async, [&] {
    return launcher.Run({"--bytes", "4K", "--passes", "1000000", "--timeout", "4"});
  });
  ASSERT_TRUE(RunsUntil(job, [&] { return !launcher.LogLines(1, "launch").empty(); }));
  launcher.Signal(1, SIGSTOP);
  EXPECT_NE(job.get().status, 0);
  const Probe probe = SavedProbe(launcher);
  EXPECT_EQ(probe.status(), "timed out");
  ASSERT_GE(probe.suspects_size(), 1);
  EXPECT_EQ(probe.suspects(0).host(), "host2");
  EXPECT_TRUE(probe.suspects(0).has_symptom());
}

}  // namespace
}  // namespace commreplay
