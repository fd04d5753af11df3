#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/calibration/measurement.h"
#include "sim/parameters.h"

// System files of format 1 hold the parameters of another model. This folder is frozen: it knows
// that model only to say which times such a file stands for.
namespace commreplay {

struct Version1System {
  System wiring;                        // Its name, its description, and the facts of its hardware.
  std::map<std::string, double> model;  // By "table.key".
};

// The keys of format 1. The values point into `system`.
std::vector<ParameterTable> ParameterTables(Version1System& system);

// For an all_reduce, an all_gather, an all_to_all or a ring exchange of two ranks or more.
double Version1TimeUs(const Version1System& system, const Shape& shape, double bytes);

}  // namespace commreplay
