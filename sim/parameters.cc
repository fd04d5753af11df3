#include "sim/parameters.h"

#include <fmt/core.h>

#include <bit>
#include <type_traits>

#include "sim/corrections.h"
#include "sim/nccl/variables.h"
#include "trace/base/hasher.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

using enum Scope;

constexpr Range kNoNumber;
constexpr Range kTime{.least = 0, .most = 1e6, .spread = 0.5};
constexpr Range kUncertainTime{.least = 0, .most = 1e6, .spread = 0.7};
constexpr Range kRate{.least = 1e-3, .most = 1e6, .spread = 0.5};
// Sites differ far less in their GPUs than in their networks.
constexpr Range kLinkRate{.least = 1e-3, .most = 1e6, .spread = 0.15};
constexpr Range kChannelRate{.least = 1e-3, .most = 1e6, .spread = 0.3};
constexpr Range kShare{.least = 1e-3, .most = 1, .spread = 0.1};
constexpr Range kSmallShare{.least = 1e-3, .most = 1, .spread = 0.5};
// Headers take at least a hundredth of any fabric.
constexpr Range kPayloadShare{.least = 1e-3, .most = 0.99, .spread = 0.3};
// Flags take half of what LL sends, and 8 of LL128's 128 bytes.
constexpr Range kLlShare{.least = 1e-3, .most = 0.5, .spread = 0.5};
constexpr Range kLl128Share{.least = 1e-3, .most = 0.9375, .spread = 0.1};
constexpr Range kRatio{.least = 1e-3, .most = 1e3, .spread = 0.4};
// From eight, so that a fit cannot blame it for an ordinary node's slow network.
constexpr Range kGateways{.least = 8, .most = kMaxRanks, .spread = 0.4};
constexpr Range kChannels{.least = 0, .most = kMaxNcclChannels};
constexpr Range kError{.least = 0, .most = 10};

template <typename Enum>
Keyword KeywordOf(Enum& value, std::span<const std::string_view> names) {
  static_assert(std::is_same_v<std::underlying_type_t<Enum>, uint8_t>);
  return {reinterpret_cast<uint8_t*>(&value), names};
}

// clang-format off
ParameterTable NodeTable(System::Node& node) {
  return {"node", "Ranks fill nodes in order. A domain is the GPUs that NVLink, Infinity Fabric or PCIe joins.", {
      {"gpus", &node.gpus, {1, kMaxGpusPerNode}, kFact, "GPUs that a node has."},
      {"gpus_used", &node.gpus_used, {1, kMaxGpusPerNode}, kFact, "Ranks on a node (--gpus-per-node)."},
      {"nodes_per_domain", &node.nodes_per_domain, {1, 1024}, kFact, "Nodes in one domain."},
      {"mesh", &node.mesh, kNoNumber, kFact, "Each pair of GPUs has its own wire, with no switch."},
      {"gpus_per_bridge", &node.gpus_per_bridge, {0, kMaxGpusPerNode}, kFact, "On PCIe: GPUs that share a link to the rest. Else 0."},
      {"gpu", KeywordOf(node.gpu, kGpuGenerationNames), kNoNumber, kFact, "volta, ampere, hopper, blackwell or cdna."},
      {"cpu", KeywordOf(node.cpu, kCpuVendorNames), kNoNumber, kFact, "intel, amd or arm. NCCL's choice goes by both."}}};
}

ParameterTable NcclTable(System::Nccl& nccl) {
  NcclVariables& variables = nccl.variables;
  return {"nccl", "How a call's algorithm, protocol and channels are chosen. \"\" and 0 are not set.", {
      {"chooser", KeywordOf(nccl.chooser, kChooserNames), kNoNumber, kFact, "nccl, or fastest for RCCL, MPI or a tuner plugin."},
      {"version", &nccl.version, kNoNumber, kFact, "For traces that name none (--nccl-version)."},
      {"algo", &variables.algo, kNoNumber, kFact, "NCCL_ALGO (--nccl-env), and so on."},
      {"proto", &variables.proto},
      {"min_nchannels", &variables.min_nchannels, kChannels},
      {"max_nchannels", &variables.max_nchannels, kChannels},
      {"min_ctas", &variables.min_ctas, kChannels},
      {"max_ctas", &variables.max_ctas, kChannels}}};
}

