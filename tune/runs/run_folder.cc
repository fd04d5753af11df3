#include "tune/runs/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "trace/base/error.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "tune/search/heat.h"

namespace commreplay::tune {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIdentityFile = "/search.txt";
constexpr const char* kRunsFile = "/runs.tsv";
constexpr const char* kRemedy = "give --runs a new folder, or remove this one";

std::string TextOf(const Identity& identity) {
  std::string text;
  for (const auto& [name, value] : identity) text += Printable(name + ": " + value) + '\n';
  return text;
}

// A line of `text` that `other` lacks.
std::optional<std::string_view> LineOnlyIn(std::string_view text, const std::string& other) {
  while (!text.empty()) {
    const std::string_view line = TakeLine(text);
    if (!Contains('\n' + other, fmt::format("\n{}\n", line))) return line;
  }
  return std::nullopt;
}

// Returns the identity file, open.
int Claim(const std::string& folder, const std::string& identity) {
  const std::string path = folder + kIdentityFile;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw Error("{}: cannot hold the runs: {}; give --runs a folder that all hosts can write to",
                folder, error.message());
  }
  if (!fs::exists(path, error)) {
    if (!fs::is_empty(folder, error)) throw Error("{}: holds other files; {}", folder, kRemedy);
    WriteFile(path, identity);
  }
  const std::string earlier = ReadOwnFile(path);
  if (const auto line = LineOnlyIn(earlier, identity)) {
    throw Error("{}: holds the runs of another search, which had \"{}\"; {}", folder, *line,
                kRemedy);
  }
  if (const auto line = LineOnlyIn(identity, earlier)) {
    throw Error("{}: holds the runs of another search, which lacked \"{}\"; {}", folder, *line,
                kRemedy);
  }
  return open(path.c_str(), O_RDWR | O_CLOEXEC);
}

}  // namespace

std::string ReadOwnFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string DefaultFolderOf(const Identity& identity) {
  return fmt::format("commreplay-tune-{:08x}", HashOf(TextOf(identity)));
}

RunFolder::RunFolder(const std::string& path, const Identity& identity)
    : path_(fs::current_path() / path), lock_(Claim(path_, TextOf(identity))) {
  // Some shared file systems have no locks.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error("{}: another tune is at work in it; wait for that, or give --runs a new folder",
                path_);
  }
  for (const char* name : {"/results", "/logs"}) {
    std::error_code error;
    fs::create_directory(path_ + name, error);
    if (error) throw Error("{}{}: cannot be made: {}; {}", path_, name, error.message(), kRemedy);
  }
  ReadRuns();
}

std::string RunFolder::ResultPath(std::string_view key) const {
  return fmt::format("{}/results/{}.json", path_, key);
}

std::string RunFolder::LogPath(std::string_view key) const {
  return fmt::format("{}/logs/{}.log", path_, key);
}

std::optional<KeptRun> RunFolder::Find(std::string_view key) const {
  const auto run = std::ranges::find(runs_, key, &KeptRun::key);
  return run == runs_.end() ? std::nullopt : std::optional(*run);
}

void RunFolder::Keep(const KeptRun& run) {
  std::erase_if(runs_, [&](const KeptRun& earlier) { return earlier.key == run.key; });
  runs_.push_back(run);
  std::string text;
  for (const KeptRun& kept : runs_) {
    text += fmt::format("{}\t{}\t{}\t{}\n", kept.key, kept.wall_seconds,
                        Printable(kept.failure_status), Printable(kept.failure));
  }
  WriteFile(path_ + kRunsFile, text);
}

void RunFolder::ReadRuns() {
  const std::string text = ReadOwnFile(path_ + kRunsFile);
  for (std::string_view rest = text; !rest.empty();) {
    const std::vector<std::string_view> fields = Split(TakeLine(rest), '\t');
    const double seconds = fields.size() == 4 ? ParseReal(fields[1]).value_or(-1) : -1;
    if (seconds < 0) {
      throw Error("{}{}: line {} is damaged; {}", path_, kRunsFile, runs_.size() + 1, kRemedy);
    }
    runs_.push_back(
        {std::string(fields[0]), seconds, std::string(fields[2]), std::string(fields[3])});
  }
  // Failures that no success follows may be the cluster's, such as an allocation's end.
  while (!runs_.empty() && !runs_.back().failure_status.empty()) runs_.pop_back();
}

}  // namespace commreplay::tune
