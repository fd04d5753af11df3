#include "replay/nccl/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "trace/base/error.h"

namespace commreplay {

SharedLibrary::SharedLibrary(std::string title, const std::string& path, std::string remedy,
                             Explain explain)
    : title_(std::move(title)),
      remedy_(std::move(remedy)),
      explain_(std::move(explain)),
      handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error("{} is missing ({}); {}", title_, dlerror(), remedy_);
}

std::string SharedLibrary::Path() const {
  link_map* loaded = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : "";
}

void* SharedLibrary::Require(const char* function) const {
  void* address = dlsym(handle_, function);
  if (address == nullptr) throw Error("{} has no {}; {}", title_, function, remedy_);
  return address;
}

void SharedLibrary::ThrowFailure(const char* function, int code) const {
  throw Error("{}: {} (error {})", function, explain_(code), code);
}

}  // namespace commreplay
