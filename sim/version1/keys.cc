#include <algorithm>
#include <array>
#include <string_view>

#include "sim/version1/system.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

constexpr Range kTime{0, 1e6};
constexpr Range kRate{1e-3, 1e6};
constexpr Range kShare{1e-3, 1};
constexpr Range kRatio{1e-3, 1e3};
constexpr Range kCount{1, kMaxMessageBytes};

struct Key {
  std::string_view name;
  Range range;
};

// clang-format off
constexpr auto kModelKeys = std::to_array<Key>({
    {"kernel.launch_us", kTime}, {"kernel.ll128_start_us", kTime}, {"kernel.simple_start_us", kTime},
    {"kernel.widening_share", kShare}, {"kernel.widening_bytes", kCount}, {"kernel.copy_ratio", kRatio},
    {"link.gb_per_s", kRate}, {"link.ramp_us", kTime}, {"link.ll_hop_us", kTime},
    {"link.ll128_hop_us", kTime}, {"link.simple_hop_us", kTime}, {"link.ll_share", kShare},
    {"link.ll128_share", kShare}, {"link.ring_share", kShare}, {"link.overlap_exponent", {1, 8}},
    {"nvls.start_us", kTime}, {"nvls.link_share", kShare}, {"nvls.ramp_us_per_gpu", kTime},
    {"nvls.tree_link_share", kShare},
    {"p2p.ll_start_us", kTime}, {"p2p.simple_start_us", kTime}, {"p2p.link_share", kShare},
    {"p2p.channels", {1, 1024}}, {"p2p.channel_gb_per_s", kRate}, {"p2p.channel_bytes", kCount},
    {"p2p.spanning_gb_per_s", kRate}, {"p2p.nic_share", kShare}, {"p2p.peer_nic_share", kShare},
    {"p2p.remote_peer_us", kTime},
    {"tree.link_share", kShare}, {"tree.nic_share", kShare}, {"tree.fill_ratio", kRatio},
    {"tree.pat_nic_share", kShare},
    {"network.ramp_us", kTime}, {"network.ll_share", kShare}, {"network.ll128_share", kShare},
    {"network.ll_slice_us", kTime}, {"network.ll_slice_bytes", kCount},
    {"network.ll128_hop_ratio", kRatio}, {"network.simple_hop_ratio", kRatio},
    {"network.ll128_step_us", kTime}, {"network.simple_step_us", kTime}, {"network.ring_share", kShare},
    {"network.overlap_exponent", {1, 8}}, {"network.gateway_gpus", {8, kMaxRanks}},
    {"fabric.ib.hop_us", kTime}, {"fabric.ib.nic_share", kShare},
    {"fabric.roce.hop_us", kTime}, {"fabric.roce.nic_share", kShare},
    {"fabric.efa.hop_us", kTime}, {"fabric.efa.nic_share", kShare},
    {"fabric.slingshot.hop_us", kTime}, {"fabric.slingshot.nic_share", kShare},
});

constexpr auto kWiringKeys = std::to_array<std::string_view>({
    "name", "description", "node.gpus", "node.gpus_used", "node.nodes_per_domain", "node.mesh",
    "nvls.available", "network.fabric", "network.nics_per_node", "network.nic_gbps", "network.rails",
    "network.nodes_per_leaf", "network.oversubscription",
});
// clang-format on

}  // namespace

std::vector<ParameterTable> ParameterTables(Version1System& system) {
  constexpr size_t kFabrics = 4;
  std::vector<ParameterTable> tables = ParameterTables(system.wiring);
  for (ParameterTable& table : tables) {
    std::erase_if(table.parameters, [&](const Parameter& parameter) {
      return std::ranges::count(kWiringKeys, FullName(table, parameter)) == 0;
    });
    for (Parameter& parameter : table.parameters) {
      auto* fabric = std::get_if<Keyword>(&parameter.value);
      if (fabric != nullptr) fabric->names = fabric->names.first(kFabrics);
    }
  }
  ParameterTable& model = tables.emplace_back();
  for (const auto& [name, range] : kModelKeys) {
    model.parameters.push_back({name, &system.model[std::string(name)], range});
  }
  return tables;
}

}  // namespace commreplay
