#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "replay/gpu_health.h"
#include "replay/plan/memory.h"
#include "replay/plan/plan.h"
#include "trace/timings.h"

namespace commreplay {

// When a call ran, from the start of the pass. A side that was not timed is unknown.
struct CallSpan {
  Maybe<int64_t> start_ns;
  Maybe<int64_t> end_ns;
};

struct PassTimes {
  std::vector<CallSpan> calls;
  GpuSample gpu;
  // How often staged launches had to be let go before Start(), which puts host time into the times.
  int32_t early_starts = 0;
};

// The memory that holds a rank's buffers.
struct Memory {
  bool is_host = false;  // And so shared by the ranks on one host.
  int64_t free_bytes = 0;
  int64_t cache_bytes = 0;  // What buffers should rotate through, if they should.
};

// A library that moves data. It plays one rank's plan, and knows nothing of the modes beyond what
// it needs to keep its own work out of the times. Any call may throw an Error.
//
// A pass is BeginPass(), then Stage() and Start() for each run of launches in turn, then EndPass().
// Its clock starts with the first Start().
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // See Planner::Substitute.
  [[nodiscard]] virtual Arithmetic Substitute(Arithmetic wanted) const = 0;

  // These are called in this order, and on all ranks. The plan outlives the back end, and its
  // offsets change between passes. Only rank 0's `timings` are kept.
  virtual void Adopt(const RankPlan& plan) = 0;
  virtual void Describe(Timings& timings) = 0;
  virtual void Connect() = 0;
  [[nodiscard]] virtual Memory QueryMemory() const = 0;
  virtual void Allocate(const BufferLayout& layout) = 0;
  // Once all ranks have their memory, since it waits for them.
  virtual void RegisterBuffers() {}

  // While nothing is in flight, and within one area.
  virtual void Fill(BufferPart part, uint8_t value) = 0;
  virtual void Write(int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void Read(int64_t offset, std::span<std::byte> bytes) = 0;

  virtual void BeginPass() = 0;
  // Readies launches, as far as that can be done without starting them.
  virtual void Stage(int32_t first_launch, int32_t end_launch) = 0;
  // Makes the one staged launch keep its delay, which counts in its time. It may block until that
  // is over. A paced pass says since when the launch has been ready.
  virtual void Delay(Maybe<int64_t> ready_ns) = 0;
  // Issues the staged launches, each to start once its stream is free and its waits have ended.
  virtual void Start() = 0;
  // Keeps launches moving while the rank has nothing to issue.
  virtual void Poll() = 0;
  // In a chained pass, only for the launch that was started last.
  virtual void Await(int32_t launch) = 0;
  // Waits for all launches.
  virtual const PassTimes& EndPass() = 0;

  // For a paced pass, whose times count from the first Start(). The present may be given a little
  // early, but never late.
  virtual int64_t PresentNs() = 0;
  // Awaits the launch. The time is when it ended, however long ago that was.
  virtual int64_t AwaitEndNs(int32_t launch) = 0;

  // These two are called by the watchdog's thread: while the rank makes no progress, and to stop
  // all traffic for good.
  virtual void Nudge() {}
  virtual void Abort() {}
};

}  // namespace commreplay
