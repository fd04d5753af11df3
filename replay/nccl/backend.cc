#include "replay/nccl/backend.h"

#include <sched.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "replay/clock.h"
#include "replay/nccl/inventory.h"
#include "replay/nccl/overlap.h"
#include "replay/nccl/products.h"
#include "replay/nccl/streams.h"
#include "replay/plan/windows.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

// The driver stops the host once a stream holds about a thousand launches and events. Stopping
// short of that keeps the host out of the driver, where it could neither see an error nor abort.
constexpr int32_t kMostLaunchesAhead = 256;

class NcclBackend : public Backend {
 public:
  NcclBackend(Job& job, const ReplayOptions& options, Progress& progress)
      : job_(job),
        options_(options),
        progress_(progress),
        gpu_(cuda_, job.place()),
        nccl_(options.nccl_library),
        monitor_(gpu_.BusId()),
        reduces_float8_(nccl_.version >= Nccl::kFloat8Version &&
                        gpu_.Attribute(Cuda::kCapabilityMajorAttribute) >= 9),
        gate_(cuda_),
        memory_(cuda_, nccl_, options.registered_buffers) {
    cuda_.get_version(&driver_version_);
    if (options.runs_products) products_.emplace(cuda_, options.cublas_library, driver_version_);
    if (options.share_gpu) LetRanksShareGpus(job.place());
  }

  [[nodiscard]] Arithmetic Substitute(Arithmetic wanted) const override {
    Dtype& dtype = wanted.dtype;
    if (dtype == Dtype::kInt16 || dtype == Dtype::kUint16) dtype = Dtype::kFloat16;
    if ((dtype == Dtype::kFloat8E4m3 || dtype == Dtype::kFloat8E5m2) && !reduces_float8_) {
      dtype = Dtype::kUint8;
    }
    return wanted;
  }

  void Adopt(const RankPlan& plan) override {
    plan_ = &plan;
    calls_.emplace(nccl_, plan);
    times_.calls.resize(plan.transfers.size());
    overlap_ = ArrangeOverlap(plan, nccl_, driver_version_, options_.cuda_graph);
    if (products_) products_->Adopt(plan);
  }

  void Describe(Timings& timings) override {
    timings.clock = Clock::kDevice;
    timings.environment.backend = "nccl";
    if (options_.cuda_graph) timings.environment.settings["cuda-graph"] = "on";
    if (products_) timings.environment.settings["compute"] = "gemm";
    memory_.Describe(*plan_, timings);
    NoteLostOverlap(job_, overlap_, timings.notes);
    const bool has_groups = job_.Min(plan_->launches.size() < plan_->transfers.size() ? 0 : 1) == 0;
    timings.notes.Add(NoteId::kGroupTimedAsOne,
                      "NCCL runs coalesced calls as one, so each has the whole launch's time.",
                      has_groups && options_.time_calls ? 1 : 0);
    DescribeGpus(job_, cuda_, nccl_, gpu_, monitor_, options_.share_gpu, timings);
  }

  void Connect() override { calls_->Connect(job_, progress_); }

  [[nodiscard]] Memory QueryMemory() const override {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    cuda_.get_memory(&free_bytes, &total_bytes);
    return {.free_bytes = static_cast<int64_t>(free_bytes),
            .cache_bytes = gpu_.Attribute(Cuda::kL2CacheBytesAttribute)};
  }

  void Allocate(const BufferLayout& layout) override {
    memory_.Allocate(layout);
    const int64_t calls_per_window = options_.cuda_graph ? std::numeric_limits<int64_t>::max()
                                     : options_.mode == Mode::kChained ? kNcclCallsPerWindow
                                                                       : 0;
    streams_.emplace(cuda_, *plan_, *calls_, memory_,
                     NcclStreams::Shape{calls_per_window, overlap_.overlap == Overlap::kNone,
                                        options_.cuda_graph});
  }

  void RegisterBuffers() override { calls_->Register(memory_, progress_); }

