#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace commreplay {

enum class LauncherKind : uint8_t {
  kMpi,       // It has a server for MPI_Init to join.
  kMaybeMpi,  // That depends on how it was set up.
  kSlurm,     // Without such a server.
  kTorchrun,  // Or whatever else sets RANK and WORLD_SIZE.
};

inline bool MayOfferMpi(LauncherKind kind) {
  return kind == LauncherKind::kMpi || kind == LauncherKind::kMaybeMpi;
}

// What the program that started this process says about it in the environment.
struct LaunchedAs {
  std::string_view launcher;
  int64_t rank = 0;
  std::optional<int64_t> ranks;  // PMIx does not say.
  LauncherKind kind = LauncherKind::kMpi;
};

// Gives a variable's value, or null.
using EnvironmentLookup = std::function<const char*(const char*)>;

// Launchers nest, and the outer one's variables stay set: mpiexec runs inside an allocation, and
// starts its helpers with srun. So this is the innermost, if there is any.
std::optional<LaunchedAs> FindLauncher(const EnvironmentLookup& lookup);
std::optional<LaunchedAs> FindLauncher();

// Under a launcher that it cannot talk to, MPI gives each process a job of its own, mostly without
// a warning. That is an Error, which names `mpi_library` in its remedy.
void RequireMpiToHaveJoined(const std::optional<LaunchedAs>& launched, int32_t mpi_ranks,
                            std::string_view mpi_library);

// Whether standard error is a pipe to an mpiexec on this host whose own is a terminal.
bool LauncherWritesToTerminal();

}  // namespace commreplay
