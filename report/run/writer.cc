#include "report/run/writer.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "report/result.h"
#include "report/run/calls.h"
#include "report/run/document.h"
#include "report/run/timeline.h"
#include "report/step/summarise.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/input_guard.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/edit.h"
#include "trace/export/param.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;

// A table for people is laid out in memory. CSV and TSV are written as they are made.
constexpr int64_t kMostCallsLaidOut = 200'000;

// Rough sizes, by which a disk that is too full is found beforehand.
constexpr int64_t kTimedOverUntimedReport = 3;
constexpr int64_t kCallRowBytes = 120;
constexpr int64_t kJsonCallBytes = 300;

bool WantsCalls(const Output& output) { return output.table == CallsTable().name; }

int64_t CountCallsOf(const Trace& trace, Maybe<int32_t> only_rank) {
  if (!only_rank) return CountCalls(trace);
  for (const RankTrace& rank : trace.ranks) {
    if (rank.rank == *only_rank) return std::ssize(CallsOf(trace, rank));
  }
  return 0;
}

void CheckCallsFit(const RunOutputs& outputs, const Trace& trace, int64_t passes) {
  if (WantsCalls(outputs.report) || outputs.timeline_path) {
    RequireRoomForCalls(CountCallsOf(trace, outputs.summary.rank));
  }
  if (!WantsCalls(outputs.report) || outputs.report.is_delimited()) return;
  if (CountCallsOf(trace, outputs.summary.rank) * passes <= kMostCallsLaidOut) return;
  throw Error(
      "--table calls: more than {} rows need --format csv or tsv; or narrow them with --rank{}",
      FormatCount(kMostCallsLaidOut), passes > 1 ? " or --passes" : "");
}

// One run's report, which can be written to more than one place.
class RunReport {
 public:
  RunReport(const RunOutputs& outputs, const MatchedTrace& matched, const Timings& timings)
      : output_(outputs.report),
        rank_(outputs.summary.rank),
        matched_(matched),
        timings_(timings),
        result_(Summarise(matched, timings, outputs.summary)) {
    if (outputs.label) result_.set_label(Printable(*outputs.label));
  }

  // "-" is standard output.
  void WriteTo(const std::string& path, const MessageCallback& print) const {
    std::optional<OutputFile> file;
    if (path != "-") file.emplace(path);
    Emit([&](std::string_view text) { file ? file->Write(text) : WriteStandardOutput(text); },
         print);
    if (file) file->Commit();
  }

  void Emit(const std::function<void(std::string_view)>& write,
            const MessageCallback& print) const {
    if (!WantsCalls(output_) || !output_.is_delimited()) {
      write(RenderReport(output_,
                         {.document = [this] { return MakeDocument(); },
                          .json = [this] { return ToJson(result_); }},
                         print));
      return;
    }
    write(Render({.tables = {CallsTable()}}, output_.format));
    ForPiecesOfCallsTable(matched_, timings_, rank_,
                          [&](const Table& piece) { write(RenderRows(piece, output_.format)); });
    PrintWarningsAndNotes(DocumentOf(result_, Tables::kBrief), print);
  }

 private:
  [[nodiscard]] Document MakeDocument() const {
    Document document = DocumentOf(result_, output_.is_brief() ? Tables::kBrief : Tables::kWhole);
    if (!WantsCalls(output_)) return document;
    Table& table = document.tables.emplace_back(CallsTable());
    ForPiecesOfCallsTable(matched_, timings_, rank_, [&](const Table& piece) {
      table.rows.insert(table.rows.end(), piece.rows.begin(), piece.rows.end());
    });
    return document;
  }

  const Output& output_;
  Maybe<int32_t> rank_;
  const MatchedTrace& matched_;
  const Timings& timings_;
  Result result_;
};

void Ignore(std::string_view /*message*/) {}

