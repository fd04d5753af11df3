#pragma once

#include <dlfcn.h>

// The plugin's few calls into CUDA's driver and NCCL, declared as in replay/nccl/api.h.
//
// Checked against <cuda.h> <nccl.h>

namespace commreplay {

// False if it fails, or if the library lacks it or is null.
template <typename... Parameters>
class LoadedFunction {
 public:
  using Signature = int(Parameters...);

  LoadedFunction(void* library, const char* name)
      : address_(library != nullptr ? reinterpret_cast<Signature*>(dlsym(library, name))
                                    : nullptr) {}

  bool operator()(Parameters... arguments) const {
    return address_ != nullptr && address_(arguments...) == 0;
  }

 private:
  Signature* address_;
};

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
