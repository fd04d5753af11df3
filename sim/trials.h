#pragma once

#include <optional>
#include <string>

#include "sim/predict.h"
#include "sim/system.h"
#include "trace/base/progress.h"
#include "trace/transform/remedies.h"

namespace commreplay {

struct TrialOptions {
  WhatIfs what_ifs;  // Every trial has these too.
  std::optional<System> recorded_on;
  std::string system_word;    // How --recorded-on would name the system.
  ProgressCallback progress;  // Counts trials.
};

struct TriedJob {
  Prediction unchanged;
  Trials trials;
};

// Predicts the job's paced step as it is, and then with each change that may help, on every core.
TriedJob TryRemedies(Trace trace, const System& system, const TrialOptions& options);

}  // namespace commreplay
