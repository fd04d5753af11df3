#include "replay/nccl/api.h"

#include "trace/base/error.h"

namespace commreplay {
namespace {

constexpr const char* kNcclRemedy =
    "install NCCL 2.13 or newer, or name a libnccl.so.2 with --nccl-library (PyTorch has one in "
    "site-packages/nvidia/nccl/lib)";

std::string ExplainCuda(const Cuda& cuda, int code) {
  const char* text = nullptr;
  return cuda.get_error_string.Try(code, &text) == 0 ? text : "unknown error";
}

std::string ExplainNccl(const Nccl& nccl, int code) {
  const std::string_view warning = nccl.get_last_warning(nullptr);
  return fmt::format("{}{}{}", nccl.get_error_string(code), warning.empty() ? "" : ": ", warning);
}

}  // namespace

Cuda::Cuda()
    : library("the NVIDIA GPU driver", "libcuda.so.1",
              "--backend nccl needs a GPU and a driver for CUDA 11.7 or newer; without one, use "
              "--backend mpi or --dry-run",
              [this](int code) { return ExplainCuda(*this, code); }) {}

Nccl::Nccl(const std::string& path)
    : library("NCCL", path.empty() ? "libnccl.so.2" : path, kNcclRemedy,
              [this](int code) { return ExplainNccl(*this, code); }) {
  get_version(&version);
  if (version < kOldestVersion) throw Error("NCCL is too old; {}", kNcclRemedy);
}

std::string NcclVersionName(int version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace commreplay
