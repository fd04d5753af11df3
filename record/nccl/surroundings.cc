#include "record/nccl/surroundings.h"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <memory>

#include "record/nccl/queries.h"

namespace commreplay::record::nccl {
namespace {

struct CloseLibrary {
  void operator()(void* library) const { dlclose(library); }
};

// Null unless the job has loaded it.
std::unique_ptr<void, CloseLibrary> Loaded(const char* name) {
  return std::unique_ptr<void, CloseLibrary>(dlopen(name, RTLD_LAZY | RTLD_NOLOAD));
}

}  // namespace

HostLibrary LibraryAt(const void* code) {
  Dl_info place{};
  if (dladdr(code, &place) == 0 || place.dli_fname == nullptr) return {};
  const auto library = Loaded(place.dli_fname);
  if (!library) return {};
  HostLibrary found{.is_rccl = dlsym(library.get(), "hipGetDevice") != nullptr};
  if (int version = 0; NcclQueries{library.get()}.get_version(&version)) {
    std::array<char, 40> text{};
    std::snprintf(text.data(), text.size(), "%d.%d.%d", version / 10000, version / 100 % 100,
                  version % 100);
    found.version = text.data();
  }
  return found;
}

void IdentifyGpu(CommunicatorRecord& communicator) {
  const auto library = Loaded("libcuda.so.1");
  const DriverQueries driver{library.get()};
  int device = 0;
  if (!driver.get_current_device(&device)) return;
  communicator.device = device;
  driver.get_bus_id(communicator.bus_id, sizeof communicator.bus_id, device);
}

}  // namespace commreplay::record::nccl
