#include "report/imbalance/imbalance.h"

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/trace.h"
#include "report/imbalance/document.h"
#include "report/result.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

Maybe<int32_t> NumberFrom(const Arguments& arguments, std::string_view flag, int32_t least,
                          int32_t most) {
  const std::optional<int64_t> number = arguments.Integer(flag, least, most);
  return number ? Maybe(static_cast<int32_t>(*number)) : Maybe<int32_t>();
}

Loads LoadsFrom(const Arguments& arguments) {
  const std::vector<std::string>& paths = arguments.operands();
  ImbalanceInput options{.ep_size = NumberFrom(arguments, "ep-size", 1, kMaxRanks),
                         .per_expert = arguments.Has("per-expert")};
  for (const Flag& flag : TraceFlags().flags) {
    if (arguments.Has(flag.name)) options.trace_flag = flag.name;
  }
  return ReadLoads(paths, options, [&] { return LoadTrace(arguments, paths); });
}

ExitStatus RunImbalance(const Arguments& arguments) {
  const Output output = OutputFrom(arguments);
  const IterationRange range{NumberFrom(arguments, "iter-start", 0, INT32_MAX),
                             NumberFrom(arguments, "iter-stop", 0, INT32_MAX)};
  const Imbalance imbalance = ImbalanceOf(LoadsFrom(arguments), range);
  WriteReport(output, {[&] { return DocumentOf(imbalance, output.table); },
                       [&] { return ToJson(imbalance); }});
  return ExitStatus::kDone;
}

}  // namespace

Command ImbalanceCommand() {
  return {
      .name = "imbalance",
      .operands = "INPUT...",
      .summary = "Show how unevenly tokens fall on ranks or experts",
      .description =
          "Reads TensorRT-LLM's folder of expert statistics, SGLang's counts as JSON, or the "
          "all_to_all splits of a trace, where blocks are the layers and steps the iterations. "
          "Gives the mean, the standard deviation and max / mean - 1, by layer and overall, and "
          "names the hottest ranks.",
      .flags = {{"Load",
                 {{"ep-size", "N", "Spread the experts over N ranks. SGLang's counts need it."},
                  {"per-expert", "", "The load of each expert, not of each rank."},
                  {"iter-start", "N", "The first iteration to take."},
                  {"iter-stop", "N", "The first iteration to leave out."}}},
                TraceFlags(),
                OutputFlags()},
      .examples = {"commreplay generate llm --ep 8 --layers 2 --routing-skew 0.5 -o skewed.ctrace",
                   "commreplay imbalance skewed.ctrace"},
      .run = RunImbalance};
}

}  // namespace commreplay
