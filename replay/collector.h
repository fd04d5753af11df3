#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "replay/engine.h"
#include "replay/replay.h"
#include "replay/watch/diagnosis.h"

namespace commreplay {

// What rank 0 has gathered so far. Its main thread adds to it, and its watchdog may report it at
// any time.
class ResultCollector {
 public:
  explicit ResultCollector(const ReplayClient& client) : client_(client) {}

  // From here on a failure is reported, at first as a run without calls.
  void Expect(int32_t ranks, Mode mode);
  // The schedule outlives the collector.
  void Open(const MatchedTrace& matched, Timings timings);
  void AddPass(std::vector<PassReport> reports);

  // Hands the client a checkpoint, if it takes them and that will cost under 5% of the run.
  void CheckpointIfDue();

  // The last use of a collector. Without a failure the status is "ok".
  void Report(const std::optional<Failure>& failure);

 private:
  const Timings& WithOutcome(const Failure& outcome);

  const ReplayClient& client_;
  std::mutex mutex_;
  MatchedTrace without_calls_;
  const MatchedTrace* matched_ = nullptr;  // While there is something to report.
  Timings timings_;
  std::vector<std::vector<GpuSample>> gpu_samples_by_rank_;
  int64_t next_checkpoint_ns_ = 0;
  bool checkpoint_has_failed_ = false;
};

}  // namespace commreplay
