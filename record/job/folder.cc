#include "record/job/folder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <span>
#include <utility>

#include "record/layout.h"
#include "record/settings.h"
#include "trace/base/error.h"
#include "trace/base/units.h"

namespace commreplay::record {
namespace {

namespace fs = std::filesystem;

struct ProcessFile {
  fs::path path;
  FileHeader header{};  // Zeros if the file has only just been made.
};

// In the order in which the processes started. Like the readers, it looks at any depth.
std::vector<ProcessFile> FilesIn(const fs::path& folder) {
  std::vector<ProcessFile> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().extension() != kFileExtension || !entry->is_regular_file(error)) continue;
    FileHeader& header = files.emplace_back(ProcessFile{entry->path()}).header;
    std::ifstream(entry->path(), std::ios::binary)
        .read(reinterpret_cast<char*>(&header), sizeof header);
    header.host[sizeof header.host - 1] =
        header.library_version[sizeof header.library_version - 1] = '\0';
  }
  std::ranges::sort(files, {}, [](const ProcessFile& file) { return file.header.started_unix_ns; });
  return files;
}

// As one of several ranks, which all share the folder.
bool IsUnderLauncher() {
  const LauncherPlace place = LauncherPlaceFromEnvironment();
  return place.rank > 0 || place.size > 1;
}

bool IsOnThisHost(const ProcessFile& file) {
  std::array<char, sizeof(FileHeader::host)> host{};
  gethostname(host.data(), host.size() - 1);
  return std::strcmp(host.data(), file.header.host) == 0;
}

// The pid may since have gone to another process, or belong to a container's own numbering.
bool IsStillWritten(const ProcessFile& file) {
  std::ifstream mappings(fmt::format("/proc/{}/maps", file.header.pid));
  const std::string name = '/' + file.path.filename().string();
  for (std::string line; std::getline(mappings, line);) {
    if (line.ends_with(name)) return true;
  }
  return false;
}

// The job's other ranks may have started already. An earlier job with the same ranks is found by
// the rank that meets its own file.
bool MayBeOfThisJob(const ProcessFile& file) {
  if (!IsUnderLauncher()) return false;
  if (file.header.version == 0) return true;
  return file.header.exited_ns == 0 &&
         file.header.launcher_rank != LauncherPlaceFromEnvironment().rank &&
         (!IsOnThisHost(file) || IsStillWritten(file));
}

bool IsDescendant(int64_t pid) {
  while (pid > 1 && pid != getpid()) {
    std::ifstream status(fmt::format("/proc/{}/status", std::exchange(pid, 0)));
    for (std::string word; status >> word && word != "PPid:";) {
    }
    status >> pid;
  }
  return pid == getpid();
}

// A new run starts where a rank appears again. NCCL's files go with the MPI run before them, and
// otherwise have only the launcher's ranks, which may repeat within a job.
std::vector<std::span<const ProcessFile>> RunsOf(std::span<const ProcessFile> files) {
  std::vector<std::span<const ProcessFile>> runs;
  std::set<int32_t> ranks;
  int32_t world_size = 0;
  size_t first = 0;
  for (size_t index = 0; index < files.size(); ++index) {
    const FileHeader& header = files[index].header;
    const bool is_idle =
        header.world_size == 1 && header.file_bytes <= sizeof header + 3 * kRecordBytes;
    if (header.source != Source::kMpi || header.rank < 0 || is_idle) continue;
    if (!ranks.empty() && (ranks.contains(header.rank) || header.world_size != world_size)) {
      runs.push_back(files.subspan(first, index - first));
      first = index;
      ranks.clear();
    }
    ranks.insert(header.rank);
    world_size = header.world_size;
  }
  runs.push_back(files.subspan(first));
  return runs;
}

