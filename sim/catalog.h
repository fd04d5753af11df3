#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace commreplay {

class Notes;
struct System;

// A system for programs that do not see its parameters, which change with the model.
class LoadedSystem {
 public:
  explicit LoadedSystem(const System& system);

  // NOLINTNEXTLINE(google-explicit-constructor): it is passed wherever a System is.
  operator const System&() const { return *system_; }

 private:
  std::shared_ptr<const System> system_;
};

struct BuiltInSystem {
  std::string_view name;
  std::string_view text;
};
std::span<const BuiltInSystem> BuiltInSystems();

// One of those, or "common", which they all start from and which is no machine.
System BaseSystem(std::string_view name);

// A built-in system by its name, in any letter case, or else a file.
LoadedSystem LoadSystem(const std::string& name_or_path);
LoadedSystem LoadSystem(const std::string& name_or_path, Notes& notes);

// "a100" for "a100-sxm" and "a100-hgx4".
std::string_view GpuNameOf(std::string_view built_in);

// The built-in system with the GPU that a profile names, such as "NVIDIA A100-SXM4-80GB".
std::optional<System> BuiltInSystemOf(std::string_view gpu_model);

}  // namespace commreplay
