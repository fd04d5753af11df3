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
namespace {

constexpr std::array kFiles = {
#include "built_in_systems.inc"
};

const BuiltInSystem* Find(std::span<const BuiltInSystem> systems, std::string_view name) {
  const auto found = std::ranges::find(systems, Lowercase(name), &BuiltInSystem::name);
  return found == systems.end() ? nullptr : &*found;
}

std::string ListOfNames() {
  std::vector<std::string> names;
  for (const BuiltInSystem& system : BuiltInSystems()) names.emplace_back(system.name);
  return Join(names, ", ");
}

}  // namespace

std::span<const BuiltInSystem> BuiltInSystems() { return std::span(kFiles).subspan(1); }

System BaseSystem(std::string_view name) {
  const BuiltInSystem* file = Find(kFiles, name);
  if (file == nullptr) {
    throw Error("\"{}\" is no built-in system; those are {}", Printable(name), ListOfNames());
  }
  Notes none;
  System system = ParseSystem(file->text, file->name, BaseSystem, none);
  system.base = file->name;
  system.network.fitted_nics_per_node = system.network.nics_per_node;
  return system;
}

LoadedSystem::LoadedSystem(const System& system)
    : system_(std::make_shared<const System>(system)) {}

LoadedSystem LoadSystem(const std::string& name_or_path) {
  Notes unused;
  return LoadSystem(name_or_path, unused);
}

LoadedSystem LoadSystem(const std::string& name_or_path, Notes& notes) {
  if (Find(BuiltInSystems(), name_or_path) != nullptr)
    return LoadedSystem(BaseSystem(name_or_path));
  if (access(name_or_path.c_str(), F_OK) != 0) {
    throw Error("{}: neither a file nor a built-in system; those are {}", name_or_path,
                ListOfNames());
  }
  const InputFile file(name_or_path);
  RefuseUtf16(file);
  return LoadedSystem(ParseSystem(file.bytes(), name_or_path, BaseSystem, notes));
}

std::string_view GpuNameOf(std::string_view built_in) {
  return built_in.substr(0, built_in.find('-'));
}

std::optional<System> BuiltInSystemOf(std::string_view gpu_model) {
  std::string model = Lowercase(gpu_model);
  std::ranges::replace(model, '-', ' ');
  const std::vector<std::string_view> words = Split(model, ' ');
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  if (Contains(model, "rtx pro 6000")) return BaseSystem("rtxpro6000-pcie");
  // These cards are not on the boards that we know. Nor does a name tell a board of four from one
  // of eight, which is the more common.
  if (has("pcie") || has("nvl")) return std::nullopt;
  for (const BuiltInSystem& system : BuiltInSystems()) {
    if (has(GpuNameOf(system.name)) && !system.name.ends_with("-hgx4")) {
      return BaseSystem(system.name);
    }
  }
  return std::nullopt;
}

}  // namespace commreplay
