#pragma once

#include <string>
#include <vector>

#include "proto/summary.pb.h"
#include "report/load.h"
#include "report/reruns.h"

namespace commreplay {

// proto/summary.proto describes these.
using results::Configuration;
using results::Summary;
using results::SummaryRun;

// Which runs to keep, in any letter case. An empty list keeps all.
struct RunFilter {
  std::vector<std::string> labels;
  std::vector<std::string> systems;
  std::vector<std::string> backends;
};

struct SummaryOptions {
  RunFilter filter;
  double max_slowdown = kDefaultMaxSlowdown;
};

// An Error, which lists the values that the runs have, if one in the filter matches none.
Summary SummaryOf(const LoadedResults& loaded, const SummaryOptions& options = {});

// Null if the result lacks the op.
const OpSummary* FindOp(const Result& result, std::string_view op);

}  // namespace commreplay
