// cuBLAS's interface. The numbers are those of cublas_api.h. A product only takes time.

#include <chrono>
#include <optional>

#include "tests/stand_in/device.h"
#include "tests/stand_in/settings.h"

namespace stand_in {
namespace {

constexpr int kTransposed = 1;
constexpr int kFloat16 = 2;
constexpr int64_t kProductsPerMicrosecond = 20'000'000;  // Of two elements.

struct Handle {
  Stream* stream = nullptr;
};

void RequireMatrix(const void* matrix, int type, int rows, int columns, int stride) {
  Require(type == kFloat16 && rows > 0 && columns > 0 && stride >= rows, "a bad matrix");
  TheDevice().RequireAllocated(matrix, size_t{2} * stride * columns);
}

}  // namespace

extern "C" {

const char* cublasGetStatusString(int /*code*/) { return "the stand-in refuses"; }

int cublasCreate_v2(Handle** handle) {
  Require(TheDevice().ordinal >= 0, "no context is current");
  *handle = new Handle;
  return 0;
}

int cublasDestroy_v2(Handle* handle) {
  delete handle;
  return 0;
}

int cublasSetStream_v2(Handle* handle, Stream* stream) {
  handle->stream = stream;
  return 0;
}

int cublasSgemmEx(Handle* handle, int op_a, int op_b, int m, int n, int k, const float* /*alpha*/,
                  const void* a, int type_a, int stride_a, const void* b, int type_b, int stride_b,
                  const float* /*beta*/, void* c, int type_c, int stride_c) {
  const auto lock = LockDevice();
  Device& device = TheDevice();
  RequireMatrix(a, type_a, op_a == kTransposed ? k : m, op_a == kTransposed ? m : k, stride_a);
  RequireMatrix(b, type_b, op_b == kTransposed ? n : k, op_b == kTransposed ? k : n, stride_b);
  RequireMatrix(c, type_c, m, n, stride_c);
  // A kernel is loaded at its first use, which waits for the device.
  static std::set<std::string> loaded;
  if (loaded.insert(fmt::format("{} {} {}", m, n, k)).second) device.RequireMayWait();
  const std::chrono::microseconds duration(int64_t{m} * n * k / kProductsPerMicrosecond);
  if (device.has_communicated) {
    Log(fmt::format("product calls={} us={}", device.unfinished_kernels, duration.count()));
  }
  device.Submit(handle->stream, [stream = handle->stream, duration] {
    using Clock = std::chrono::steady_clock;
    stream->tasks.emplace_back([duration, start = std::optional<Clock::time_point>()]() mutable {
      if (!start) start = Clock::now();
      return Clock::now() >= *start + duration;
    });
  });
  return 0;
}

}  // extern "C"

}  // namespace stand_in
