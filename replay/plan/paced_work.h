#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "replay/plan/kernels.h"
#include "trace/compute/pacing.h"

namespace commreplay {

// What a rank needs of its work to play it. Times count from the start of the pass.
struct PacedWork {
  Pacing pacing;
  int64_t start_ns = 0;
  std::vector<Maybe<int64_t>> recorded_starts_ns;  // By launch, or empty.
  std::optional<KernelPacing> kernels;             // With --compute gemm.

  static void Fields(auto& self, const auto& visit) {
    visit(self.pacing, self.start_ns, self.recorded_starts_ns, self.kernels);
  }
};

// For PacedWork, on a rank whose work starts at `start_ns`.
std::vector<Maybe<int64_t>> RecordedStartsNs(const RankTrace& rank, int64_t start_ns,
                                             std::span<const Launch> launches);

// Replaces the program's waits with the work's: a launch is awaited before the first that depends
// on it. As launches are issued in order, it has then ended for all later ones too. So buffers,
// communicators and blocking calls follow from the launches as in any other mode.
void AwaitAsPaced(const Pacing& pacing, std::span<Launch> launches);

struct Standstill {
  int32_t launch = 0;  // The one that follows it, or the number of launches.
  int64_t duration_ns = 0;
};

// The longest that the work keeps the rank from issuing a launch, if calls take no time.
Standstill LongestStandstill(const PacedWork& work);

}  // namespace commreplay