  // These two may return before the device has the data.
  void Fill(BufferPart part, uint8_t value) override {
    cuda_.fill(memory_.At(part.offset), value, part.bytes);
    cuda_.synchronize();
  }
  void Write(int64_t offset, std::span<const std::byte> bytes) override {
    cuda_.copy_to_device(memory_.At(offset), bytes.data(), bytes.size());
    cuda_.synchronize();
  }
  void Read(int64_t offset, std::span<std::byte> bytes) override {
    cuda_.copy_to_host(bytes.data(), memory_.At(offset), bytes.size());
  }

  void BeginPass() override {
    has_origin_ = false;
    next_launch_ = oldest_launch_ = retired_launches_ = 0;
    if (products_) products_->BeginPass();
    if (!is_warm_) {
      calls_->ConnectPeers(memory_.At(0), streams_->first_stream());
      PollUntil([&] { return streams_->IsIdle(); });
    }
    if (options_.cuda_graph && is_warm_ && !graph_) graph_ = streams_->Capture();
  }

  void Stage(int32_t first_launch, int32_t end_launch) override {
    RetireUpTo(first_launch - kMostLaunchesAhead);
    first_staged_ = first_launch;
    end_staged_ = end_launch;
    if (is_warm_) LaunchWindow();
  }

  void Start() override {
    if (!is_warm_) LaunchWindow();
    gate_.Open();
    while (next_launch_ < end_staged_) {
      RetireUpTo(next_launch_ - kMostLaunchesAhead);
      LaunchWindow();
      gate_.Open();
    }
  }

  void Poll() override {
    if (products_ && host_origin_ns_) products_->Advance(*streams_, NowNs() - *host_origin_ns_);
    job_.Idle();
    sched_yield();  // NCCL's own threads drive the network, and may be bound to this core.
    if (NowNs() < next_health_check_ns_) return;
    calls_->CheckHealth();
    next_health_check_ns_ = NowNs() + kMillisecondNs;
  }

  void Await(int32_t launch) override {
    PollUntil([&] { return streams_->HasEnded(launch); });
  }

  const PassTimes& EndPass() override {
    PollUntil([&] { return streams_->IsIdle(); });
    calls_->CheckHealth();
    times_.gpu = monitor_.Sample();  // At once, before the clocks of an idle GPU drop.
    host_origin_ns_ = {};
    if (products_) PollUntil([&] { return products_->IsIdle(); });
    if (has_origin_) streams_->ReadTimes(times_.calls);
    LeaveOutQueueing(*plan_, overlap_.overlap, times_.calls);
    if (std::exchange(has_delayed_, false)) CountDelays();
    times_.early_starts = early_starts_.exchange(0);
    is_warm_ = true;
    return times_;
  }

  int64_t PresentNs() override {
    if (!host_origin_ns_) {
      PollUntil([&] { return streams_->HasClockStarted(); });
      host_origin_ns_ = NowNs();
    }
    return NowNs() - *host_origin_ns_;
  }

  int64_t AwaitEndNs(int32_t launch) override {
    Await(launch);
    const int64_t seen_ns = NowNs();
    const int64_t end_ns = streams_->EndNs(launch);
    // The host sees every event late, so the one that it saw soonest sets its clock.
    host_origin_ns_ = std::min(seen_ns - end_ns, host_origin_ns_.value_or(seen_ns));
    return end_ns;
  }

  // The host keeps the delay. One on the stream would hold later launches back just the same, since
  // NCCL starts them in order.
  void Delay(Maybe<int64_t> ready_ns) override {
    const PlannedLaunch& launch = plan_->launches[first_staged_];
    const auto await = [&](int32_t other) {
      Await(other);
      if (ready_ns) ready_ns = std::max(*ready_ns, AwaitEndNs(other));
    };
    if (const int32_t previous = streams_->PreviousOnStream(first_staged_); previous != kNobody) {
      await(previous);
    }
    for (const int32_t other : WaitsOf(*plan_, launch)) await(other);
    const int64_t start_ns = ready_ns ? *host_origin_ns_ + *ready_ns : NowNs();
    progress_.At(launch.first_call);
    while (NowNs() < start_ns + launch.delay_ns) {
      Poll();
      progress_.Beat();
    }
    has_delayed_ = true;
  }

