#include "replay/nccl/streams.h"

#include <algorithm>
#include <cmath>

namespace commreplay {

NcclStreams::NcclStreams(const Cuda& cuda, const RankPlan& plan, NcclCalls& calls,
                         const DeviceMemory& memory, const Shape& shape)
    : cuda_(cuda), plan_(plan), calls_(calls), memory_(memory) {
  while (std::ssize(streams_) < (shape.on_one_stream ? 1 : plan.streams)) {
    streams_.push_back(Make(cuda.create_stream, cuda.destroy_stream, Cuda::kStreamNonBlocking));
  }
  for (const PlannedLaunch& launch : plan.launches) {
    marks_.push_back({.stream = shape.on_one_stream ? 0 : launch.stream});
  }
  CutWindows(shape.calls_per_window);
  AssignEvents(shape.for_graph);
}

void NcclStreams::CutWindows(int64_t calls_per_window) {
  std::vector<int32_t> previous_on_stream(streams_.size(), kNobody);
  for (int32_t first = 0, end = 0; first < LaunchCount(plan_); first = end) {
    int64_t calls = CountNcclCalls(plan_, plan_.launches[end++]);
    for (const int32_t planned_end = *std::ranges::upper_bound(plan_.window_ends, first);
         end < planned_end; ++end) {
      calls += CountNcclCalls(plan_, plan_.launches[end]);
      // The host keeps a launch's delay, so such a launch has a window to itself.
      const bool is_delayed =
          plan_.launches[first].delay_ns > 0 || plan_.launches[end].delay_ns > 0;
      if (calls > calls_per_window || is_delayed) break;
    }
    for (int32_t launch = first; launch < end; ++launch) {
      Marks& marks = marks_[launch];
      const int32_t previous = std::exchange(previous_on_stream[marks.stream], launch);
      marks.previous = previous;
      marks.window_end = end;
      marks.closes_window = true;
      marks.opens_window = previous < first;
      if (!marks.opens_window) marks_[previous].closes_window = false;
    }
  }
}

void NcclStreams::AssignEvents(bool for_graph) {
  origin_ = NewEvent(true);
  fork_ = NewEvent(false);
  std::vector<bool> is_waited_for(marks_.size());
  for (const int32_t launch : plan_.waits) is_waited_for[launch] = true;

  std::vector<CudaEvent> latest_timed_end(streams_.size());
  for (int32_t index = 0; index < LaunchCount(plan_); ++index) {
    const PlannedLaunch& launch = plan_.launches[index];
    Marks& marks = marks_[index];
    if (launch.times_start) {
      const bool follows_at_once = !marks.opens_window && WaitsOf(plan_, launch).empty();
      marks.records_start = !follows_at_once || latest_timed_end[marks.stream] == nullptr;
      marks.start = marks.records_start ? NewEvent(true) : latest_timed_end[marks.stream];
    }
    if (launch.times_end || is_waited_for[index] || marks.closes_window) {
      marks.end = NewEvent(launch.times_end);
    }
    if (for_graph && is_waited_for[index]) marks.captured_end = NewEvent(false);
    latest_timed_end[marks.stream] = launch.times_end ? marks.end : nullptr;
  }

  std::vector<int32_t> next_with_end(streams_.size());
  for (int32_t index = LaunchCount(plan_) - 1; index >= 0; --index) {
    Marks& marks = marks_[index];
    if (marks.end != nullptr) next_with_end[marks.stream] = index;
    marks.next_with_end = next_with_end[marks.stream];
  }
}

CudaEvent NcclStreams::NewEvent(bool is_timed) {
  const unsigned flags = is_timed ? 0 : Cuda::kEventWithoutTiming;
  return events_.emplace_back(Make(cuda_.create_event, cuda_.destroy_event, flags)).get();
}

void NcclStreams::Record(CudaEvent event, CudaStream stream) const {
  cuda_.record_event(event, stream, is_capturing_ ? Cuda::kRecordAsGraphNode : 0);
}

void NcclStreams::LaunchOrigin(const Gate* gate) {
  issued_launches_ = 0;
  if (gate != nullptr) gate->Hold(first_stream());
  Record(origin_, first_stream());
  if (streams_.size() > 1) cuda_.record_event(fork_, first_stream(), 0);
  for (const Owned<CudaStream>& stream : std::span(streams_).subspan(1)) {
    cuda_.wait_for_event(stream.get(), fork_, 0);
  }
}

void NcclStreams::Launch(int32_t index, const Gate* gate) {
  const PlannedLaunch& launch = plan_.launches[index];
  const Marks& marks = marks_[index];
  CudaStream stream = streams_[marks.stream].get();
  if (gate != nullptr && marks.opens_window) gate->Hold(stream);
  for (const int32_t other : WaitsOf(plan_, launch)) {
    cuda_.wait_for_event(stream, is_capturing_ ? marks_[other].captured_end : marks_[other].end, 0);
  }
  if (marks.records_start) Record(marks.start, stream);
  calls_.Issue(launch, memory_, stream);
  if (marks.end != nullptr && (launch.times_end || !is_capturing_)) Record(marks.end, stream);
  if (is_capturing_ && marks.captured_end != nullptr) {
    cuda_.record_event(marks.captured_end, stream, 0);
  }
  issued_launches_ = index + 1;
}

Owned<CudaGraphExec> NcclStreams::Capture() {
  cuda_.begin_capture(first_stream(), Cuda::kCaptureThreadLocal);
  is_capturing_ = true;
  LaunchOrigin(nullptr);
  for (int32_t launch = 0; launch < LaunchCount(plan_); ++launch) Launch(launch, nullptr);
  for (const Owned<CudaStream>& stream : std::span(streams_).subspan(1)) {
    cuda_.record_event(fork_, stream.get(), 0);
    cuda_.wait_for_event(first_stream(), fork_, 0);
  }
  is_capturing_ = false;
  CudaGraph captured = nullptr;
  cuda_.end_capture(first_stream(), &captured);
  const Owned<CudaGraph> graph(captured, cuda_.destroy_graph);
  return Make(cuda_.instantiate, cuda_.destroy_graph_exec, graph.get(), uint64_t{0});
}

bool NcclStreams::HasEnded(int32_t launch) const {
  const Marks& marks = marks_[launch];
  return marks.next_with_end < issued_launches_
             ? IsReady(cuda_.query_event, marks_[marks.next_with_end].end)
             : IsReady(cuda_.query_stream, streams_[marks.stream].get());
}

bool NcclStreams::IsIdle() const {
  return std::all_of(streams_.begin(), streams_.end(), [&](const Owned<CudaStream>& stream) {
    return IsReady(cuda_.query_stream, stream.get());
  });
}

bool NcclStreams::HasClockStarted() const { return IsReady(cuda_.query_event, origin_); }

int64_t NcclStreams::EndNs(int32_t launch) const {
  return std::llround(ElapsedNs(origin_, marks_[launch].end));
}

double NcclStreams::ElapsedNs(CudaEvent from, CudaEvent to) const {
  float time_ms = 0;
  if (from != to) cuda_.get_elapsed_ms(&time_ms, from, to);
  return time_ms * 1e6;
}

void NcclStreams::ReadTimes(std::span<CallSpan> calls) const {
  // CUDA gives a float, which is off by a microsecond after ten seconds. So each event is measured
  // from the one before it on its stream.
  std::vector<std::pair<CudaEvent, double>> latest(streams_.size(), {origin_, 0});
  for (int32_t index = 0; index < LaunchCount(plan_); ++index) {
    const PlannedLaunch& launch = plan_.launches[index];
    const Marks& marks = marks_[index];
    const auto time_ns = [&](CudaEvent event) -> int64_t {
      auto& [latest_event, latest_ns] = latest[marks.stream];
      latest_ns += ElapsedNs(std::exchange(latest_event, event), event);
      return std::llround(latest_ns);
    };
    CallSpan interval;
    if (launch.times_start) interval.start_ns = time_ns(marks.start);
    if (launch.times_end) interval.end_ns = time_ns(marks.end);
    std::fill(calls.begin() + launch.first_call, calls.begin() + launch.end_call, interval);
  }
}

}  // namespace commreplay
