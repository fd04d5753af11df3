#include "trace/formats/read.h"

#include <algorithm>
#include <exception>
#include <set>
#include <typeinfo>

#include "trace/base/archive.h"
#include "trace/base/error.h"
#include "trace/base/file_error.h"
#include "trace/base/input_guard.h"
#include "trace/base/name_pattern.h"
#include "trace/base/note_ids.h"
#include "trace/base/parallel.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/format.h"
#include "trace/formats/unreadable.h"

namespace commreplay {
namespace {

struct ParsedFile {
  std::string path;
  const Format* format = nullptr;  // Null if it is not a trace.
  std::any part;
  bool was_cut = false;
  std::string why_unreadable;
  bool named = false;
};

std::string FormatNames() {
  std::vector<std::string> names;
  for (const Format& format : Formats()) names.emplace_back(format.name);
  return Join(names, ", ");
}

// A file that no format claims is skipped, unless it may be a trace that came to harm.
ParsedFile AsUnrecognised(const InputFile& file, bool named) {
  RefuseUtf16(file);
  const std::string advice = WhyNoReaderTakes(file.path(), file.head());
  if (!named && advice.empty()) MarkAsSkipped(file.path());
  if (!named) return {.path = file.path(), .why_unreadable = advice};
  if (!advice.empty()) throw Error("{}: {}", file.path(), advice);
  if (file.head().empty()) throw Error("{}: is empty", file.path());
  throw Error("{}: is not a trace in a known format ({})", file.path(), FormatNames());
}

bool IsOwnTimeline(const InputFile& file) {
  constexpr size_t kOpeningBytes = 128;
  return Contains(file.head().substr(0, kOpeningBytes), fmt::format("\"{}\"", kTimelineGenerator));
}

ParsedFile ParseContents(const InputFile& file, bool named, const ReadOptions& options) {
  if (IsOwnTimeline(file) || IsExampleProfilerDump(file.head())) return AsUnrecognised(file, named);
  for (const Format& format : Formats()) {
    if (!format.recognize(file)) continue;
    try {
      return {file.path(), &format, format.parse(file, options)};
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      throw Error("{}: {}", file.path(), error.what());
    }
  }
  return AsUnrecognised(file, named);
}

ParsedFile Parse(const ListedFile& listed, const ReadOptions& options, ProgressCallback progress) {
  if (listed.is_archive) return {.path = listed.path};
  const InputFile file(listed, options.salvage);
  const ParseProgress watching(file, std::move(progress));
  ParsedFile parsed;
  std::exception_ptr failure;
  try {
    parsed = ParseContents(file, listed.named, options);
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    failure = std::current_exception();
  }
  // Damaged compressed data gives nonsense long before its checksum shows the cause.
  parsed.was_cut = file.WasCut() && !EndsCutArchive(listed);
  if (failure) std::rethrow_exception(failure);
  parsed.named = listed.named;
  return parsed;
}

// A thread and its heap cost as much as reading a few hundred KiB.
bool IsWorthThreads(std::span<const ListedFile> listed) {
  constexpr int64_t kLeastBytes = 1 << 20;
  constexpr int64_t kOpeningBytes = 4 << 10;  // What it costs to open a file.
  int64_t bytes = 0;
  return std::ranges::any_of(listed, [&](const ListedFile& file) {
    return (bytes += kOpeningBytes + StoredBytes(file)) > kLeastBytes;
  });
}

std::vector<ParsedFile> ParseAll(std::span<const ListedFile> listed, const ReadOptions& options,
                                 const ReadProgress& progress) {
  // A file takes several times as much memory while it is read as afterwards.
  constexpr size_t kMostFilesAtOnce = 16;
  std::vector<ParsedFile> files(listed.size());
  FilesProgress bytes_read(listed, progress);
  ParallelFor(listed.size(), IsWorthThreads(listed) ? kMostFilesAtOnce : 1, [&](size_t index) {
    files[index] = Parse(listed[index], options, bytes_read.Of(index));
    bytes_read.Advance(index, 1);
  });
  return files;
}

void NoteSkipped(std::span<const ParsedFile> files, const Format* format, std::string_view which,
                 Notes& notes) {
  constexpr int64_t kMaxNames = 8;
  std::vector<std::string> names;
  int64_t count = 0;
  for (const ParsedFile& file : files) {
    if (file.format == format && ++count <= kMaxNames)
      names.push_back(Printable(FileName(file.path)));
  }
  notes.Add(NoteId::kFilesLeftOut,
            fmt::format("{} are left out: {}{}.", which, Join(names, ", "),
                        count > kMaxNames ? " and more" : ""),
            count);
}

// Without the archives that stay closed.
std::vector<ParsedFile> ParsePaths(std::span<const std::string> paths, const ReadOptions& options,
                                   const ReadProgress& progress, Notes& notes) {
  std::vector<ListedFile> listed = ListFiles(paths, options.salvage);
  std::vector<ParsedFile> files;
  const auto is_trace = [&](size_t index) { return files[index].format != nullptr; };
  do {
    files.clear();
    files = ParseAll(listed, options, progress);
  } while (OpenArchivesInFolders(listed, is_trace, options.salvage));

  notes.Add(NoteId::kFileCut, "An archive ends early; what it holds was read.",
            std::ranges::count_if(listed, EndsCutArchive));
  std::vector<ParsedFile> kept;
  std::vector<ParsedFile> archives;
  for (size_t index = 0; index < files.size(); ++index) {
    (listed[index].is_archive ? archives : kept).push_back(std::move(files[index]));
  }
  NoteSkipped(archives, nullptr, "Archives beside a trace, unless they are named,", notes);
  return kept;
}

// A scatter's size may be known only to its root, whatever the settings.
bool LacksSizes(const Trace& trace) {
  bool any_size = false;
  bool scatter_lacks_size = false;
  for (const Program& program : trace.programs) {
    for (const Call& call : program.calls) {
      if (Bytes(call)) {
        any_size = true;
      } else if (call.op == Op::kScatter) {
        scatter_lacks_size = true;
      } else if (call.op != Op::kBarrier) {
        return true;
      }
    }
  }
  return scatter_lacks_size && !any_size;
}

std::set<std::string> NamePatternsOf(std::span<const ParsedFile> files, const Format& format) {
  std::set<std::string> patterns;
  for (const ParsedFile& file : files) {
    if (file.format == &format) patterns.insert(NamePattern(file.path));
  }
  return patterns;
}

// The rank that held the others up logs no time-out, so its output is not recognised. Where each
// rank has a file, it still counts.
int32_t CountRanksWithOutput(std::span<const ParsedFile> files, const Format& read,
                             const Trace& trace) {
  std::set<int32_t> timed_out;
  for (const Timeout& timeout : trace.timeouts) timed_out.insert(timeout.rank);
  const std::set<std::string> patterns = NamePatternsOf(files, read);
  const int64_t read_files = std::ranges::count(files, &read, &ParsedFile::format);
  if (read_files < 2 || read_files != std::ssize(timed_out) || patterns.size() > 1) return 0;
  return static_cast<int32_t>(std::ranges::count_if(
      files, [&](const ParsedFile& file) { return patterns.contains(NamePattern(file.path)); }));
}

// A full disk or a killed job leaves a file that is empty or too short to recognise. Skipping it
// would pass a part of the job off as the whole.
void RefuseLostRanks(std::span<const ParsedFile> files, const Format& read, const Trace& trace) {
  const std::set<std::string> patterns = NamePatternsOf(files, read);
  for (const ParsedFile& file : files) {
    if (file.format != nullptr || !patterns.contains(NamePattern(file.path))) continue;
    const bool may_be_last_rank = RankFromFileName(file.path) == trace.world_size;
    if (std::ssize(trace.ranks) == trace.world_size && !may_be_last_rank) continue;
    throw Error("{}: is named like the other ranks' files, but {}, or leave it out with --salvage",
                file.path,
                file.why_unreadable.empty() ? "is empty, damaged or no trace; copy it again"
                                            : file.why_unreadable);
  }
}

// The files of `other` are left out in favour of those of `read`, unless the user named one of them
// or `read` is a converted trace.
void RefuseToLeaveOut(std::span<const ParsedFile> files, const Format& other, const Format& read) {
  const auto left_out = std::ranges::find_if(files, [&](const ParsedFile& file) {
    return file.format == &other && (file.named || read.is_converted);
  });
  if (left_out == files.end()) return;
  throw Error("{} ({}) and {} ({}) cannot be read as one trace; {}",
              std::ranges::find(files, &read, &ParsedFile::format)->path, read.name, left_out->path,
              other.name,
              left_out->named
                  ? "give the files of one format"
                  : "name the files to read, or move the converted one out of the folder");
}

// Of the files of `other`, which lie beside those that were read, only time-outs count.
void LeaveOut(std::span<const ParsedFile> files, const Format& other, const Format& read,
              Trace& trace, Notes& skipped) {
  std::vector<const std::any*> parts;
  for (const ParsedFile& file : files) {
    if (file.format == &other) parts.push_back(&file.part);
  }
  const bool gave_timeouts =
      !read.is_converted && other.add_timeouts != nullptr && other.add_timeouts(parts, trace);
  if (!gave_timeouts) RefuseToLeaveOut(files, other, read);
  NoteSkipped(files, &other,
              fmt::format("{} {} files beside the {} trace",
                          gave_timeouts ? "Apart from their time-outs, the" : "The", other.name,
                          trace.format),
              skipped);
}

Trace JoinFiles(std::span<ParsedFile> files, const Format& format, const ReadOptions& options) {
  const auto is_own = [&](const ParsedFile& file) { return file.format == &format; };
  const auto first = std::ranges::find_if(files, is_own);
  if (first == files.end()) return {};
  const std::type_info& part_type = first->part.type();
  std::vector<std::any> parts;
  int64_t cut_files = 0;
  for (ParsedFile& file : files) {
    if (format.joins_later_formats && file.part.type() == part_type) file.format = &format;
    if (!is_own(file)) continue;
    parts.push_back(std::move(file.part));
    cut_files += file.was_cut ? 1 : 0;
  }
  Trace trace = format.join(std::move(parts), options);
  if (trace.format.empty()) trace.format = format.name;
  trace.notes.Add(NoteId::kFileCut, "A gzip or zstd stream ends early; what it holds was read.",
                  cut_files);
  if (!format.how_to_record_sizes.empty() && LacksSizes(trace)) {
    trace.notes.Add(
        NoteId::kSizesNotRecorded,
        fmt::format("Some calls' sizes were not recorded. {}", format.how_to_record_sizes));
  }
  return trace;
}

[[noreturn]] void ThrowNoCommunication(std::span<const std::string> paths,
                                       std::span<const ParsedFile> files, const Notes& notes) {
  const bool any_trace =
      std::any_of(files.begin(), files.end(), [](const auto& file) { return file.format; });
  std::string message = any_trace
                            ? "holds no communication."
                            : fmt::format("holds no trace in a known format ({}).", FormatNames());
  for (const Note& note : notes.entries()) message += "\n  " + note.text;
  const auto hiding = std::find_if(files.begin(), files.end(), [](const ParsedFile& file) {
    return !file.why_unreadable.empty();
  });
  if (hiding != files.end()) {
    message += fmt::format("\n  {} {}", Printable(FileName(hiding->path)), hiding->why_unreadable);
  }
  throw Error("{}{}: {}", paths.front(), paths.size() > 1 ? " and the rest" : "", message);
}

}  // namespace

Trace ReadTrace(std::span<const std::string> paths, const ReadOptions& options,
                const ReadProgress& progress) {
  if (paths.empty()) throw Error("no trace was given; name its files or its folder");
  Notes skipped;
  std::vector<ParsedFile> files = ParsePaths(paths, options, progress, skipped);
  Notes why_empty = skipped;

  Trace trace;
  const Format* read = nullptr;
  NoteSkipped(files, nullptr, "Files that are not traces", skipped);
  for (const Format& format : Formats()) {
    if (read != nullptr) {
      LeaveOut(files, format, *read, trace, skipped);
      continue;
    }
    trace = JoinFiles(files, format, options);
    if (trace.ranks.empty() && (trace.timeouts.empty() || !options.timeouts_suffice)) {
      why_empty.Merge(trace.notes);
      NoteSkipped(files, &format, "Files without communication", skipped);
    } else {
      read = &format;
    }
  }
  if (read == nullptr) {
    NoteSkipped(files, nullptr, "Files that are not traces", why_empty);
    ThrowNoCommunication(paths, files, why_empty);
  }
  if (trace.ranks.empty()) {
    trace.world_size = std::max(trace.world_size, CountRanksWithOutput(files, *read, trace));
  } else if (!options.salvage) {
    RefuseLostRanks(files, *read, trace);
  }
  trace.notes.Merge(skipped);
  return trace;
}

bool IsTrace(const std::string& path) {
  const InputFile file(path, /*salvage=*/true);
  MarkAsSkipped(path);
  if (IsArchive(OpenStoredFile(path))) return true;
  return !IsOwnTimeline(file) && std::ranges::any_of(Formats(), [&](const Format& format) {
    return format.recognize(file);
  });
}

}  // namespace commreplay
