#include "sim/error_band.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sim/cost.h"
#include "sim/parameters.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// By ErrorCase, on sites that were left out of the fit. bench/fit_systems writes it.
constexpr std::array<ErrorBand, ErrorCase::kCount> kLeftOutBands = {{
#include "sim/systems/errors.inc"
}};

// Those sites reach about so far. The other figures here are judged, not measured.
constexpr int32_t kMeasuredDomains = 16;
constexpr double kWideningPerDoubling = 0.05;
constexpr double kWideningIfOversubscribed = 1.25;

// Calibration leaves at least this share of a band: among its own runs, for an op that it did not
// see, and more for each doubling of the domains beyond it.
constexpr double kLeftNearby = 0.3;
constexpr double kLeftForOtherOps = 0.75;
constexpr double kLeftPerDoubling = 0.08;

// The 80th percentile of a normal error's size, over its median.
constexpr double kReachPerMedian = 1.9;

double DoublingsBeyond(int32_t reach, int32_t domains) {
  return domains > reach ? std::log2(static_cast<double>(domains) / reach) : 0;
}

bool HasSeen(const System::Calibrated& seen, Op op) {
  // These two are one ring.
  const auto alike = [](Op one) { return one == Op::kReduceScatter ? Op::kAllGather : one; };
  return std::ranges::any_of(Split(seen.ops, ','), [&](std::string_view name) {
    const std::optional<Op> one = ParseOp(name);
    return one && alike(*one) == alike(op);
  });
}

// 0 if calibration did not see this kind of case.
double CalibratedError(const System& system, int32_t domains, size_t size_band) {
  const System::Calibrated& seen = system.calibrated;
  if (domains == 1) return seen.error_within.at(size_band);
  return seen.network == NetworkOf(system) ? seen.error_across.at(size_band) : 0;
}

int32_t DomainsOfJob(const System& system, int32_t ranks) {
  return 1 + (ranks - 1) / (system.node.gpus_used * system.node.nodes_per_domain);
}

}  // namespace

size_t SizeBandOf(double bytes) {
  return (bytes >= 64 << 10 ? 1 : 0) + (bytes >= 64 << 20 ? 1 : 0);
}

ErrorCase ErrorCaseOf(const System& system, int32_t domains, Op op, double bytes) {
  ErrorCase found{.place = system.is_pcie() ? 1U : 0U,
                  .op_kind = IsExchange(op) ? 2U : 1U,
                  .size_band = SizeBandOf(bytes)};
  if (domains > 1)
    found.place = ErrorCase::kPlacesWithin + static_cast<size_t>(system.network.fabric);
  if (op == Op::kAllReduce || op == Op::kBarrier) found.op_kind = 0;
  return found;
}

ErrorBand ErrorBandOf(const System& system, const Placement& group, Op op, double bytes) {
  const ErrorCase error_case = ErrorCaseOf(system, group.domains, op, bytes);
  ErrorBand band = kLeftOutBands.at(error_case.index());
  // Across nodes, GPUs on PCIe still differ as much as they do within one.
  if (system.is_pcie() && group.most_in_a_domain > 1) {
    const ErrorBand within = kLeftOutBands.at(ErrorCaseOf(system, 1, op, bytes).index());
    band = {std::min(band.low, within.low), std::max(band.high, within.high)};
  }
  const double own_error = CalibratedError(system, group.domains, error_case.size_band);
  const int32_t seen_domains = std::max(1, system.calibrated.domains);
  double width = 1 + kWideningPerDoubling *
                         DoublingsBeyond(std::max(kMeasuredDomains, seen_domains), group.domains);
  if (group.footprint.busiest[kUplink] > 0) width *= kWideningIfOversubscribed;
  if (own_error > 0) {
    const double left = (HasSeen(system.calibrated, op) ? kLeftNearby : kLeftForOtherOps) +
                        kLeftPerDoubling * DoublingsBeyond(seen_domains, group.domains);
    const double own_share = 2 * kReachPerMedian * own_error / std::log(band.high / band.low);
    width *= std::max(own_share, std::min(1.0, left));
  }
  return width == 1 ? band : ErrorBand{std::pow(band.low, width), std::pow(band.high, width)};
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
  const bool a_uses_network = DomainsOfJob(a, a_ranks) > 1;
  const bool b_uses_network = DomainsOfJob(b, b_ranks) > 1;
  if (a_uses_network != b_uses_network) return share * kOnlyOneUsesTheNetwork;
  if (!a_uses_network) return share;
  if (a.network.fabric != b.network.fabric) return share * kOtherFabric;
  const bool is_wired_alike = a.network.nic_gbps == b.network.nic_gbps &&
                              a.network.nics_per_node == b.network.nics_per_node &&
                              a.network.oversubscription == b.network.oversubscription;
  return is_wired_alike ? share : share * kOtherWiring;
}

}  // namespace commreplay
