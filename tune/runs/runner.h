#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "report/output.h"
#include "report/result.h"
#include "tune/runs/command_line.h"
#include "tune/runs/process.h"
#include "tune/runs/run_folder.h"
#include "tune/search/measurement.h"

namespace commreplay::tune {

// The figures by which a search judges a run.
Measurement MeasurementOf(const Result& result);

// Measures by replaying, unless the folder has the run already.
class Runner {
 public:
  Runner(ReplayRecipe recipe, RunFolder& folder, MessageCallback print);

  // A run that takes longer counts as hung.
  void LimitRunsTo(std::optional<double> seconds) { limit_seconds_ = seconds; }

  // As Measure.
  std::optional<Measurement> Run(const RunOrder& order);
  // Of a run that went well.
  [[nodiscard]] Result ResultOf(const std::string& key) const;

  [[nodiscard]] int32_t runs() const { return runs_; }
  [[nodiscard]] int32_t resumed_runs() const { return resumed_runs_; }
  [[nodiscard]] double wall_seconds() const { return wall_seconds_; }

 private:
  std::optional<KeptRun> Replay(const RunOrder& order);
  [[nodiscard]] KeptRun Examine(const RunOrder& order, const ProcessEnd& end) const;

  ReplayRecipe recipe_;
  RunFolder& folder_;
  MessageCallback print_;
  Supervisor supervisor_;
  std::optional<double> limit_seconds_;
  int32_t runs_ = 0;
  int32_t resumed_runs_ = 0;
  double wall_seconds_ = 0;
  double quiet_seconds_ = 0;  // Since the user last heard how far the search is.
};

}  // namespace commreplay::tune
