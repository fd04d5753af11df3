#include "sim/calibration/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <utility>

#include "sim/calibration/free_parameter.h"
#include "sim/calibration/residuals.h"
#include "sim/calibration/seen.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// More would only make the fit slower: it has some forty unknowns.
constexpr size_t kMostFitted = 2000;
// The built-in links reach about 80% of their wires' rate.
constexpr double kImplausibleLinkGain = 1.25;
// On fewer, NCCL takes a tree only for sizes at which its rate hardly shows.
constexpr int32_t kDomainsThatShowScale = 16;

// What the measurements are too narrow to tell, whatever their values.
struct Blindness {
  bool to_link_rate = false;  // Across domains, slow GPU links and a slow network look alike.
  bool to_scale = false;
};

Blindness BlindnessOf(const System& system, std::span<const Measurement> measurements) {
  Blindness blindness{true, true};
  for (const Measurement& measurement : measurements) {
    const int32_t domains = CountDomains(system, measurement.shape);
    if (domains == 1 && measurement.shape.ranks > 1) blindness.to_link_rate = false;
    if (domains >= kDomainsThatShowScale) blindness.to_scale = false;
  }
  return blindness;
}

// An even sample over shapes and sizes, in an order that does not depend on the input's.
std::vector<Measurement> Sample(std::span<const Measurement> measurements) {
  std::vector<Measurement> sorted(measurements.begin(), measurements.end());
  std::ranges::sort(sorted, {}, [](const Measurement& measurement) {
    return std::tie(measurement.shape, measurement.bytes, measurement.time_us);
  });
  std::vector<Measurement> sample(std::min(sorted.size(), kMostFitted));
  for (size_t index = 0; index < sample.size(); ++index) {
    sample[index] = sorted[index * sorted.size() / sample.size()];
  }
  return sample;
}

// The parameters of a system that some measurements can move.
class Problem {
 public:
  Problem(System& system, std::span<const Measurement> measurements)
      : system_(system), predictor_(system, measurements) {
    const Blindness blindness = BlindnessOf(system, measurements);
    for (FreeParameter& parameter : FreeParametersOf(system)) {
      // No factor can move a parameter that the user has set to zero.
      const bool is_held = parameter.base == 0 || !IsFelt(parameter, measurements) ||
                           (blindness.to_scale && parameter.scope == Scope::kScale) ||
                           (blindness.to_link_rate && parameter.value == &system.link.gb_per_s);
      if (is_held) {
        held.push_back(parameter.name);
      } else {
        unknowns.push_back(parameter.AsUnknown());
        free.push_back(std::move(parameter));
      }
    }
  }

  std::vector<double> ResidualsAt(std::span<const double> exponents) {
    for (size_t index = 0; index < free.size(); ++index) free[index].Set(exponents[index]);
    return predictor_.LogErrors(system_);
  }

  std::vector<FreeParameter> free;
  std::vector<Unknown> unknowns;
  std::vector<std::string> held;

 private:
  // Not if it is of a fabric that none of them ran on.
  [[nodiscard]] bool IsFelt(const FreeParameter& parameter,
                            std::span<const Measurement> measurements) const {
    if (!parameter.name.starts_with("fabric.")) return true;
    return std::ranges::any_of(measurements, [&](const Measurement& measurement) {
      const Fabric fabric = measurement.shape.machine.fabric.value_or(system_.network.fabric);
      return parameter.name.starts_with(fmt::format("fabric.{}.", Name(fabric)));
    });
  }

  System& system_;
  Predictor predictor_;
};

Calibration Fit(const System& start, std::span<const Measurement> sample) {
  Calibration calibration{.system = start};
  Problem problem(calibration.system, sample);
  const std::vector<Estimate> estimates =
      RobustFit(problem.unknowns,
                [&](std::span<const double> exponents) { return problem.ResidualsAt(exponents); });
  calibration.undetermined = problem.held;
  for (size_t index = 0; index < estimates.size(); ++index) {
    const FreeParameter& parameter = problem.free[index];
    const Estimate& estimate = estimates[index];
    if (estimate.determined) {
      parameter.SetRounded(estimate.value);
      calibration.fitted.push_back(
          {parameter.name, parameter.base, *parameter.value, estimate.standard_error});
    } else {
      *parameter.value = parameter.base;
      calibration.undetermined.push_back(parameter.name);
    }
  }
  return calibration;
}

