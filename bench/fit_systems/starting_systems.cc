#include "bench/fit_systems/starting_systems.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "sim/system_file.h"

namespace commreplay {
namespace {

// Round figures for a node of eight H100s, towards which the fit pulls every parameter.
System Common() {
  const auto fabric = [](double hop_us, double nic_share, double message_us, bool ll128) {
    return System::FabricTraits{hop_us, nic_share, /*p2p_share=*/0.95, message_us, /*round_us=*/6,
                                0,      ll128};
  };
  System common{
      .name = "common",
      .description = "What the built-in systems have in common",
      .node = {.gpus = 8, .gpus_used = 8},
      .kernel = {.launch_us = 5,
                 .ll128_start_us = 6,
                 .simple_start_us = 8,
                 .widening_share = 0.2,
                 .copy_ratio = 4,
                 .channel_gb_per_s = 21,
                 .ll_channel_gb_per_s = 6},
      .link = {.gb_per_s = 370,
               .bridge_gb_per_s = 25,
               .ramp_us = 4,
               .ll_hop_us = 0.8,
               .ll128_hop_us = 1.9,
               .simple_hop_us = 5,
               .ll_share = 0.4,
               .ll128_share = 0.85},
      .nvls = {.start_us = 15,
               .start_us_per_gpu = 0.5,
               .link_share = 0.85,
               .ramp_us_per_gpu = 2,
               .tree_link_share = 0.95},
      .p2p = {.ll_start_us = 2.5,
              .simple_start_us = 5,
              .link_share = 0.96,
              .network_channel_gb_per_s = 15},
      .tree = {.link_share = 0.92,
               .nic_share = 0.75,
               .ll128_share = 0.8,
               .chunk_share = 0.5,
               .nic_chunk_share = 0.8},
      .network = {.nics_per_node = 8,
                  .nic_gbps = 400,
                  .gpu_gb_per_s = 55,
                  .rails = true,
                  .nodes_per_leaf = 32,
                  .ramp_us = 2,
                  .ll_gb_per_s = 5,
                  .ll128_share = 0.88,
                  .slice_us = 3,
                  .simple_hop_us = 10,
                  .simple_round_us = 14,
                  .gateway_gpus = 10},
      // Slingshot's NICs and sockets are reached through the CPU, where NCCL does not trust LL128.
      .fabrics = {fabric(6, 0.96, 3, true), fabric(9, 0.95, 3, true), fabric(20, 0.92, 5, true),
                  fabric(5, 0.92, 4, false), fabric(25, 0.9, 15, false)}};
  common.fabrics.at(static_cast<size_t>(Fabric::kTcp)).rank_gb_per_s = 2;
  return common;
}

struct Entry {
  std::string_view name;
  std::string_view base;
  std::string_view description;
  std::string_view changes;
  bool has_own_fabric = false;
};

// The rates are about 80% of the links' specified rates in one direction, and 85% of PCIe's.
constexpr auto kEntries = std::to_array<Entry>({
    {"v100-sxm", "common", "8 NVIDIA V100 in an NVLink cube mesh", R"(
      node = {mesh = true, gpu = "volta"}
      link.gb_per_s = 130
      network = {nics_per_node = 4, nic_gbps = 100, gpu_gb_per_s = 14})"},
    {"a100-sxm", "common", "8 NVIDIA A100 on NVSwitch", R"(
      node = {gpu = "ampere", cpu = "amd"}
      link.gb_per_s = 240
      network = {nic_gbps = 200, gpu_gb_per_s = 27})"},
    {"a100-hgx4", "a100-sxm", "4 NVIDIA A100 in an NVLink mesh", R"(
      node = {gpus = 4, mesh = true}
      network = {fabric = "slingshot", nics_per_node = 2, rails = false})",
     true},
    {"h100-sxm", "common", "8 NVIDIA H100 on NVSwitch", "nvls.available = true"},
    {"h200-sxm", "h100-sxm", "8 NVIDIA H200 on NVSwitch", ""},
    {"h100-hgx4", "h100-sxm", "4 NVIDIA H100 in an NVLink mesh", R"(
      node = {gpus = 4, mesh = true, cpu = "amd"}
      nvls.available = false
      network = {nics_per_node = 4, nic_gbps = 200})"},
    {"gh200", "h100-sxm", "4 NVIDIA GH200 in an NVLink mesh", R"(
      node = {gpus = 4, mesh = true, cpu = "arm"}
      nvls.available = false
      network = {fabric = "slingshot", nics_per_node = 4, nic_gbps = 200, rails = false})"},
    {"b200", "common", "8 NVIDIA B200 on NVSwitch", R"(
      node.gpu = "blackwell"
      nvls.available = true
      link.gb_per_s = 720)"},
    {"b300", "b200", "8 NVIDIA B300 on NVSwitch", "network = {nic_gbps = 800, gpu_gb_per_s = 110}"},
    {"gb200-nvl72", "b200", "18 nodes of 4 NVIDIA GB200 on NVSwitch", R"(
      node = {gpus = 4, nodes_per_domain = 18, cpu = "arm"}
      network = {nics_per_node = 4, gpu_gb_per_s = 110, nodes_per_leaf = 18})"},
    {"gb300-nvl72", "gb200-nvl72", "18 nodes of 4 NVIDIA GB300 on NVSwitch",
     "network.nic_gbps = 800"},
    {"mi300x", "common", "8 AMD MI300X in an Infinity Fabric mesh", R"(
      node = {mesh = true, gpu = "cdna", cpu = "amd"}
      nccl.chooser = "fastest"
      link.gb_per_s = 358
      network.fabric = "roce")"},
    {"mi355x", "mi300x", "8 AMD MI355X in an Infinity Fabric mesh", "link.gb_per_s = 430"},
    {"l40s-pcie", "common", "8 NVIDIA L40S on PCIe 4, in pairs", R"(
      node = {gpus_per_bridge = 2, gpu = "ampere", cpu = "amd"}
      kernel.copy_ratio = 20
      link = {gb_per_s = 21, bridge_gb_per_s = 10}
      network = {fabric = "roce", nics_per_node = 2, nic_gbps = 200, gpu_gb_per_s = 27, rails = false})"},
    {"rtxpro6000-pcie", "common", "8 NVIDIA RTX PRO 6000 on PCIe 5, in pairs", R"(
      node = {gpus_per_bridge = 2, gpu = "blackwell", cpu = "amd"}
      kernel.copy_ratio = 20
      link.gb_per_s = 38
      network = {fabric = "roce", nics_per_node = 2, rails = false})"},
});

}  // namespace

std::vector<StartingSystem> StartingSystems() {
  std::vector<StartingSystem> systems = {{Common()}};
  const BaseLookup find_base = [&](std::string_view name) {
    return std::ranges::find(systems, name, [](const auto& one) { return one.system.name; })
        ->system;
  };
  for (const Entry& entry : kEntries) {
    Notes none;
    System system = ParseSystem(fmt::format("base = \"{}\"\n{}", entry.base, entry.changes),
                                entry.name, find_base, none);
    system.base = entry.base;
    system.description = entry.description;
    system.network.fitted_nics_per_node = system.network.nics_per_node;
    systems.push_back({system, entry.has_own_fabric});
  }
  return systems;
}

}  // namespace commreplay
