#include "trace/formats/common/format.h"

#include <algorithm>
#include <deque>
#include <map>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/progress.h"
#include "trace/base/text.h"
#include "trace/base/zeroed.h"
#include "trace/formats/nccl/log/hosts.h"
#include "trace/formats/nccl/log/process.h"

namespace commreplay {
namespace {

struct Log {
  std::vector<NcclRank> ranks;
  Notes notes;
};

// Hands each message of a file to the process that wrote it.
class LogReader {
 public:
  explicit LogReader(std::string_view log) : fused_hosts_(FindFusedHosts(log)) {}

  // False if the line holds part of a call.
  bool ReadLine(std::string_view line) {
    FindMessages(line, messages_);
    bool whole = true;
    for (const LogMessage& message : messages_) {
      if (message.text.empty()) {
        dangling_prefix_ = message.prefix;
      } else if (!Read(message)) {
        whole = false;
      }
    }
    return whole;
  }

  Log Finish(const std::string& path) {
    Log log{.notes = std::move(notes_)};
    for (Writer& writer : writers_) {
      for (NcclRank& rank : writer.process.TakeRanks(log.notes)) {
        rank.recording.path = path;
        rank.recording.host = writer.host;
        rank.pid = writer.pid;
        log.ranks.push_back(std::move(rank));
      }
    }
    return log;
  }

 private:
  struct Writer {
    std::string_view host;
    int64_t pid = 0;
    LoggedProcess process;
  };

  bool Read(const LogMessage& message) {
    const std::string_view text = message.text;
    const std::optional<LogPrefix>& prefix = message.prefix ? message.prefix : dangling_prefix_;
    if (const std::optional<CallMessage> call = ParseCallMessage(text)) {
      if (!call->is_whole) return false;
      const bool is_torn = !message.prefix || messages_.size() > 1;
      LoggedProcess* process = is_torn ? OnlyHolderOf(call->communicator) : nullptr;
      if (process == nullptr && prefix) process = &ProcessOf(*prefix);
      if (process != nullptr) process->AddCall(*call, prefix.value_or(LogPrefix()), notes_);
      return process != nullptr;
    }
    if (!prefix) return true;
    if (text.starts_with("ncclGroupStart(")) {
      ProcessOf(*prefix).StartGroup(prefix->thread);
    } else if (text.starts_with("ncclGroupEnd(") || text.starts_with("ncclGroupSimulateEnd(")) {
      ProcessOf(*prefix).EndGroup(prefix->thread);
    } else if (const auto communicator = ParseCommunicatorMessage(text)) {
      ProcessOf(*prefix).AddCommunicator(*communicator);
    } else if (IsVersionMessage(text) && messages_.size() == 1) {
      ProcessOf(*prefix).AddVersion(text, notes_);
    }
    return true;
  }

  LoggedProcess& ProcessOf(const LogPrefix& prefix) {
    WriterName name(prefix.pid, prefix.host);
    const auto fused = fused_hosts_.find(name);
    if (fused != fused_hosts_.end()) name.second = fused->second;
    Writer*& writer = by_name_[name];
    if (writer == nullptr) writer = &writers_.emplace_back(Writer{name.second, prefix.pid});
    return writer->process;
  }

  LoggedProcess* OnlyHolderOf(std::string_view communicator) {
    LoggedProcess* holder = nullptr;
    for (Writer& writer : writers_) {
      if (!writer.process.Knows(communicator)) continue;
      if (holder != nullptr) return nullptr;
      holder = &writer.process;
    }
    return holder;
  }

  std::map<WriterName, std::string_view> fused_hosts_;
  std::deque<Writer> writers_;
  std::map<WriterName, Writer*> by_name_;
  std::vector<LogMessage> messages_;
  std::optional<LogPrefix> dangling_prefix_;  // The last one that had no text.
  Notes notes_;
};

// The job's own output may fill any amount of the file before NCCL's begins.
bool LooksLikeNcclLog(const InputFile& file) {
  const std::string_view text = file.bytes();
  return !Contains(file.head().substr(0, 64), std::string_view("\0", 1)) &&
         (Contains(text, "] NCCL INFO ") || Contains(text, " NCCL CALL nccl"));
}

Log ParseLog(const InputFile& file, const ReadOptions& options) {
  Notes zeroed;
  std::string_view text =
      BeforeZeroedStretch(file.bytes(), kLeastZerosInLog, options.salvage, zeroed);
  LogReader reader(text);
  int64_t damaged_lines = 0;
  for (int64_t line = 1; !text.empty(); ++line) {
    ParseProgress::Reached(text.data());
    try {
      if (reader.ReadLine(TakeLine(text))) continue;
      if (text.empty() && !file.bytes().ends_with('\n') && !options.salvage) {
        throw Error("the log ends in the middle of a call; --salvage reads the calls before it");
      }
      ++damaged_lines;
    } catch (const Error& error) {
      throw Error("line {}: {}", line, error.what());
    }
  }
  Log log = reader.Finish(file.path());
  log.notes.Merge(zeroed);
  log.notes.Add(NoteId::kDamagedLines,
                "Skipped calls whose lines are damaged or name no process; NCCL_DEBUG_FILE keeps "
                "the processes' output apart.",
                damaged_lines);
  log.notes.Add(NoteId::kRayDeduplicated,
                "Ray left out lines that look alike, so calls are missing; set RAY_DEDUP_LOGS=0.",
                Contains(file.bytes(), "x across cluster]") ? 1 : 0);
  return log;
}

bool UsesSeveralStreams(const Program& program) {
  return std::any_of(program.calls.begin(), program.calls.end(),
                     [](const Call& call) { return call.stream.value_or(0) > 0; });
}

Trace JoinLogs(std::vector<Log> logs, const ReadOptions& options) {
  Log all;
  int64_t silent_logs = 0;
  for (Log& log : logs) {
    silent_logs += log.ranks.empty() ? 1 : 0;
    std::move(log.ranks.begin(), log.ranks.end(), std::back_inserter(all.ranks));
    all.notes.Merge(log.notes);
  }
  Recording recording = PlaceRanks(std::move(all.ranks), std::move(all.notes), options);
  recording.notes.Add(NoteId::kSilentLogs, "Skipped logs that hold no call and no communicator.",
                      recording.ranks.empty() ? 0 : silent_logs);
  recording.why_empty = "NCCL logs its calls only with NCCL_DEBUG_SUBSYS=INIT,COLL.";
  recording.coverage.end = RecordingEnd::kProcessExit;
  Trace trace = Assemble(std::move(recording), options);
  if (std::any_of(trace.programs.begin(), trace.programs.end(), UsesSeveralStreams)) {
    trace.notes.Add(NoteId::kWaitsNotLogged,
                    "A log does not say when calls were waited for, so simulate and replay let a "
                    "rank's streams overlap freely.");
  }
  return trace;
}

}  // namespace

Format NcclLogFormat() { return MakeFormat<ParseLog, JoinLogs>("nccl-log", LooksLikeNcclLog); }

}  // namespace commreplay
