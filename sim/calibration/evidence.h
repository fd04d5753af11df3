#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/calibration/measurement.h"
#include "trace/base/input_file.h"
#include "trace/base/notes.h"

namespace commreplay {

// The times that a fit is given, and notes on what was assumed or left out to get them.
struct Evidence {
  std::vector<Measurement> measurements;
  Notes notes;
};

// Adds the file's rows if it is a CSV of measurements, and returns whether it is. A CSV file that
// the user named must be one.
bool AddMeasurementCsv(const ListedFile& listed, Evidence& evidence);

// Comes just before a fit. Leaves out empty operations, and notes where `system` is unlike the
// machines that were measured. An Error that names `paths` if no measurement remains.
void ReviewEvidence(const System& system, std::span<const std::string> paths, Evidence& evidence);

}  // namespace commreplay
