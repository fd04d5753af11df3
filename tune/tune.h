#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/output.h"
#include "report/tuning/document.h"
#include "sim/system.h"
#include "trace/trace.h"
#include "trace/transform/what_ifs.h"
#include "tune/runs/command_line.h"
#include "tune/search/search.h"

namespace commreplay::tune {

struct Request {
  Words launcher;
  Words replay_flags;
  bool uses_nccl = true;

  // With no values and fewer than two libraries, the simulator chooses what to try.
  std::vector<Option> tried_values;
  Words libraries;  // The first is the baseline's.
  std::optional<System> system;
  WhatIfs what_ifs;  // Those among `replay_flags`, for the simulator.

  Rules rules;
  std::optional<double> run_timeout_seconds;  // By default it follows from the first run.
  // By default one in the working directory, which is removed if there is nothing to resume.
  std::optional<std::string> folder;
  MessageCallback print;
};

// An Error for what can be refused before a trace is read.
void CheckRequest(const Request& request);

// Searches by replaying `trace`, and hands the result to `report`. If that throws, the runs stay.
// If the baseline's first run fails, that is an Error, or a Finding where the job is at fault.
void Tune(const Trace& trace, const Request& request,
          const std::function<void(const Tuning&)>& report);

}  // namespace commreplay::tune
