#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/result.h"
#include "sim/system.h"
#include "trace/base/notes.h"
#include "trace/trace.h"
#include "trace/transform/what_ifs.h"
#include "tune/search/search.h"

// The NCCL settings that the simulator finds worth trying.
namespace commreplay::tune {

// The machine that ran `baseline`, with its NCCL and that one's variables. It is `given`, or else
// the built-in system with the run's GPU, or else `recorded_on`; with none, an Error.
System SystemOfRun(const Result& baseline, const std::optional<System>& given,
                   const std::optional<System>& recorded_on);

// Simulates the job under each of NCCL's algorithms, protocols and some numbers of channels, and
// gives the most promising of those that could gain `threshold`, given the model's error.
std::vector<Option> ProposeOptions(const Trace& trace, const WhatIfs& what_ifs,
                                   const System& system, double threshold,
                                   const std::optional<std::string>& plugin_path, Notes& notes);

}  // namespace commreplay::tune
