#include "report/check/check.h"

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/trace.h"
#include "report/check/document.h"
#include "report/result.h"

namespace commreplay {
namespace {

ExitStatus RunCheck(const Arguments& arguments) {
  const Output output = OutputFrom(arguments);
  const Check check =
      CheckTrace(LoadTrace(arguments, arguments.operands(), Needs::kCallsOrTimeouts));
  WriteReport(output, {[&] { return DocumentOf(check); }, [&] { return ToJson(check); }});
  return check.is_finding() ? ExitStatus::kFinding : ExitStatus::kDone;
}

}  // namespace

Command CheckCommand() {
  return {.name = "check",
          .operands = "TRACE...",
          .summary = "Find mismatches, deadlocks and time-outs, by rank and call",
          .description =
              "Joins the ranks' calls into operations and proves that their order cannot "
              "deadlock, as simulate and replay do before they start. On the Flight Recorder dumps "
              "of a hung job, it says which ranks are missing from which operation; on the job's "
              "output, which ranks PyTorch's watchdog timed out on, and which not.\n"
              "Exits with 1 on a time-out, a mismatch, a deadlock, or a wait for a rank without a "
              "dump. Calls count from 0.",
          .flags = {TraceFlags(), OutputFlags()},
          .examples = {"commreplay check traces/pipeline-param"},
          .run = RunCheck};
}

}  // namespace commreplay
