#pragma once

#include <atomic>
#include <cstdint>

namespace commreplay {

enum class Phase : uint8_t {
  kStarting,
  kReading,
  kReadingOwnCalls,
  kConnecting,
  kAllocating,
  kValidating,
  kWarmingUp,
  kTiming,
  kSaving,
  kFinishing,
};

// Where a rank is. Its main thread writes this, at the cost of a plain store, and its watchdog
// reads it.
class Progress {
 public:
  static constexpr int32_t kNowhere = -1;

  void Enter(Phase phase, int32_t pass = 0) {
    pass_ = pass;
    item_ = kNowhere;
    phase_ = phase;
    Beat();
  }

  // The oldest call that has not ended or, while connecting, the communicator.
  void At(int32_t item) {
    if (item_.load(std::memory_order_relaxed) == item) return;
    item_.store(item, std::memory_order_relaxed);
    Beat();
  }

  // Paced: the call before or after which the rank stands still for its compute.
  void ComputeAround(int32_t call) { computes_around_.store(call, std::memory_order_relaxed); }

  // Says that the rank is not stuck, though it has not moved on.
  void Beat() {
    beats_.store(beats_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] int32_t pass() const { return pass_; }
  [[nodiscard]] int32_t item() const { return item_; }
  [[nodiscard]] int32_t computes_around() const { return computes_around_; }
  [[nodiscard]] uint64_t beats() const { return beats_; }

 private:
  std::atomic<Phase> phase_ = Phase::kStarting;
  std::atomic<int32_t> pass_ = 0;
  std::atomic<int32_t> item_ = kNowhere;
  std::atomic<int32_t> computes_around_ = kNowhere;
  std::atomic<uint64_t> beats_ = 0;
};

}  // namespace commreplay
