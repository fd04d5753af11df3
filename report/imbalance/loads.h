#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "report/imbalance/expert_counts.h"
#include "trace/trace.h"

namespace commreplay {

// The load on each rank or expert in one layer and iteration.
struct LoadSample {
  int32_t layer = 0;
  int32_t iteration = 0;
  std::vector<int32_t> ids;
  std::vector<double> loads;  // As in `ids`.
};

struct Loads {
  std::string format;
  bool per_expert = false;
  bool in_bytes = false;  // Else in tokens.
  bool has_iterations = true;
  std::vector<std::string> layer_names;  // By layer; empty if layers have only numbers.
  std::vector<LoadSample> samples;       // By layer, then by iteration.
  Notes notes;
};

Loads LoadsOfExperts(const ExpertCounts& counts);

// Rank r holds the rth run of experts / ep_size experts. An Error if neither the counts nor
// `ep_size` give the number of ranks, or if it does not divide the experts.
Loads LoadsOfRanks(const ExpertCounts& counts, Maybe<int32_t> ep_size);

// A rank's load is the bytes that all_to_all calls bring it. An exchange that mirrors an earlier
// one of its step returns the experts' results, and counts for the rank that sends. Blocks are the
// layers and steps the iterations. An Error if no call tells any load.
Loads LoadsOfTrace(Trace trace);

struct ImbalanceInput {
  Maybe<int32_t> ep_size;
  bool per_expert = false;
  std::string trace_flag;  // One that was given and applies only to traces, if any.
};

// From expert counts if `paths` hold them, and else from the trace that `read_trace` gives. An
// option that does not apply to the input is an Error.
Loads ReadLoads(std::span<const std::string> paths, const ImbalanceInput& options,
                const std::function<Trace()>& read_trace);

}  // namespace commreplay
