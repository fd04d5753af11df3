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
#include "trace/formats/nccl/log/overwritten.h"
#include "trace/formats/nccl/log/process.h"
#include "trace/formats/nccl/log/unwrap.h"
#include "trace/formats/nccl/log/watchdog.h"

namespace commreplay {
namespace {

struct Log {
  std::vector<NcclRank> ranks;
  std::vector<Timeout> timeouts;
  int32_t least_world_size = 0;  // From the ranks that PyTorch prints.
  bool has_lost_lines = false;
  // Why its calls are not to be trusted. Only joining refuses it, since a richer trace may lie
  // beside it.
  std::string fault;
  bool is_worth_checking = false;  // In spite of the fault.
  Notes notes;
};

bool IsCall(const LogMessage& message) { return ParseCallMessage(message.text).has_value(); }

// Hands each message of a file to the process that wrote it.
class LogReader {
 public:
  explicit LogReader(std::string_view log) : text_(log), fused_hosts_(FindFusedHosts(log)) {}

  // Removes a line from `rest`. False if it holds part of a call.
  bool ReadLine(std::string_view& rest) {
    const std::string_view line = TakeLine(rest);
    ++line_;
    FindMessages(line, messages_);
    if (nccl_version_.empty()) nccl_version_ = VersionInLine(line);
    if (messages_.empty() || Contains(line, "WorkNCCL(")) watchdog_.ReadLine(line, rest);
    if (Contains(line, "x across cluster]") && (!messages_.empty() || MentionsTimeout(line))) {
      ++lines_repeated_by_ray_;
      has_folded_calls_ = has_folded_calls_ || std::ranges::any_of(messages_, IsCall);
    }
    bool whole = true;
    for (const LogMessage& message : messages_) {
      if (message.text.empty()) {
        dangling_prefix_ = message.prefix;
      } else if (!Read(message)) {
        whole = false;
      }
    }
    if (!whole || (messages_.empty() && Contains(line, " [nranks="))) has_torn_calls_ = true;
    return whole;
  }

  [[nodiscard]] int64_t line() const { return line_; }

  Log Finish(const std::string& path) {
    Log log{.least_world_size = watchdog_.least_world_size(), .notes = std::move(notes_)};
    log.timeouts = watchdog_.Timeouts(log.notes);
    NoteLostLines(path, log);
    for (Writer& writer : writers_) {
      for (NcclRank& rank : writer.process.TakeRanks(log.notes)) {
        rank.recording.path = path;
        rank.recording.host = writer.host;
        rank.recording.nccl_version = nccl_version_;
        rank.pid = writer.pid;
        rank.lifetime = {path, writer.first_line, writer.last_line};
        log.ranks.push_back(std::move(rank));
      }
    }
    return log;
  }

 private:
  struct Writer {
    std::string_view host;
    int64_t pid = 0;
    int64_t first_line = 0;
    int64_t last_line = 0;
    LoggedProcess process;
  };

  void NoteLostLines(const std::string& path, Log& log) const {
    log.notes.Add(NoteId::kRayDeduplicated,
                  "Ray left out lines that look alike, so calls are missing; set RAY_DEDUP_LOGS=0.",
                  lines_repeated_by_ray_);
    log.has_lost_lines = lines_repeated_by_ray_ > 0;
    if (has_folded_calls_) {
      log.fault = path + ": Ray left out calls whose lines look alike; set RAY_DEDUP_LOGS=0";
    }
    if (log.has_lost_lines) return;
    std::vector<const LoggedProcess*> processes;
    for (const Writer& writer : writers_) processes.push_back(&writer.process);
    const Overwritten overwritten = WasOverwritten(text_, processes, turns_, has_torn_calls_);
    if (overwritten == Overwritten::kNo) {
      NoteUnloggedLaunches(path, log);
    } else {
      NoteOverwritten(overwritten, path, log);
    }
  }

  // A replayed CUDA graph logs nothing, but raises opCount if it uses the network.
  void NoteUnloggedLaunches(const std::string& path, Log& log) const {
    int64_t calls = 0;
    int64_t unlogged = 0;
    for (const Writer& writer : writers_) {
      calls += std::ssize(writer.process.calls());
      unlogged += writer.process.CountUnloggedLaunches();
    }
    log.notes.Add(
        NoteId::kLostRecords,
        "Gaps in opCount show launches that were not logged, such as CUDA graphs' replays.",
        unlogged);
    if (unlogged <= calls) return;
    log.fault = fmt::format(
        "{}: gaps in opCount show {} launches that were not logged, beside {} calls that were. "
        "NCCL does not log CUDA graphs' replays; turn the graphs off, use `commreplay record`",
        path, unlogged, calls);
    log.is_worth_checking = true;
  }

