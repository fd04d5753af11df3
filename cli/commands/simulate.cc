#include "cli/command.h"
#include "cli/dry_run.h"
#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"

namespace commreplay {
namespace {

ExitStatus RunSimulate(const Arguments& arguments) {
  RunDry(arguments, arguments.operands(), ModeFrom(arguments));
  return ExitStatus::kDone;
}

}  // namespace

Command SimulateCommand() {
  return {
      .name = "simulate",
      .operands = "TRACE...",
      .summary = "Predict how long a trace's communication takes on a system",
      .description =
          "Runs the trace on a model of NCCL and of the machine, with no GPU. Ranks that were not "
          "recorded are filled in, and ranks fill nodes in order. The report gives each size's "
          "algorithm, protocol and limiting link.",
      .flags = {SimulateFlags(),
                {"Run", {ModeFlag(), RecordedOnFlag()}},
                TraceFlags(),
                WhatIfFlags(),
                RunReportFlags()},
      .examples =
          {"commreplay simulate traces/fsdp-nccl --system h100-sxm",
           "commreplay simulate traces/ddp-gloo --system a100-sxm --ranks 64 --fabric roce "
           "--nic-gbps 100",
           "commreplay simulate traces/ddp-gloo --system b200 --mode paced --slow-rank 1:1.5"},
      .run = RunSimulate};
}

}  // namespace commreplay
