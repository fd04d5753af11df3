#include "trace/changes.h"

#include <fmt/core.h>

#include <array>

#include "trace/base/units.h"

namespace commreplay {

std::string_view Name(Growth::Kind kind) {
  return std::array{"all_groups", "dimension", "replicas", "cut"}.at(kind);
}

std::string Describe(const Growth& growth) {
  const std::string from = FormatCount(growth.from_size);
  const std::string to = FormatCount(growth.to_size);
  if (growth.kind == Growth::kCut)
    return fmt::format("the first {} of {} ranks were kept", to, from);
  if (!growth.communicates) {
    return fmt::format("replicas went from {} to {}, and do not communicate", from, to);
  }
  if (growth.kind == Growth::kReplicas) {
    return fmt::format("the job was repeated {} times, and only {} grew", to,
                       growth.role == GroupRole::kData
                           ? "data-parallel groups and those of all ranks"
                           : "groups of all ranks");
  }
  const std::string groups = growth.role != GroupRole::kUnknown
                                 ? fmt::format("{}-parallel groups", Name(growth.role))
                             : growth.kind == Growth::kAllGroups ? "every group"
                                                                 : "one dimension's groups";
  return fmt::format("{} {} from {} to {}", groups,
                     growth.to_size > growth.from_size ? "grew" : "shrank", from, to);
}

}  // namespace commreplay
