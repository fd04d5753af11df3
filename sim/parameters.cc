#include "sim/parameters.h"

#include <fmt/core.h>

#include <bit>
#include <type_traits>

#include "trace/base/hasher.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

constexpr Range kNotANumber;
constexpr Range kTime{.least = 0, .most = 1e6, .spread = 0.5};
constexpr Range kRate{.least = 1e-3, .most = 1e6, .spread = 0.5};
// Sites differ far less in their GPUs' links than in their networks.
constexpr Range kLinkRate{.least = 1e-3, .most = 1e6, .spread = 0.15};
constexpr Range kShare{.least = 1e-3, .most = 1, .spread = 0.1};
// Headers take at least a hundredth of any fabric.
constexpr Range kPayloadShare{.least = 1e-3, .most = 0.99, .spread = 0.3};
constexpr Range kSmallShare{.least = 1e-3, .most = 1, .spread = 0.5};
// Half of what LL sends is flags.
constexpr Range kLlShare{.least = 1e-3, .most = 0.5, .spread = 0.5};
constexpr Range kRatio{.least = 1e-3, .most = 1e3, .spread = 0.4};
constexpr Range kHopRatio{.least = 1, .most = 1e3, .spread = 0.4};
// From eight, so that a fit cannot blame it for an ordinary node's slow network.
constexpr Range kGateways{.least = 8, .most = kMaxRanks, .spread = 0.4};
constexpr Range kExponent{.least = 1, .most = 8, .spread = 0.2};
constexpr Range kBytes{.least = 1, .most = kMaxMessageBytes, .spread = 0.3};

ParameterTable NodeTable(System::Node& node) {
  return {
      "node",
      "Ranks fill nodes in order. A domain is the GPUs that NVLink or Infinity Fabric joins.",
      {{"gpus", &node.gpus, {1, kMaxGpusPerNode}, "GPUs that a node has."},
       {"gpus_used", &node.gpus_used, {1, kMaxGpusPerNode}, "Ranks on a node (--gpus-per-node)."},
       {"nodes_per_domain", &node.nodes_per_domain, {1, 1024}, "Nodes in one domain."},
       {"mesh", &node.mesh, kNotANumber, "Each pair of GPUs has its own wire, with no switch."}}};
}

ParameterTable KernelTable(System::Kernel& kernel) {
  return {
      "kernel",
      "What an operation costs on the GPU itself. LL, LL128 and Simple are NCCL's protocols.",
      {{"launch_us", &kernel.launch_us, kTime, "Paid by every operation."},
       {"ll128_start_us", &kernel.ll128_start_us, kTime, "Added by a collective that uses LL128."},
       {"simple_start_us", &kernel.simple_start_us, kTime, "Added by one that uses Simple."},
       {"widening_share", &kernel.widening_share, kSmallShare,
        "Latencies grow by this share as more threads join in."},
       {"widening_bytes", &kernel.widening_bytes, kBytes, "The size that shows half that growth."},
       {"copy_ratio", &kernel.copy_ratio, kRatio, "A local copy's rate over the link's."}}};
}

ParameterTable LinkTable(System::Link& link) {
  return {
      "link",
      "A GPU's link to the others in its domain.",
      {{"gb_per_s", &link.gb_per_s, kLinkRate, "Payload in one direction, in 10^9 bytes a second."},
       {"ramp_us", &link.ramp_us, kTime, "A Simple transfer of time t adds sqrt(ramp_us * t)."},
       {"ll_hop_us", &link.ll_hop_us, kTime, "From one GPU to the next with LL."},
       {"ll128_hop_us", &link.ll128_hop_us, kTime, "The same with LL128."},
       {"simple_hop_us", &link.simple_hop_us, kTime, "The same with Simple."},
       {"ll_share", &link.ll_share, kLlShare, "The share of the rate that LL reaches."},
       {"ll128_share", &link.ll128_share, kShare, "The share that LL128 reaches."},
       {"ring_share", &link.ring_share, kShare, "What is left of those, and of Simple, in a ring."},
       {"overlap_exponent", &link.overlap_exponent, kExponent,
        "1: a ring's hops add to its transfer. More: they hide."}}};
}

ParameterTable NvlsTable(System::Nvls& nvls) {
  return {"nvls",
          "all_reduce inside the NVLink switches.",
          {{"available", &nvls.available, kNotANumber, "Whether the switches can reduce."},
           {"start_us", &nvls.start_us, kTime, "Added to the launch."},
           {"link_share", &nvls.link_share, kShare, "The share of the link's rate it reaches."},
           {"ramp_us_per_gpu", &nvls.ramp_us_per_gpu, kTime, "As link.ramp_us, for each member."},
           {"tree_link_share", &nvls.tree_link_share, kShare,
            "What is left of that share under a tree of domains."}}};
}

