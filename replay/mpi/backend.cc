#include "replay/mpi/backend.h"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "replay/clock.h"
#include "replay/host.h"
#include "replay/mpi/streams.h"
#include "trace/base/error.h"
#include "trace/base/mapping.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

class MpiBackend : public Backend {
 public:
  MpiBackend(const std::vector<MpiCommunicator>& communicators, bool crowded, Progress& progress)
      : communicators_(communicators), crowded_(crowded), progress_(progress) {}

  [[nodiscard]] Arithmetic Substitute(Arithmetic wanted) const override {
    if (wanted.reduction == Reduction::kAverage) wanted.reduction = Reduction::kSum;
    return wanted;
  }

  void Adopt(const RankPlan& plan) override {
    plan_ = &plan;
    calls_.emplace(plan, communicators_);
    times_.calls.resize(plan.transfers.size());
  }

  void Describe(Timings& timings) override {
    timings.clock = Clock::kHost;
    timings.environment.backend = "mpi";
  }

  void Connect() override {}

  [[nodiscard]] Memory QueryMemory() const override {
    return {.is_host = true, .free_bytes = FreeHostBytes()};
  }

  void Allocate(const BufferLayout& layout) override {
    const int64_t bytes = std::max<int64_t>(layout.total_bytes(), 1);
    try {
      memory_ = Mapping(bytes);
    } catch (const std::bad_alloc&) {
      throw Error("the buffers that are live at once need {}, which the system refuses; see ulimit",
                  FormatBytes(bytes));
    }
    streams_.emplace(*plan_, *calls_, At(0), times_.calls);
  }

  void Fill(BufferPart part, uint8_t value) override {
    std::memset(At(part.offset), value, part.bytes);
  }
  void Write(int64_t offset, std::span<const std::byte> bytes) override {
    std::memcpy(At(offset), bytes.data(), bytes.size());
  }
  void Read(int64_t offset, std::span<std::byte> bytes) override {
    std::memcpy(bytes.data(), At(offset), bytes.size());
  }

  void BeginPass() override {
    origin_ns_ = {};
    std::ranges::fill(times_.calls, CallSpan{});
  }

  void Stage(int32_t first_launch, int32_t end_launch) override {
    first_staged_ = first_launch;
    end_staged_ = end_launch;
  }

  void Start() override {
    // Reading the clock costs a twentieth of a small call, so one call's end is the next's start.
    Maybe<int64_t> now_ns = NowNs();
    if (!origin_ns_) origin_ns_ = now_ns;
    const int64_t delay_ns = std::exchange(staged_delay_ns_, 0);
    for (int32_t index = first_staged_; index < end_staged_; ++index) {
      const PlannedLaunch& launch = plan_->launches[index];
      if (crowded_ || !plan_->transfers[launch.first_call].exclusive) {
        for (const int32_t other : plan_->awaited[index]) Await(other);
        streams_->Queue(index, delay_ns);
        now_ns = {};
        continue;
      }
      if (!streams_->is_idle()) {
        AdvanceUntil([&] { return streams_->is_idle(); });
        now_ns = {};
      }
      progress_.At(launch.first_call);
      if ((launch.times_start || delay_ns > 0) && !now_ns) now_ns = NowNs();
      CallSpan& interval = times_.calls[launch.first_call];
      interval.start_ns = now_ns;
      while (delay_ns > 0 && NowNs() - *now_ns < delay_ns) progress_.Beat();
      calls_->Run(launch.first_call, At(0));
      interval.end_ns = now_ns = launch.times_end ? NowNs() : Maybe<int64_t>();
    }
  }

  void Poll() override {
    if (!streams_->Advance() && crowded_) sched_yield();
  }

  void Await(int32_t launch) override {
    AdvanceUntil([&] { return streams_->HasEnded(launch); });
  }

  const PassTimes& EndPass() override {
    AdvanceUntil([&] { return streams_->is_idle(); });
    for (auto& [start_ns, end_ns] : times_.calls) {
      if (start_ns) start_ns = *start_ns - *origin_ns_;
      if (end_ns) end_ns = *end_ns - *origin_ns_;
    }
    return times_;
  }

  int64_t PresentNs() override { return NowNs() - *origin_ns_; }

  int64_t AwaitEndNs(int32_t index) override {
    Await(index);
    const PlannedLaunch& launch = plan_->launches[index];
    int64_t end_ns = 0;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      end_ns = std::max(end_ns, *times_.calls[call].end_ns - *origin_ns_);
    }
    return end_ns;
  }

  void Delay(Maybe<int64_t> /*ready_ns*/) override {
    staged_delay_ns_ = plan_->launches[first_staged_].delay_ns;
  }

 private:
  [[nodiscard]] std::byte* At(int64_t offset) const {
    return reinterpret_cast<std::byte*>(memory_.data()) + offset;
  }

  template <typename Condition>
  void AdvanceUntil(const Condition& is_met) {
    while (!is_met()) {
      progress_.At(streams_->OldestCall());
      const bool has_moved = streams_->Advance();
      if (has_moved || streams_->is_delaying()) progress_.Beat();
      if (!has_moved && crowded_) sched_yield();
    }
  }

  const std::vector<MpiCommunicator>& communicators_;
  bool crowded_;
  Progress& progress_;
  const RankPlan* plan_ = nullptr;
  std::optional<MpiCalls> calls_;
  Mapping memory_;
  PassTimes times_;
  std::optional<MpiStreams> streams_;

  Maybe<int64_t> origin_ns_;
  int32_t first_staged_ = 0;
  int32_t end_staged_ = 0;
  int64_t staged_delay_ns_ = 0;
};

}  // namespace

std::unique_ptr<Backend> MakeMpiBackend(const std::vector<MpiCommunicator>& communicators,
                                        bool crowded, Progress& progress) {
  return std::make_unique<MpiBackend>(communicators, crowded, progress);
}

}  // namespace commreplay
