#include "record/settings.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string_view>
#include <utility>

namespace commreplay::record {
namespace {

std::string_view Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <typename Number>
bool Parse(std::string_view text, Number least, Number most, Number& number) {
  Number parsed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), parsed);
  if (error != std::errc() || end != text.data() + text.size()) return false;
  if (parsed < least || parsed > most) return false;
  number = parsed;
  return true;
}

// Leaves `number` as it is if the variable is not set.
bool Read(const char* name, int64_t least, int64_t most, int64_t& number) {
  if (Variable(name).empty() || Parse(Variable(name), least, most, number)) return true;
  Say("%s must be a whole number from %ld to %ld, so nothing is recorded", name, least, most);
  return false;
}

}  // namespace

std::optional<Settings> SettingsFromEnvironment() {
  Settings settings{.folder = std::string(Variable(kFolderVariable))};
  int64_t signal = 0;
  int64_t gpu_times = 1;
  if (settings.folder.empty() ||
      !Read(kMaxBytesVariable, kLeastMaxBytes, kMostMaxBytes, settings.max_bytes) ||
      !Read(kDelayVariable, 0, kLongestWindowMs, settings.delay_ms) ||
      !Read(kDurationVariable, 0, kLongestWindowMs, settings.duration_ms) ||
      !Read(kSignalVariable, 0, SIGRTMAX, signal) || !Read(kGpuTimesVariable, 0, 1, gpu_times)) {
    return std::nullopt;
  }
  settings.signal = static_cast<int>(signal);
  settings.gpu_times = gpu_times != 0;
  return settings;
}

LauncherPlace LauncherPlaceFromEnvironment() {
  // Inner launchers come first: torchrun may run under mpiexec, and either under Slurm.
  constexpr std::pair<const char*, const char*> kVariables[] = {
      {"RANK", "WORLD_SIZE"},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  };
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max() - 1;
  LauncherPlace place;
  for (const auto& [rank, size] : kVariables) {
    if (!Parse(Variable(rank), 0, kMost, place.rank)) continue;
    Parse(Variable(size), place.rank + 1, kMost, place.size);
    break;
  }
  return place;
}

void Say(const char* format, ...) {
  pollfd error_stream{.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&error_stream, 1, 0) != 1 || error_stream.revents != POLLOUT) return;  // No SIGPIPE.
  std::array<char, 1024> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "commreplay record: %s\n", text.data());
}

}  // namespace commreplay::record
