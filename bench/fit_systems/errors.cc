#include "bench/fit_systems/errors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "sim/calibration/seen.h"

namespace commreplay {
namespace {

struct Ratios {
  std::vector<double> logarithms;
  std::set<std::string> sites;

  void Add(const PredictedRow& prediction) {
    logarithms.push_back(std::log(prediction.ratio));
    sites.insert(prediction.row.site);
  }
};

// A case with so many sites of its own counts as much as the pool.
constexpr double kPoolSites = 3;
// A new site differs more than the few that we have, so a band leaves out less than a tenth of
// these at each end. It then holds about 80% of a site that it has not seen.
constexpr double kTail = 0.06;
// Two runs on one quiet machine differ by about this.
constexpr double kLeastReach = 0.02;

double Blended(const Ratios& own, const Ratios& pool, double share) {
  const double pooled = QuantileOf(pool.logarithms, share);
  if (own.sites.empty()) return pooled;
  const auto sites = static_cast<double>(own.sites.size());
  return std::lerp(pooled, QuantileOf(own.logarithms, share), sites / (sites + kPoolSites));
}

std::string Percent(const std::vector<double>& errors, double share) {
  return errors.empty() ? "-" : fmt::format("{:.1f}%", 100 * QuantileOf(errors, share));
}

}  // namespace

PredictedRow PredictRow(const SweepRow& row, const System& system) {
  const Measurement& measurement = row.measurement;
  const Shape& shape = measurement.shape;
  return {row,
          ErrorCaseOf(WithOverrides(system, shape.machine), CountDomains(system, shape), shape.op,
                      static_cast<double>(measurement.bytes)),
          std::exp(-Predictor(system, std::array{measurement}).LogErrors(system).front())};
}

std::vector<ErrorBand> BandsOf(std::span<const PredictedRow> predictions) {
  // GPUs on PCIe have a pool of their own, since their machines differ so much.
  const auto pool_of = [](const ErrorCase& one) {
    return std::pair(std::min(one.place, ErrorCase::kPlacesWithin), one.size_band);
  };
  std::vector<Ratios> cases(ErrorCase::kCount);
  std::map<std::pair<size_t, size_t>, Ratios> pools;
  for (const PredictedRow& prediction : predictions) {
    cases[prediction.error_case.index()].Add(prediction);
    // Where a site is all that a fabric has, its errors say nothing of the other fabrics.
    if (prediction.row.use == "preset" || !prediction.row.is_across_nodes()) {
      pools[pool_of(prediction.error_case)].Add(prediction);
    }
  }
  std::vector<ErrorBand> bands;
  for (size_t index = 0; index < cases.size(); ++index) {
    const Ratios& pool = pools[pool_of(
        {.place = index / kSizeBands / ErrorCase::kOpKinds, .size_band = index % kSizeBands})];
    if (pool.sites.empty()) {
      bands.emplace_back();
      continue;
    }
    bands.push_back({std::exp(std::min(-kLeastReach, Blended(cases[index], pool, kTail))),
                     std::exp(std::max(kLeastReach, Blended(cases[index], pool, 1 - kTail)))});
  }
  return bands;
}

std::string FormatBands(std::span<const ErrorBand> bands) {
  constexpr std::array kKinds = {"all_reduce", "other collectives", "exchanges"};
  std::string text = "// Measured over predicted: below 64 KiB, up to 64 MiB, and from there.\n";
  for (size_t row = 0; row < bands.size() / kSizeBands; ++row) {
    for (const ErrorBand& band : bands.subspan(row * kSizeBands, kSizeBands)) {
      text += fmt::format("{{{:.3f}, {:.3f}}}, ", band.low, band.high);
    }
    const size_t place = row / ErrorCase::kOpKinds;
    const std::string_view within = place == 0 ? "within a domain" : "PCIe";
    text += fmt::format(" // {}, {}\n",
                        place < ErrorCase::kPlacesWithin
                            ? within
                            : kFabricNames.at(place - ErrorCase::kPlacesWithin),
                        kKinds.at(row % ErrorCase::kOpKinds));
  }
  return text;
}

std::string ErrorTable(std::string_view title, std::span<const PredictedRow> predictions,
                       std::span<const ErrorBand> bands,
                       const std::function<std::string(const SweepRow&)>& part_of) {
  struct Errors {
    std::vector<double> all;
    std::array<std::vector<double>, kSizeBands> by_size;
    double inside = 0;
  };
  std::map<std::string, Errors> parts;
  for (size_t index = 0; index < predictions.size(); ++index) {
    const auto& [row, error_case, ratio] = predictions[index];
    const std::string part = part_of(row);
    if (part.empty()) continue;
    Errors& errors = parts[part];
    errors.all.push_back(std::abs(1 / ratio - 1));
    errors.by_size.at(error_case.size_band).push_back(errors.all.back());
    errors.inside += bands[index].low <= ratio && ratio <= bands[index].high ? 1 : 0;
  }
  std::string text = fmt::format(
      "\n| {} | Points | Median | p90 | Below 64 KiB | Up to 64 MiB | From 64 MiB | In range |\n"
      "|---|---:|---:|---:|---:|---:|---:|---:|\n",
      title);
  for (const auto& [part, errors] : parts) {
    text += fmt::format("| {} | {} | {} | {} |", part, errors.all.size(), Percent(errors.all, 0.5),
                        Percent(errors.all, 0.9));
    for (const std::vector<double>& of_size : errors.by_size)
      text += fmt::format(" {} |", Percent(of_size, 0.5));
    text +=
        fmt::format(" {:.0f}% |\n", 100 * errors.inside / static_cast<double>(errors.all.size()));
  }
  return text;
}

}  // namespace commreplay
