#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "proto/overview.pb.h"
#include "report/traits.h"

namespace commreplay {

// Runs with equal workloads did the same and timed it alike, so their times can be ranked: they
// agree in traffic, cells, ranks, source and quantity, and in whether a whole pass is timed.
using Workload = std::tuple<std::string, std::vector<CellKey>, int32_t, Traits, std::string>;

Workload WorkloadOf(const Result& result);

// The one figure by which runs are ranked, and its key. It is a pass's time or, for a recording,
// whose pass is mostly compute, and for nccl-tests, the time per rank. Zero if nothing was timed.
double RunTimeUs(const Result& result);
std::string RunTimeKey(const Result& result);

// Its traits and its label.
Traits SetupOf(const Result& result);

// The traits that differ, with the values of `before` as the baseline's.
using Differences = google::protobuf::RepeatedPtrField<results::Difference>;
Differences DifferencesBetween(const Traits& before, const Traits& after);

}  // namespace commreplay
