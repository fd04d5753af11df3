// Starts the nccl back end without MPI. The suite Backends runs that way too.

#include <fmt/core.h>

#include "tests/replay/free_port.h"
#include "tests/replay/launched/launcher.h"
#include "tests/support/paths.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

Trace AllReduces(int32_t ranks) {
  return OnAllRanks(ranks, std::vector(4, Collective(Op::kAllReduce, 64, ranks)));
}

Outcome RunInOwnNetwork(const Words& launcher, const Words& command) {
  Words words = InOwnNetwork();
  words.insert(words.end(), launcher.begin(), launcher.end());
  words.insert(words.end(), command.begin(), command.end());
  return RunProgram(words);
}

TEST(Start, RunsAloneWithoutVariables) {
  const Launcher launcher("sockets", AllReduces(1));
  const Outcome outcome = RunProgram(launcher.RankCommand({"--validate"}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(launcher.SavedResult().environment().versions().count("mpi"), 0);
}

TEST(Start, TakesTheGpuOfLocalRank) {
  Launcher launcher("sockets", AllReduces(2));
  const results::Environment in_order = launcher.Succeed().environment();
  launcher.environment = {"sh", "-c", R"(LOCAL_RANK=$((1 - RANK)) exec "$@")", "sh"};
  const results::Environment reversed = launcher.Succeed().environment();
  EXPECT_EQ(reversed.places(0).gpu(), in_order.places(1).gpu());
  EXPECT_EQ(reversed.topology(), "1x2/d2");
}

TEST(Start, FollowsSlurmsVariablesAlsoWhereMpiCannotJoin) {
  for (const char* more : {"", "OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=$RANK"}) {
    if (*more != '\0' && !Launcher::IsMpich()) continue;
    Launcher launcher("sockets", AllReduces(2));
    launcher.environment = {
        "sh", "-c",
        fmt::format(R"(exec env -u RANK -u WORLD_SIZE -u MASTER_ADDR SLURM_PROCID=$RANK {} \
                       SLURM_STEP_NUM_TASKS=2 'SLURM_STEP_NODELIST=127.0.0.[1-2]' "$@")",
                    more),
        "sh"};
    EXPECT_EQ(launcher.Succeed({"--validate"}).world_size(), 2);
  }
}

TEST(Start, EndsAllRanksThatCameIfSomeDoNot) {
  Launcher launcher("sockets", AllReduces(4));
  launcher.before_launcher = {"env", "STARTED_RANKS=0 2"};
  const Outcome outcome = launcher.Run({"--timeout", "2"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"ranks 1, 3 of 4 never came"}));
}

TEST(Start, NeedsFewerDescriptorsThanRanks) {
  constexpr int32_t kRanks = 48;
  Launcher launcher("sockets", OnAllRanks(kRanks, {}));
  launcher.environment = {"STAND_IN_GPUS=0", "sh", "-c", R"(ulimit -n 40 && exec "$@")", "sh"};
  const Outcome outcome = launcher.Run();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"no GPU"})) << "all ranks should get as far as to agree";
  EXPECT_EQ(CountMessages(outcome.err), 1) << outcome.err;
}

TEST(Start, EndsEveryRankWhenOneVanishesWithItsCrashReporter) {
  for (const int32_t victim : {2, 0}) {
    const Launcher launcher("sockets", AllReduces(4));
    std::future<Outcome> job = launcher.StartEndless();
    const std::string kill =
        R"(pid=$(cat "$0"); kill -KILL $(cat /proc/$pid/task/$pid/children) $pid)";
    RunProgram({"sh", "-c", kill, launcher.folder().PathOf(fmt::format("run/pid.{}", victim))});
    EXPECT_TRUE(Mentions(job.get().err, {fmt::format("rank {}", victim)}));
    EXPECT_EQ(launcher.SavedResult().status(), victim == 0 ? "killed" : "lost rank");
  }
}

TEST(Start, StillRefusesTheMpiBackEnd) {
  const Launcher launcher("sockets", AllReduces(2));
  const Outcome outcome =
      RunProgram({"env", "RANK=1", "WORLD_SIZE=2", BuildPath("commreplay"), "replay",
                  launcher.folder().PathOf("trace.ctrace"), "--backend", "mpi"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"--backend nccl"}));
}

TEST(Start, RunsUnderTorchrun) {
  if (RunProgram({"sh", "-c", "command -v torchrun"}).status != 0) GTEST_SKIP() << "needs torchrun";
  Launcher launcher("sockets", AllReduces(2));
  // The first attempt fails.
  launcher.environment = {"sh", "-c",
                          R"(STAND_IN_GPUS=$((4 * TORCHELASTIC_RESTART_COUNT)) exec "$@")", "sh"};
  const Outcome outcome = RunInOwnNetwork(
      {"torchrun", "--nproc-per-node=2", "--max-restarts=1", "--master-addr=127.0.0.1",
       fmt::format("--master-port={}", FreePort()), "--no-python"},
      launcher.RankCommand({"--validate"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(Mentions(outcome.err, {"no GPU"}));
  EXPECT_EQ(launcher.SavedResult().status(), "ok");
  EXPECT_EQ(launcher.SavedResult().world_size(), 2);
}

// Makes two hosts with a cable between them, and runs its arguments as four ranks that alternate
// between them. $0 is the network. The first host knows its own name as loopback, as Debian does.
constexpr const char* kOnTwoHosts = R"(set -e
mount -t tmpfs none /run
for host in 1 2; do ip netns add "host$host"; done
ip link add eth0 netns host1 type veth peer name eth0 netns host2
for host in 1 2; do
  ip -n "host$host" address add "$0$host/24" dev eth0 $(case $0 in *:) echo nodad ;; esac)
  ip -n "host$host" link set lo up
  ip -n "host$host" link set eth0 up
done
for host in 1 2; do
  until ip -n "host$host" link show eth0 | grep -q 'state UP'; do sleep 0.1; done
done
for rank in 3 2 1 0; do
  host=host$((1 + rank % 2))
  if [ $host = host1 ]; then leader=127.0.1.1; else leader=${0}1; fi
  RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=4 MASTER_ADDR=$leader ip netns exec $host \
    unshare --uts sh -c 'hostname $0 && exec "$@"' $host "$@" &
done
wait
)";

TEST(Start, SpansHostsAndSaysWhichRanksWereSeparated) {
  if (InOwnNetwork().empty()) GTEST_SKIP() << "needs iproute2 and leave to make namespaces";
  Trace trace = AllReduces(4);
  for (RankTrace& rank : trace.ranks) rank.host = rank.rank < 2 ? "gpu-a" : "gpu-b";
  for (const char* network : {"10.77.0.", "fd77::"}) {
    const Launcher launcher("sockets", trace);
    const Outcome outcome = RunInOwnNetwork({"sh", "-c", kOnTwoHosts, network},
                                            launcher.RankCommand({"--validate", "--blocking"}));
    const Result result = launcher.SavedResult();
    EXPECT_EQ(result.status(), "ok") << outcome.err;
    EXPECT_EQ(result.environment().nodes(), 2);
    EXPECT_EQ(result.environment().places(3).host(), "host2");
    EXPECT_EQ(CountOfNotes(result, NoteId::kRanksSeparated, "ranks 0-1"), 2);
    const Outcome report = RunCommreplay({"report", launcher.folder().PathOf("run/result.json")});
    EXPECT_LT(report.out.find("gpu-a"), report.out.find("One pass"));
  }
  EXPECT_EQ(CountOfNotes(Launcher("sockets", trace).Succeed(), NoteId::kRanksSeparated), 0);
}

}  // namespace
}  // namespace commreplay
