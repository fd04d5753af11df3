#include "replay/nccl/cublas.h"

#include <dlfcn.h>
#include <fmt/core.h>

namespace commreplay {
namespace {

// If there is none, the one that the user should install.
std::string NewestCublas(int driver_version) {
  constexpr int kOldestMajor = 11;
  const auto name = [](int major) { return fmt::format("libcublas.so.{}", major); };
  for (int major = driver_version / 1000; major >= kOldestMajor; --major) {
    if (dlopen(name(major).c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return name(major);
  }
  return name(driver_version / 1000);
}

}  // namespace

Cublas::Cublas(const std::string& path, int driver_version)
    : library("NVIDIA's cuBLAS", path.empty() ? NewestCublas(driver_version) : path,
              "--compute gemm needs that of CUDA 11.5 or newer; install it, or name a libcublas.so "
              "with --cublas-library (PyTorch has one under site-packages/nvidia)",
              [this](int code) { return get_error_string(code); }) {}

}  // namespace commreplay
