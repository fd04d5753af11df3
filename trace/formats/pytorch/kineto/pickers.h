#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "trace/formats/pytorch/host_rank.h"

// Most of a large profile's events say nothing about the calls or the step. These pick the ones
// that do, so that memory follows them alone.
namespace commreplay {

// A thread may poll the GPU millions of times. Of runtime calls that neither launch nor wait, only
// those matter that give the time of something else.
//
// It is told of the device's events, and then shown all runtime calls twice. Sort() comes before
// each round.
class RuntimeCallPicker {
 public:
  // Of a device activity or a stated wait.
  void NoteCorrelation(Maybe<int64_t> correlation);
  // Not every version records cudaEventRecord; the next call then gives its time.
  void NoteAwaitedRecord(int64_t correlation) { records_.push_back(correlation); }
  void Sort();

  // The first round. Returns whether the call is kept.
  bool PickActive(const RuntimeCall& call);
  // The second round.
  void PickIdle(const RuntimeCall& call, bool is_wanted_anyway);

  // After the first round and Sort().
  [[nodiscard]] Maybe<int64_t> StartNs(Maybe<int64_t> correlation) const;

  // In order of correlation.
  std::vector<RuntimeCall> Finish() &&;

 private:
  using Place = std::tuple<int64_t, int64_t, int64_t>;  // Thread, start and correlation.

  static Place PlaceOf(const RuntimeCall& call);
  [[nodiscard]] bool IsNoted(const RuntimeCall& call) const;

  std::vector<int64_t> correlations_;
  std::vector<int64_t> records_;
  std::vector<Place> launches_;
  std::vector<RuntimeCall> active_;
  std::vector<RuntimeCall> idle_;
  // The first idle call of all, and the first from each record on.
  std::vector<std::optional<RuntimeCall>> after_record_{1};
  // A thread that spins after a launch has stopped by its next call.
  std::vector<std::optional<RuntimeCall>> after_launch_;
};

// Annotations, Python's frames and operators name the place of a call, or fill the time of a thread
// that runs the job.
class RegionPicker {
 public:
  // A time at which a call may turn out to begin. Sort() comes after the last.
  void NoteMoment(Maybe<int64_t> time_ns);
  void NoteThread(int64_t thread) { threads_.insert(thread); }
  void Sort();

  [[nodiscard]] bool MayHoldCall(const Extent& region) const;
  [[nodiscard]] bool MayRunJob(int64_t thread) const { return threads_.contains(thread); }
  [[nodiscard]] bool MayHoldWork(const Extent& region, const Window& work) const;

 private:
  std::vector<int64_t> moments_ns_;
  std::set<int64_t> threads_;
};

}  // namespace commreplay
