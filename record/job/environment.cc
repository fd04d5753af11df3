#include "record/job/environment.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>

#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/text.h"

namespace commreplay::record {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMpiLibrary = "libcommreplay-mpi.so";
constexpr std::string_view kNcclPlugin = "libnccl-profiler-commreplay.so";
constexpr char kLibraryPath[] = "LD_LIBRARY_PATH";

std::string Inherited(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Adds to the end of one of the variables that hold a list.
void Append(Variables& variables, const char* name, const std::string& item) {
  const std::string list = Inherited(name);
  variables[name] = list.empty() ? item : Contains(list, item) ? list : list + ':' + item;
}

fs::path ProgramFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

void AddPreload(Variables& variables) {
  const fs::path library = FindOwnLibrary(kMpiLibrary);
  if (Contains(library.string(), ":")) {
    throw Error("{}: cannot be preloaded from a path with a colon; move commreplay",
                library.string());
  }
  if (Contains(library.string(), " ")) {  // Spaces separate preloads, but not folders.
    Append(variables, "LD_PRELOAD", library.filename());
    Append(variables, kLibraryPath, library.parent_path());
  } else {
    Append(variables, "LD_PRELOAD", library);
  }
  // A program built with AddressSanitizer otherwise refuses to start behind a preload.
  Append(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

void AddPlugin(Variables& variables) {
  constexpr char kSlot[] = "NCCL_PROFILER_PLUGIN";
  const std::string holder = Inherited(kSlot);
  if (!holder.empty() && Lowercase(holder) != "none" && FileName(holder) != kNcclPlugin) {
    throw Error(
        "NCCL takes one profiler plugin, and {} already names {}; unset it, or record with "
        "--only mpi",
        kSlot, holder);
  }
  variables[kSlot] = FindOwnLibrary(kNcclPlugin);
}

}  // namespace

fs::path FindOwnLibrary(std::string_view name) {
  const fs::path installed = ProgramFolder().parent_path() / "lib/commreplay" / name;
  for (const fs::path& path :
       {ProgramFolder() / "lib/commreplay" / name, ProgramFolder() / name, installed}) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  throw Error("{}: is missing; install commreplay whole, or copy its lib/commreplay folder there",
              installed.string());
}

std::string QuotedForShell(const std::string& value) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(value, is_plain)) return value;
  std::string quoted = "'";
  for (const char c : value) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

Variables VariablesFor(const Settings& settings, std::optional<Source> only) {
  Variables variables = {{kFolderVariable, fs::absolute(settings.folder).string()},
                         {kMaxBytesVariable, std::to_string(settings.max_bytes)},
                         {kDelayVariable, std::to_string(settings.delay_ms)},
                         {kDurationVariable, std::to_string(settings.duration_ms)},
                         {kSignalVariable, std::to_string(settings.signal)},
                         {kGpuTimesVariable, settings.gpu_times ? "1" : "0"}};
  if (only != Source::kNccl) AddPreload(variables);
  if (only != Source::kMpi) AddPlugin(variables);
  return variables;
}

std::string FormatVariables(const Variables& variables) {
  std::string text;
  for (const auto& [name, value] : variables)
    text += fmt::format("{}={}\n", name, QuotedForShell(value));
  return text;
}

void LeaveBundlesLibraryPath() {
  const std::string own = ProgramFolder().parent_path() / "lib";
  const std::string path = Inherited(kLibraryPath);
  if (ProgramFolder().filename() != "libexec") return;
  if (path == own) unsetenv(kLibraryPath);
  if (path.starts_with(own + ':')) setenv(kLibraryPath, path.c_str() + own.size() + 1, 1);
}

}  // namespace commreplay::record
