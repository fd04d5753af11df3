#include "tests/sim/systems.h"

#include "sim/catalog.h"
#include "tests/support/paths.h"

namespace commreplay {

System RoundSystem() { return LoadSystem(SourcePath("tests/fixtures/system_v2.toml")); }

System PlainSystem() {
  constexpr double kUnlimited = 1e12;
  return {.name = "plain",
          .node = {.gpus = 8, .gpus_used = 8},
          .nccl = {.variables = {.algo = "Ring", .proto = "Simple"}},
          .kernel = {.launch_us = 10,
                     .copy_ratio = kUnlimited,
                     .channel_gb_per_s = kUnlimited,
                     .ll_channel_gb_per_s = kUnlimited},
          .link = {.gb_per_s = 100, .bridge_gb_per_s = 25, .ll_share = 1},
          .p2p = {.link_share = 1, .network_channel_gb_per_s = kUnlimited},
          .network = {.nics_per_node = 8,
                      .nic_gbps = 80,
                      .rails = true,
                      .nodes_per_leaf = 2,
                      .gateway_gpus = kUnlimited},
          .fabrics = {{{.nic_share = 1, .p2p_share = 1}}}};
}

System WithOneChoice(const System& system) {
  return WithOverrides(
      system, {.nccl_variables = {
                   .algo = "Ring", .proto = "Simple", .min_nchannels = 32, .max_nchannels = 32}});
}

Cost CostOf(const System& system, const Shape& shape, int64_t bytes) {
  return Predictor(system, std::array{Measurement{shape, bytes}}).Costs(system)[0];
}

}  // namespace commreplay
