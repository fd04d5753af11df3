#include "report/load.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "report/nccl_tests/failure.h"
#include "report/render/render.h"
#include "trace/base/error.h"
#include "trace/base/file_error.h"
#include "trace/base/input_file.h"
#include "trace/base/input_guard.h"
#include "trace/base/name_pattern.h"
#include "trace/base/note_ids.h"
#include "trace/base/parallel.h"
#include "trace/base/text.h"
#include "trace/base/zeroed.h"
#include "trace/json/scan.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

struct FileContents {
  std::vector<Result> results;
  std::string fault;              // Empty also for a file of another kind.
  bool is_data_of_a_log = false;  // The JSON or CSV that nccl-tests writes while it prints a log.
  bool is_accounted_for = false;  // It gives no result, but is no stray file either.
  std::string_view writer;        // The command whose report it is, if it is no result.

  // Of a file with neither: what it would say of a run, if it were that run's log.
  std::optional<RunFailure> as_a_log;
  bool is_dead_run = false;  // It says so, whatever the files around it are.
};

FileContents ReadLog(const InputFile& file, const LogAssumptions& assumed) {
  // So far in, even a tar file of logs has had a zero byte.
  constexpr size_t kBinaryHeadBytes = 128;
  const bool is_binary = Contains(file.head().substr(0, kBinaryHeadBytes), {"\0", 1});
  const std::string_view text = is_binary ? file.head() : file.bytes();
  RunFailure no_table = {kStatusIncomplete, Trim(text).empty()
                                                ? "the file is empty"
                                                : "the file holds no result and no table"};
  if (is_binary) return {.as_a_log = no_table};
  if (std::vector<Result> results = ResultsOfNcclTestsLog(text, assumed); !results.empty()) {
    const std::optional<std::string> fault = DescribeZeroedStretch(text, kLeastZerosInLog);
    return fault ? FileContents{.fault = *fault} : FileContents{.results = std::move(results)};
  }
  const std::optional<RunFailure> failure = FindFailure(text);
  // A summary or a comparison quotes the lines by which its runs failed.
  const bool only_quotes = IsDocumentOrScript(file.path(), text) || LooksLikeTextReport(text);
  return {.as_a_log = failure.value_or(no_table), .is_dead_run = failure && !only_quotes};
}

// Empty for a kind that this release does not write.
std::string_view WriterOfReport(std::string_view head) {
  constexpr std::pair<std::string_view, std::string_view> kWriters[] = {
      {"advice", "advise"},      {"calibration", "calibrate"}, {"check", "check"},
      {"comparison", "compare"}, {"imbalance", "imbalance"},   {"plan", "plan"},
      {"probe", "probe"},        {"summary", "report"},        {"tuning", "tune"}};
  constexpr std::string_view kKey = "\"report\"";
  const size_t quote = head.find('"', head.find(kKey) + kKey.size());
  if (quote == std::string_view::npos) return {};
  const std::string_view kind = head.substr(quote + 1, head.find('"', quote + 1) - quote - 1);
  for (const auto& [name, writer] : kWriters) {
    if (name == kind) return writer;
  }
  return {};
}

std::string WhyNoResult(const FileContents& file) {
  if (file.writer.empty()) {
    return "is neither a result nor an nccl-tests log; stats, simulate and replay make a result "
           "from a trace with -o FILE.json";
  }
  const std::string remedy =
      file.writer == "probe"
          ? "give it alone to report"
          : fmt::format("for another format, run {} again with -o FILE.html or the like",
                        file.writer);
  return fmt::format("is a report of `commreplay {}`, not the result of one run; {}{}", file.writer,
                     remedy,
                     file.writer == "tune" ? ", which resumes from a kept --runs folder" : "");
}

