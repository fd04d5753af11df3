#include "replay/nccl/products.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace commreplay {
namespace {

// A result of this side has tiles for every multiprocessor, and a depth as great is that of a
// transformer's products.
constexpr int kLargestSide = 4096;
constexpr size_t kMatrixBytes = size_t{2} * kLargestSide * kLargestSide;
constexpr int kSidesAndDepths[][2] = {
    {kLargestSide, kLargestSide}, {kLargestSide, 1024}, {kLargestSide, 256},
    {kLargestSide, 64},           {2048, 64},           {512, 64}};
// Each float16 is then 0.065, so that no sum overflows.
constexpr unsigned char kFactorByte = 0x2C;

}  // namespace

ProductFiller::ProductFiller(const Cuda& cuda, const std::string& cublas_library,
                             int driver_version)
    : cuda_(cuda),
      cublas_(cublas_library, driver_version),
      factor_(Make(cuda.allocate, cuda.free, kMatrixBytes)),
      result_(Make(cuda.allocate, cuda.free, kMatrixBytes)),
      stream_(Make(cuda.create_stream, cuda.destroy_stream, Cuda::kStreamNonBlocking)),
      handle_(Make(cublas_.create, cublas_.destroy)) {
  cublas_.set_stream(handle_.get(), stream_.get());
  for (Owned<CudaEvent>& event : product_ends_) {
    event = Make(cuda.create_event, cuda.destroy_event, Cuda::kEventWithoutTiming);
  }
  cuda.fill(factor_.get(), kFactorByte, kMatrixBytes);
  cuda.synchronize();
}

void ProductFiller::Adopt(const RankPlan& plan) {
  plan_ = &plan;
  open_launches_.reserve(plan.launches.size());
  for (const auto& [side, depth] : kSidesAndDepths) {
    Product& product = products_.emplace_back(Product{side, depth});
    product.duration_ns = MeasureNs(product);
  }
  std::ranges::sort(products_, std::greater(), &Product::duration_ns);
}

void ProductFiller::Launch(const Product& product) const {
  const float one = 1;
  const float zero = 0;
  const auto [side, depth, duration_ns] = product;
  cublas_.multiply(handle_.get(), Cublas::kTransposed, Cublas::kAsItIs, side, side, depth, &one,
                   factor_.get(), Cublas::kFloat16, depth, factor_.get(), Cublas::kFloat16, depth,
                   &zero, result_.get(), Cublas::kFloat16, side);
}

// The least of a few tries, since the first loads the kernel and finds the clocks low.
int64_t ProductFiller::MeasureNs(const Product& product) const {
  constexpr int kTries = 3;
  constexpr int kProductsPerTry = 4;
  const Owned<CudaEvent> start = Make(cuda_.create_event, cuda_.destroy_event, 0U);
  const Owned<CudaEvent> end = Make(cuda_.create_event, cuda_.destroy_event, 0U);
  float least_ms = std::numeric_limits<float>::max();
  for (int attempt = 0; attempt < kTries; ++attempt) {
    cuda_.record_event(start.get(), stream_.get(), 0);
    for (int count = 0; count < kProductsPerTry; ++count) Launch(product);
    cuda_.record_event(end.get(), stream_.get(), 0);
    cuda_.synchronize();
    float time_ms = 0;
    cuda_.get_elapsed_ms(&time_ms, start.get(), end.get());
    least_ms = std::min(least_ms, time_ms);
  }
  return std::llround(least_ms * 1e6 / kProductsPerTry);
}

void ProductFiller::BeginPass() {
  walk_.emplace(*plan_->work->kernels, plan_->work->start_ns);
  seen_launches_ = 0;
  open_launches_.clear();
  free_ns_ = 0;
  ended_products_ = launched_products_;
}

void ProductFiller::Advance(const NcclStreams& streams, int64_t now_ns) {
  SeeEndedLaunches(streams);
  SeeEndedProducts(now_ns);
  if (launched_products_ - ended_products_ == kMostQueued) return;
  const int64_t start_ns = std::max(now_ns, free_ns_);
  const int64_t room_ns = walk_->BusyUntilNs(start_ns) - start_ns;
  const auto product = std::ranges::find_if(
      products_, [&](const Product& one) { return one.duration_ns < room_ns; });
  if (product == products_.end()) return;
  Launch(*product);
  cuda_.record_event(product_ends_[launched_products_++ % kMostQueued].get(), stream_.get(), 0);
  latest_duration_ns_ = product->duration_ns;
  free_ns_ = start_ns + product->duration_ns;
}

// The engine awaits a launch only when another needs it, but a kernel may start as soon as it ends.
void ProductFiller::SeeEndedLaunches(const NcclStreams& streams) {
  while (seen_launches_ < streams.issued_launches()) open_launches_.push_back(seen_launches_++);
  const auto ended = std::ranges::find_if(open_launches_, [&](int32_t index) {
    return !std::ranges::binary_search(open_launches_, streams.PreviousOnStream(index)) &&
           streams.HasEnded(index);
  });
  if (ended == open_launches_.end()) return;
  const PlannedLaunch& launch = plan_->launches[*ended];
  const int64_t end_ns = streams.EndNs(*ended);
  for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
    walk_->EndCall(call, end_ns);
  }
  open_launches_.erase(ended);
}

// Beside a call, a product takes longer than it did alone.
void ProductFiller::SeeEndedProducts(int64_t now_ns) {
  while (ended_products_ < launched_products_ &&
         IsReady(cuda_.query_event, product_ends_[ended_products_ % kMostQueued].get())) {
    ++ended_products_;
    free_ns_ = now_ns + (ended_products_ < launched_products_ ? latest_duration_ns_ : 0);
  }
}

}  // namespace commreplay
