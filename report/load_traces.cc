#include "report/load_traces.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "report/summarise/summarise.h"
#include "trace/base/text.h"
#include "trace/formats/common/format.h"
#include "trace/formats/read.h"
#include "trace/match/matched_trace.h"

namespace commreplay {
namespace {

// What may be one recording.
struct TraceFiles {
  std::string name;
  std::vector<std::string> paths;
  bool is_whole_folder = false;
};

std::string FolderOf(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

// A member's path goes through its archive as through a folder.
std::string ArchiveOf(const ListedFile& member) {
  std::filesystem::path path = member.path;
  std::error_code ignored;
  while (path.has_relative_path() && !std::filesystem::is_regular_file(path, ignored)) {
    path = path.parent_path();
  }
  return path;
}

bool IsConverted(const std::string& path) {
  const InputFile file(path, /*salvage=*/true);
  return std::ranges::any_of(Formats(), [&](const Format& format) {
    return format.is_converted && format.recognize(file);
  });
}

std::vector<TraceFiles> GroupByFolder(std::span<const ListedFile> files) {
  std::vector<TraceFiles> groups;
  std::map<std::string, size_t> group_of;
  for (const ListedFile& file : files) {
    const bool is_alone = file.is_archive || IsConverted(file.path);
    const std::string name = is_alone ? file.path : FolderOf(file.path);
    const auto [entry, is_new] = group_of.emplace(name, groups.size());
    if (is_new) groups.push_back({.name = name, .is_whole_folder = !is_alone && !file.named});
    groups[entry->second].paths.push_back(file.path);
  }
  for (TraceFiles& group : groups) {
    const auto inner = group_of.lower_bound(group.name + '/');
    if (inner != group_of.end() && inner->first.starts_with(group.name + '/')) {
      group.is_whole_folder = false;
    }
    if (!group.is_whole_folder && group.paths.size() == 1) group.name = group.paths.front();
  }
  return groups;
}

// The reader of a whole folder chooses among its formats, and notices a rank's empty file.
std::vector<std::string> PathsOf(const TraceFiles& files) {
  return files.is_whole_folder ? std::vector{files.name} : files.paths;
}

LoadedResult AsRecorded(const std::string& name, Trace trace) {
  const MatchedTrace matched = MatchAsRecorded(std::move(trace));
  return {Printable(name), Summarise(matched, RecordedTimings(matched.trace))};
}

// Folders or archives that lie side by side.
void AddRuns(const std::string& parent, std::span<const TraceFiles> folders,
             std::vector<LoadedResult>& runs) {
  std::vector<LoadedResult> apart;
  std::set<int32_t> ranks;
  std::vector<std::string> together;
  bool is_one_job = folders.size() > 1;
  for (const TraceFiles& folder : folders) {
    Trace trace = ReadTrace(PathsOf(folder));
    for (const RankTrace& rank : trace.ranks)
      is_one_job = is_one_job && ranks.insert(rank.rank).second;
    std::ranges::copy(PathsOf(folder), std::back_inserter(together));
    apart.push_back(AsRecorded(folder.name, std::move(trace)));
  }
  if (is_one_job) apart = {AsRecorded(parent, ReadTrace(together))};
  std::ranges::move(apart, std::back_inserter(runs));
}

}  // namespace

LoadedResults LoadResultsOrTraces(std::span<const std::string> paths, const LogAssumptions& assumed,
                                  const OtherFileReader& read_other) {
  LoadedResults loaded = LoadResults(paths, assumed, read_other);
  if (!loaded.results.empty() || loaded.files_read_by_caller > 0) return loaded;
  std::vector<ListedFile> traces;
  loaded = LoadResults(paths, assumed, [&](const ListedFile& file) {
    if (file.member != nullptr) {
      const std::string archive = ArchiveOf(file);
      if (traces.empty() || traces.back().path != archive) {
        traces.push_back({.path = archive, .is_archive = true});
      }
      return true;
    }
    if (!IsTrace(file.path)) return false;
    traces.push_back(file);
    return true;
  });
  std::map<std::string, std::vector<TraceFiles>> by_parent;
  for (TraceFiles& group : GroupByFolder(traces)) {
    by_parent[FolderOf(group.name)].push_back(std::move(group));
  }
  for (const auto& [parent, folders] : by_parent) AddRuns(parent, folders, loaded.results);
  return loaded;
}

}  // namespace commreplay
