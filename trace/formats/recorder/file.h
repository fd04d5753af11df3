#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "record/layout.h"
#include "trace/base/input_file.h"
#include "trace/formats/common/recording.h"

// What the readers of `commreplay record`'s files share. Each library's records are a Format of
// their own, in a folder beside this file; record/layout.h has the layout.
namespace commreplay {

// A file's header, checked.
struct RecordedProcess {
  std::string path;
  std::string host;
  std::string library_version;
  record::FileHeader header{};
  bool was_cut = false;  // And read with --salvage.
};

// A file's records. They point into the InputFile, and none of their fields is checked.
class RecordList {
 public:
  explicit RecordList(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] size_t size() const { return bytes_.size() / record::kRecordBytes; }
  [[nodiscard]] record::Kind KindOf(size_t number) const {
    return static_cast<record::Kind>(bytes_[number * record::kRecordBytes]);
  }
  template <record::Record T>
  [[nodiscard]] T Get(size_t number) const {
    T copy;
    std::memcpy(&copy, bytes_.data() + number * record::kRecordBytes, sizeof copy);
    return copy;
  }

 private:
  std::string_view bytes_;
};

struct RecorderFile {
  RecordedProcess process;
  RecordList records;
};

// For Format::recognize. A file whose header names no known library counts as MPI's, whose reader
// then says what is wrong with it.
bool IsRecorderFile(const InputFile& file, record::Source source);

// An Error if the header is impossible, of a later version, or promises more than the file holds.
RecorderFile OpenRecorderFile(const InputFile& file, const ReadOptions& options);

// A record's time on the clock that hosts share. An Error if the process cannot have seen it.
int64_t UnixNs(const RecordedProcess& process, int64_t host_ns);

// Whether the process's window opened after it had started, so that earlier calls are missing.
bool HasLateWindow(const RecordedProcess& process);

// Whether the file ends wherever its room or its copy did, which may be within a launch.
bool EndsAbruptly(const RecordedProcess& process);

// Notes what the processes dropped and why, and says how the recording ended: as a window if any
// stopped early, as a snapshot if any was killed or still runs, and otherwise with their exit.
RecordingEnd NoteHowRecordingEnded(std::span<const RecordedProcess> processes, Notes& notes);

// For a kind that this release does not know.
void NoteUnknownRecord(Notes& notes);

}  // namespace commreplay
