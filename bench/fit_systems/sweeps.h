#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "bench/fit_systems/starting_systems.h"
#include "sim/calibration/measurement.h"

namespace commreplay {

// One size of one sweep.
struct SweepRow {
  std::string site;
  std::string use;    // "preset", "scaling" or "evidence".
  size_t system = 0;  // Among the starting systems.
  Measurement measurement;

  [[nodiscard]] bool is_across_nodes() const {
    return measurement.shape.machine.fabric.has_value();
  }
};

// A CSV without quotes, with the columns that `calibrate` reads and sweep, use, system, algo and
// proto. A sweep's name starts with its site and a dash.
std::vector<SweepRow> ReadSweeps(const std::string& path, std::span<const StartingSystem> systems);

}  // namespace commreplay
