#pragma once

#include <map>
#include <span>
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

// The times that it gave for these sizes, on two ranks or more.
std::vector<Measurement> Version1Times(const Version1System& system, const Shape& shape,
                                       std::span<const int64_t> sizes_bytes);

}  // namespace commreplay
