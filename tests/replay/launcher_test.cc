#include "replay/launcher.h"

#include <map>
#include <string>

#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Variables = std::map<std::string, std::string>;

void Start(const Variables& variables, int32_t mpi_ranks) {
  const auto lookup = [&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  };
  RequireMpiToHaveJoined(FindLauncher(lookup), mpi_ranks, "MPICH 4.0.2");
}

TEST(LauncherCheck, RefusesAProcessThatMpiLeftAlone) {
  for (const Variables& variables : std::vector<Variables>{
           {{"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_PROCID", "0"}},
           {{"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_PROCID", "0"}, {"PMIX_RANK", "0"}},
           {{"OMPI_COMM_WORLD_SIZE", "2"}, {"OMPI_COMM_WORLD_RANK", "0"}, {"PMIX_RANK", "0"}},
           {{"PMI_SIZE", "2"}, {"PMI_RANK", "0"}},
           {{"PMIX_RANK", "1"}},
           {{"MV2_COMM_WORLD_SIZE", "2"}, {"MV2_COMM_WORLD_RANK", "0"}},
           {{"JSM_NAMESPACE_SIZE", "2"}, {"JSM_NAMESPACE_RANK", "0"}, {"PMIX_RANK", "0"}},
           {{"FLUX_JOB_SIZE", "2"}, {"FLUX_TASK_RANK", "0"}},
           {{"WORLD_SIZE", "2"}, {"RANK", "0"}},
           {{"WORLD_SIZE", "2"}, {"RANK", "0"}, {"SLURM_STEP_NUM_TASKS", "1"}},
           {{"WORLD_SIZE", "2"},
            {"TORCHELASTIC_RUN_ID", "a"},
            {"PMI_RANK", "0"},
            {"PMI_SIZE", "1"}},
       }) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Start(variables, 1); }), {"MPICH 4.0.2", "--mpi=pmi2"}));
  }
}

TEST(LauncherCheck, AcceptsMpiexecInsideAnotherLauncher) {
  for (Variables variables : std::vector<Variables>{
           {{"SLURM_NTASKS", "16"}, {"SLURM_PROCID", "0"}},
           {{"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_PROCID", "0"}},
           {{"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_PROCID", "1"}},
           {{"WORLD_SIZE", "16"}, {"RANK", "9"}},
       }) {
    for (const int32_t ranks : {1, 4}) {
      variables["PMI_RANK"] = "0";
      variables["PMI_SIZE"] = std::to_string(ranks);
      EXPECT_NO_THROW(Start(variables, ranks));
    }
  }
}

TEST(LauncherCheck, AcceptsALoneRankInABatchScript) {
  EXPECT_NO_THROW(Start({}, 1));
  EXPECT_NO_THROW(Start({{"SLURM_NTASKS", "16"}, {"SLURM_PROCID", "0"}}, 1));
}

}  // namespace
}  // namespace commreplay
