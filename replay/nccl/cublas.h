#pragma once

#include <string>

#include "replay/nccl/api.h"

// What --compute gemm uses of cuBLAS, declared as in replay/nccl/api.h.
//
// Checked against <cublas_v2.h>

namespace commreplay {

using CublasHandle = struct CublasState*;  // cublasHandle_t
using CublasStream = CudaStream;           // cudaStream_t

struct Cublas {
  static constexpr int kAsItIs = 0;      // CUBLAS_OP_N
  static constexpr int kTransposed = 1;  // CUBLAS_OP_T
  static constexpr int kFloat16 = 2;     // CUDA_R_16F

  // With an empty path, the newest on the library path that a driver of this version runs.
  Cublas(const std::string& path, int driver_version);

  SharedLibrary library;
  TextFunction<int> get_error_string{library, "cublasGetStatusString"};
  Function<CublasHandle*> create{library, "cublasCreate_v2"};
  Function<CublasHandle> destroy{library, "cublasDestroy_v2"};
  Function<CublasHandle, CublasStream> set_stream{library, "cublasSetStream_v2"};
  // C = alpha A B + beta C, summed in float32. Each matrix comes with its type and its stride.
  Function<CublasHandle, int, int, int, int, int, const float*, const void*, int, int, const void*,
           int, int, const float*, void*, int, int>
      multiply{library, "cublasSgemmEx"};
};

}  // namespace commreplay
