#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/nccl/cublas.h"
#include "replay/nccl/streams.h"

namespace commreplay {

// Keeps the GPU busy with matrix products while the rank's paced work says that a kernel runs.
//
// They fill the recorded time, rather than do the recorded work: a kernel's recorded length already
// holds what the calls beside it cost it. So nothing waits for a product, and the host queues them
// a few at a time, each as long as still fits.
class ProductFiller {
 public:
  // Loads cuBLAS, and makes the matrices.
  ProductFiller(const Cuda& cuda, const std::string& cublas_library, int driver_version);

  // Times each product. That also has cuBLAS load their kernels, which it could not behind a gate.
  void Adopt(const RankPlan& plan);

  void BeginPass();
  // To be called as often as may be, with the pass's time.
  void Advance(const NcclStreams& streams, int64_t now_ns);
  [[nodiscard]] bool IsIdle() const { return IsReady(cuda_.query_stream, stream_.get()); }

 private:
  // A square matrix from two of `side` by `depth`.
  struct Product {
    int side = 0;
    int depth = 0;
    int64_t duration_ns = 0;  // On an idle GPU.
  };
  // One runs and one waits, so that the GPU does not pause between them.
  static constexpr size_t kMostQueued = 2;

  void Launch(const Product& product) const;
  [[nodiscard]] int64_t MeasureNs(const Product& product) const;
  void SeeEndedLaunches(const NcclStreams& streams);
  void SeeEndedProducts(int64_t now_ns);

  const Cuda& cuda_;
  Cublas cublas_;
  Owned<DevicePointer> factor_;
  Owned<DevicePointer> result_;
  Owned<CudaStream> stream_;
  Owned<CublasHandle> handle_;
  std::array<Owned<CudaEvent>, kMostQueued> product_ends_;  // Used in turn.
  std::vector<Product> products_;                           // The longest first.

  const RankPlan* plan_ = nullptr;
  std::optional<KernelWalk> walk_;
  int32_t seen_launches_ = 0;
  std::vector<int32_t> open_launches_;  // Those of them that have not been seen to end.
  size_t launched_products_ = 0;
  size_t ended_products_ = 0;
  int64_t latest_duration_ns_ = 0;
  int64_t free_ns_ = 0;  // When the queued products should have ended.
};

}  // namespace commreplay
