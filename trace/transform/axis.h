#pragma once

#include <cstdint>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// One dimension of a job's grid of ranks, such as its data-parallel one, and a new length for it.
// Along the axis lie `size` slices, `stride` ranks apart:
//
//   rank = (outer * size + slice) * stride + inner
//
// Each new slice does what the old slice of its number, modulo `size`, did.
struct GridAxis {
  enum Kind : uint8_t {
    kSlices,  // Every group spans the axis or lies in one slice, as do all sends.
    kRing,    // Likewise, but all slices send alike along the axis.
    kCut,     // The whole job in one line, whose end is cut off wherever that falls.
  };
  Kind kind = kSlices;
  int32_t stride = 1;
  int32_t size = 1;
  int32_t new_size = 1;
  // Where the job is repeated: whether groups of all ranks are part of the model, and so are too.
  bool repeats_job_groups = false;

  [[nodiscard]] int32_t SliceOf(int32_t old_rank) const { return old_rank / stride % size; }
  [[nodiscard]] int32_t NewSliceOf(int32_t new_rank) const { return new_rank / stride % new_size; }

  // The rank of the first slice that is in line with an old one.
  [[nodiscard]] int32_t LineOf(int32_t old_rank) const {
    return old_rank - SliceOf(old_rank) * stride;
  }

  // The old rank whose calls a new one makes.
  [[nodiscard]] int32_t OldRank(int32_t new_rank) const {
    const int32_t outer = new_rank / stride / new_size;
    return (outer * size + NewSliceOf(new_rank) % size) * stride + new_rank % stride;
  }

  // The new rank in line with an old one, in this slice.
  [[nodiscard]] int32_t NewRank(int32_t old_rank, int32_t new_slice) const {
    return (old_rank / stride / size * new_size + new_slice) * stride + old_rank % stride;
  }
};

// Whether a group grows and shrinks with the axis. Any other is repeated with its slice.
bool Spans(const Group& group, const GridAxis& axis, int32_t world_size);

// The dimensions of a trace from PrepareToRun, other than a pipeline's. Outermost first, and rings
// after the others: replicas of a model lie furthest apart, and do not send to each other.
std::vector<GridAxis> AxesOf(const Trace& trace);

}  // namespace commreplay
