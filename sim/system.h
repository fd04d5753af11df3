#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "trace/base/notes.h"

namespace commreplay {

enum class Fabric : uint8_t { kInfiniBand, kRoce, kEfa, kSlingshot, kTcp };
inline constexpr auto kFabricNames =
    std::to_array<std::string_view>({"ib", "roce", "efa", "slingshot", "tcp"});

// As NCCL tells GPUs apart: an L40S counts as Ampere. kCdna is AMD's.
enum class GpuGeneration : uint8_t { kVolta, kAmpere, kHopper, kBlackwell, kCdna };
inline constexpr auto kGpuGenerationNames =
    std::to_array<std::string_view>({"volta", "ampere", "hopper", "blackwell", "cdna"});

enum class CpuVendor : uint8_t { kIntel, kAmd, kArm };
inline constexpr auto kCpuVendorNames = std::to_array<std::string_view>({"intel", "amd", "arm"});

// Who picks a call's algorithm and protocol. kFastest stands for a library whose rule we do not
// know: RCCL, MPI, gloo, or NCCL under a tuner plugin.
enum class Chooser : uint8_t { kNccl, kFastest };
inline constexpr auto kChooserNames = std::to_array<std::string_view>({"nccl", "fastest"});

std::string_view Name(Fabric fabric);

// Takes a name from kFabricNames in any letter case.
std::optional<Fabric> ParseFabric(std::string_view name);

inline constexpr int32_t kMaxGpusPerNode = 1024;
inline constexpr int32_t kMaxNicsPerNode = 256;
inline constexpr double kMinNicGbps = 0.01;
inline constexpr double kMaxNicGbps = 1e6;
inline constexpr double kMaxOversubscription = 1000;

// The variables of NCCL's that the simulator follows. Empty or 0 is not set.
struct NcclVariables {
  std::string algo;
  std::string proto;
  int32_t min_nchannels = 0;
  int32_t max_nchannels = 0;
  int32_t min_ctas = 0;
  int32_t max_ctas = 0;

  friend auto operator<=>(const NcclVariables&, const NcclVariables&) = default;
};

// What flags can change about a network.
struct NetworkWiring {
  Fabric fabric = Fabric::kInfiniBand;
  int32_t nics_per_node = 0;
  double nic_gbps = 0;
  double oversubscription = 1;

  friend bool operator==(const NetworkWiring&, const NetworkWiring&) = default;
};

struct Corrections;

// Below 64 KiB, up to 64 MiB, and from there.
inline constexpr size_t kSizeBands = 3;

// A machine and how its collective library behaves on it. The members follow the tables and keys of
// a system file; sim/parameters.cc explains each one.
struct System {
  struct Node {
    int32_t gpus = 1;
    int32_t gpus_used = 1;
    int32_t nodes_per_domain = 1;
    bool mesh = false;
    int32_t gpus_per_bridge = 0;
    GpuGeneration gpu = GpuGeneration::kHopper;
    CpuVendor cpu = CpuVendor::kIntel;
    std::optional<int32_t> own_gpus;  // In no file: `gpus` before any override.
  };
  struct Nccl {
    Chooser chooser = Chooser::kNccl;
    std::string version;
    NcclVariables variables;
    // The rest is about one run, and in no file.
    std::optional<std::string> given_version;    // By a flag. It comes before a trace's own.
    std::optional<NcclVariables> own_variables;  // The system's, where flags changed them.
    bool keeps_recorded_choices = false;
  };
  struct Kernel {
    double launch_us = 0;
    double ll128_start_us = 0;
    double simple_start_us = 0;
    double widening_share = 0;
    double copy_ratio = 0;
    double channel_gb_per_s = 0;
    double ll_channel_gb_per_s = 0;
  };
  struct Link {
    double gb_per_s = 0;
    double bridge_gb_per_s = 0;
    double ramp_us = 0;
    double ll_hop_us = 0;
    double ll128_hop_us = 0;
    double simple_hop_us = 0;
    double ll_share = 0;
    double ll128_share = 0;
  };
  struct Nvls {
    bool available = false;
    double start_us = 0;
    double start_us_per_gpu = 0;
    double link_share = 0;
    double ramp_us_per_gpu = 0;
    double tree_link_share = 0;
  };
  struct PointToPoint {
    double ll_start_us = 0;
    double simple_start_us = 0;
    double link_share = 0;
    double network_channel_gb_per_s = 0;
  };
  struct Tree {
    double link_share = 0;
    double nic_share = 0;
    double ll128_share = 0;
    double chunk_share = 0;
    double nic_chunk_share = 0;
  };
  struct Network {
    Fabric fabric = Fabric::kInfiniBand;
    int32_t nics_per_node = 1;
    double nic_gbps = 0;
    double gpu_gb_per_s = 0;
    bool rails = false;
    int32_t nodes_per_leaf = 1;
    double oversubscription = 1;
    double ramp_us = 0;
    double ll_gb_per_s = 0;
    double ll128_share = 0;
    double slice_us = 0;
    double simple_hop_us = 0;
    double simple_round_us = 0;
    double gateway_gpus = 0;
    // In no file: the count with which the system was fitted or calibrated, or 0 for any.
    int32_t fitted_nics_per_node = 0;
  };
  struct FabricTraits {
    double hop_us = 0;
    double nic_share = 0;
    double p2p_share = 0;
    double message_us = 0;
    double round_us = 0;
    double rank_gb_per_s = 0;
    bool ll128 = true;
  };
  // What `calibrate` saw, from which the ranges follow.
  struct Calibrated {
    int32_t domains = 0;
    int32_t gpus_used = 0;
    NetworkWiring network;
    std::string ops;
    std::array<double, kSizeBands> error_within{};
    std::array<double, kSizeBands> error_across{};

    friend bool operator==(const Calibrated&, const Calibrated&) = default;
  };

  [[nodiscard]] const FabricTraits& fabric() const {
    return fabrics.at(static_cast<size_t>(network.fabric));
  }
  FabricTraits& fabric() { return fabrics.at(static_cast<size_t>(network.fabric)); }
  // Where a node has fewer NICs than GPUs, several GPUs share each.
  [[nodiscard]] int32_t nics_per_gpu() const {
    return (network.nics_per_node + node.gpus - 1) / node.gpus;
  }
  [[nodiscard]] bool is_pcie() const { return node.gpus_per_bridge > 0; }

  std::string base;  // The built-in system that this is, or that its file starts from; or empty.
  std::string name;
  std::string description;
  Node node;
  Nccl nccl;
  Kernel kernel;
  Link link;
  Nvls nvls;
  PointToPoint p2p;
  Tree tree;
  Network network;
  std::array<FabricTraits, kFabricNames.size()> fabrics;
  Calibrated calibrated;
  std::shared_ptr<const Corrections> corrections;  // May be null.
};

NetworkWiring NetworkOf(const System& system);

// What differs between installations of one kind of machine.
struct Overrides {
  std::optional<int32_t> gpus_per_node;  // Those in use. More than a node has make it larger.
  std::optional<Fabric> fabric;
  std::optional<int32_t> nics_per_node;
  std::optional<double> nic_gbps;
  std::optional<double> oversubscription;
  std::optional<std::string> nccl_version;
  NcclVariables nccl_variables;  // Each that is set replaces the system's.

  friend auto operator<=>(const Overrides&, const Overrides&) = default;
};

System WithOverrides(System system, const Overrides& overrides);
// The same, with a note if that makes a node larger than it is built.
System WithOverrides(System system, const Overrides& overrides, Notes& notes);

}  // namespace commreplay