  static void NoteOverwritten(Overwritten overwritten, const std::string& path, Log& log) {
    constexpr std::string_view kRemedy = "put %h and %p in NCCL_DEBUG_FILE, as in nccl.%h.%p.log";
    if (overwritten == Overwritten::kOrMismatched) {
      const std::string doubt = fmt::format(
          "make different calls. Either the job went wrong, which `commreplay check` examines, or "
          "they have overwritten each other's lines; {}",
          kRemedy);
      log.fault = fmt::format("{}: processes that share this file {}", path, doubt);
      log.is_worth_checking = true;
      log.notes.Add(NoteId::kOverwrittenLog, fmt::format("Processes that share a file {}.", doubt));
      return;
    }
    if (overwritten == Overwritten::kOrIdentical) {
      log.fault = fmt::format(
          "{}: processes that share this file may have overwritten each other's lines, and it "
          "lacks the first lines that would tell; give the whole log, {}",
          path, kRemedy);
      log.notes.Add(NoteId::kOverwrittenLog,
                    fmt::format("Processes that share a file may have overwritten each other's "
                                "lines; {}.",
                                kRemedy));
      return;
    }
    log.fault =
        fmt::format("{}: processes that share this file have overwritten each other's lines; {}",
                    path, kRemedy);
    log.has_lost_lines = true;
    log.notes.Add(NoteId::kOverwrittenLog,
                  fmt::format("Processes that share a file seem to have overwritten each other's "
                              "lines, so calls are missing; {}.",
                              kRemedy));
  }

  bool Read(const LogMessage& message) {
    const std::string_view text = message.text;
    const std::optional<LogPrefix>& prefix = message.prefix ? message.prefix : dangling_prefix_;
    if (const std::optional<CallMessage> call = ParseCallMessage(text)) {
      if (!call->is_whole) return false;
      const bool is_torn = !message.prefix || messages_.size() > 1;
      LoggedProcess* process = is_torn ? OnlyHolderOf(call->communicator) : nullptr;
      if (process == nullptr && prefix) process = &ProcessOf(*prefix);
      if (process != nullptr) AddCall(*call, prefix.value_or(LogPrefix()), *process);
      return process != nullptr;
    }
    if (!prefix) return true;
    if (text.starts_with("ncclGroupStart(")) {
      ProcessOf(*prefix).StartGroup(prefix->thread);
    } else if (text.starts_with("ncclGroupEnd(") || text.starts_with("ncclGroupSimulateEnd(")) {
      ProcessOf(*prefix).EndGroup(prefix->thread);
    } else if (const auto communicator = ParseCommunicatorMessage(text)) {
      ProcessOf(*prefix).AddCommunicator(*communicator);
    } else if (const auto tuning = ParseTuningMessage(text)) {
      ProcessOf(*prefix).AddTuning(*tuning, notes_);
    } else if (IsVersionMessage(text) && messages_.size() == 1) {
      ProcessOf(*prefix).AddVersion(text, line_, notes_);
    }
    return true;
  }

  void AddCall(const CallMessage& call, const LogPrefix& prefix, LoggedProcess& process) {
    const size_t begin = process.calls().size();
    process.AddCall(call, prefix, notes_);
    if (process.calls().size() == begin) return;
    if (turns_.empty() || turns_.back().writer != &process) turns_.push_back({&process, begin});
    turns_.back().end = process.calls().size();
  }

