#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/splits.h"

namespace commreplay {

// Writes a program in the order in which a rank runs it: compute, issue, wait.
class ProgramBuilder {
 public:
  // Calls that were issued and not yet waited for.
  using InFlight = std::vector<int32_t>;

  explicit ProgramBuilder(Program& program) : program_(program), splits_(program) {}

  void SetStep(int32_t step) { step_ = step; }
  void SetBlock(BlockId block) { block_ = block; }
  void Compute(double time_ns) { compute_ns_ += time_ns; }

  // Issues a call and waits for it; several are coalesced.
  void Run(const Call& call);
  void RunTogether(std::span<const Call> calls);

  void Start(const Call& call, InFlight& in_flight);
  void Await(InFlight& in_flight);

  void SetSplits(const Splits& splits, Call& call) { splits_.Set(splits, call); }

 private:
  int64_t TakeComputeNs();
  Call& Append(const Call& call);

  Program& program_;
  SplitsPool splits_;
  int32_t step_ = 0;
  BlockId block_ = kNoBlock;
  double compute_ns_ = 0;  // These two are since the last call.
  bool has_waited_ = false;
};

}  // namespace commreplay
