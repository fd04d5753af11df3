#pragma once

#include <string>

#include "report/result.h"
#include "trace/transform/remedies.h"

namespace commreplay {

struct Wording {
  std::string name;    // A few words: "Buckets of 50 MB".
  std::string action;  // What to change in the job, in its framework's terms.
};

// `unchanged` is the paced dry run of `trace`, which says who is late and why.
Wording WordingOf(const Candidate& candidate, const Trace& trace, const Result& unchanged);

}  // namespace commreplay
