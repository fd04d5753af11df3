#pragma once

#include <string_view>

#include "trace/base/text.h"

// Signs that a call is one of Megatron's tensor-parallel ones, for profiles that describe no
// groups.
namespace commreplay {

// Its autograd functions that communicate. Quick enough to ask of every event.
inline bool IsTensorParallelOperator(std::string_view name) {
  if (!name.starts_with('_')) return name.starts_with("LinearWithGradAccumulationAndAsync");
  return Contains(name, "ModelParallelRegion") || name.starts_with("_VocabParallel");
}

// With stacks, the call site is a function inside those. Others in mappings.py serve experts too.
inline bool IsTensorParallelSite(std::string_view site) {
  return IsTensorParallelOperator(site) || Contains(site, "tensor_parallel/layers.py") ||
         (Contains(site, "tensor_parallel/mappings.py") && site.ends_with(": _reduce"));
}

}  // namespace commreplay
