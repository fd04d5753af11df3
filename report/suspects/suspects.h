#pragma once

#include <span>
#include <vector>

#include "proto/suspects.pb.h"
#include "report/suspects/observation.h"
#include "report/suspects/outliers.h"

namespace commreplay {

// proto/suspects.proto describes it, and docs/summaries.md the method.
using results::Suspect;

// The fewest hosts, GPUs, rails and links that explain the slow observations, the slowest first.
// A part is named only if it was slow more often than normal.
std::vector<Suspect> FindSuspects(std::span<const Observation> observations,
                                  const SuspectCriteria& criteria = {});
// The same, for observations that have been judged.
std::vector<Suspect> SuspectsBehind(std::span<const Observation> observations,
                                    std::span<const Standing> standings);

}  // namespace commreplay
