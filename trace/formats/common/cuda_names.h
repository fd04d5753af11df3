#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/choice.h"
#include "trace/compute/profile/profile_work.h"
#include "trace/op.h"

// What the names of kernels and of CUDA's functions say, whichever profiler recorded them.
namespace commreplay {

RuntimeCall::Kind KindOfRuntimeCall(std::string_view name);

// "void at::native::reduce_kernel<512>(Op)" gives "at::native::reduce_kernel".
std::string ShortKernelName(std::string_view name);

// Whether a kernel of this name is NCCL's or RCCL's.
bool IsLibraryKernel(std::string_view name);

// Of such a kernel. "SendRecv" and "Generic" run any op, and give none.
std::optional<Op> OpInKernelName(std::string_view name);

// The algorithm of a call that has such a kernel to itself, where the name is sure to tell it.
Choice ChoiceInKernelName(std::string_view name);

// Likewise its reduction.
Reduction ReductionInKernelName(std::string_view name);

}  // namespace commreplay
