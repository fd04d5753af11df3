#pragma once

#include "record/loaded_function.h"

// The plugin's few calls into CUDA's driver and NCCL, declared as in replay/nccl/api.h.
//
// Checked against <cuda.h> <nccl.h>

namespace commreplay {

struct DriverQueries {
  void* library;
  LoadedFunction<int*> get_current_device{library, "cuCtxGetDevice"};
  LoadedFunction<char*, int, int> get_bus_id{library, "cuDeviceGetPCIBusId"};
};

struct NcclQueries {
  void* library;
  LoadedFunction<int*> get_version{library, "ncclGetVersion"};
};

}  // namespace commreplay
