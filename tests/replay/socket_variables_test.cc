#include <map>
#include <string>

#include "replay/socket/variables.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Variables = std::map<std::string, std::string>;

const Variables kPod = {{"RANK", "9"},
                        {"WORLD_SIZE", "16"},
                        {"LOCAL_RANK", "1"},
                        {"MASTER_ADDR", "job-master-0"},
                        {"MASTER_PORT", "23456"}};
const Variables kSlurmTask = {{"SLURM_PROCID", "3"},  {"SLURM_STEP_NUM_TASKS", "4"},
                              {"SLURM_LOCALID", "1"}, {"SLURM_STEP_NODELIST", "gpu[08-09]"},
                              {"SLURM_JOB_ID", "77"}, {"SLURM_JOB_NODELIST", "gpu[01-09]"},
                              {"SLURM_STEP_ID", "0"}};

// `changes` win over `variables`.
SocketStart StartOf(const Variables& variables, Variables changes = {}) {
  changes.insert(variables.begin(), variables.end());
  return ReadSocketStart([&](const char* name) {
    return changes.contains(name) ? changes.at(name).c_str() : nullptr;
  });
}

TEST(SocketVariables, ReadsAPods) {
  const SocketStart start = StartOf(kPod);
  EXPECT_EQ(start.rank, 9);
  EXPECT_EQ(start.job.ranks, 16);
  EXPECT_EQ(start.local_rank, 1);
  EXPECT_EQ(start.leader_host, "job-master-0");
  EXPECT_EQ(start.ports, (std::vector<uint16_t>{23456, 23557, 23658, 23759}));
  EXPECT_EQ(StartOf(kPod, {{"MASTER_ADDR", "[fd00::1]"}}).leader_host, "fd00::1");
  EXPECT_EQ(StartOf(kPod, {{"MASTER_PORT", "65535"}}).ports.at(1), 65434);
}

TEST(SocketVariables, LeavesTorchrunItsPort) {
  EXPECT_EQ(StartOf(kPod, {{"TORCHELASTIC_RUN_ID", "none"}}).ports,
            (std::vector<uint16_t>{23557, 23658, 23759}));
}

TEST(SocketVariables, ReadsSlurmsAndTellsStepsApart) {
  const SocketStart start = StartOf(kSlurmTask);
  EXPECT_EQ(start.rank, 3);
  EXPECT_EQ(start.job.ranks, 4);
  EXPECT_EQ(start.local_rank, 1);
  EXPECT_EQ(start.leader_host, "gpu08");
  const SocketStart next = StartOf(kSlurmTask, {{"SLURM_STEP_ID", "1"}});
  EXPECT_NE(next.job.name_hash, start.job.name_hash);
  EXPECT_NE(next.ports, start.ports);
  EXPECT_EQ(StartOf(kSlurmTask, {{"MASTER_ADDR", "10.0.0.8"}}).leader_host, "10.0.0.8");
}

TEST(SocketVariables, TakesTheInnermostLauncher) {
  EXPECT_EQ(StartOf(kSlurmTask, kPod).rank, 9);
  // A batch script has exported these to all its tasks.
  EXPECT_EQ(StartOf(kSlurmTask, {{"RANK", "0"}, {"WORLD_SIZE", "4"}}).rank, 3);
  const Variables lone_torchrun = {
      {"TORCHELASTIC_RUN_ID", "a"}, {"RANK", "0"}, {"WORLD_SIZE", "1"}};
  EXPECT_EQ(StartOf(kSlurmTask, lone_torchrun).job.ranks, 1);
  EXPECT_EQ(StartOf({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}, {"MASTER_ADDR", "a"}}).rank, 1);
}

TEST(SocketVariables, LeavesAProcessAloneWithoutThem) {
  EXPECT_EQ(StartOf({}).job.ranks, 1);
  EXPECT_EQ(StartOf({{"SLURM_NTASKS", "16"}, {"SLURM_PROCID", "0"}}).job.ranks, 1);
}

TEST(SocketVariables, NamesTheOneThatIsWrong) {
  for (const Variables& change : std::vector<Variables>{{{"RANK", "16"}},
                                                        {{"RANK", "-1"}},
                                                        {{"WORLD_SIZE", "many"}},
                                                        {{"WORLD_SIZE", ""}},
                                                        {{"LOCAL_RANK", "x"}},
                                                        {{"MASTER_ADDR", ""}},
                                                        {{"MASTER_PORT", "tcp://10.0.0.1:80"}}}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { StartOf(kPod, change); }), {change.begin()->first}));
  }
}

TEST(SocketVariables, FindsTheFirstOfAHostList) {
  for (const auto& [list, first] : Variables{{"a", "a"},
                                             {"a-1,b[2-3]", "a-1"},
                                             {"gpu[007-009,012],login1", "gpu007"},
                                             {"n[5,7-9]-ib.site", "n5-ib.site"},
                                             {"rack[1-2]n[03-08]", "rack1n03"},
                                             {"n[1-2", ""},
                                             {"n[]", ""},
                                             {"n1]", ""}}) {
    EXPECT_EQ(FirstOfHostList(list), first) << list;
  }
}

}  // namespace
}  // namespace commreplay
