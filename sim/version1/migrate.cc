#include "sim/version1/migrate.h"

#include <algorithm>
#include <iterator>
#include <memory>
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

// The file does not say what it was calibrated to, so these are all that it may have been.
std::set<int32_t> RankCountsOf(const Version1System& old) {
  constexpr int32_t kMostRanks = 2048;
  // All built-in systems of that format had this value, and only large trees could move it.
  constexpr double kTreeShareOfSmallRuns = 0.7;
  const int32_t most_domains =
      old.model.at("tree.nic_share") == kTreeShareOfSmallRuns ? 8 : kMostRanks;
  const int32_t domain = old.wiring.node.gpus_used * old.wiring.node.nodes_per_domain;
  std::set<int32_t> counts = {std::max(domain, 2), 2 * domain, 3 * domain};
  for (int32_t ranks = 2; ranks < domain; ranks *= 2) counts.insert(ranks);
  for (int32_t domains = 4; domains <= most_domains && domains * domain <= kMostRanks;
       domains *= 2) {
    counts.insert(domains * domain);
  }
  return counts;
}

// From 8 bytes to 16 GiB.
std::vector<Measurement> TimesOf(const Version1System& old, std::initializer_list<Op> ops,
                                 int64_t size_factor) {
  std::vector<int64_t> sizes_bytes;
  for (int64_t bytes = 8; bytes <= int64_t{16} << 30; bytes *= size_factor)
    sizes_bytes.push_back(bytes);
  std::vector<Measurement> times;
  for (const int32_t ranks : RankCountsOf(old)) {
    for (const Op op : ops) {
      std::ranges::copy(Version1Times(old, {op, ranks}, sizes_bytes), std::back_inserter(times));
    }
  }
  return times;
}

}  // namespace

System Migrate(const Version1System& old, const BaseLookup& find_base) {
  System system = NearestBuiltIn(old, find_base);
  TakeWiring(old.wiring, system);
  TakeLikeValues(old.model, system);
  // As that model did.
  system.nccl.chooser = Chooser::kFastest;
  system.fabric().ll128 = true;
  using enum Op;
  system = FitNearby(system,
                     TimesOf(old, {kAllReduce, kAllGather, kAllToAll, kSend}, /*size_factor=*/8));
  const std::vector<Measurement> times =
      TimesOf(old,
              {kAllReduce, kAllGather, kReduceScatter, kBroadcast, kReduce, kAllToAll, kGather,
               kScatter, kSend},
              /*size_factor=*/2);
  system.calibrated = {.domains = CountDomains(system, times.back().shape),
                       .gpus_used = system.node.gpus_used,
                       .network = NetworkOf(system)};
  system.corrections = std::make_shared<Corrections>(ResidualsOf(system, times));
  return system;
}

}  // namespace commreplay
