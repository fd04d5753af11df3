#pragma once

#include <dlfcn.h>

namespace commreplay {

// A library's function that returns 0 on success. A call is false if it fails, or if the library
// lacks it or is null.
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

}  // namespace commreplay
