#include "sim/version1/migrate.h"

#include <algorithm>
#include <set>

#include "sim/calibration/calibrate.h"
#include "sim/calibration/robust_fit.h"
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

std::vector<Measurement> TimesOf(const Version1System& old) {
  constexpr int32_t kMostRanks = 2048;
  // All built-in systems of that format had this value, and only large trees could move it.
  constexpr double kTreeShareOfSmallRuns = 0.7;
  const int32_t domain = old.wiring.node.gpus_used * old.wiring.node.nodes_per_domain;
  std::set<int32_t> rank_counts = {2};
  for (const int32_t domains : {1, 2, 4, 8, 32, 256}) {
    if (domains > 8 && old.model.at("tree.nic_share") == kTreeShareOfSmallRuns) break;
    rank_counts.insert(std::clamp(domains * domain, 2, kMostRanks));
  }
  std::vector<Measurement> times;
  for (const Op op : {Op::kAllReduce, Op::kAllGather, Op::kAllToAll, Op::kSend}) {
    for (const int32_t ranks : rank_counts) {
      for (int64_t bytes = 1 << 11; bytes <= int64_t{4} << 30; bytes *= 8) {
        const Shape shape{op, ranks};
        times.push_back(
            {shape, bytes,
             std::max(kLeastTimeUs, Version1TimeUs(old, shape, static_cast<double>(bytes)))});
      }
    }
  }
  return times;
}

}  // namespace

System Migrate(const Version1System& old, const BaseLookup& find_base) {
  System system = NearestBuiltIn(old, find_base);
  TakeWiring(old.wiring, system);
  TakeLikeValues(old.model, system);
  const std::vector<Measurement> times = TimesOf(old);
  // That model took the fastest algorithm, but a calibration bent it towards NCCL's own choice.
  System fastest = system;
  fastest.nccl.chooser = Chooser::kFastest;
  fastest.fabric().ll128 = true;
  return std::ranges::min(
      FitNearby(system, times), FitNearby(fastest, times), {},
      [&](const System& fitted) { return LossOf(Predictor(fitted, times).LogErrors(fitted)); });
}

}  // namespace commreplay