ParameterTable KernelTable(System::Kernel& kernel) {
  return {"kernel", "What an operation costs on the GPU itself. LL, LL128 and Simple are NCCL's protocols.", {
      {"launch_us", &kernel.launch_us, kTime, kMachine, "Paid by every operation."},
      {"ll128_start_us", &kernel.ll128_start_us, kTime, kGpu, "Added by a collective that uses LL128."},
      {"simple_start_us", &kernel.simple_start_us, kTime, kGpu, "Added by one that uses Simple."},
      {"widening_share", &kernel.widening_share, kSmallShare, kLibrary, "Latencies grow by this share as more threads join in."},
      {"copy_ratio", &kernel.copy_ratio, kRatio, kGpu, "A local copy's rate over the link's."},
      {"channel_gb_per_s", &kernel.channel_gb_per_s, kChannelRate, kGpu, "What one channel, a thread block, moves."},
      {"ll_channel_gb_per_s", &kernel.ll_channel_gb_per_s, kRate, kGpu, "The same with LL."}}};
}

ParameterTable LinkTable(System::Link& link) {
  return {"link", "A GPU's link to the others in its domain.", {
      {"gb_per_s", &link.gb_per_s, kLinkRate, kMachine, "Payload in one direction, in 10^9 bytes a second."},
      {"bridge_gb_per_s", &link.bridge_gb_per_s, kRate, kGpu, "The same for the link that GPUs on PCIe share."},
      {"ramp_us", &link.ramp_us, kTime, kGpu, "A Simple transfer of time t adds sqrt(ramp_us * t)."},
      {"ll_hop_us", &link.ll_hop_us, kTime, kGpu, "From one GPU to the next with LL."},
      {"ll128_hop_us", &link.ll128_hop_us, kTime, kGpu, "The same with LL128."},
      {"simple_hop_us", &link.simple_hop_us, kTime, kGpu, "The same with Simple."},
      {"ll_share", &link.ll_share, kLlShare, kGpu, "The share of the rate that LL reaches."},
      {"ll128_share", &link.ll128_share, kLl128Share, kGpu, "The share that LL128 reaches."}}};
}

ParameterTable NvlsTable(System::Nvls& nvls) {
  return {"nvls", "Collectives inside the NVLink switches.", {
      {"available", &nvls.available, kNoNumber, kFact, "Whether the switches can reduce."},
      {"start_us", &nvls.start_us, kTime, kGpu, "Added to the launch."},
      {"start_us_per_gpu", &nvls.start_us_per_gpu, kTime, kLibrary, "And for each member in the domain."},
      {"link_share", &nvls.link_share, kShare, kGpu, "The share of the link's rate they reach."},
      {"ramp_us_per_gpu", &nvls.ramp_us_per_gpu, kTime, kGpu, "As link.ramp_us, for each member."},
      {"tree_link_share", &nvls.tree_link_share, kShare, kScale, "What is left of that share under a tree of domains."}}};
}

ParameterTable PointToPointTable(System::PointToPoint& p2p) {
  return {"p2p", "Sends and receives, and what is made of them: all_to_all, gather, scatter, permute.", {
      {"ll_start_us", &p2p.ll_start_us, kTime, kGpu, "Added to the launch with LL."},
      {"simple_start_us", &p2p.simple_start_us, kTime, kGpu, "Added to the launch with Simple."},
      {"link_share", &p2p.link_share, kShare, kGpu, "The share of the link's rate they reach."},
      {"network_channel_gb_per_s", &p2p.network_channel_gb_per_s, kRate, kLibrary, "What one channel moves to a peer in another domain."}}};
}