// `write_more` may be empty.
void WriteAll(const RunOutputs& outputs, const MatchedTrace& matched, const Timings& timings,
              const std::function<void()>& write_more, const MessageCallback& print) {
  const RunReport report(outputs, matched, timings);
  const std::string path = outputs.report.path.value_or("-");
  std::vector<std::string> faults;
  const auto attempt = [&](const std::function<void()>& write) {
    try {
      write();
    } catch (const Error& error) {
      faults.emplace_back(error.what());
    }
  };
  attempt([&] { report.WriteTo(path, print); });
  if (outputs.timeline_path) attempt([&] { WriteTimelineOf(outputs, matched, timings, print); });
  if (write_more) attempt(write_more);
  if (faults.empty()) return;
  if (IsStandardOutput(path)) throw Error("{}", Join(faults, "\n"));
  FallBackToStandardOutput(Join(faults, "\n"), [&] { report.WriteTo("-", Ignore); });
}

// Whatever else is in the folder would be read along with the new files.
void PrepareParamFolder(const ParamOutput& param) {
  std::error_code left_to_the_check;
  fs::create_directories(param.folder, left_to_the_check);
  CheckWritable(ParamLatenciesPath(param.folder, param.ranks.front()));
  std::set<std::string> replaced;
  for (const int32_t rank : param.ranks) {
    replaced.emplace(FileName(ParamLatenciesPath(param.folder, rank)));
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(param.folder)) {
    const std::string name = entry.path().filename();
    if (replaced.contains(name)) {
      CheckWritable(entry.path());
    } else if (name.starts_with(kParamLatenciesPrefix)) {
      throw Error("{}: holds {} of another run; give a new or empty folder", param.folder, name);
    }
  }
}

bool HasContents(const std::optional<std::string>& path) {
  std::error_code absent;
  return path && !IsStandardOutput(*path) && fs::is_regular_file(*path, absent) &&
         !fs::is_empty(*path, absent);
}

int64_t EstimateTimelineBytes(const RunOutputs& outputs, const Trace& trace) {
  constexpr int64_t kActivityBytes = 150;
  const Maybe<int32_t> only_rank = outputs.summary.rank;
  int64_t activities = 0;
  // Only a paced run, which is set beside its recording, has work in its timeline.
  for (const RankTrace& rank : trace.ranks) {
    if (!outputs.summary.recorded || !rank.work || only_rank.value_or(rank.rank) != rank.rank)
      continue;
    activities += std::ssize(trace.work[*rank.work].activities);
  }
  return CountCallsOf(trace, only_rank) * kJsonCallBytes +
         std::min(activities, kMostTimelineActivities) * kActivityBytes;
}

int64_t EstimateReportBytes(const RunOutputs& outputs, const MatchedTrace& matched,
                            int64_t passes) {
  int64_t bytes = 0;
  if (WantsCalls(outputs.report)) {
    return CountCallsOf(matched.trace, outputs.summary.rank) * passes * kCallRowBytes;
  }
  const Timings untimed{.source = Source::kReplayed};
  RunReport(outputs, matched, untimed)
      .Emit([&](std::string_view text) { bytes += std::ssize(text); }, Ignore);
  return bytes * kTimedOverUntimedReport;
}

}  // namespace

void WriteTimelineOf(const RunOutputs& outputs, const MatchedTrace& matched, const Timings& timings,
                     const MessageCallback& print) {
  const std::string& path = *outputs.timeline_path;
  if (timings.passes.empty()) {
    print(fmt::format("{}: not written, since no pass was completed", path));
    return;
  }
  const TimelineOmissions left_out = WriteTimeline(matched, timings, outputs.summary.rank, path);
  if (left_out.calls > 0) {
    print(fmt::format("{}: leaves out {} without a start or a latency", path,
                      Plural(left_out.calls, "call")));
  }
  if (left_out.work_of_ranks > 0) {
    print(fmt::format(
        "{}: has only the calls of {}, to stay within {} activities; narrow the job "
        "with --rank or --steps",
        path, Plural(left_out.work_of_ranks, "rank"), FormatCount(kMostTimelineActivities)));
  }
}

