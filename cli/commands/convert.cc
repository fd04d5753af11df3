#include "cli/command.h"
#include "cli/flags/trace.h"
#include "cli/flags/trace_output.h"
#include "trace/compute/infer.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

ExitStatus Convert(const Arguments& arguments) {
  arguments.Require("output");
  const bool needs_calls =
      arguments.Has("fill") || arguments.Text("to") == "param" || arguments.Text("to") == "chakra";
  Trace trace = LoadTrace(arguments, arguments.operands(),
                          needs_calls ? Needs::kCalls : Needs::kCallsOrTimeouts);
  if (arguments.Has("fill")) {
    trace = PrepareFolded(std::move(trace)).trace;
    DropImpliedWork(trace);
  }
  WriteTrace(arguments, trace);
  return ExitStatus::kDone;
}

}  // namespace

Command ConvertCommand() {
  FlagGroup writing = TraceOutputFlags();
  writing.flags.push_back({"fill", "",
                           "Fill in the ranks that were not recorded, as simulate does. PARAM and "
                           "ASTRA-sim need them."});
  return {.name = "convert",
          .operands = "TRACE...",
          .summary = "Write a trace in the native format, or for another tool",
          .description =
              "A .ctrace file holds all that was read, is small, and opens at once. Its JSON form "
              "can be edited and read back. The trace is taken as it is, even if its ranks do not "
              "match.",
          .flags = {writing, TraceFlags(), WhatIfFlags()},
          .examples = {"commreplay convert traces/fsdp-nccl -o fsdp.ctrace",
                       "commreplay convert traces/ddp-gloo --ops all_reduce -o editable.json",
                       "commreplay convert traces/ddp-gloo --to param -o for-param"},
          .run = Convert};
}

}  // namespace commreplay
