#include "replay/launcher.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using enum LauncherKind;

struct LauncherVariables {
  std::string_view name;
  const char* sign;  // Set only under this launcher.
  const char* rank;
  const char* ranks;  // May be null.
  LauncherKind kind;
  // A Slurm step of one task is a shell or a script, in which another launcher may run.
  int64_t least_ranks = 1;
};

// Innermost first. Slurm's batch script has SLURM_NTASKS and SLURM_PROCID too, but is no step.
constexpr std::array<LauncherVariables, 14> kLaunchers = {{
    {"torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", kTorchrun, 2},
    {"Open MPI's mpiexec", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     kMpi},
    {"MPICH's mpiexec or srun --mpi=pmi2", "PMI_RANK", "PMI_RANK", "PMI_SIZE", kMpi},
    {"MPICH's mpiexec", "PMI_ID", "PMI_ID", nullptr, kMpi},
    {"MVAPICH's launcher", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
     kMpi},
    {"PALS' mpiexec", "PALS_RANKID", "PALS_RANKID", nullptr, kMpi},
    {"aprun", "ALPS_APP_PE", "ALPS_APP_PE", nullptr, kMaybeMpi},
    {"jsrun", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", kMaybeMpi, 2},
    {"flux run", "FLUX_TASK_RANK", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", kMaybeMpi, 2},
    {"srun --mpi=pmix", "PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", kMpi, 2},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", kSlurm, 2},
    {"a PMIx launcher", "PMIX_RANK", "PMIX_RANK", nullptr, kMpi},
    {"torchrun or its like", "RANK", "RANK", "WORLD_SIZE", kTorchrun, 2},
    {"srun", "SLURM_PROCID", "SLURM_PROCID", nullptr, kSlurm},
}};

}  // namespace

std::optional<LaunchedAs> FindLauncher(const EnvironmentLookup& lookup) {
  const auto number = [&](const char* variable) -> std::optional<int64_t> {
    const char* text = variable != nullptr ? lookup(variable) : nullptr;
    return text != nullptr ? ParseInteger(text) : std::nullopt;
  };
  for (const LauncherVariables& variables : kLaunchers) {
    const std::optional<int64_t> ranks = number(variables.ranks);
    if (lookup(variables.sign) == nullptr || ranks.value_or(1) < variables.least_ranks) continue;
    return LaunchedAs{variables.name, number(variables.rank).value_or(0), ranks, variables.kind};
  }
  return std::nullopt;
}

std::optional<LaunchedAs> FindLauncher() {
  return FindLauncher([](const char* variable) { return std::getenv(variable); });
}

void RequireMpiToHaveJoined(const std::optional<LaunchedAs>& launched, int32_t mpi_ranks,
                            std::string_view mpi_library) {
  if (!launched) return;
  // Several ranks were joined by some launcher, so one that offers no MPI is only around that one.
  if (mpi_ranks > 1 && launched->kind != kMpi) return;
  if (launched->ranks.value_or(mpi_ranks) == mpi_ranks && launched->rank < mpi_ranks) return;
  throw Error(
      "{} started this process as rank {}{}, but MPI finds {} in its job. commreplay was built "
      "with {}: start it with that library's mpiexec (-n 1 for a lone rank), or with srun and "
      "--mpi=pmi2 for MPICH or --mpi=pmix for Open MPI. --backend nccl needs no MPI under srun or "
      "torchrun, or with MASTER_ADDR set",
      launched->launcher, launched->rank,
      launched->ranks ? fmt::format(" of {}", *launched->ranks) : "", Plural(mpi_ranks, "rank"),
      mpi_library);
}

bool LauncherWritesToTerminal() {
  namespace fs = std::filesystem;
  constexpr int kMostGenerations = 4;  // A helper of the launcher, and wrapper scripts.
  std::error_code unknown;
  if (!fs::is_fifo("/proc/self/fd/2", unknown)) return false;
  int64_t process = getppid();
  for (int generation = 0; generation < kMostGenerations && process > 1; ++generation) {
    const fs::path folder = fmt::format("/proc/{}", process);
    std::string name;  // The file starts "PID (NAME) STATE PARENT".
    char state = 0;
    if (!(std::ifstream(folder / "stat") >> process >> name >> state >> process)) return false;
    for (const std::string_view launcher : {"(mpiexec", "(mpirun", "(prterun", "(orterun"}) {
      if (!name.starts_with(launcher)) continue;
      const std::string target = fs::read_symlink(folder / "fd/2", unknown);
      return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
    }
  }
  return false;
}

}  // namespace commreplay
