#include "report/compare/compare.h"

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/quantities.h"
#include "cli/flags/result.h"
#include "cli/messages.h"
#include "report/compare/document.h"
#include "report/compare/headlines.h"
#include "report/compare/junit.h"
#include "report/load_traces.h"

namespace commreplay {
namespace {

CompareOptions OptionsFrom(const Arguments& arguments) {
  CompareOptions options{.max_slowdown = MaxSlowdownFrom(arguments),
                         .force = arguments.Has("force")};
  if (const auto threshold = FractionFrom(arguments, "threshold")) {
    options.criteria.threshold = *threshold;
  }
  if (const auto noise = FractionFrom(arguments, "assume-noise")) {
    options.criteria.assumed_noise = *noise;
  }
  return options;
}

LoadedResults LoadSide(const Arguments& arguments, std::string_view flag) {
  arguments.Require(flag);
  const std::vector<std::string> paths = arguments.All(flag);
  LoadedResults loaded = LoadResultsOrTraces(paths, LogAssumptionsFrom(arguments));
  RequireAllRead(loaded, paths);
  return loaded;
}

ExitStatus RunCompare(const Arguments& arguments) {
  const Output output = OutputFrom(arguments, Junit::kYes);
  const CompareOptions options = OptionsFrom(arguments);
  const FailOn fail_on =
      arguments.Text("fail-on") == "inconclusive" ? FailOn::kInconclusive : FailOn::kRegressed;
  const LoadedResults baseline = LoadSide(arguments, "baseline");
  const Comparison comparison = Compare(baseline, LoadSide(arguments, "candidate"), options);
  WriteReport(output, {.document = [&] { return DocumentOf(comparison); },
                       .json = [&] { return ToJson(comparison); },
                       .junit = [&] { return JunitOf(comparison, fail_on); }});
  // A CI log should tell the outcome even though the report went to a file.
  if (output.path) PrintMessage(HeadlinesOf(comparison).front().text);
  return Fails(comparison, fail_on) ? ExitStatus::kFinding : ExitStatus::kDone;
}

}  // namespace

Command CompareCommand() {
  return {
      .name = "compare",
      .summary = "Tell whether a candidate is slower than a baseline",
      .description =
          "Each side is one or more results, nccl-tests logs or traces, or folders of them. Every "
          "op, size, "
          "type and group gets a change, an interval and a verdict. Noise is judged between runs, "
          "so give several on each side. The exit status is 1 if anything regressed or a candidate "
          "run failed or was slow. A simulation against a measurement gives the error of the "
          "prediction.",
      .flags = {{"Comparing",
                 {{"baseline", "RESULTS", "The runs before the change.", {}, Flag::kManyWords},
                  {"candidate", "RESULTS", "The runs after it.", {}, Flag::kManyWords},
                  {"threshold", "PERCENT", "The least change that matters (default 5)."},
                  {"fail-on", "regressed|inconclusive",
                   "inconclusive: also exit with 1 if any verdict is inconclusive."},
                  {"assume-noise", "PERCENT",
                   "The standard deviation between runs, where there are too few to show it "
                   "(default 5)."},
                  {"max-slowdown", "FACTOR",
                   "Drop a run that is over FACTOR times slower than its side's fastest. Without "
                   "this, a slow candidate run is a regression."},
                  {"force", "",
                   "Compare even different modes, clocks or bases of expert traffic."}}},
                LogFlags(),
                OutputFlags(Junit::kYes)},
      .examples = {"commreplay simulate traces/fsdp-nccl --system h100-sxm -o one-node.json",
                   "commreplay simulate traces/fsdp-nccl --system h100-sxm --gpus-per-node 2 -o "
                   "two-nodes.json",
                   "commreplay compare --baseline one-node.json --candidate two-nodes.json"},
      .run = RunCompare};
}

}  // namespace commreplay
