#include "bench/fit_systems/joint_fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <tuple>

#include "sim/calibration/free_parameter.h"

namespace commreplay {
namespace {

// Machines with one kind of GPU differ by this share of what kinds of GPU do.
constexpr double kMachineSpreadShare = 0.3;
// Past so many points of one machine, more of them count for less: they repeat its quirks.
constexpr double kPointsThatCountInFull = 40;

// One unknown: the factor on a parameter of a system and of those that start from it.
struct Factor {
  size_t system = 0;
  size_t parameter = 0;
};

// 0 if the system takes its base's value.
double SpreadOf(const StartingSystem& start, const FreeParameter& parameter) {
  const System& system = start.system;
  const double spread = parameter.range.spread;
  if (parameter.name == "link.bridge_gb_per_s") return system.is_pcie() ? spread : 0;
  if (system.base.empty()) return spread;
  if (parameter.name.starts_with("nvls.") && !system.nvls.available) return 0;
  if (parameter.name.starts_with(fmt::format("fabric.{}.", Name(system.network.fabric)))) {
    return start.has_own_fabric ? spread : 0;
  }
  if (system.base == "common") return parameter.scope <= Scope::kGpu ? spread : 0;
  return parameter.scope == Scope::kMachine ? kMachineSpreadShare * spread : 0;
}

// A system under the fit, with its rows. It keeps its last errors, since most unknowns leave it be.
struct Member {
  Member(const System& start, std::span<const Measurement> measurements)
      : system(start), parameters(FreeParametersOf(system)), predictor(system, measurements) {}

  System system;
  std::vector<FreeParameter> parameters;
  Predictor predictor;
  std::vector<double> exponents;  // By parameter.
  std::vector<double> errors;
};

class JointFit {
 public:
  JointFit(std::span<const StartingSystem> starts, std::span<const SweepRow> rows) {
    const auto machine_of = [](const SweepRow& row) {
      return std::tuple(row.site, row.system, row.measurement.shape.machine.fabric);
    };
    std::map<decltype(machine_of(rows.front())), double> points;
    for (const SweepRow& row : rows) ++points[machine_of(row)];
    for (size_t index = 0; index < starts.size(); ++index) {
      std::vector<Measurement> own;
      for (const SweepRow& row : rows) {
        if (row.system != index) continue;
        own.push_back(row.measurement);
        weights_.push_back(
            std::sqrt(std::min(1.0, kPointsThatCountInFull / points.at(machine_of(row)))));
      }
      AddFactors(starts[index], members_.emplace_back(starts[index].system, own));
    }
  }

  std::vector<System> Run() && {
    const std::vector<double> values = LocalFit(
        unknowns_, [&](std::span<const double> trial) { return ResidualsAt(trial); }, weights_);
    const std::vector<std::vector<double>> exponents = ExponentsAt(values);
    std::vector<System> systems;
    for (size_t index = 0; index < members_.size(); ++index) {
      const Member& member = members_[index];
      for (size_t at = 0; at < member.parameters.size(); ++at) {
        member.parameters[at].SetRounded(exponents[index][at]);
      }
      systems.push_back(member.system);
    }
    return systems;
  }

 private:
  void AddFactors(const StartingSystem& start, const Member& member) {
    for (size_t at = 0; at < member.parameters.size(); ++at) {
      Unknown unknown = member.parameters[at].AsUnknown();
      unknown.spread = SpreadOf(start, member.parameters[at]);
      if (unknown.spread == 0) continue;
      unknowns_.push_back(unknown);
      factors_.push_back({members_.size() - 1, at});
    }
  }

  // By system and parameter.
  [[nodiscard]] std::vector<std::vector<double>> ExponentsAt(std::span<const double> values) const {
    std::vector<std::vector<double>> exponents;
    size_t next = 0;
    for (size_t index = 0; index < members_.size(); ++index) {
      const Member& member = members_[index];
      const auto base = std::ranges::find(members_, member.system.base,
                                          [](const Member& one) { return one.system.name; });
      std::vector<double> own = base == members_.end()
                                    ? std::vector<double>(member.parameters.size())
                                    : exponents[base - members_.begin()];
      for (; next < factors_.size() && factors_[next].system == index; ++next) {
        own[factors_[next].parameter] += values[next];
      }
      exponents.push_back(std::move(own));
    }
    return exponents;
  }

  std::vector<double> ResidualsAt(std::span<const double> values) {
    std::vector<std::vector<double>> exponents = ExponentsAt(values);
    std::vector<double> residuals;
    for (size_t index = 0; index < members_.size(); ++index) {
      Member& member = members_[index];
      if (member.exponents != exponents[index]) {
        member.exponents = std::move(exponents[index]);
        for (size_t at = 0; at < member.parameters.size(); ++at) {
          const FreeParameter& parameter = member.parameters[at];
          parameter.Set(member.exponents[at]);
          *parameter.value = std::min(*parameter.value, parameter.range.most);
        }
        member.errors = member.predictor.LogErrors(member.system);
      }
      residuals.insert(residuals.end(), member.errors.begin(), member.errors.end());
    }
    return residuals;
  }

  std::deque<Member> members_;  // They stay where they are.
  std::vector<Unknown> unknowns_;
  std::vector<Factor> factors_;  // One for each unknown, in the order of their systems.
  std::vector<double> weights_;
};

}  // namespace

std::vector<System> FitJointly(std::span<const StartingSystem> starts,
                               std::span<const SweepRow> rows) {
  return JointFit(starts, rows).Run();
}

}  // namespace commreplay
