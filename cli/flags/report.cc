#include "cli/flags/report.h"

#include <filesystem>

#include "cli/flags/output.h"
#include "cli/messages.h"
#include "report/run/calls.h"
#include "report/run/document.h"
#include "report/run/timeline.h"
#include "report/summarise/summarise.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// A table for people is laid out in memory. CSV and TSV are written as they are made.
constexpr int64_t kMostCallsLaidOut = 200'000;

Maybe<int32_t> IntegerFlag(const Arguments& arguments, std::string_view flag, int32_t least,
                           int32_t most) {
  const std::optional<int64_t> value = arguments.Integer(flag, least, most);
  return value ? static_cast<int32_t>(*value) : Maybe<int32_t>();
}

SummaryOptions SummaryOptionsFrom(const Arguments& arguments) {
  return {.rank = IntegerFlag(arguments, "rank", 0, kMaxRanks - 1),
          .colls_per_batch = CallsPerBatchFrom(arguments)};
}

bool WantsCalls(const Output& output) { return output.table == CallsTable().name; }

void StreamCalls(const Output& output, const MatchedTrace& matched, const Timings& timings,
                 Maybe<int32_t> rank) {
  std::optional<OutputFile> file;
  if (output.path) file.emplace(*output.path);
  const auto write = [&](std::string_view text) {
    file ? file->Write(text) : WriteStandardOutput(text);
  };
  write(Render({.tables = {CallsTable()}}, output.format));
  ForPiecesOfCallsTable(matched, timings, rank,
                        [&](const Table& piece) { write(RenderRows(piece, output.format)); });
  if (file) file->Commit();
}

void CheckCallsFit(int64_t rows) {
  if (rows <= kMostCallsLaidOut) return;
  throw Error(
      "--table calls: more than {} rows need --format csv or tsv; or narrow them with --rank",
      FormatCount(kMostCallsLaidOut));
}

Table WholeCallsTable(const MatchedTrace& matched, const Timings& timings, Maybe<int32_t> rank) {
  Table table = CallsTable();
  ForPiecesOfCallsTable(matched, timings, rank, [&](const Table& piece) {
    table.rows.insert(table.rows.end(), piece.rows.begin(), piece.rows.end());
    CheckCallsFit(std::ssize(table.rows));
  });
  return table;
}

void WriteTimelineIfAsked(const Arguments& arguments, const MatchedTrace& matched,
                          const Timings& timings, Maybe<int32_t> rank) {
  const std::optional<std::string> path = arguments.Text("timeline");
  if (!path) return;
  if (timings.passes.empty()) {
    PrintMessage(fmt::format("{}: not written, since no pass was completed", *path));
  } else if (const int64_t left_out = WriteTimeline(matched, timings, rank, *path); left_out > 0) {
    PrintMessage(fmt::format("{}: leaves out {} without a start or a latency", *path,
                             Plural(left_out, "call")));
  }
}

}  // namespace

FlagGroup RunReportFlags() {
  FlagGroup group = {
      "The report",
      {{"rank", "R", "Report this rank's own calls and times, not the whole job's."},
       {"colls-per-batch", "N",
        "Also time batches of N consecutive operations of a rank, from first start to last end."},
       {"label", "TEXT", "A name for this run, by which report and compare show and filter it."},
       {"timeline", "FILE", "Also write the calls as a JSON timeline, for Perfetto."}}};
  const std::vector<Flag> output = OutputFlags().flags;
  group.flags.insert(group.flags.end(), output.begin(), output.end());
  return group;
}

Maybe<int32_t> CallsPerBatchFrom(const Arguments& arguments) {
  if (arguments.Text("colls-per-batch") == "-1") return {};  // PARAM's default.
  return IntegerFlag(arguments, "colls-per-batch", 1, kMaxCallsPerRank);
}

void CheckRunReportFlags(const Arguments& arguments) {
  const Output output = OutputFrom(arguments);
  Document blank = DocumentOf(Result());
  blank.tables.push_back(CallsTable());
  FindTable(blank, output.table);
  SummaryOptionsFrom(arguments);
  const std::optional<std::string> timeline = arguments.Text("timeline");
  if (!timeline) return;
  CheckWritable(*timeline);
  const auto resolved = [](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (output.path && resolved(*timeline) == resolved(*output.path)) {
    throw Error("{}: -o and --timeline need two files", *timeline);
  }
}

void CheckRunReportFlags(const Arguments& arguments, const Trace& trace) {
  CheckRunReportFlags(arguments);
  const Maybe<int32_t> rank = SummaryOptionsFrom(arguments).rank;
  // A run fills in the ranks that were not recorded.
  if (rank.value_or(0) >= trace.world_size) {
    throw Error("--rank {}: the job has ranks 0 to {}", *rank, trace.world_size - 1);
  }
  const Output output = OutputFrom(arguments);
  if (WantsCalls(output) && !output.is_delimited() && !rank) CheckCallsFit(CountCalls(trace));
}

void WriteRunReportWithoutTimeline(const Arguments& arguments, const MatchedTrace& matched,
                                   const Timings& timings) {
  const Output output = OutputFrom(arguments);
  const SummaryOptions options = SummaryOptionsFrom(arguments);
  Result result = Summarise(matched, timings, options);
  if (const auto label = arguments.Text("label")) result.set_label(Printable(*label));
  if (WantsCalls(output) && output.is_delimited()) {
    StreamCalls(output, matched, timings, options.rank);
    PrintWarningsAndNotes(DocumentOf(result, Tables::kBrief));
  } else {
    const auto document = [&] {
      Document made = DocumentOf(result, output.is_brief() ? Tables::kBrief : Tables::kWhole);
      if (WantsCalls(output)) {
        made.tables.push_back(WholeCallsTable(matched, timings, options.rank));
      }
      return made;
    };
    WriteReport(output, {.document = document, .json = [&] { return ToJson(result); }});
  }
}

void WriteRunReport(const Arguments& arguments, const MatchedTrace& matched,
                    const Timings& timings) {
  WriteRunReportWithoutTimeline(arguments, matched, timings);
  WriteTimelineIfAsked(arguments, matched, timings, SummaryOptionsFrom(arguments).rank);
}

}  // namespace commreplay
