#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/descriptor.h"

namespace commreplay::tune {

// All that makes one search's runs comparable, by name.
using Identity = std::map<std::string, std::string>;

// "commreplay-tune-1a2b3c4d", which the same search finds again.
std::string DefaultFolderOf(const Identity& identity);

// A run that ended by itself, or hung.
struct KeptRun {
  std::string key;
  double wall_seconds = 0;
  std::string failure_status;  // Empty if it went well.
  std::string failure;
};

// A search's runs on disk, held by one process at a time:
//
//   search.txt   its identity        results/KEY.json   written by the replay
//   runs.tsv     the kept runs       logs/KEY.log       the launcher's output
//   trace.ctrace
class RunFolder {
 public:
  // Makes the folder, or opens it to resume. An Error if it holds another search, or other files.
  RunFolder(const std::string& path, const Identity& identity);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string TracePath() const { return path_ + "/trace.ctrace"; }
  [[nodiscard]] std::string ResultPath(std::string_view key) const;
  [[nodiscard]] std::string LogPath(std::string_view key) const;

  [[nodiscard]] std::optional<KeptRun> Find(std::string_view key) const;
  void Keep(const KeptRun& run);

 private:
  void ReadRuns();

  std::string path_;  // Absolute, since ranks may start elsewhere.
  Descriptor lock_;
  std::vector<KeptRun> runs_;
};

// Empty if there is no such file. Unlike InputFile, it leaves us free to write the file again.
std::string ReadOwnFile(const std::string& path);

}  // namespace commreplay::tune
