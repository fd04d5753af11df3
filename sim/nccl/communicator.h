#pragma once

#include <compare>
#include <cstdint>

#include "sim/nccl/variables.h"
#include "sim/nccl/version.h"
#include "sim/system.h"

// What NCCL settles when it makes a communicator. It goes by nominal rates, so no fitted parameter
// comes into it. NCCL calls a domain a node.
namespace commreplay {

// All that NCCL needs to know of where a group sits.
struct GroupLayout {
  int32_t ranks = 0;
  int32_t domains = 1;
  int32_t most_in_a_domain = 0;
  int32_t nics = 0;  // That the members of a domain can drive; the fewest, if domains differ.

  [[nodiscard]] bool spans() const { return domains > 1; }
  friend auto operator<=>(const GroupLayout&, const GroupLayout&) = default;
};

// Routes side by side, which NCCL's search finds. The rates are those of one.
struct NcclGraph {
  int32_t routes = 0;
  double intra_gb_per_s = 0;
  double inter_gb_per_s = 0;
};

struct NcclCommunicator {
  GroupLayout layout;
  NcclRelease release;  // Among those that are modelled.
  GpuGeneration gpu = GpuGeneration::kHopper;
  CpuVendor cpu = CpuVendor::kIntel;
  bool is_pcie = false;

  NcclGraph ring;
  NcclGraph tree;
  NcclGraph nvls;  // It has no routes where the switches cannot reduce.

  int32_t channels = 0;
  int32_t nvls_channels = 0;
  int32_t usual_nvls_channels = 0;  // Without a limit on them.
  int32_t p2p_channels = 0;
  int32_t peer_channels = 0;  // The most of those that one peer gets.

  AllowedChoices allowed;
  bool has_ll = true;  // Unless NCCL_PROTO asks for them.
  bool has_ll128 = true;
};

// The one that was given, or else the system's, or else the newest that is modelled.
NcclRelease ReleaseOf(const System& system);
// The one whose rules stand in for it: the nearest that is modelled and knows the system's GPUs.
NcclRelease ModelledReleaseOf(const System& system);

// For two ranks or more.
NcclCommunicator MakeNcclCommunicator(const System& system, const GroupLayout& layout);

}  // namespace commreplay
