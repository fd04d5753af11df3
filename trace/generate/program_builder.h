#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "trace/compute/serial_work.h"
#include "trace/splits.h"

namespace commreplay {

// Writes a program and its work in the order in which a rank runs them: compute, issue, wait.
class ProgramBuilder {
 public:
  // Calls that were issued and not yet waited for.
  using InFlight = std::vector<int32_t>;

  explicit ProgramBuilder(Program& program) : program_(program), splits_(program) {}

  void SetStep(int32_t step);
  void SetBlock(BlockId block) { block_ = block; }
  void Compute(double time_ns) { compute_ns_ += time_ns; }
  // Names the call site of the calls that follow, and the compute.
  void SetLabel(std::string_view label);
  void FinishGradient(int64_t bytes);

  // Issues a call and waits for it; several are coalesced.
  void Run(const Call& call);
  void RunTogether(std::span<const Call> calls);

  void Start(const Call& call, InFlight& in_flight);
  void Await(InFlight& in_flight);

  void SetSplits(const Splits& splits, Call& call) { splits_.Set(splits, call); }

  WorkGraph Finish() &&;

 private:
  void EndCompute();

  Program& program_;
  SplitsPool splits_;
  int32_t step_ = 0;
  BlockId block_ = kNoBlock;
  double compute_ns_ = 0;  // Not yet in the work.
  SerialWork work_{WorkSource::kStated};
};

}  // namespace commreplay
