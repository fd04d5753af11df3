#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace commreplay {

// What carried a call.
enum class Library : uint8_t {
  kBackend,     // The framework's own back end: NCCL or RCCL, or on CPUs gloo or MPI.
  kDirectNccl,  // NCCL, launched by a CUDA graph or through a wrapper such as pynccl.
  kDeepEp,
  kHybridEp,
  kNvshmem,
  kSymmetricMemory,  // Asynchronous tensor parallelism too.
  kVllm,
  kSglang,
  kTensorRtLlm,
  kFlashInfer,
  kAiter,
  kTransformerEngine,
  kPeerCopies,
  kCustomKernels,
};

// As files and results spell it: "tensorrt_llm".
std::string_view Name(Library library);
std::optional<Library> ParseLibrary(std::string_view name);

// For a sentence: "TensorRT-LLM's own kernels".
std::string_view Describe(Library library);

// Whether a dry run or a replay stands NCCL in for it.
inline bool BypassesNccl(Library library) {
  return library != Library::kBackend && library != Library::kDirectNccl;
}

}  // namespace commreplay
