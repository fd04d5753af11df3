#include "trace/generate/program_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "trace/base/limits.h"

namespace commreplay {

void ProgramBuilder::SetStep(int32_t step) {
  EndCompute();
  step_ = step;
  work_.EnterStep(step);
}

void ProgramBuilder::SetLabel(std::string_view label) {
  EndCompute();
  work_.SetLabel(label);
}

void ProgramBuilder::EndCompute() {
  work_.Compute(std::llround(std::min<double>(std::exchange(compute_ns_, 0), kMaxDurationNs)));
}

void ProgramBuilder::FinishGradient(int64_t bytes) {
  EndCompute();
  work_.FinishGradient(bytes);
}

void ProgramBuilder::Run(const Call& call) {
  InFlight in_flight;
  Start(call, in_flight);
  Await(in_flight);
}

void ProgramBuilder::RunTogether(std::span<const Call> calls) {
  const auto launch = static_cast<int32_t>(program_.calls.size());
  InFlight in_flight;
  for (Call call : calls) {
    call.coalesced = launch;
    call.wait_after = 0;
    Start(call, in_flight);
  }
  for (const int32_t index : in_flight) work_.Await(index);
}

void ProgramBuilder::Start(const Call& call, InFlight& in_flight) {
  EndCompute();
  in_flight.push_back(static_cast<int32_t>(program_.calls.size()));
  Call& added = program_.calls.emplace_back(call);
  added.step = step_;
  added.block = block_;
  work_.Issue();
}

void ProgramBuilder::Await(InFlight& in_flight) {
  if (in_flight.empty()) return;
  EndCompute();
  for (const int32_t index : in_flight) {
    program_.calls[index].wait_after = static_cast<int32_t>(program_.calls.size()) - index - 1;
    work_.Await(index);
  }
  in_flight.clear();
}

WorkGraph ProgramBuilder::Finish() && {
  EndCompute();
  return std::move(work_).Finish();
}

}  // namespace commreplay
