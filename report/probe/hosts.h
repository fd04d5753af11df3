#pragma once

#include "report/document.h"
#include "report/probe/probe.h"

// How each host fared, the slowest first.
namespace commreplay {

Table ProbedHostsTable(const Probe& probe);
Chart ProbedHostsChart(const Probe& probe);

}  // namespace commreplay
