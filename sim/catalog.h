#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sim/system.h"

namespace commreplay {

struct BuiltInSystem {
  std::string_view name;
  std::string_view text;
};
std::span<const BuiltInSystem> BuiltInSystems();

// A built-in system by its name, in any letter case, or else a file.
System LoadSystem(const std::string& name_or_path);

// The built-in system with the GPU that a profile names, such as "NVIDIA A100-SXM4-80GB".
std::optional<System> BuiltInSystemOf(std::string_view gpu_model);

}  // namespace commreplay
