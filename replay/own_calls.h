#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "replay/options.h"
#include "trace/trace.h"

namespace commreplay {

// One rank's part of a trace.
struct OwnCalls {
  Program program;
  std::vector<CallTime> times;  // See TimesNeeded.

  static void Fields(auto& self, const auto& visit) { visit(self.program, self.times); }
};

// A paced replay needs a rank's recorded times, and the others need none.
std::vector<CallTime> TimesNeeded(const RankTrace& rank, const ReplayOptions& options);

// The rank's calls in `options.ctrace_path`, as CompleteAlone leaves them; no other rank's are
// read. Nothing, unless this host has a .ctrace there that holds the rank. Damage is an Error.
std::optional<OwnCalls> ReadOwnCalls(const ReplayOptions& options, int32_t rank);

}  // namespace commreplay
