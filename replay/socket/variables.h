#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "replay/launcher.h"
#include "trace/base/maybe.h"

namespace commreplay {

// Tells a job from others that use the same port.
struct JobIdentity {
  uint64_t name_hash = 0;
  int32_t ranks = 1;
  // How often the launcher has restarted the job. Each of torchrun's agents counts by itself, so
  // only the attempts of one agent can be compared.
  int32_t attempt = 0;
  int32_t agent = 0;
};

// How a process finds the other ranks without MPI.
struct SocketStart {
  JobIdentity job;
  int32_t rank = 0;
  Maybe<int32_t> local_rank;
  std::string leader_host;
  std::vector<uint16_t> ports;  // Rank 0 listens on the first that is free.
};

// From torchrun's variables, Slurm's, or another launcher's with MASTER_ADDR. Without any, the
// process is alone. An Error if they are malformed or do not say enough.
SocketStart ReadSocketStart(const EnvironmentLookup& lookup);

// "gpu007" for Slurm's "gpu[007-009,012],login1". Empty if that is no host list.
std::string FirstOfHostList(std::string_view list);

}  // namespace commreplay