ParameterTable TreeTable(System::Tree& tree) {
  return {"tree", "Trees for all_reduce.", {
      {"link_share", &tree.link_share, kShare, kLibrary, "The share of the link's rate they reach."},
      {"nic_share", &tree.nic_share, {1e-3, 1, 0.2}, kScale, "That of the fabric's, past two domains."},
      {"ll128_share", &tree.ll128_share, {1e-3, 1, 0.2}, kLibrary, "What is left of the fabric's share with LL128."},
      {"chunk_share", &tree.chunk_share, kSmallShare, kScale, "The part of a Simple chunk that a GPU holds back."},
      {"nic_chunk_share", &tree.nic_chunk_share, kSmallShare, kScale, "The part of any chunk that a NIC holds back."}}};
}

ParameterTable NetworkTable(System::Network& network) {
  return {"network", "What joins the domains.", {
      {"fabric", KeywordOf(network.fabric, kFabricNames), kNoNumber, kFact, "ib, roce, efa, slingshot or tcp (--fabric)."},
      {"nics_per_node", &network.nics_per_node, {1, kMaxNicsPerNode}, kFact, "(--nics-per-node)"},
      {"nic_gbps", &network.nic_gbps, {kMinNicGbps, kMaxNicGbps}, kFact, "One NIC's line rate in gigabits a second (--nic-gbps)."},
      {"gpu_gb_per_s", &network.gpu_gb_per_s, {0, 1e6}, kFact, "The most that a GPU's PCIe link passes to NICs; 0 for no limit."},
      {"rails", &network.rails, kNoNumber, kFact, "Each of a node's NICs goes to another leaf switch."},
      {"nodes_per_leaf", &network.nodes_per_leaf, {1, kMaxRanks}, kFact, "Nodes under one leaf switch."},
      {"oversubscription", &network.oversubscription, {1, kMaxOversubscription}, kFact, "A leaf's rate down over its rate up (--oversubscription)."},
      {"ramp_us", &network.ramp_us, kUncertainTime, kLibrary, "As link.ramp_us."},
      {"ll_gb_per_s", &network.ll_gb_per_s, kRate, kScale, "The most that the CPU passes to one NIC with LL."},
      {"ll128_share", &network.ll128_share, kLl128Share, kLibrary, "The share of the fabric's rate LL128 reaches."},
      {"slice_us", &network.slice_us, kUncertainTime, kLibrary, "Added to a hop by a full slice of LL or LL128."},
      {"simple_hop_us", &network.simple_hop_us, kTime, kLibrary, "Added to a hop by Simple."},
      {"simple_round_us", &network.simple_round_us, kTime, kLibrary, "Added to a ring's round by Simple."},
      {"gateway_gpus", &network.gateway_gpus, kGateways, kLibrary, "A collective drives the NICs of so many in a domain."}}};
}

ParameterTable FabricTable(Fabric fabric, System::FabricTraits& traits) {
  ParameterTable table{fmt::format("fabric.{}", Name(fabric)), {}, {
      {"hop_us", &traits.hop_us, kTime, kLibrary, "From one domain to another, for a few bytes."},
      {"nic_share", &traits.nic_share, kPayloadShare, kLibrary, "The fabric's rate: payload over line rate."},
      {"p2p_share", &traits.p2p_share, kShare, kLibrary, "The share of that which sends reach."},
      {"message_us", &traits.message_us, kUncertainTime, kLibrary, "For each further message that a rank posts."},
      {"round_us", &traits.round_us, {0, 1e6, 1}, kLibrary, "Between a ring's messages, once they need a handshake."},
      {"ll128", &traits.ll128, kNoNumber, kFact, "Whether NCCL trusts LL128 on the way to the NICs."}}};
  if (fabric == Fabric::kTcp) {
    table.parameters.push_back({"rank_gb_per_s", &traits.rank_gb_per_s, kRate, kLibrary, "What the CPU sends for one rank."});
  }
  return table;
}

