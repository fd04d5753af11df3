#include <filesystem>
#include <optional>

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/result.h"
#include "report/overview/document.h"
#include "report/probe/document.h"
#include "report/run/document.h"
#include "trace/base/archive.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

// Scripts rely on keys and columns, so these must not change with the number of runs found.
bool AsksForSummary(const Arguments& arguments) {
  const std::vector<std::string>& paths = arguments.operands();
  std::error_code ignored;
  return arguments.Has("summary") || paths.size() > 1 ||
         std::filesystem::is_directory(paths.front(), ignored) ||
         IsArchive(OpenStoredFile(paths.front()));
}

std::optional<Probe> LoneProbe(const Arguments& arguments) {
  // A pipe could not be read again as something else.
  const std::string& path = arguments.operands().front();
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || AsksForSummary(arguments))
    return std::nullopt;
  return ReadProbe(path);
}

ExitStatus RunReport(const Arguments& arguments) {
  const Output output = OutputFrom(arguments);
  const OverviewOptions options{
      .filter = {arguments.All("label"), arguments.List("system"), arguments.List("backend")},
      .max_slowdown = MaxSlowdownFrom(arguments).value_or(kDefaultMaxSlowdown)};
  const std::vector<std::string>& paths = arguments.operands();
  if (paths.empty()) throw Error("report needs results, nccl-tests logs, or folders of them");
  if (const auto probe = LoneProbe(arguments)) {
    WriteReport(output, {[&] { return DocumentOf(*probe); }, [&] { return ToJson(*probe); }});
    return ExitStatus::kDone;
  }
  const LoadedResults loaded = LoadResults(paths, LogAssumptionsFrom(arguments));
  if (loaded.results.empty()) RequireAllRead(loaded, paths);

  // Made for a lone result too, since a filter that does not match it is an Error.
  const Overview overview = OverviewOf(loaded, options);
  if (AsksForSummary(arguments)) {
    WriteReport(output, {[&] { return DocumentOf(overview); }, [&] { return ToJson(overview); }});
  } else if (loaded.results.size() == 1) {
    const Result& result = loaded.results.front().result;
    const Tables extent = output.is_brief() ? Tables::kBrief : Tables::kWhole;
    WriteReport(output,
                {[&] { return DocumentOf(result, extent); }, [&] { return ToJson(result); }});
  } else {
    throw Error("{}: holds {} runs, not one; give --summary for a row for each", paths.front(),
                loaded.results.size());
  }
  return ExitStatus::kDone;
}

}  // namespace

Command ReportCommand() {
  return {
      .name = "report",
      .operands = "RESULTS...",
      .summary = "Render one result, or summarise many",
      .description =
          "Takes results, nccl-tests logs, and folders of them at any depth. One file, also a "
          "probe's, gets its "
          "full report. A folder or several files get a summary: a row for each run, with reruns "
          "collapsed to min, mean and max, and a scaling table if they differ in their number of "
          "ranks. It names the fastest configuration, slow hosts and links, and lasting changes "
          "over time.",
      .flags =
          {{"Choosing runs",
            {{"summary", "", "Give the summary even for one file."},
             {"label", "LABEL", "Keep the runs with this label.", {}, Flag::kRepeatable},
             {"system", "NAME,...", "Keep simulations of these systems.", {}, Flag::kRepeatable},
             {"backend",
              "NAME,...",
              "Keep runs on these back ends: nccl, mpi, nccl-tests.",
              {},
              Flag::kRepeatable},
             {"max-slowdown", "FACTOR",
              "Drop a rerun whose median latency is over FACTOR times the fastest one's (default "
              "2)."}}},
           LogFlags(),
           OutputFlags()},
      .examples =
          {"commreplay simulate traces/fsdp-nccl --system h100-sxm -o 4-ranks.json",
           "commreplay simulate traces/fsdp-nccl --system h100-sxm --ranks 64 -o 64-ranks.json",
           "commreplay report 4-ranks.json -o 4-ranks.html",
           "commreplay report 4-ranks.json 64-ranks.json"},
      .run = RunReport};
}

}  // namespace commreplay