  LoggedProcess& ProcessOf(const LogPrefix& prefix) {
    WriterName name(prefix.pid, prefix.host);
    const auto fused = fused_hosts_.find(name);
    if (fused != fused_hosts_.end()) name.second = fused->second;
    Writer*& writer = by_name_[name];
    if (writer == nullptr) writer = &writers_.emplace_back(Writer{name.second, prefix.pid, line_});
    writer->last_line = line_;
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

  std::string_view text_;
  std::map<WriterName, std::string_view> fused_hosts_;
  std::deque<Writer> writers_;
  std::map<WriterName, Writer*> by_name_;
  std::vector<Turn> turns_;
  std::vector<LogMessage> messages_;
  std::optional<LogPrefix> dangling_prefix_;  // The last one that had no text.
  WatchdogReader watchdog_;
  std::string nccl_version_;
  int64_t line_ = 0;
  int64_t lines_repeated_by_ray_ = 0;
  bool has_folded_calls_ = false;
  bool has_torn_calls_ = false;
  Notes notes_;
};

// The job's own output may fill any amount of the file before NCCL's begins.
bool LooksLikeNcclLog(const InputFile& file) {
  return !Contains(file.head().substr(0, 64), std::string_view("\0", 1)) &&
         AnyPieceOf(file, [](std::string_view text) {
           return Contains(text, "] NCCL INFO ") || Contains(text, " NCCL CALL nccl") ||
                  MentionsTimeout(text);
         });
}

Log ParseLog(const InputFile& file, const ReadOptions& options) {
  Notes zeroed;
  std::string_view text =
      BeforeZeroedStretch(file.bytes(), kLeastZerosInLog, options.salvage, zeroed);
  const std::optional<std::string> unwrapped = UnwrapLog(text);
  if (unwrapped) text = *unwrapped;
  LogReader reader(text);
  int64_t damaged_lines = 0;
  while (!text.empty()) {
    ParseProgress::Reached(text.data());
    try {
      if (reader.ReadLine(text)) continue;
      if (text.empty() && !file.bytes().ends_with('\n') && !options.salvage) {
        throw Error("the log ends in the middle of a call; --salvage reads the calls before it");
      }
      ++damaged_lines;
    } catch (const Error& error) {
      throw Error("line {}: {}", reader.line(), error.what());
    }
  }
  Log log = reader.Finish(file.path());
  log.notes.Merge(zeroed);
  log.notes.Add(NoteId::kDamagedLines,
                "Skipped calls whose lines are damaged or name no process; NCCL_DEBUG_FILE keeps "
                "the processes' output apart.",
                damaged_lines);
  return log;
}

bool UsesSeveralStreams(const Program& program) {
  return std::any_of(program.calls.begin(), program.calls.end(),
                     [](const Call& call) { return call.stream.value_or(0) > 0; });
}

int32_t LeastWorldSize(const Log& log) {
  int32_t size = log.least_world_size;
  for (const Timeout& timeout : log.timeouts) size = std::max(size, timeout.rank + 1);
  for (const NcclRank& rank : log.ranks) {
    for (const Communicator& communicator : rank.communicators)
      size = std::max(size, communicator.size.value_or(0));
  }
  return size;
}

void SetTimeouts(std::vector<Timeout> timeouts, Trace& trace) {
  trace.timeouts = JoinTimeouts(std::move(timeouts));
  trace.notes.Add(
      NoteId::kTimeouts,
      "PyTorch's watchdog timed out; `commreplay check` names the operation and the ranks.",
      std::ssize(trace.timeouts));
}

bool AddTimeoutsOfLogs(std::span<const std::any* const> parts, Trace& trace) {
  std::vector<Timeout> timeouts;
  for (const std::any* part : parts) {
    const std::vector<Timeout>& of_log = std::any_cast<const Log&>(*part).timeouts;
    timeouts.insert(timeouts.end(), of_log.begin(), of_log.end());
  }
  if (timeouts.empty()) return false;
  SetTimeouts(std::move(timeouts), trace);
  return true;
}

Trace JoinLogs(std::vector<Log> logs, const ReadOptions& options) {
  const bool is_hang = options.timeouts_suffice && std::ranges::any_of(logs, [](const Log& log) {
                         return !log.timeouts.empty();
                       });
  Log all;
  int64_t silent_logs = 0;
  for (Log& log : logs) {
    const bool is_examined = is_hang || (options.timeouts_suffice && log.is_worth_checking);
    if (!log.fault.empty() && !options.salvage && !is_examined) {
      throw Error("{}, or read what is left with --salvage", log.fault);
    }
    silent_logs += log.ranks.empty() && log.timeouts.empty() ? 1 : 0;
    all.least_world_size = std::max(all.least_world_size, LeastWorldSize(log));
    all.has_lost_lines = all.has_lost_lines || log.has_lost_lines;
    all.timeouts.insert(all.timeouts.end(), log.timeouts.begin(), log.timeouts.end());
    std::move(log.ranks.begin(), log.ranks.end(), std::back_inserter(all.ranks));
    all.notes.Merge(log.notes);
  }
  ReadOptions placing = options;
  placing.salvage = options.salvage || is_hang;
  Recording recording = PlaceRanks(std::move(all.ranks), std::move(all.notes), placing);
  recording.notes.Add(NoteId::kSilentLogs, "Skipped logs that hold no call and no communicator.",
                      recording.ranks.empty() ? 0 : silent_logs);
  recording.why_empty = "NCCL logs its calls only with NCCL_DEBUG_SUBSYS=INIT,COLL.";
  recording.coverage.end = RecordingEnd::kProcessExit;
  recording.coverage.sampled = all.has_lost_lines;
  const Coverage coverage = recording.coverage;
  Trace trace = Assemble(std::move(recording), options);
  SetTimeouts(std::move(all.timeouts), trace);
  if (trace.ranks.empty()) {
    trace.world_size = all.least_world_size;
    trace.coverage = coverage;
  }
  if (std::any_of(trace.programs.begin(), trace.programs.end(), UsesSeveralStreams)) {
    trace.notes.Add(NoteId::kWaitsNotLogged,
                    "A log does not say when calls were waited for, so simulate and replay let a "
                    "rank's streams overlap freely.");
  }
  return trace;
}

}  // namespace

Format NcclLogFormat() {
  Format format = MakeFormat<ParseLog, JoinLogs>("nccl-log", LooksLikeNcclLog);
  format.add_timeouts = AddTimeoutsOfLogs;
  return format;
}

}  // namespace commreplay
