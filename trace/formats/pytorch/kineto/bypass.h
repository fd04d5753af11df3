#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "trace/base/notes.h"

namespace commreplay {

// Counts the kernels that communicate without NCCL, such as vLLM's all-reduce and DeepEP's
// dispatch. A profile has neither sizes nor groups for them.
class BypassCounter {
 public:
  void AddKernel(std::string_view name);
  void AddNotes(int64_t library_kernels, Notes& notes) const;

 private:
  std::map<std::string, int64_t, std::less<>> kernels_;  // By name.
};

}  // namespace commreplay