FileContents ContentsOf(const InputFile& file, const LogAssumptions& assumed) {
  RefuseUtf16(file);
  // Comparisons and summaries are often saved beside the results that they are about.
  if (HasLeadingJsonKey(file.head(), {"report"})) return {.writer = WriterOfReport(file.head())};
  if (LooksLikeResult(file.head())) return {.results = {ParseResult(file.bytes(), file.path())}};
  if (LooksLikeNcclTestsData(file.head())) {
    return {.results = ResultsOfNcclTestsLog(file.bytes(), assumed), .is_data_of_a_log = true};
  }
  if (Lowercase(file.path()).ends_with(".json")) {
    // A result that was cut before its first keys must not pass for some other file.
    const JsonScan scan = ScanJsonValue(file.head(), SkipJsonSpace(file.head(), 0));
    if (scan.ends_early && file.is_all_head()) {
      ThrowJsonFault(file.head(), scan.end, scan.fault);
    }
  }
  if (!LeadingJsonKeys(file.head()).empty()) return {};
  return ReadLog(file, assumed);
}

FileContents Read(const ListedFile& file, const LogAssumptions& assumed) {
  if (file.is_archive) return {};
  try {
    return ContentsOf(InputFile(file), assumed);
  } catch (const FileError& error) {
    return {.fault = error.reason()};
  } catch (const Error& error) {
    return {.fault = error.what()};
  }
}

// A link such as latest.json is no rerun, and would hide the noise between runs.
std::vector<ListedFile> WithoutLinksToOthers(std::vector<ListedFile> files) {
  std::set<std::string> targets;
  std::erase_if(files, [&](const ListedFile& file) {
    const std::string target = RealPath(file);
    return !target.empty() && !targets.insert(target).second;
  });
  return files;
}

// A run that hung or was killed may have printed nothing, and then only its log's name tells.
void AddDeadRuns(std::span<const ListedFile> files, std::span<FileContents> contents) {
  std::set<std::string> patterns;
  for (size_t index = 0; index < files.size(); ++index) {
    if (!contents[index].results.empty()) patterns.insert(NamePattern(files[index].path));
  }
  for (size_t index = 0; index < files.size(); ++index) {
    FileContents& file = contents[index];
    if (file.as_a_log && (file.is_dead_run || patterns.contains(NamePattern(files[index].path)))) {
      file.results.push_back(ResultOfDeadRun(*file.as_a_log));
    }
  }
}

// Whether a log printed every time of `data`, to the five or so digits that it prints.
bool PrintsTheTimesOf(const Result& log, const Result& data) {
  const auto is_rounded = [](const Distribution& printed, const Distribution& exact) {
    return std::abs(printed.mean() - exact.mean()) <= 0.0051 + 5e-5 * exact.mean() ||
           printed.mean() == std::round(exact.mean() * 10) / 10;
  };
  const auto is_printed = [&](const OpSummary& exact) {
    const auto same_cell = [&](const Cell& a, const Cell& b) {
      return a.bytes() == b.bytes() && is_rounded(a.latency_us(), b.latency_us()) &&
             is_rounded(a.in_place_latency_us(), b.in_place_latency_us());
    };
    return std::ranges::any_of(log.collectives(), [&](const OpSummary& printed) {
      return printed.op() == exact.op() &&
             std::ranges::equal(printed.sizes(), exact.sizes(), same_cell);
    });
  };
  return log.has_benchmark() && log.world_size() == data.world_size() &&
         log.status() == data.status() && !data.collectives().empty() &&
         std::ranges::all_of(data.collectives(), is_printed);
}

