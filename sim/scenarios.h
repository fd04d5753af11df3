#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/predict.h"
#include "sim/recorded_job.h"
#include "sim/system.h"
#include "trace/base/notes.h"
#include "trace/base/progress.h"

// Many dry runs of one trace, for `plan`.
namespace commreplay {

struct DryRunSetup {
  System system;
  PredictionOptions options;
};

// Gives for each setup what Predict would, but examines the recording once wherever it can.
class ScenarioRunner {
 public:
  // `setups` are not empty, have one mode, and outlive this. Throws if the trace itself is at
  // fault.
  ScenarioRunner(Trace trace, std::span<const DryRunSetup> setups,
                 const std::optional<System>& recorded_on);

  // Runs them on every core, but large ones fewer at a time. `take` is called from several threads.
  // Returns why each could not run, or nothing for one that did.
  std::vector<std::optional<std::string>> RunAll(
      const std::function<void(size_t, Prediction&)>& take, const ProgressCallback& progress) const;

  [[nodiscard]] Prediction Run(size_t index) const;

  [[nodiscard]] int32_t RanksOf(size_t index) const;

  // The setup on whose system, as it was measured, all take the job to have been recorded.
  [[nodiscard]] std::optional<size_t> recorded_on() const { return job_.target; }

  // What weakens the comparison between them.
  [[nodiscard]] Notes Cautions() const;

 private:
  std::span<const DryRunSetup> setups_;
  int32_t recorded_ranks_;
  double calls_per_rank_;
  bool has_work_;
  RecordedJob job_;
  // Kept only if nothing says where the job ran, so that each setup stands in for that machine.
  std::optional<Trace> unexamined_;
};

}  // namespace commreplay
