#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "replay/options.h"
#include "replay/plan/assignment.h"
#include "replay/plan/buffers.h"
#include "replay/plan/coalesce.h"
#include "replay/plan/communicators.h"

namespace commreplay {

// Makes, on rank 0, every choice on which the members of an operation must agree. Time and memory
// grow with the number of calls in the job.
class Planner {
 public:
  // Gives the nearest arithmetic that the back end has, in a type of the same size.
  using Substitute = std::function<Arithmetic(Arithmetic)>;

  // `notes` gets whatever will be issued otherwise than the trace says.
  Planner(const Schedule& schedule, const ReplayOptions& options, const Substitute& substitute,
          Notes& notes);

  [[nodiscard]] RankAssignment AssignmentOf(int32_t rank) const;

 private:
  void ReduceWork();
  void CutWindows();
  // Returns, by operation, whether it is a lone send and receive that may overlap other streams.
  std::vector<bool> FindOverlaps();
  void ChooseArithmetic(const Substitute& substitute, Notes& notes);

  const Schedule& schedule_;
  const ReplayOptions& options_;
  LaunchesByRank launches_;
  std::vector<Pacing> pacings_;  // These four are for paced mode. Many ranks may share a pacing.
  std::vector<KernelPacing> kernel_pacings_;  // As `pacings_`, or empty.
  std::vector<int32_t> pacing_of_rank_;
  std::vector<int64_t> work_starts_ns_;
  bool streams_overlap_ = false;
  bool has_pools_ = false;
  std::vector<std::vector<int32_t>> window_ends_;  // By rank.
  std::vector<bool> exclusive_;                    // These four are by operation.
  std::vector<bool> aligned_;
  std::vector<Arithmetic> arithmetic_;
  std::vector<BufferChoice> buffers_;
  Communicators communicators_;
};

}  // namespace commreplay