// A run that left both a log and its JSON would pass for two runs without any noise between them.
void DropDataOfLogs(std::span<const ListedFile> files, std::span<FileContents> contents) {
  const auto folder_of = [&](size_t index) {
    const std::string_view path = files[index].path;
    return path.substr(0, path.size() - FileName(path).size());
  };
  std::map<std::string_view, std::vector<Result*>> logs_in_folder;
  for (size_t index = 0; index < files.size(); ++index) {
    if (contents[index].is_data_of_a_log) continue;
    for (Result& log : contents[index].results) logs_in_folder[folder_of(index)].push_back(&log);
  }
  for (size_t index = 0; index < files.size(); ++index) {
    FileContents& file = contents[index];
    if (!file.is_data_of_a_log || file.results.size() != 1) continue;
    const std::vector<Result*>& logs = logs_in_folder[folder_of(index)];
    const auto twin = std::ranges::find_if(
        logs, [&](const Result* log) { return PrintsTheTimesOf(*log, file.results.front()); });
    if (twin == logs.end()) continue;
    Notes notes;
    notes.Add(NoteId::kSameRunTwice,
              fmt::format("{} holds the same run as a log, and was left out.",
                          Printable(files[index].path)));
    StoreNotes(notes, **twin);
    if (const results::Environment& of_data = file.results.front().environment();
        of_data.has_started_at()) {
      (*twin)->mutable_environment()->set_started_at(of_data.started_at());
    }
    file = {.is_accounted_for = true};
  }
}

}  // namespace

LoadedResults LoadResults(std::span<const std::string> paths, const LogAssumptions& assumed,
                          const OtherFileReader& read_other) {
  std::vector<ListedFile> files = ListFiles(paths);
  std::vector<FileContents> contents;
  const auto has_results = [&](size_t index) { return !contents[index].results.empty(); };
  do {
    files = WithoutLinksToOthers(std::move(files));
    contents.resize(files.size());
    ParallelFor(files.size(), [&](size_t index) { contents[index] = Read(files[index], assumed); });
  } while (OpenArchivesInFolders(files, has_results));
  LoadedResults loaded;
  for (size_t index = 0; read_other && index < files.size(); ++index) {
    FileContents& file = contents[index];
    if (!file.results.empty() || !file.fault.empty() || !read_other(files[index])) continue;
    file = {.is_accounted_for = true};
    ++loaded.files_read_by_caller;
  }
  AddDeadRuns(files, contents);
  DropDataOfLogs(files, contents);

  for (size_t index = 0; index < files.size(); ++index) {
    if (contents[index].is_accounted_for) continue;
    const std::string path = Printable(files[index].path);
    std::vector<Result>& results = contents[index].results;
    const std::string& fault = contents[index].fault;
    if (!fault.empty()) {
      loaded.unreadable.push_back({path, Printable(fault)});
    } else if (results.empty() && files[index].named) {
      loaded.unreadable.push_back({path, WhyNoResult(contents[index])});
    } else if (results.empty()) {
      if (!files[index].is_archive) MarkAsSkipped(files[index].path);
      loaded.other_files.push_back(path);
    }
    for (size_t run = 0; run < results.size(); ++run) {
      loaded.results.push_back({results.size() == 1 ? path : fmt::format("{}#{}", path, run + 1),
                                std::move(results[run])});
    }
  }
  return loaded;
}

void RequireAllRead(const LoadedResults& loaded, std::span<const std::string> paths) {
  if (!loaded.unreadable.empty()) {
    const UnreadableFile& first = loaded.unreadable.front();
    const size_t others = loaded.unreadable.size() - 1;
    throw Error("{}: {}{}", first.path, first.reason,
                others > 0 ? fmt::format(" ({} more could not be read)", others) : "");
  }
  if (loaded.results.empty() && loaded.files_read_by_caller == 0) {
    throw Error(
        "{}: holds no result and no nccl-tests log; stats, simulate and replay make a result "
        "from a trace with -o FILE.json",
        Join(paths, ", "));
  }
}

Notes NotesOnOtherFiles(const LoadedResults& loaded) {
  constexpr size_t kMostNamed = 5;
  const std::span<const std::string> files = loaded.other_files;
  Notes notes;
  notes.Add(NoteId::kNotResultFiles,
            fmt::format("Files that are neither results nor nccl-tests logs were skipped: {}{}",
                        Join(files.first(std::min(files.size(), kMostNamed)), ", "),
                        files.size() > kMostNamed ? " and others." : "."),
            std::ssize(files));
  return notes;
}

}  // namespace commreplay
