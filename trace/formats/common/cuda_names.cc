#include "trace/formats/common/cuda_names.h"

#include <algorithm>
#include <array>
#include <utility>

#include "trace/base/text.h"

namespace commreplay {

// CUDA's runtime and driver and HIP differ only in a prefix.
RuntimeCall::Kind KindOfRuntimeCall(std::string_view name) {
  using Kind = RuntimeCall::Kind;
  if (Contains(name, "Synchronize")) {
    if (Contains(name, "Stream")) return Kind::kStreamSync;
    return Contains(name, "Event") ? Kind::kOtherSync : Kind::kDeviceSync;
  }
  if (Contains(name, "Memcpy")) return Contains(name, "Async") ? Kind::kCopy : Kind::kBlockingCopy;
  if (Contains(name, "StreamWaitEvent")) return Kind::kStreamWait;
  if (Contains(name, "GraphLaunch")) return Kind::kGraphLaunch;
  return name.ends_with("Free") || name.ends_with("FreeHost") ? Kind::kOtherSync : Kind::kOther;
}

std::string ShortKernelName(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  constexpr size_t kLongest = 96;
  if (name.starts_with("void ")) name.remove_prefix(5);
  std::string text(name);
  for (size_t at = 0; (at = text.find(kAnonymous, at)) != std::string::npos;) {
    text.erase(at, kAnonymous.size());
  }
  return Printable(Trim(text.substr(0, std::min(text.find_first_of("<(", 1), kLongest))));
}

bool IsLibraryKernel(std::string_view name) {
  // Parameters do not count: other libraries' kernels take NCCL's types.
  name = name.substr(0, name.find_first_of("(<"));
  if (name.starts_with("void ")) name.remove_prefix(5);
  return name.starts_with("nccl") || name.starts_with("rccl") || name.starts_with("msccl") ||
         (name.starts_with("_Z") && Contains(name.substr(0, 8), "nccl"));
}

std::optional<Op> OpInKernelName(std::string_view name) {
  for (const std::string_view word : Split(name.substr(0, name.find('(')), '_')) {
    if (const std::optional<Op> op = ParseOp(word)) return op;
  }
  return std::nullopt;
}

// NCCL builds few kernels, and each calls the code of other algorithms and protocols. So the "LL"
// in a name never means anything:
//
//   to 2.7      ncclAllReduceRingLLKernel_sum_f32         One kernel for each algorithm.
//   to 2.18     ncclKernel_AllReduce_RING_LL_Sum_float    The same.
//   from 2.19   ncclDevKernel_AllReduce_Sum_f32_RING_LL   "RING" serves all but the tree.
//   from 2.27   ncclSymkDevKernel_AllReduce_AGxLL_R_sum_f32
Choice ChoiceInKernelName(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Algorithm>, 5> kMarks = {
      {{"RingLLKernel_", Algorithm::kRing},
       {"TreeLLKernel_", Algorithm::kTree},
       {"_TREE_LL", Algorithm::kTree},
       {"ncclSymDevKernel_", Algorithm::kSymmetric},
       {"ncclSymkDevKernel_", Algorithm::kSymmetric}}};
  constexpr std::string_view kOldPrefix = "ncclKernel_";
  if (const size_t prefix = name.find(kOldPrefix); prefix != std::string_view::npos) {
    name.remove_prefix(prefix + kOldPrefix.size());
    const size_t op_end = name.find('_');
    const size_t algorithm_end = name.find("_LL_");
    if (algorithm_end == std::string_view::npos || algorithm_end <= op_end) return {};
    const std::string_view algorithm = name.substr(op_end + 1, algorithm_end - op_end - 1);
    return {.algorithm = ParseAlgorithm(algorithm).value_or(Algorithm::kUnknown)};
  }
  for (const auto& [mark, algorithm] : kMarks) {
    if (Contains(name, mark)) return {.algorithm = algorithm};
  }
  return {};
}

// Only symmetric kernels are built for each reduction. The others say "Sum" whatever they compute.
Reduction ReductionInKernelName(std::string_view name) {
  if (ChoiceInKernelName(name).algorithm != Algorithm::kSymmetric) return Reduction::kUnknown;
  if (Contains(name, "_avg_")) return Reduction::kAverage;
  return Contains(name, "_sum_") ? Reduction::kSum : Reduction::kUnknown;
}

}  // namespace commreplay
