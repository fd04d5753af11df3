#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/overview.pb.h"
#include "report/load.h"
#include "report/reruns.h"

namespace commreplay {

// The summary of many runs that `report` prints. proto/overview.proto describes these.
using results::Configuration;
using results::Overview;
using results::OverviewRun;

// Which runs to keep, in any letter case. An empty list keeps all.
struct RunFilter {
  std::vector<std::string> labels;
  std::vector<std::string> systems;
  std::vector<std::string> backends;
};

struct OverviewOptions {
  RunFilter filter;
  double max_slowdown = kDefaultMaxSlowdown;
};

// An Error, which lists the values that the runs have, if one in the filter matches none.
Overview OverviewOf(const LoadedResults& loaded, const OverviewOptions& options = {});

// Of at least one value.
results::Spread SpreadOf(std::span<const double> values);

// Null if the result lacks the op.
const OpSummary* FindOp(const Result& result, std::string_view op);

}  // namespace commreplay
