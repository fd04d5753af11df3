#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/dtype.h"
#include "trace/work.h"

// When each byte of a backward pass's gradients was ready. Bytes are counted as they are sent, from
// the start of the first bucket:
//
//   gradients   [   ][       ][  ][    ][        ]
//   buckets     [            ][                  ]
//               0             end_bytes          end_bytes
namespace commreplay {

struct Bucket {
  ActivityId call = 0;
  int64_t end_bytes = 0;
};

struct BucketedGradients {
  std::vector<int64_t> ends_bytes;
  std::vector<ActivityId> after;
  int compression = 1;  // Of a hook that sends float32 gradients in a narrower type.
};

// Empty unless the graph holds gradients that fill exactly these buckets.
BucketedGradients GradientsIn(const WorkGraph& graph, std::span<const Bucket> buckets, Dtype dtype);

// For each end, what a bucket that ends there waits for. Without gradients, a bucket is taken to
// have filled evenly over the compute since the one before it.
std::vector<Dependency> WhenReady(const WorkGraph& graph, std::span<const Bucket> buckets,
                                  Dtype dtype, std::span<const int64_t> ends_bytes);

}  // namespace commreplay
