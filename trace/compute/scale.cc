#include "trace/compute/scale.h"

#include <algorithm>
#include <cmath>

#include "trace/base/limits.h"

namespace commreplay {

void ScaleWork(WorkScale scale, WorkGraph& graph) {
  for (Activity& activity : graph.activities) {
    if (activity.kind == WorkKind::kCall || activity.kind == WorkKind::kFixedCommunication)
      continue;
    const double factor = activity.kind == WorkKind::kHost ? scale.host : scale.compute;
    activity.duration_ns = std::llround(
        std::min<double>(static_cast<double>(activity.duration_ns) * factor, kMaxDurationNs));
  }
}

}  // namespace commreplay
