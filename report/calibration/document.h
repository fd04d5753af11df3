#pragma once

#include "proto/calibration.pb.h"
#include "report/document.h"
#include "trace/base/notes.h"

namespace commreplay {

// Completes a fit's figures with their errors, overall and by shape, the verdict and the notes.
results::CalibrationReport ReportOfFit(results::CalibrationReport figures, Notes notes);

Document DocumentOf(const results::CalibrationReport& report);

}  // namespace commreplay