void Describe(std::span<const ProcessFile> files, Source source, const fs::path& folder,
              std::vector<std::string>& messages) {
  int64_t count = 0;
  int64_t missed = 0;
  int64_t world_size = 0;
  double bytes = 0;
  for (const auto& [path, header] : files) {
    if (header.source != source || header.stop == Stop::kUnsupported) continue;
    ++(header.opened_ns == 0 ? missed : count);
    world_size = std::max<int64_t>(world_size, header.world_size);
    bytes += static_cast<double>(header.file_bytes);
  }
  const std::string_view library = source == Source::kMpi ? "MPI" : "NCCL";
  if (count > 0) {
    messages.push_back(fmt::format("recorded {} of {} process{} in {} ({})", library, count,
                                   count == 1 ? "" : "es", folder.string(), FormatBytes(bytes)));
  }
  if (missed > 0) {
    messages.push_back(fmt::format(
        "{} process{} made no {} call after the window opened; see --delay and --signal", missed,
        missed == 1 ? "" : "es", library));
  }
  if (source == Source::kMpi && count + missed < world_size) {
    messages.push_back(fmt::format(
        "the job had {}; for the others, choose a folder that all hosts share, and put `commreplay "
        "record` after the launcher if that does not pass variables on",
        Plural(world_size, "rank")));
  }
}

constexpr std::string_view kNothingRecorded =
    "nothing was recorded, as no process started MPI or NCCL where we could see it. Known causes:\n"
    "  MPI is linked statically, or is started with MPI_Session_init\n"
    "  NCCL is older than 2.27; record its log, with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL\n"
    "  the job communicates through something else, such as gloo\n"
    "  the ranks did not get our variables; put `commreplay record` after the launcher, or inside "
    "the container\n"
    "  the ranks could not write to the folder, and have said so\n"
    "  the ranks ran on hosts that do not share the folder, and their files lie there";

}  // namespace

void MakeFolder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  // One host's bad disk must not end a job that has started. Its ranks will say why they go
  // unrecorded.
  if (!error || IsUnderLauncher()) return;
  throw Error("{}: cannot hold a recording: {}; give another -o", folder, error.message());
}

void RefuseToMix(const std::string& folder) {
  for (const ProcessFile& file : FilesIn(folder)) {
    if (MayBeOfThisJob(file)) continue;
    throw Error("{}: already holds a recording ({}); give a new folder, or move that one away",
                folder, file.path.lexically_relative(folder).string());
  }
}

std::string SignalWindow(const std::string& folder, int signal) {
  std::set<int64_t> pids;
  for (const ProcessFile& file : FilesIn(folder)) {
    if (file.header.exited_ns != 0 || file.header.window_signal != signal) continue;
    if (!IsOnThisHost(file) && !IsUnderLauncher()) {
      return "the signal is ignored, as some ranks are on other hosts; send it to the ranks "
             "themselves, as `scancel --signal` does";
    }
    if (IsOnThisHost(file) && IsStillWritten(file) &&
        (!IsUnderLauncher() || IsDescendant(file.header.pid))) {
      pids.insert(file.header.pid);
    }
  }
  for (const int64_t pid : pids) sigqueue(static_cast<pid_t>(pid), signal, {});
  return pids.empty() ? "the signal is ignored, as no process has started MPI or NCCL yet" : "";
}

std::vector<std::string> CloseFolder(const std::string& folder, bool has_failed) {
  if (LauncherPlaceFromEnvironment().rank > 0) return {};
  const std::vector<ProcessFile> files = FilesIn(folder);
  if (files.empty() && has_failed) return {"nothing was recorded before the command failed"};
  if (files.empty()) return {std::string(kNothingRecorded)};
  if (IsUnderLauncher()) return {};  // The other ranks may still be running.
  std::vector<std::string> messages;
  const std::vector<std::span<const ProcessFile>> runs = RunsOf(files);
  for (size_t index = 0; index < runs.size(); ++index) {
    fs::path place = folder;
    if (runs.size() > 1) {
      place /= fmt::format("run{}", index + 1);
      std::error_code error;  // A file that stays where it is can still be read.
      fs::create_directory(place, error);
      for (const ProcessFile& file : runs[index])
        fs::rename(file.path, place / file.path.filename(), error);
    }
    for (const Source source : {Source::kNccl, Source::kMpi}) {
      Describe(runs[index], source, place, messages);
    }
  }
  return messages;
}

}  // namespace commreplay::record
