#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/base/maybe.h"
#include "trace/library.h"
#include "trace/op.h"

// Recognises, by name, the kernels and operators that communicate without NCCL.
namespace commreplay {

struct Traffic {
  Library library = Library::kCustomKernels;
  std::optional<Op> op;  // Unknown for signals and one-sided transfers.

  friend bool operator==(const Traffic&, const Traffic&) = default;
};

// Nothing for a kernel or an operator that does not communicate. Too slow to ask of every event.
std::optional<Traffic> TrafficOf(std::string_view name);

// Whether an operator is worth asking TrafficOf about. Quick enough to ask of every event.
inline bool IsOtherLibrarysOperator(std::string_view name) {
  return name.starts_with("symm_mem::") || name.starts_with("_C_custom_ar::");
}

// The same for operators that choose among several libraries, and have the call's tensors.
bool IsWrappersOperator(std::string_view name);

// The 4 of "vllm::cross_device_reduce_1stage<half, 4>(...)".
Maybe<int32_t> RanksInKernelName(std::string_view name);

}  // namespace commreplay
