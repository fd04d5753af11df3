#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/fit_systems/sweeps.h"
#include "sim/error_band.h"

namespace commreplay {

struct PredictedRow {
  SweepRow row;
  ErrorCase error_case;
  double ratio = 1;  // Measured over predicted.
};

PredictedRow PredictRow(const SweepRow& row, const System& system);

// The band of the ratios for each ErrorCase, in its order. A case that few
// sites have leans on the others of its size band, within a domain or across.
std::vector<ErrorBand> BandsOf(std::span<const PredictedRow> predictions);

// The lines of sim/systems/errors.inc.
std::string FormatBands(std::span<const ErrorBand> bands);

// A row of the errors for each part, in Markdown. `bands` are each prediction's own.
std::string ErrorTable(std::string_view title, std::span<const PredictedRow> predictions,
                       std::span<const ErrorBand> bands,
                       const std::function<std::string(const SweepRow&)>& part_of);

}  // namespace commreplay