void CheckRunOutputs(const RunOutputs& outputs) {
  Document blank = DocumentOf(Result());
  blank.tables.push_back(CallsTable());
  FindTable(blank, outputs.report.table);
  const std::optional<std::string>& path = outputs.report.path;
  if (path) CheckWritable(*path);
  if (!outputs.timeline_path) return;
  CheckWritable(*outputs.timeline_path);
  const auto resolved = [](const std::string& name) {
    return fs::weakly_canonical(fs::absolute(name));
  };
  if (path && resolved(*outputs.timeline_path) == resolved(*path)) {
    throw Error("{}: -o and --timeline need two files", *path);
  }
}

void CheckRunOutputs(const RunOutputs& outputs, const Trace& trace, int64_t passes) {
  CheckRunOutputs(outputs);
  // A run fills in the ranks that were not recorded.
  if (const Maybe<int32_t> rank = outputs.summary.rank; rank.value_or(0) >= trace.world_size) {
    throw Error("--rank {}: the job has ranks 0 to {}", *rank, trace.world_size - 1);
  }
  CheckCallsFit(outputs, trace, passes);
}

void WriteRunOutputs(const RunOutputs& outputs, const MatchedTrace& matched, const Timings& timings,
                     const MessageCallback& print) {
  // Bad usage gets no report.
  for (const std::optional<std::string>& path : {outputs.report.path, outputs.timeline_path}) {
    if (path) RefuseToOverwriteInput(*path);
  }
  CheckCallsFit(outputs, matched.trace, 1);
  WriteAll(outputs, matched, timings, {}, print);
}

ReplayWriter::ReplayWriter(RunOutputs outputs, MessageCallback print)
    : outputs_(std::move(outputs)),
      print_(std::move(print)),
      has_earlier_file_(HasContents(outputs_.report.path)) {}

void ReplayWriter::MeasureRecording(const Trace& trace) {
  outputs_.summary.recorded = SummariseRecordedStep(trace, outputs_.summary.rank);
}

void ReplayWriter::Prepare(const MatchedTrace& matched, int64_t passes,
                           std::optional<ParamOutput> param) {
  const Trace& trace = matched.trace;
  CheckRunOutputs(outputs_, trace, passes);
  std::vector<PlannedFile> files = {
      {outputs_.report.path.value_or("-"), EstimateReportBytes(outputs_, matched, passes)}};
  if (outputs_.timeline_path) {
    files.push_back({*outputs_.timeline_path, EstimateTimelineBytes(outputs_, trace)});
  }
  if (param) {
    PrepareParamFolder(*param);
    for (const int32_t rank : param->ranks) {
      files.push_back({ParamLatenciesPath(param->folder, rank),
                       std::ssize(CallsOf(trace, trace.ranks[rank])) * passes * kJsonCallBytes});
    }
  }
  CheckRoomFor(files);
  param_ = std::move(param);
}

bool ReplayWriter::KeepsEarlierFile(const Timings& timings) const {
  return has_earlier_file_ && timings.passes.empty();
}

void ReplayWriter::Checkpoint(const MatchedTrace& matched, const Timings& timings) const {
  const Output& report = outputs_.report;
  if (report.kind != Output::kJson || !report.path || KeepsEarlierFile(timings)) return;
  // A pipe or a device would get the checkpoint and the result.
  if (IsStandardOutput(*report.path) || fs::is_other(*report.path)) return;
  RunReport(outputs_, matched, timings).WriteTo(*report.path, print_);
}

void ReplayWriter::Write(const MatchedTrace& matched, const Timings& timings) const {
  RunOutputs outputs = outputs_;
  if (KeepsEarlierFile(timings)) outputs.report.path.reset();
  const auto write_param = [&] {
    // PARAM's files have no place to say that a run failed.
    if (!timings.failure.empty() || !param_) return;
    WriteParamLatencies(matched, timings, param_->ranks, param_->folder);
  };
  WriteAll(outputs, matched, timings, write_param, print_);
  if (!KeepsEarlierFile(timings)) return;
  print_(
      fmt::format("{}: left as it was, since no pass was completed; this run's report is on "
                  "standard output",
                  *outputs_.report.path));
}

}  // namespace commreplay