ParameterTable PointToPointTable(System::PointToPoint& p2p) {
  return {
      "p2p",
      "Sends and receives, and what is made of them: all_to_all, gather, scatter, permute.",
      {{"ll_start_us", &p2p.ll_start_us, kTime, "Added to the launch with LL."},
       {"simple_start_us", &p2p.simple_start_us, kTime, "Added to the launch with Simple."},
       {"link_share", &p2p.link_share, kShare, "The share of the link's rate they reach."},
       {"channels", &p2p.channels, {1, 1024}, "Divided among a group's members."},
       {"channel_gb_per_s", &p2p.channel_gb_per_s, kRate, "What one channel moves."},
       {"channel_bytes", &p2p.channel_bytes, kBytes, "Past this much on each, a peer gets more."},
       {"spanning_gb_per_s", &p2p.spanning_gb_per_s, kRate,
        "To a peer in the domain, if the group leaves it."},
       {"nic_share", &p2p.nic_share, kShare, "The share of the fabric's rate they reach."},
       {"peer_nic_share", &p2p.peer_nic_share, kSmallShare, "The share that one peer gets."},
       {"remote_peer_us", &p2p.remote_peer_us, kTime,
        "For each further peer outside the domain."}}};
}

ParameterTable TreeTable(System::Tree& tree) {
  return {"tree",
          "Trees of domains for all_reduce, and PAT for all_gather and reduce_scatter.",
          {{"link_share", &tree.link_share, kShare, "The share of the link's rate a tree reaches."},
           {"nic_share", &tree.nic_share, kShare, "That of the fabric's, past two domains."},
           {"fill_ratio", &tree.fill_ratio, kRatio,
            "Filling it adds this * sqrt(hops' time * transfer's)."},
           {"pat_nic_share", &tree.pat_nic_share, kShare, "The share of the fabric's for PAT."}}};
}

ParameterTable NetworkTable(System::Network& network) {
  return {
      "network",
      "What joins the domains.",
      {{"fabric", &network.fabric, kNotANumber, "ib, roce, efa or slingshot (--fabric)."},
       {"nics_per_node", &network.nics_per_node, {1, kMaxNicsPerNode}, "(--nics-per-node)"},
       {"nic_gbps",
        &network.nic_gbps,
        {kMinNicGbps, kMaxNicGbps},
        "One NIC's line rate in gigabits a second (--nic-gbps)."},
       {"rails", &network.rails, kNotANumber, "Each of a node's NICs goes to another leaf switch."},
       {"nodes_per_leaf", &network.nodes_per_leaf, {1, kMaxRanks}, "Nodes under one leaf switch."},
       {"oversubscription",
        &network.oversubscription,
        {1, kMaxOversubscription},
        "A leaf's rate down over its rate up (--oversubscription)."},
       {"ramp_us", &network.ramp_us, kTime, "As link.ramp_us."},
       {"ll_share", &network.ll_share, kLlShare, "The share of the fabric's rate LL reaches."},
       {"ll128_share", &network.ll128_share, kShare, "The share that LL128 reaches."},
       {"ll_slice_us", &network.ll_slice_us, kTime,
        "Added to an LL hop that passes on a full slice."},
       {"ll_slice_bytes", &network.ll_slice_bytes, kBytes, "The size of that slice."},
       {"ll128_hop_ratio", &network.ll128_hop_ratio, kHopRatio, "An LL128 hop over an LL hop."},
       {"simple_hop_ratio", &network.simple_hop_ratio, kHopRatio, "A Simple hop over an LL hop."},
       {"ll128_step_us", &network.ll128_least_hop_us, kTime,
        "The least that any hop of a ring takes with LL128."},
       {"simple_step_us", &network.simple_least_hop_us, kTime, "The same with Simple."},
       {"ring_share", &network.ring_share, kShare,
        "What a ring reaches with several GPUs in a domain."},
       {"overlap_exponent", &network.overlap_exponent, kExponent, "As link.overlap_exponent."},
       {"gateway_gpus", &network.gateway_gpus, kGateways,
        "A collective drives the NICs of so many in a domain."}}};
}

ParameterTable FabricTable(std::string_view name, System::FabricTraits& fabric) {
  return {fmt::format("fabric.{}", name),
          {},
          {{"hop_us", &fabric.hop_us, kTime, "From one domain to another with LL."},
           {"nic_share", &fabric.nic_share, kPayloadShare,
            "The fabric's rate: payload over line rate."}}};
}

}  // namespace

std::vector<ParameterTable> ParameterTables(System& system) {
  std::vector<ParameterTable> tables = {
      {.parameters = {{"name", &system.name}, {"description", &system.description}}},
      NodeTable(system.node),
      KernelTable(system.kernel),
      LinkTable(system.link),
      NvlsTable(system.nvls),
      PointToPointTable(system.p2p),
      TreeTable(system.tree),
      NetworkTable(system.network)};
  for (size_t index = 0; index < kFabricNames.size(); ++index) {
    tables.push_back(FabricTable(kFabricNames.at(index), system.fabrics.at(index)));
  }
  return tables;
}

std::string FingerprintOf(System system) {
  system = WithOverrides(system, {1, Fabric{}, 1, 1, 1});
  Hasher hasher;
  const auto add = [&]<typename Value>(const Value* value) {
    if constexpr (std::is_same_v<Value, double>) {
      hasher.Add(std::bit_cast<uint64_t>(*value));
    } else if constexpr (!std::is_same_v<Value, std::string>) {
      hasher.Add(*value);
    }
  };
  for (const ParameterTable& table : ParameterTables(system)) {
    for (const Parameter& parameter : table.parameters) std::visit(add, parameter.value);
  }
  return fmt::format("{:08x}", static_cast<uint32_t>(hasher.value()));
}

std::string FullName(const ParameterTable& table, const Parameter& parameter) {
  return fmt::format("{}{}{}", table.name, table.name.empty() ? "" : ".", parameter.key);
}

}  // namespace commreplay
