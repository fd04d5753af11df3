#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/assumptions.h"
#include "trace/transform/what_ifs.h"

// The changes that `advise` tries on a job, and what came of them.
namespace commreplay {

enum class Remedy : uint8_t {
  kStragglers,
  kBuckets,
  kCast,
  kFuse,
  kOverlap,
  kNetwork,
  kHost,
  kCompute,
};

std::string_view Name(Remedy remedy);

// Candidates with the same remedy and op are values of one change.
struct Candidate {
  Remedy remedy = Remedy::kStragglers;
  std::optional<Op> op;
  WhatIfs what_ifs;                // With those that the user asked for.
  Maybe<double> nic_gbps;          // Of a faster network.
  std::vector<std::string> flags;  // What to add to the user's own.
};

struct Trial {
  Candidate candidate;
  std::optional<JobTime> time;
  std::string obstacle;               // Why there is no time.
  std::optional<JobTimeRange> range;  // Only if it is faster than the unchanged job.
};

struct Trials {
  std::vector<Trial> trials;
  JobTime without_communication;
};

// Those that may help the job, which the `asked` what-ifs have changed already. The values of one
// change stand together, the more usual first. A faster network is not among them.
std::vector<Candidate> CandidatesFor(const Trace& trace, const WhatIfs& asked);

// Whether the job's graphs show gradients being made, as DDP's do.
bool HasGradients(const Trace& trace);

}  // namespace commreplay
