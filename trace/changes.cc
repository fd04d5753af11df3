#include "trace/changes.h"

#include <fmt/core.h>

#include "trace/base/units.h"

namespace commreplay {

std::string Describe(const Growth& growth) {
  const std::string from = FormatCount(growth.from_size);
  const std::string to = FormatCount(growth.to_size);
  if (growth.kind == Growth::kCut)
    return fmt::format("the first {} of {} ranks were kept", to, from);
  if (!growth.communicates) {
    return fmt::format("replicas went from {} to {}, and do not communicate", from, to);
  }
  if (growth.kind == Growth::kReplicas) {
    return fmt::format("the job was repeated {} times, and only groups of all ranks grew", to);
  }
  const std::string groups = growth.role != GroupRole::kUnknown
                                 ? fmt::format("{}-parallel groups", Name(growth.role))
                             : growth.kind == Growth::kAllGroups ? "every group"
                                                                 : "one dimension's groups";
  return fmt::format("{} {} from {} to {}", groups,
                     growth.to_size > growth.from_size ? "grew" : "shrank", from, to);
}

}  // namespace commreplay