// No parameter can move a switch of protocol. Where the measurements do not switch as NCCL would,
// this tries the other ways to choose, so that the parameters need not bend to the difference.
Calibration FitWithTheBestChooser(const System& base, std::span<const Measurement> sample) {
  constexpr double kClearlyLess = 0.6;
  constexpr double kLeastGain = 4;
  System fastest = base;
  fastest.nccl.chooser = Chooser::kFastest;
  const auto noted = [](Calibration calibration, std::string_view text) {
    calibration.notes.Add(NoteId::kChooserChanged, text);
    return calibration;
  };
  if (base.nccl.chooser == Chooser::kFastest) return Fit(base, sample);
  if (std::ranges::all_of(sample, &Measurement::is_of_cpus)) {
    return noted(
        Fit(fastest, sample),
        "The times are not NCCL's, so the system takes the fastest algorithm for each call.");
  }

  Calibration best = Fit(base, sample);
  const auto loss_of = [&](const System& system) {
    return LossOf(Predictor(system, sample).LogErrors(system));
  };
  const double own_loss = loss_of(best.system);
  double loss_to_beat = std::min(kClearlyLess * own_loss, own_loss - kLeastGain);
  const auto attempt = [&](const System& start, std::string_view text) {
    if (loss_to_beat <= 0) return;
    Calibration other = Fit(start, sample);
    if (const double loss = loss_of(other.system); loss < loss_to_beat) {
      best = noted(std::move(other), text);
      loss_to_beat = kClearlyLess * loss;
    }
  };
  if (std::ranges::any_of(sample,
                          [&](const Measurement& one) { return LeavesDomain(base, one.shape); })) {
    System other = base;
    other.fabric().ll128 = !other.fabric().ll128;
    attempt(other,
            fmt::format(
                "The times fit far better if NCCL {} LL128 across nodes, so the system says so.",
                other.fabric().ll128 ? "uses" : "does not use"));
  }
  attempt(fastest,
          "The times lack the bumps of NCCL's own choice, as under a tuner plugin, so the system "
          "takes the fastest algorithm for each call. Check --nccl-version.");
  return best;
}

std::vector<double> TimesUs(const System& system, std::span<const Measurement> measurements) {
  const std::vector<Cost> costs = Predictor(system, measurements).Costs(system);
  std::vector<double> times_us(costs.size());
  std::ranges::transform(costs, times_us.begin(), &Cost::time_us);
  return times_us;
}

// No parameter can explain a time that is shorter than the NICs' line rate allows.
int64_t CountFasterThanTheNics(System system, std::span<const Measurement> measurements) {
  for (System::FabricTraits& fabric : system.fabrics) fabric.nic_share = 1;
  const std::vector<Cost> costs = Predictor(system, measurements).Costs(system);
  int64_t count = 0;
  for (size_t index = 0; index < costs.size(); ++index) {
    // A tree of two domains sends half of what a ring does.
    const double least_share = measurements[index].shape.op == Op::kAllReduce ? 0.5 : 1;
    count += measurements[index].time_us < least_share * costs[index].busy_us[kNic];
  }
  return count;
}

void NoteDoubts(const System& base, std::span<const Measurement> measurements,
                Calibration& calibration) {
  const System& system = calibration.system;
  Notes& notes = calibration.notes;
  notes.Add(NoteId::kFasterThanLineRate,
            "Measurements are faster than the NICs' line rate allows; check --nics-per-node, "
            "--nic-gbps and --gpus-per-node.",
            CountFasterThanTheNics(system, measurements));
  const Blindness blindness = BlindnessOf(base, measurements);
  if (blindness.to_link_rate) {
    notes.Add(
        NoteId::kNoMeasurementWithinNode,
        "No measurement stays within one node or NVLink domain, so the fit cannot tell slow GPU "
        "links from a slow network. Add one before you predict another number of nodes.");
  }
  if (blindness.to_scale && system.calibrated.domains > 1) {
    notes.Add(NoteId::kScaleNotCalibrated,
              fmt::format("How trees behave at scale shows from {} nodes or NVLink domains, so it "
                          "stays as on {}.",
                          kDomainsThatShowScale, base.name));
  }
  if (system.link.gb_per_s > kImplausibleLinkGain * base.link.gb_per_s) {
    notes.Add(
        NoteId::kImplausibleLinkRate,
        fmt::format("The GPU links were fitted at {:.1f} times the rate of {}'s; check the base "
                    "system, the op and the units.",
                    system.link.gb_per_s / base.link.gb_per_s, base.name));
  }
}

// So that the system predicts what it was calibrated to, without --nccl-version.
void AdoptNcclVersion(std::span<const Measurement> measurements, System& system) {
  std::set<std::string> versions;
  for (const Measurement& measurement : measurements) {
    if (const auto& version = measurement.shape.machine.nccl_version) versions.insert(*version);
  }
  if (versions.size() == 1) system.nccl.version = *versions.begin();
}

}  // namespace

Calibration Calibrate(const System& base, std::span<const Measurement> measurements) {
  const std::vector<Measurement> sample = Sample(measurements);
  System start = base;
  start.corrections.reset();
  start.network.fitted_nics_per_node = start.network.nics_per_node;
  Calibration calibration = FitWithTheBestChooser(start, sample);
  System& system = calibration.system;
  calibration.before_us = TimesUs(base, measurements);
  calibration.uncorrected_us = TimesUs(system, measurements);
  system.calibrated = WhatWasSeen(base, measurements, calibration.uncorrected_us);
  system.corrections =
      std::make_shared<Corrections>(Thinned(Confirmed(ResidualsOf(system, sample))));
  calibration.after_us = TimesUs(system, measurements);
  AdoptNcclVersion(measurements, system);
  calibration.notes.Add(
      NoteId::kMeasurementsSampled,
      fmt::format("Measurements beyond an even sample of {} count only in the errors.",
                  FormatCount(kMostFitted)),
      std::ssize(measurements) - std::ssize(sample));
  NoteDoubts(base, measurements, calibration);
  return calibration;
}

System FitNearby(System system, std::span<const Measurement> measurements) {
  Problem problem(system, measurements);
  const std::vector<double> exponents =
      LocalFit(problem.unknowns,
               [&](std::span<const double> values) { return problem.ResidualsAt(values); });
  for (size_t index = 0; index < exponents.size(); ++index) {
    problem.free[index].SetRounded(exponents[index]);
  }
  return system;
}

}  // namespace commreplay