ParameterTable CalibratedTable(System::Calibrated& seen) {
  return {"calibrated", "What `calibrate` saw, which narrows the ranges. Errors are medians of |ln(predicted / measured)|.", {
      {"domains", &seen.domains, {0, kMaxRanks}, kFact, "In the largest run; 0 if that is not known."},
      {"gpus_used", &seen.gpus_used, {0, kMaxGpusPerNode}, kFact, "These five are the machine as it was then."},
      {"fabric", KeywordOf(seen.network.fabric, kFabricNames)},
      {"nics_per_node", &seen.network.nics_per_node, {0, kMaxNicsPerNode}},
      {"nic_gbps", &seen.network.nic_gbps, {0, kMaxNicGbps}},
      {"oversubscription", &seen.network.oversubscription, {1, kMaxOversubscription}},
      {"ops", &seen.ops, kNoNumber, kFact, "Those that ran across domains, if any did."},
      {"small_within", &seen.error_within.at(0), kError, kFact, "Below 64 KiB within a domain; 0 if not measured."},
      {"medium_within", &seen.error_within.at(1), kError, kFact, "Up to 64 MiB."},
      {"large_within", &seen.error_within.at(2), kError, kFact, "From 64 MiB."},
      {"small_across", &seen.error_across.at(0), kError, kFact, "The same across domains."},
      {"medium_across", &seen.error_across.at(1), kError},
      {"large_across", &seen.error_across.at(2), kError}}};
}
// clang-format on

void AddCorrections(const Corrections& corrections, Hasher& hasher) {
  for (const auto& [kind, curves] : corrections.curves) {
    hasher.Add(kind.op, kind.ranks_per_domain, kind.algorithm, kind.protocol);
    for (const auto& [ranks, curve] : curves) {
      for (const auto& [bytes, factor] : curve) {
        hasher.Add(ranks, bytes, std::bit_cast<uint64_t>(factor));
      }
    }
  }
}

}  // namespace

std::vector<ParameterTable> ParameterTables(System& system) {
  std::vector<ParameterTable> tables = {
      {.parameters = {{"name", &system.name}, {"description", &system.description}}},
      NodeTable(system.node),
      NcclTable(system.nccl),
      KernelTable(system.kernel),
      LinkTable(system.link),
      NvlsTable(system.nvls),
      PointToPointTable(system.p2p),
      TreeTable(system.tree),
      NetworkTable(system.network)};
  for (size_t index = 0; index < kFabricNames.size(); ++index) {
    tables.push_back(FabricTable(static_cast<Fabric>(index), system.fabrics.at(index)));
  }
  tables.push_back(CalibratedTable(system.calibrated));
  return tables;
}

std::string FingerprintOf(System system) {
  system = WithOverrides(system, {1, Fabric{}, 1, 1, 1});
  system.nccl.variables = {};
  system.calibrated = {};
  Hasher hasher;
  const auto add = [&]<typename Value>(Value value) {
    if constexpr (std::is_same_v<Value, Keyword>) {
      hasher.Add(*value.index);
    } else if constexpr (std::is_same_v<Value, double*>) {
      hasher.Add(std::bit_cast<uint64_t>(*value));
    } else if constexpr (!std::is_same_v<Value, std::string*>) {
      hasher.Add(*value);
    }
  };
  for (const ParameterTable& table : ParameterTables(system)) {
    for (const Parameter& parameter : table.parameters) std::visit(add, parameter.value);
  }
  if (system.corrections) AddCorrections(*system.corrections, hasher);
  return fmt::format("{:08x}", static_cast<uint32_t>(hasher.value()));
}

std::string FullName(const ParameterTable& table, const Parameter& parameter) {
  return fmt::format("{}{}{}", table.name, table.name.empty() ? "" : ".", parameter.key);
}

}  // namespace commreplay
