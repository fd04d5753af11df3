#include "trace/compute/serial_work.h"

#include <algorithm>
#include <array>

namespace commreplay {
namespace {

constexpr int16_t kThreadLane = 0;
constexpr int16_t kCallLane = 1;
constexpr int16_t kHoldLane = 2;

}  // namespace

SerialWork::SerialWork(WorkSource source)
    : graph_{.source = source, .lanes = {"compute", "calls", "recorded starts"}} {}

void SerialWork::SetLabel(std::string_view label) {
  std::vector<std::string>& labels = graph_.labels;
  label_ = static_cast<int32_t>(std::ranges::find(labels, label) - labels.begin());
  if (label_ == std::ssize(labels)) labels.emplace_back(label);
}

ActivityId SerialWork::AddToThread(WorkKind kind, int64_t duration_ns) {
  const ActivityId id = AddActivity(graph_,
                                    {.kind = kind,
                                     .lane = kThreadLane,
                                     .label = label_,
                                     .step = step_,
                                     .duration_ns = duration_ns},
                                    next_after_);
  next_after_ = {{id}};
  return id;
}

void SerialWork::Compute(int64_t duration_ns) {
  if (duration_ns > 0) AddToThread(WorkKind::kCompute, duration_ns);
}

void SerialWork::Issue(int64_t recorded_ns) {
  // Joined once, or every later call would list all the waits so far.
  if (next_after_.size() > 1) AddToThread(WorkKind::kHost, 0);
  calls_.push_back(AddActivity(graph_,
                               {.kind = WorkKind::kCall,
                                .lane = kCallLane,
                                .label = label_,
                                .step = step_,
                                .duration_ns = recorded_ns},
                               next_after_));
}

void SerialWork::Await(int32_t call) { next_after_.push_back({calls_[call]}); }

void SerialWork::HoldUntil(int64_t due_ns) {
  if (due_ns <= last_due_ns_) return;
  last_hold_ = AddActivity(graph_,
                           {.kind = WorkKind::kHost,
                            .lane = kHoldLane,
                            .step = step_,
                            .duration_ns = due_ns - last_due_ns_},
                           std::array{Dependency{last_hold_}});
  last_due_ns_ = due_ns;
  next_after_.push_back({last_hold_});
}

void SerialWork::FinishGradient(int64_t bytes) {
  const ActivityId after =
      next_after_.size() == 1 ? next_after_[0].on : AddToThread(WorkKind::kHost, 0);
  graph_.gradients.push_back({after, bytes});
}

}  // namespace commreplay
