#pragma once

#include <string>
#include <vector>

#include "trace/base/maybe.h"

namespace commreplay {

// A host, with the GPU and the rail that it used, where a measurement singles them out.
struct UsedPart {
  std::string host;
  std::string gpu;
  std::string rail;
};

// One time, and what may have made it slow.
struct Observation {
  std::string source;  // Names it for people: a file, or "round 3". Several may share one.
  // Those of one kind should take equally long. A slow rail is told from a slow host only if the
  // rails share a kind, and so is a slow GPU.
  std::string kind;
  std::vector<UsedPart> parts;  // With exactly two hosts, it also tests the link between them.
  double time_us = 0;           // Ignored unless positive.
  Maybe<double> expected_us;    // If given, it is held against this as well as against its peers.
  Maybe<double> most_expected_us;  // The top of that expectation's range.
  double noise = 0;  // The standard error of the time's logarithm, if repeats have shown it.
};

}  // namespace commreplay