  void Nudge() override {
    if (is_launching_ && gate_.Open()) ++early_starts_;
  }

  void Abort() override {
    gate_.Open();
    if (calls_) calls_->Abort();
  }

 private:
  // Leaves the gate closed, unless this is the first pass.
  void LaunchWindow() {
    const Gate* gate = is_warm_ ? &gate_ : nullptr;
    if (is_warm_) gate_.Close();
    is_launching_ = true;
    if (graph_) {
      gate_.Hold(streams_->first_stream());
      cuda_.launch_graph(graph_.get(), streams_->first_stream());
      next_launch_ = end_staged_;
    } else if (!has_origin_) {
      streams_->LaunchOrigin(gate);
    }
    has_origin_ = true;
    if (next_launch_ < end_staged_) {
      const int32_t end_launch = std::min(end_staged_, streams_->WindowEnd(next_launch_));
      for (; next_launch_ < end_launch; ++next_launch_) {
        progress_.At(plan_->launches[next_launch_].first_call);
        streams_->Launch(next_launch_, gate);
      }
    }
    is_launching_ = false;
  }

  // A launch's events come after its delay.
  void CountDelays() {
    for (const PlannedLaunch& launch : plan_->launches) {
      for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
        Maybe<int64_t>& start_ns = times_.calls[call].start_ns;
        if (start_ns) start_ns = std::max<int64_t>(0, *start_ns - launch.delay_ns);
      }
    }
  }

  void RetireUpTo(int32_t end_launch) {
    for (; retired_launches_ < end_launch; ++retired_launches_) {
      if (streams_->ClosesWindow(retired_launches_)) Await(retired_launches_);
    }
  }

  template <typename Condition>
  void PollUntil(const Condition& is_met) {
    while (!is_met()) {
      while (oldest_launch_ + 1 < next_launch_ && streams_->HasEnded(oldest_launch_))
        ++oldest_launch_;
      if (oldest_launch_ < next_launch_) progress_.At(plan_->launches[oldest_launch_].first_call);
      Poll();
    }
  }

  Job& job_;
  const ReplayOptions& options_;
  Progress& progress_;
  // In the order in which they depend on each other.
  Cuda cuda_;
  Gpu gpu_;
  Nccl nccl_;
  GpuMonitor monitor_;
  bool reduces_float8_;
  Gate gate_;
  std::optional<NcclCalls> calls_;
  DeviceMemory memory_;
  std::optional<ProductFiller> products_;
  std::optional<NcclStreams> streams_;
  Owned<CudaGraphExec> graph_;

  const RankPlan* plan_ = nullptr;
  int driver_version_ = 0;
  OverlapChoice overlap_;
  bool is_warm_ = false;  // A pass has run, so NCCL has connected and loaded all that it needs.
  bool has_origin_ = false;
  // When the pass's clock started, by NowNs(), at the latest. Only a paced pass needs it.
  Maybe<int64_t> host_origin_ns_;
  bool has_delayed_ = false;
  int32_t first_staged_ = 0;
  int32_t end_staged_ = 0;
  int32_t next_launch_ = 0;
  int32_t oldest_launch_ = 0;  // All before it have ended.
  int32_t retired_launches_ = 0;
  int64_t next_health_check_ns_ = 0;
  std::atomic<bool> is_launching_ = false;
  std::atomic<int32_t> early_starts_ = 0;
  PassTimes times_;
};

}  // namespace

std::unique_ptr<Backend> MakeNcclBackend(Job& job, const ReplayOptions& options,
                                         Progress& progress) {
  return std::make_unique<NcclBackend>(job, options, progress);
}

}  // namespace commreplay
