#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/base/notes.h"

namespace commreplay {

enum class Fabric : uint8_t { kInfiniBand, kRoce, kEfa, kSlingshot };
inline constexpr std::array<std::string_view, 4> kFabricNames = {"ib", "roce", "efa", "slingshot"};

std::string_view Name(Fabric fabric);

// Takes a name from kFabricNames in any letter case.
std::optional<Fabric> ParseFabric(std::string_view name);

inline constexpr int32_t kMaxGpusPerNode = 1024;
inline constexpr int32_t kMaxNicsPerNode = 256;
inline constexpr double kMinNicGbps = 0.01;
inline constexpr double kMaxNicGbps = 1e6;
inline constexpr double kMaxOversubscription = 1000;

// A machine and how its collective library behaves on it. The members follow the tables and keys of
// a system file; sim/parameters.cc explains each one.
struct System {
  struct Node {
    int32_t gpus = 1;
    int32_t gpus_used = 1;
    int32_t nodes_per_domain = 1;
    bool mesh = false;
  };
  struct Kernel {
    double launch_us = 0;
    double ll128_start_us = 0;
    double simple_start_us = 0;
    double widening_share = 0;
    double widening_bytes = 0;
    double copy_ratio = 0;
  };
  struct Link {
    double gb_per_s = 0;
    double ramp_us = 0;
    double ll_hop_us = 0;
    double ll128_hop_us = 0;
    double simple_hop_us = 0;
    double ll_share = 0;
    double ll128_share = 0;
    double ring_share = 0;
    double overlap_exponent = 0;
  };
  struct Nvls {
    bool available = false;
    double start_us = 0;
    double link_share = 0;
    double ramp_us_per_gpu = 0;
    double tree_link_share = 0;
  };
  struct PointToPoint {
    double ll_start_us = 0;
    double simple_start_us = 0;
    double link_share = 0;
    int32_t channels = 1;
    double channel_gb_per_s = 0;
    double channel_bytes = 0;
    double spanning_gb_per_s = 0;
    double nic_share = 0;
    double peer_nic_share = 0;
    double remote_peer_us = 0;
  };
  struct Tree {
    double link_share = 0;
    double nic_share = 0;
    double fill_ratio = 0;
    double pat_nic_share = 0;
  };
  struct Network {
    Fabric fabric = Fabric::kInfiniBand;
    int32_t nics_per_node = 1;
    double nic_gbps = 0;
    bool rails = false;
    int32_t nodes_per_leaf = 1;
    double oversubscription = 1;
    double ramp_us = 0;
    double ll_share = 0;
    double ll128_share = 0;
    double ll_slice_us = 0;
    double ll_slice_bytes = 0;
    double ll128_hop_ratio = 0;
    double simple_hop_ratio = 0;
    double ll128_least_hop_us = 0;
    double simple_least_hop_us = 0;
    double ring_share = 0;
    double overlap_exponent = 0;
    double gateway_gpus = 0;
  };
  struct FabricTraits {
    double hop_us = 0;
    double nic_share = 0;
  };

  [[nodiscard]] const FabricTraits& fabric() const {
    return fabrics.at(static_cast<size_t>(network.fabric));
  }
  // Where a node has fewer NICs than GPUs, several GPUs share each.
  [[nodiscard]] int32_t nics_per_gpu() const {
    return (network.nics_per_node + node.gpus - 1) / node.gpus;
  }

  std::string name;
  std::string description;
  Node node;
  Kernel kernel;
  Link link;
  Nvls nvls;
  PointToPoint p2p;
  Tree tree;
  Network network;
  std::array<FabricTraits, kFabricNames.size()> fabrics;
};

// What differs between installations of one kind of machine.
struct Overrides {
  std::optional<int32_t> gpus_per_node;  // Those in use. More than a node has make it larger.
  std::optional<Fabric> fabric;
  std::optional<int32_t> nics_per_node;
  std::optional<double> nic_gbps;
  std::optional<double> oversubscription;

  friend auto operator<=>(const Overrides&, const Overrides&) = default;
};

System WithOverrides(System system, const Overrides& overrides);
// The same, with a note if that makes a node larger than it is built.
System WithOverrides(System system, const Overrides& overrides, Notes& notes);

}  // namespace commreplay
