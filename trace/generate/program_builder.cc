#include "trace/generate/program_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "trace/base/limits.h"

namespace commreplay {

int64_t ProgramBuilder::TakeComputeNs() {
  return std::llround(std::min<double>(std::exchange(compute_ns_, 0), kMaxDurationNs));
}

Call& ProgramBuilder::Append(const Call& call) {
  Call& added = program_.calls.emplace_back(call);
  added.step = step_;
  added.block = block_;
  added.compute_ns = TakeComputeNs();
  return added;
}

void ProgramBuilder::Run(const Call& call) {
  Append(call).wait_after = 0;
  has_waited_ = true;
}

void ProgramBuilder::RunTogether(std::span<const Call> calls) {
  const auto launch = static_cast<int32_t>(program_.calls.size());
  for (const Call& call : calls) {
    Run(call);
    program_.calls.back().coalesced = launch;
  }
}

void ProgramBuilder::Start(const Call& call, InFlight& in_flight) {
  in_flight.push_back(static_cast<int32_t>(program_.calls.size()));
  Append(call);
  has_waited_ = false;
}

void ProgramBuilder::Await(InFlight& in_flight) {
  if (in_flight.empty()) return;
  if (!std::exchange(has_waited_, true) && compute_ns_ > 0) {
    program_.calls.back().overlap_ns = TakeComputeNs();
  }
  for (const int32_t index : in_flight) {
    program_.calls[index].wait_after = static_cast<int32_t>(program_.calls.size()) - index - 1;
  }
  in_flight.clear();
}

}  // namespace commreplay
