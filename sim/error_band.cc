#include "sim/error_band.h"

#include <array>
#include <cmath>

#include "sim/parameters.h"

namespace commreplay {
namespace {

// Median errors on sites that were left out of the fit: below 64 KiB, up to 64 MiB, and from there.
constexpr std::array kErrorWithinADomain = {0.088, 0.080, 0.037};
constexpr std::array kErrorAcrossDomains = {0.132, 0.223, 0.066};

// The 80th percentile of a normal error's size over its median.
constexpr double kWidthPerMedian = 1.9;

int32_t CountDomains(const System& system, int32_t ranks) {
  return 1 + (ranks - 1) / (system.node.gpus_used * system.node.nodes_per_domain);
}

}  // namespace

ErrorBand ErrorBandOf(const System& /*system*/, const Placement& group, Op /*op*/, double bytes) {
  const auto& errors = group.domains > 1 ? kErrorAcrossDomains : kErrorWithinADomain;
  const double error = errors.at((bytes >= 64 << 10 ? 1 : 0) + (bytes >= 64 << 20 ? 1 : 0));
  const double factor = 1 + kWidthPerMedian * error;
  return {1 / factor, factor};
}

// These shares are judged, not measured. One model prices every system, so some error is always
// shared, and each thing that two runs differ in takes a part of it away.
double SharedErrorShare(const System& a, int32_t a_ranks, const System& b, int32_t b_ranks) {
  constexpr double kOtherMachine = 0.3;
  constexpr double kOtherFabric = 0.5;
  constexpr double kOtherWiring = 0.9;
  constexpr double kOnlyOneUsesTheNetwork = 0.3;
  constexpr double kForEachDoubling = 0.9;

  double share = FingerprintOf(a) == FingerprintOf(b) ? 1 : kOtherMachine;
  share *= std::pow(kForEachDoubling, std::abs(std::log2(static_cast<double>(a_ranks) / b_ranks)));
  if (a.node.gpus_used != b.node.gpus_used) share *= kOtherWiring;
  const bool a_uses_network = CountDomains(a, a_ranks) > 1;
  const bool b_uses_network = CountDomains(b, b_ranks) > 1;
  if (a_uses_network != b_uses_network) return share * kOnlyOneUsesTheNetwork;
  if (!a_uses_network) return share;
  if (a.network.fabric != b.network.fabric) return share * kOtherFabric;
  const bool is_wired_alike = a.network.nic_gbps == b.network.nic_gbps &&
                              a.network.nics_per_node == b.network.nics_per_node &&
                              a.network.oversubscription == b.network.oversubscription;
  return is_wired_alike ? share : share * kOtherWiring;
}

}  // namespace commreplay
