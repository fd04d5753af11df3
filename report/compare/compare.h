#pragma once

#include <cstdint>
#include <vector>

#include "proto/comparison.pb.h"
#include "report/compare/significance.h"
#include "report/load.h"
#include "trace/base/maybe.h"

namespace commreplay {

// proto/comparison.proto describes these.
using results::Change;
using results::Comparison;

struct CompareOptions {
  Criteria criteria;
  // If given, a candidate's run that is more than this many times slower than its fastest is
  // dropped. Otherwise a slow run is a regression.
  Maybe<double> max_slowdown;
  bool force = false;  // Compare even times that do not mean the same.
};

// An Error if the sides hold different quantities, if no baseline run finished, or if they have
// neither a cell nor their traffic in common although no candidate failed.
Comparison Compare(const LoadedResults& baseline, const LoadedResults& candidate,
                   const CompareOptions& options = {});

// Whether a run of the candidate failed or was slow.
bool HasBadRuns(const Comparison& comparison);

// The overall change or, where calls were not timed, that of the pass.
const Change& MainTotal(const Comparison& comparison);

enum class FailOn : uint8_t { kRegressed, kInconclusive };

// Whether one cell or total stops the gate, and whether anything does.
bool Fails(const Change& change, FailOn fail_on);
bool Fails(const Comparison& comparison, FailOn fail_on);

// The totals that it has, and then the cells.
std::vector<const Change*> JudgedChanges(const Comparison& comparison);

}  // namespace commreplay
