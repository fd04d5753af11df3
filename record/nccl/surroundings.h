#pragma once

#include <string>

#include "record/nccl/records.h"

// What NCCL does not tell a plugin, asked of the libraries that the job has loaded already.
namespace commreplay::record::nccl {

struct HostLibrary {
  std::string version;  // Such as "2.28.9". Empty if NCCL is linked statically.
  bool is_rccl = false;
};

// Of the library that holds this address.
HostLibrary LibraryAt(const void* code);

// Fills in the calling thread's GPU, if CUDA's driver says which that is.
void IdentifyGpu(CommunicatorRecord& communicator);

}  // namespace commreplay::record::nccl
