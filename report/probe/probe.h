#pragma once

#include <optional>
#include <span>
#include <string>

#include "proto/probe.pb.h"
#include "trace/generate/probe.h"
#include "trace/rank_fault.h"
#include "trace/timings.h"

namespace commreplay {

// proto/probe.proto describes it, and docs/probing.md the method.
using results::Probe;

// Reports store these words, so they stay as they are.
inline constexpr const char* kProbeHealthy = "healthy";
inline constexpr const char* kProbeHasSuspects = "suspects";
inline constexpr const char* kProbeFailed = "failed";
inline constexpr const char* kProbeInconclusive = "inconclusive";

// `timings` are those of the plan's trace, as far as it came.
Probe JudgeProbe(const ProbePlan& plan, const Timings& timings,
                 std::span<const RankFault> faults = {});

// Whether the cluster is not to be accepted.
bool IsFinding(const Probe& probe);

// Nothing if the file is not the JSON of a probe, and an Error if it is a damaged one.
std::optional<Probe> ReadProbe(const std::string& path);

}  // namespace commreplay
