#include "report/step/breakdowns.h"

#include <algorithm>

namespace commreplay {
namespace {

constexpr int32_t kMostRankEntries = 128;

int32_t DivideRoundingUp(int32_t number, int32_t by) { return (number + by - 1) / by; }

const StepTime* Find(std::span<const StepTime> steps, int32_t step) {
  const auto found = std::ranges::lower_bound(steps, step, {}, &StepTime::step);
  return found != steps.end() && found->step == step ? &*found : nullptr;
}

}  // namespace

int64_t ShiftOfStepsNs(std::span<const StepTime> job, std::span<const StepTime> own) {
  if (job.empty()) return 0;
  const StepTime* first = Find(own, job.front().step);
  const StepTime* last = Find(own, job.back().step);
  if (first == nullptr || last == nullptr) return 0;
  // A rank that only starts early, or only ends early, is in time with the job.
  return std::max(last->end_ns - job.back().end_ns,
                  std::min<int64_t>(0, first->start_ns - job.front().start_ns));
}

void BreakdownTally::Sums::Add(const Breakdown& breakdown, double weight) {
  const auto plus = [&](double sum_us, int64_t time_ns) {
    return sum_us + weight * Microseconds(time_ns);
  };
  total.set_span_us(plus(total.span_us(), breakdown.span_ns));
  total.set_compute_us(plus(total.compute_us(), breakdown.compute_ns));
  total.set_comm_us(plus(total.comm_us(), breakdown.comm_ns));
  total.set_exposed_us(plus(total.exposed_us(), breakdown.exposed_ns));
  total.set_memory_us(plus(total.memory_us(), breakdown.memory_ns));
  total.set_idle_us(plus(total.idle_us(), breakdown.idle_ns));
  total.set_exposed_transfer_us(plus(total.exposed_transfer_us(), breakdown.exposed_transfer_ns));
  total.set_exposed_waiting_us(plus(total.exposed_waiting_us(), breakdown.exposed_waiting_ns));
  count += weight;
}

results::Breakdown BreakdownTally::Sums::Mean(bool with_waiting) const {
  results::Breakdown mean;
  mean.set_span_us(total.span_us() / count);
  mean.set_compute_us(total.compute_us() / count);
  mean.set_comm_us(total.comm_us() / count);
  mean.set_exposed_us(total.exposed_us() / count);
  mean.set_memory_us(total.memory_us() / count);
  mean.set_idle_us(total.idle_us() / count);
  if (with_waiting) {
    mean.set_exposed_transfer_us(total.exposed_transfer_us() / count);
    mean.set_exposed_waiting_us(total.exposed_waiting_us() / count);
  }
  return mean;
}

BreakdownTally::BreakdownTally(const Trace& trace, RankRange ranks, std::span<const StepTime> steps)
    : trace_(trace),
      ranks_(ranks),
      steps_(steps),
      ranks_per_entry_(DivideRoundingUp(ranks.end - ranks.begin, kMostRankEntries)),
      by_step_(steps.size()),
      by_rank_(DivideRoundingUp(ranks.end - ranks.begin, ranks_per_entry_)) {}

void BreakdownTally::Add(std::span<const int32_t> alike, const Occupancy& occupancy,
                         int64_t shift_ns) {
  const auto weight = static_cast<double>(alike.size());
  const Breakdown whole = occupancy.Within(occupancy.span());
  pass_.Add(whole, weight);
  for (auto first = alike.begin(); first != alike.end();) {
    const int32_t entry = (*first - ranks_.begin) / ranks_per_entry_;
    const auto end =
        std::lower_bound(first, alike.end(), ranks_.begin + (entry + 1) * ranks_per_entry_);
    by_rank_[entry].Add(whole, static_cast<double>(end - first));
    first = end;
  }
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Breakdown part =
        occupancy.Within({steps_[index].start_ns + shift_ns, steps_[index].end_ns + shift_ns});
    by_step_[index].Add(part, weight);
    step_.Add(part, weight);
  }
}

void BreakdownTally::Finish(bool with_waiting, Result& result) const {
  const results::Breakdown& whole = *result.mutable_breakdown() = pass_.Mean(with_waiting);
  result.set_exposed_us(whole.exposed_us());
  result.set_overlapped_us(std::max(0.0, whole.comm_us() - whole.exposed_us()));
  if (!steps_.empty()) *result.mutable_step_breakdown() = step_.Mean(with_waiting);
  for (size_t index = 0; index < steps_.size(); ++index) {
    results::Breakdown& entry = *result.add_breakdown_by_step() =
        by_step_[index].Mean(with_waiting);
    entry.set_step(steps_[index].step);
  }
  for (int32_t index = 0; index < std::ssize(by_rank_); ++index) {
    if (by_rank_[index].count == 0) continue;
    results::Breakdown& entry = *result.add_breakdown_by_rank() =
        by_rank_[index].Mean(with_waiting);
    const int32_t first = ranks_.begin + index * ranks_per_entry_;
    const int32_t last = std::min(first + ranks_per_entry_, ranks_.end) - 1;
    entry.set_rank(trace_.ranks[first].rank);
    if (last > first) entry.set_last_rank(trace_.ranks[last].rank);
  }
}

}  // namespace commreplay
