#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "trace/formats/nccl/log/logged_communicator.h"

namespace commreplay {

// The GPUs behind one host name and process id. There are several if the process drives several,
// or if containers share the name and the id.
struct ProcessGpus {
  struct Gpu {
    int32_t device = 0;
    std::string_view bus_id;  // May be empty.
  };
  std::vector<Gpu> gpus;
  std::vector<int32_t> gpu_of_slot;
};

// The calls' slots index `communicators`.
ProcessGpus FindGpus(std::span<const LoggedCommunicator> communicators, std::span<const Call> calls,
                     Notes& notes);

}  // namespace commreplay
