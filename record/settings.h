#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace commreplay::record {

// The variables through which `commreplay record` instructs the libraries. All but the first hold
// whole numbers.
inline constexpr char kFolderVariable[] = "COMMREPLAY_RECORD_DIR";
inline constexpr char kMaxBytesVariable[] = "COMMREPLAY_RECORD_MAX_BYTES";
inline constexpr char kDelayVariable[] = "COMMREPLAY_RECORD_DELAY_MS";
inline constexpr char kDurationVariable[] = "COMMREPLAY_RECORD_DURATION_MS";
inline constexpr char kSignalVariable[] = "COMMREPLAY_RECORD_SIGNAL";
inline constexpr char kGpuTimesVariable[] = "COMMREPLAY_RECORD_GPU_TIMES";

inline constexpr int64_t kLeastMaxBytes = 4096;
inline constexpr int64_t kMostMaxBytes = int64_t{16} << 30;  // What a reader takes.
inline constexpr int64_t kLongestWindowMs = int64_t{1} << 40;

struct Settings {
  std::string folder;
  int64_t max_bytes = int64_t{1} << 30;  // Of each process's file.
  int64_t delay_ms = 0;                  // From the library's start to the window's.
  int64_t duration_ms = 0;               // Of the window; 0 for no end.
  int signal = 0;                        // If not 0, this opens the window and then closes it.
  bool gpu_times = true;                 // Whether to ask NCCL for its kernels' times.
};

// Nothing if no folder is set. Nothing either, after a message, if a variable is invalid.
std::optional<Settings> SettingsFromEnvironment();

// What the launcher's variables say of this process. -1 stands for unknown.
struct LauncherPlace {
  int32_t rank = -1;
  int32_t size = -1;
};
LauncherPlace LauncherPlaceFromEnvironment();

// Prints "commreplay record: ..." as one line of standard error, unless nobody reads that.
[[gnu::format(printf, 1, 2)]] void Say(const char* format, ...);

}  // namespace commreplay::record
