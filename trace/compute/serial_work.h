#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/work.h"

namespace commreplay {

// Builds the graph of a rank that has one thread of compute, from what it does in turn.
class SerialWork {
 public:
  explicit SerialWork(WorkSource source);

  // What is added from here on belongs to this step.
  void EnterStep(Maybe<int32_t> step) { step_ = step; }
  // And has this label.
  void SetLabel(std::string_view label);

  void Compute(int64_t duration_ns);
  // The program's next call, which runs beside the compute until it is awaited.
  void Issue(int64_t recorded_ns = 0);
  // What follows waits for this call, which has been issued.
  void Await(int32_t call);
  // What follows waits until so long after the origin, however early the calls before it end.
  void HoldUntil(int64_t due_ns);
  // A gradient is ready once the compute so far has ended.
  void FinishGradient(int64_t bytes);

  WorkGraph Finish() && { return std::move(graph_); }

 private:
  ActivityId AddToThread(WorkKind kind, int64_t duration_ns);

  WorkGraph graph_;
  Maybe<int32_t> step_;
  int32_t label_ = 0;
  std::vector<Dependency> next_after_;  // What the thread's next activity depends on.
  std::vector<ActivityId> calls_;
  ActivityId last_hold_ = kStartOfWork;
  int64_t last_due_ns_ = 0;
};

}  // namespace commreplay
