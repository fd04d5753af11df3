#include "replay/collector.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "replay/clock.h"
#include "trace/base/note_ids.h"

namespace commreplay {

void ResultCollector::Expect(int32_t ranks, Mode mode) {
  without_calls_ = {.trace = {.world_size = ranks, .programs = {{}}}};
  for (int32_t rank = 0; rank < ranks; ++rank) without_calls_.trace.ranks.push_back({.rank = rank});
  without_calls_.operation_of.rows.resize(ranks);
  matched_ = &without_calls_;
  timings_ = {.source = Source::kReplayed, .mode = mode};
}

void ResultCollector::Open(const MatchedTrace& matched, Timings timings) {
  const std::lock_guard lock(mutex_);
  if (matched_ == nullptr) return;  // A failure has been reported.
  matched_ = &matched;
  timings_ = std::move(timings);
  gpu_samples_by_rank_.resize(matched.trace.world_size);
}

void ResultCollector::AddPass(std::vector<PassReport> reports) {
  const std::lock_guard lock(mutex_);
  if (matched_ == nullptr) return;
  Pass& pass = timings_.passes.emplace_back();
  int64_t early_starts = 0;
  for (PassReport& report : reports) {
    gpu_samples_by_rank_[pass.ranks.size()].push_back(report.gpu);
    pass.ranks.push_back(std::move(report.times));
    early_starts += report.early_starts;
  }
  timings_.notes.Add(NoteId::kHostStalled,
                     "A host stalled while it launched calls, so their times and their pass's "
                     "include that stall.",
                     early_starts);
}

const Timings& ResultCollector::WithOutcome(const Failure& outcome) {
  timings_.status = outcome.status;
  timings_.failure = outcome.message;
  timings_.environment.gpus = JudgeGpus(gpu_samples_by_rank_);
  return timings_;
}

void ResultCollector::CheckpointIfDue() {
  const std::lock_guard lock(mutex_);
  const int64_t begin_ns = NowNs();
  if (!client_.checkpoint || matched_ == nullptr || begin_ns < next_checkpoint_ns_) return;
  try {
    client_.checkpoint(*matched_,
                       WithOutcome({kStatusKilled,
                                    "the replay is still running, or rank 0 was killed or frozen "
                                    "before it could report, as happens under most launchers when "
                                    "any rank dies; these are the passes that it had saved"}));
  } catch (const std::exception& error) {
    if (!std::exchange(checkpoint_has_failed_, true)) {
      client_.print(
          fmt::format("{}; the passes so far are not saved, but the run goes on", error.what()));
    }
  }
  const int64_t end_ns = NowNs();
  // The first pass is saved at once, since what stands until then holds no times.
  if (timings_.passes.empty()) return;
  next_checkpoint_ns_ = end_ns + std::max(kSecondNs, 20 * (end_ns - begin_ns));
}

void ResultCollector::Report(const std::optional<Failure>& failure) {
  const std::lock_guard lock(mutex_);
  if (const MatchedTrace* matched = std::exchange(matched_, nullptr)) {
    if (failure && client_.blame) client_.blame(failure->faults);
    client_.report(*matched, WithOutcome(failure.value_or(Failure{kStatusOk, ""})));
  }
}

}  // namespace commreplay
