#include "sim/version1/migrate.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>
#include <numeric>
#include <set>

#include "sim/calibration/calibrate.h"
#include "sim/calibration/residuals.h"
#include "sim/catalog.h"

namespace commreplay {
namespace {

// `calibrate` kept its base's description, which names the GPU.
System NearestBuiltIn(const Version1System& old, const BaseLookup& find_base) {
  if (std::optional<System> named = BuiltInSystemOf(old.wiring.description))
    return *std::move(named);
  return find_base(old.wiring.nvls.available || old.wiring.node.mesh ? "h100-sxm" : "a100-sxm");
}

void TakeWiring(const System& from, System& system) {
  system.name = from.name;
  system.description = from.description;
  system.node = {from.node.gpus,        from.node.gpus_used, from.node.nodes_per_domain,
                 from.node.mesh,
                 /*gpus_per_bridge=*/0, system.node.gpu,     system.node.cpu};
  system.nvls.available = from.nvls.available;
  system.network.fabric = from.network.fabric;
  system.network.nics_per_node = from.network.nics_per_node;
  system.network.fitted_nics_per_node = from.network.nics_per_node;
  system.network.nic_gbps = from.network.nic_gbps;
  system.network.gpu_gb_per_s = 0;  // That model had no such limit.
  system.network.rails = from.network.rails;
  system.network.nodes_per_leaf = from.network.nodes_per_leaf;
  system.network.oversubscription = from.network.oversubscription;
}

// Where the fit starts. A key that both formats have means nearly the same in both.
void TakeLikeValues(const std::map<std::string, double>& model, System& system) {
  for (const ParameterTable& table : ParameterTables(system)) {
    for (const Parameter& parameter : table.parameters) {
      const auto found = model.find(FullName(table, parameter));
      if (found == model.end()) continue;
      *std::get<double*>(parameter.value) =
          std::clamp(found->second, parameter.range.least, parameter.range.most);
    }
  }
  system.fabric().p2p_share = model.at("p2p.nic_share");
  system.fabric().message_us = model.at("p2p.remote_peer_us");
}

// The file does not say what it was calibrated to, so these are what it may have been.
std::set<int32_t> RankCountsOf(const Version1System& old) {
  constexpr int32_t kFewDomains = 8;
  constexpr int32_t kMostRanks = 2048;
  // All built-in systems of that format had this value, and only large trees could move it.
  constexpr double kTreeShareOfSmallRuns = 0.7;
  const int32_t domain = old.wiring.node.gpus_used * old.wiring.node.nodes_per_domain;
  std::set<int32_t> counts;
  for (int32_t ranks = 2; ranks < domain; ranks *= 2) counts.insert(ranks);
  for (int32_t domains = 1; domains <= kFewDomains; ++domains) {
    counts.insert(std::clamp(domains * domain, 2, kMostRanks));
  }
  if (old.model.at("tree.nic_share") == kTreeShareOfSmallRuns) return counts;
  for (int32_t ranks = kFewDomains * domain; ranks <= kMostRanks; ranks *= 2) counts.insert(ranks);
  return counts;
}

// From 8 bytes to 16 GiB.
std::vector<int64_t> SizesBytes(int64_t factor) {
  std::vector<int64_t> sizes_bytes;
  for (int64_t bytes = 8; bytes <= int64_t{16} << 30; bytes *= factor) sizes_bytes.push_back(bytes);
  return sizes_bytes;
}

// The old times at every power of two, and closer together where the present model's distance from
// them changes, as it does at each step in its channels.
std::vector<Measurement> TimesToKeep(const Version1System& old, const System& fitted,
                                     const Shape& shape) {
  constexpr int kHalvings = 8;
  constexpr double kMostChange = 0.03;
  std::vector<int64_t> sizes_bytes = SizesBytes(2);
  for (int halving = 0;; ++halving) {
    std::vector<Measurement> times = Version1Times(old, shape, sizes_bytes);
    if (halving == kHalvings) return times;
    const std::vector<double> errors = Predictor(fitted, times).LogErrors(fitted);
    for (size_t above = 1; above < times.size(); ++above) {
      if (halving > 0 && std::abs(errors[above] - errors[above - 1]) < kMostChange) continue;
      sizes_bytes.push_back(std::midpoint(times[above - 1].bytes, times[above].bytes));
    }
    if (sizes_bytes.size() == times.size()) return times;
    std::ranges::sort(sizes_bytes);
  }
}

// `times_of` gives those of one shape.
std::vector<Measurement> TimesOfAll(const Version1System& old, std::initializer_list<Op> ops,
                                    const auto& times_of) {
  std::vector<Measurement> times;
  for (const int32_t ranks : RankCountsOf(old)) {
    for (const Op op : ops) {
      std::ranges::copy(times_of(Shape{op, ranks}), std::back_inserter(times));
    }
  }
  return times;
}

}  // namespace

System Migrate(const Version1System& old, const BaseLookup& find_base) {
  using enum Op;
  System system = NearestBuiltIn(old, find_base);
  TakeWiring(old.wiring, system);
  TakeLikeValues(old.model, system);
  // The old model took the fastest of all algorithms and protocols.
  system.nccl.chooser = Chooser::kFastest;
  system.fabric().ll128 = true;
  system = FitNearby(
      system, TimesOfAll(old, {kAllReduce, kAllGather, kAllToAll, kSend}, [&](const Shape& shape) {
        return Version1Times(old, shape, SizesBytes(8));
      }));
  const std::vector<Measurement> times =
      TimesOfAll(old,
                 {kAllReduce, kAllGather, kReduceScatter, kBroadcast, kReduce, kAllToAll, kGather,
                  kScatter, kSend},
                 [&](const Shape& shape) { return TimesToKeep(old, system, shape); });
  system.calibrated = {.gpus_used = system.node.gpus_used, .network = NetworkOf(system)};
  system.corrections = std::make_shared<Corrections>(Thinned(ResidualsOf(system, times)));
  return system;
}

}  // namespace commreplay
