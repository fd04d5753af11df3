#pragma once

#include <cstdint>

#include "replay/backend.h"
#include "replay/job.h"
#include "replay/options.h"

namespace commreplay {

// What a rank tells rank 0 after a pass.
struct PassReport {
  RankTimes times;
  GpuSample gpu;
  int32_t early_starts = 0;

  static void Fields(auto& self, const auto& visit) {
    visit(self.times.calls, self.times.total_ns, self.times.batches_ns, self.times.late_ns,
          self.gpu, self.early_starts);
  }
};

// Plays one rank's passes in the mode that was asked for, on either back end.
class Engine {
 public:
  Engine(Job& job, Backend& backend, const RankPlan& plan, const ReplayOptions& options,
         Progress& progress);

  // Called on all ranks. It allocates nothing between the first call and the last.
  PassReport RunPass();

 private:
  void IssueChained();
  void IssueWindow(int32_t first_launch, int32_t end_launch);
  void IssueDrained();
  // Returns the end of the rank's work.
  int64_t IssuePaced();
  void StartStaged(int32_t first_launch, Maybe<int64_t> ready_ns = {});
  void ComputeUntil(int64_t time_ns, int32_t call);

  Job& job_;
  Backend& backend_;
  const RankPlan& plan_;
  const ReplayOptions& options_;
  Progress& progress_;
};

}  // namespace commreplay
