#include "replay/nccl/api.h"

#include <cstdio>
#include <fstream>
#include <string_view>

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

// No function tells it, but the library holds the line that it logs: "NCCL
// version 2.26.2+cuda12.2".
Maybe<int32_t> CudaVersionOfNcclBuild(const std::string& path) {
  // Its strings come in the first few megabytes, and hundreds of kernels after them.
  constexpr size_t kMostReadBytes = 32 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (size_t read_bytes = 0; read_bytes < kMostReadBytes && std::getline(file, text, '\0');
       read_bytes += text.size() + 1) {
    const size_t mark = text.find("+cuda", text.find("NCCL version "));
    int major = 0;
    int minor = 0;
    if (mark != std::string::npos &&
        std::sscanf(&text[mark], "+cuda%3d.%2d", &major, &minor) == 2) {
      return 1000 * major + 10 * minor;
    }
  }
  return {};
}

}  // namespace commreplay
