#include "trace/library.h"

#include <array>
#include <cstddef>

namespace commreplay {
namespace {

struct Names {
  std::string_view name;
  std::string_view description;
};

constexpr auto kNames = std::to_array<Names>({
    {"backend", "the framework's back end"},
    {"direct_nccl", "NCCL from a CUDA graph or a wrapper"},
    {"deepep", "DeepEP"},
    {"hybridep", "HybridEP"},
    {"nvshmem", "NVSHMEM"},
    {"symmetric_memory", "symmetric memory"},
    {"vllm", "vLLM's own kernels"},
    {"sglang", "SGLang's own kernels"},
    {"tensorrt_llm", "TensorRT-LLM's own kernels"},
    {"flashinfer", "FlashInfer"},
    {"aiter", "AITER"},
    {"transformer_engine", "Transformer Engine's user buffers"},
    {"peer_copies", "copies between GPUs"},
    {"custom_kernels", "custom kernels"},
});
static_assert(kNames.size() == static_cast<size_t>(Library::kCustomKernels) + 1);

}  // namespace

std::string_view Name(Library library) { return kNames.at(static_cast<size_t>(library)).name; }

std::optional<Library> ParseLibrary(std::string_view name) {
  for (size_t index = 0; index < kNames.size(); ++index) {
    if (name == kNames[index].name) return static_cast<Library>(index);
  }
  return std::nullopt;
}

std::string_view Describe(Library library) {
  return kNames.at(static_cast<size_t>(library)).description;
}

}  // namespace commreplay
