#include "sim/catalog.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "sim/system_file.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/text.h"

namespace commreplay {

std::span<const BuiltInSystem> BuiltInSystems() {
  static constexpr std::array kSystems = {
#include "built_in_systems.inc"
  };
  return kSystems;
}

LoadedSystem::LoadedSystem(const System& system)
    : system_(std::make_shared<const System>(system)) {}

LoadedSystem LoadSystem(const std::string& name_or_path) {
  std::vector<std::string> names;
  for (const BuiltInSystem& system : BuiltInSystems()) {
    if (system.name == Lowercase(name_or_path))
      return LoadedSystem(ParseSystem(system.text, system.name));
    names.emplace_back(system.name);
  }
  if (access(name_or_path.c_str(), F_OK) != 0) {
    throw Error("{}: neither a file nor a built-in system; those are {}", name_or_path,
                Join(names, ", "));
  }
  const InputFile file(name_or_path);
  RefuseUtf16(file);
  return LoadedSystem(ParseSystem(file.bytes(), name_or_path));
}

std::optional<System> BuiltInSystemOf(std::string_view gpu_model) {
  std::string model = Lowercase(gpu_model);
  std::ranges::replace(model, '-', ' ');
  const std::vector<std::string_view> words = Split(model, ' ');
  for (const BuiltInSystem& system : BuiltInSystems()) {
    const std::string_view gpu = system.name.substr(0, system.name.find('-'));
    if (std::ranges::count(words, gpu) > 0) return ParseSystem(system.text, system.name);
  }
  return std::nullopt;
}

}  // namespace commreplay
