#include "replay/host.h"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

// The rest of the file's first line that starts with `prefix`, or nothing.
std::string LineAfter(const std::string& path, std::string_view prefix) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return std::string(Trim(line.substr(prefix.size())));
  }
  return {};
}

int64_t AvailableBytes() {
  const std::string line = LineAfter("/proc/meminfo", "MemAvailable:");
  const std::optional<int64_t> kibibytes = ParseInteger(Split(line, ' ').front());
  return kibibytes ? *kibibytes * 1024 : kUnlimited;
}

// Slurm and containers limit memory this way, and kill what passes the limit.
int64_t ControlGroupBytes() {
  int64_t least = kUnlimited;
  std::string folder = "/sys/fs/cgroup";
  const std::string own_group = LineAfter("/proc/self/cgroup", "0::");
  for (const std::string_view name : Split(own_group, '/')) {
    folder.append(name).append("/");
    const std::optional<int64_t> limit = ParseInteger(LineAfter(folder + "memory.max", ""));
    least = std::min(least, limit.value_or(kUnlimited));
  }
  return least;
}

}  // namespace

std::string HostName() {
  utsname system{};
  uname(&system);
  return Printable(system.nodename);
}

std::string KernelIdentity() { return LineAfter("/proc/sys/kernel/random/boot_id", ""); }

std::string HostIdentity() {
  std::error_code counts_as_empty;
  return HostName() + KernelIdentity() +
         std::filesystem::read_symlink("/proc/self/ns/net", counts_as_empty).string();
}

int64_t FreeHostBytes() { return std::min(AvailableBytes(), ControlGroupBytes()); }

}  // namespace commreplay
