#include "trace/formats/common/cuda_names.h"

#include <algorithm>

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

}  // namespace commreplay
