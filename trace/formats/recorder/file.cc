#include "trace/formats/recorder/file.h"

#include <algorithm>
#include <cstddef>
#include <system_error>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using record::FileHeader;
using record::Source;
using record::Stop;

// Zeros stand for what a short file lacks.
FileHeader HeaderOf(std::string_view bytes) {
  FileHeader header{};
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

std::string TextOf(std::span<const char> field) {
  return Printable(std::string(field.begin(), std::ranges::find(field, '\0')));
}

bool IsPlace(int32_t rank, int32_t size) {
  return rank >= -1 && rank < kMaxRanks && (size == -1 || (size > rank && size <= kMaxRanks));
}

void CheckHeader(const FileHeader& header) {
  if (header.version > record::kLayoutVersion ||
      (header.source != Source::kMpi && header.source != Source::kNccl)) {
    throw Error("is damaged, or was recorded by a later commreplay; read it with that release");
  }
  const auto is_time = [](int64_t ns) { return ns >= 0 && ns <= kLatestStartNs / 2; };
  if (header.version == 0 || !IsPlace(header.rank, header.world_size) ||
      !is_time(header.started_ns) || !is_time(header.opened_ns) || !is_time(header.stopped_ns) ||
      !is_time(header.exited_ns) || header.started_unix_ns < 0 ||
      header.started_unix_ns > kLatestStartNs - kMaxDurationNs || header.dropped >> 48 != 0) {
    throw Error("its header is damaged; copy the file again");
  }
}

void NoteStop(const RecordedProcess& process, Notes& notes) {
  const FileHeader& header = process.header;
  const int64_t dropped = std::max<int64_t>(static_cast<int64_t>(header.dropped), 1);
  switch (header.stop) {
    case Stop::kNone:
    case Stop::kWindowClosed:
      return;
    case Stop::kCapReached:
      return notes.Add(NoteId::kRecorderCapReached,
                       "Records were dropped after a process's file had reached its cap; raise "
                       "record's --max-size, or choose a window.",
                       dropped);
    case Stop::kUnsupported:
      return notes.Add(NoteId::kRecorderUnsupported,
                       fmt::format("Processes were not recorded, as their library cannot be: {}.",
                                   process.library_version));
    default:
      return notes.Add(NoteId::kRecorderCouldNotWrite,
                       fmt::format("Records were dropped after a process failed to write: {}.",
                                   std::generic_category().message(header.stop_errno)),
                       dropped);
  }
}

}  // namespace

bool IsRecorderFile(const InputFile& file, Source source) {
  if (!file.head().starts_with(record::kMagic)) return false;
  return (HeaderOf(file.head()).source == Source::kNccl) == (source == Source::kNccl);
}

RecorderFile OpenRecorderFile(const InputFile& file, const ReadOptions& options) {
  const std::string_view bytes = file.bytes();
  if (bytes.size() < sizeof(FileHeader)) throw Error("ends within its header; copy it again");
  FileHeader header = HeaderOf(bytes);
  CheckHeader(header);
  if (!IsPlace(header.launcher_rank, header.launcher_size)) {
    header.launcher_rank = header.launcher_size = -1;
  }
  // A running process may have grown the file since it was loaded.
  const bool is_growing = header.exited_ns == 0 && bytes.size() % (64 << 10) == 0;
  const bool was_cut = bytes.size() < header.file_bytes;
  if (was_cut && !is_growing && !options.salvage) {
    throw Error(
        "ends after {} of its {} bytes; copy it again, or read what it holds with --salvage",
        bytes.size(), header.file_bytes);
  }
  return {{file.path(), TextOf(header.host), TextOf(header.library_version), header, was_cut},
          RecordList(bytes.substr(sizeof header))};
}

int64_t UnixNs(const RecordedProcess& process, int64_t host_ns) {
  const int64_t started_ns = process.header.started_ns;
  if (host_ns < 0 || host_ns < started_ns - kMaxDurationNs ||
      host_ns > started_ns + kMaxDurationNs) {
    throw Error("{} ns is not a possible time", host_ns);
  }
  return std::max<int64_t>(process.header.started_unix_ns + (host_ns - started_ns), 0);
}

bool HasLateWindow(const RecordedProcess& process) {
  return process.header.opened_ns != process.header.started_ns;
}

bool EndsAbruptly(const RecordedProcess& process) {
  const Stop stop = process.header.stop;
  return process.was_cut || (stop != Stop::kNone && stop != Stop::kWindowClosed);
}

RecordingEnd NoteHowRecordingEnded(std::span<const RecordedProcess> processes, Notes& notes) {
  bool stopped_early = false;
  int64_t killed = 0;
  for (const RecordedProcess& process : processes) {
    NoteStop(process, notes);
    notes.Add(NoteId::kFileCut, "A file ends early; what it holds was read.",
              process.was_cut ? 1 : 0);
    notes.Add(NoteId::kRecorderWindowMissed, "Processes made no call after their window opened.",
              process.header.opened_ns == 0 ? 1 : 0);
    stopped_early |= process.header.stop != Stop::kNone || process.was_cut;
    killed += process.header.exited_ns == 0 ? 1 : 0;
  }
  if (stopped_early) return RecordingEnd::kWindow;
  notes.Add(NoteId::kRecordedProcessesKilled,
            "Processes were killed, or were still running when their files were read.", killed);
  return killed > 0 ? RecordingEnd::kSnapshot : RecordingEnd::kProcessExit;
}

void NoteUnknownRecord(Notes& notes) {
  notes.Add(NoteId::kUnknownRecordKind, "Skipped records of a kind that a later release writes.");
}

}  // namespace commreplay
