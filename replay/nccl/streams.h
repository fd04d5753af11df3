#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "replay/backend.h"
#include "replay/nccl/calls.h"
#include "replay/nccl/gate.h"
#include "replay/nccl/memory.h"

namespace commreplay {

// Asks whether a stream's or an event's work is done.
template <typename Handle>
bool IsReady(const Function<Handle>& query, Handle handle) {
  const int code = query.Try(handle);
  if (code != Cuda::kNotReady) query.Check(code);
  return code == 0;
}

// A plan's CUDA streams, and the pool of events that order and time its launches. All are made up
// front and used again in every pass.
//
// Launches are issued a window at a time: the plan's, cut further where they are too long. Within
// one, a launch that follows another on its stream starts when that ends, so that one event serves
// both.
class NcclStreams {
 public:
  struct Shape {
    int64_t calls_per_window = 0;  // A window has at least one launch.
    bool on_one_stream = false;
    bool for_graph = false;
  };

  NcclStreams(const Cuda& cuda, const RankPlan& plan, NcclCalls& calls, const DeviceMemory& memory,
              const Shape& shape);

  [[nodiscard]] CudaStream first_stream() const { return streams_.front().get(); }
  // The launch after the last of this one's window.
  [[nodiscard]] int32_t WindowEnd(int32_t launch) const { return marks_[launch].window_end; }
  // Whether no later launch of its window is on its stream.
  [[nodiscard]] bool ClosesWindow(int32_t launch) const { return marks_[launch].closes_window; }

  // Or kNobody.
  [[nodiscard]] int32_t PreviousOnStream(int32_t launch) const { return marks_[launch].previous; }

  // Starts the pass's clock, behind the gate if there is one.
  void LaunchOrigin(const Gate* gate);
  void Launch(int32_t launch, const Gate* gate);
  // A graph of the origin and all launches.
  Owned<CudaGraphExec> Capture();

  // In this pass.
  [[nodiscard]] int32_t issued_launches() const { return issued_launches_; }
  // For a launch that was issued in this pass. May also wait for later launches on its stream.
  [[nodiscard]] bool HasEnded(int32_t launch) const;
  [[nodiscard]] bool IsIdle() const;
  [[nodiscard]] bool HasClockStarted() const;
  // For a launch that has ended, and whose end is timed.
  [[nodiscard]] int64_t EndNs(int32_t launch) const;

  // Once idle.
  void ReadTimes(std::span<CallSpan> calls) const;

 private:
  struct Marks {
    int32_t stream = 0;
    int32_t previous = kNobody;  // On its stream.
    int32_t window_end = 0;
    bool opens_window = false;  // Of its stream, like the next.
    bool closes_window = false;
    int32_t next_with_end = 0;  // This launch or a later one on its stream.
    CudaEvent start = nullptr;  // May be the previous launch's end.
    bool records_start = false;
    CudaEvent end = nullptr;
    // A captured event either keeps a time or orders streams, so a graph needs a second one.
    CudaEvent captured_end = nullptr;
  };

  void CutWindows(int64_t calls_per_window);
  void AssignEvents(bool for_graph);
  CudaEvent NewEvent(bool is_timed);
  void Record(CudaEvent event, CudaStream stream) const;
  [[nodiscard]] double ElapsedNs(CudaEvent from, CudaEvent to) const;

  const Cuda& cuda_;
  const RankPlan& plan_;
  NcclCalls& calls_;
  const DeviceMemory& memory_;
  std::vector<Owned<CudaStream>> streams_;
  std::vector<Owned<CudaEvent>> events_;
  CudaEvent origin_ = nullptr;
  CudaEvent fork_ = nullptr;
  std::vector<Marks> marks_;  // By launch.
  int32_t issued_launches_ = 0;
  bool is_capturing_ = false;
};

}  // namespace commreplay
