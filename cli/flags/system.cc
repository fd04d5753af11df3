#include "cli/flags/system.h"

#include "sim/catalog.h"
#include "trace/base/error.h"

namespace commreplay {

FlagGroup SystemFlags() {
  return {"System",
          {{"system", "NAME|FILE", "A system that `commreplay systems` lists, or a TOML file."},
           {"gpus-per-node", "N",
            "Ranks on each node. Fewer than its GPUs get fewer of its NICs; more make it, and its "
            "NVLink domain, larger."},
           {"fabric", "ib|roce|efa|slingshot", "The kind of network between nodes."},
           {"nics-per-node", "N", "The NICs that a node has."},
           {"nic-gbps", "RATE", "One NIC's line rate in gigabits a second."},
           {"oversubscription", "RATIO", "A leaf switch's rate down over its rate up."}}};
}

System SystemFrom(const Arguments& arguments, Notes& notes) {
  const Overrides overrides{
      .gpus_per_node = arguments.Integer("gpus-per-node", 1, kMaxGpusPerNode),
      .fabric = ParseFabric(arguments.Text("fabric").value_or("")),
      .nics_per_node = arguments.Integer("nics-per-node", 1, kMaxNicsPerNode),
      .nic_gbps = arguments.Real("nic-gbps", kMinNicGbps, kMaxNicGbps),
      .oversubscription = arguments.Real("oversubscription", 1, kMaxOversubscription)};
  if (!arguments.Has("system")) {
    throw Error("--system is missing; `commreplay systems` lists the built-in ones");
  }
  return WithOverrides(LoadSystem(*arguments.Text("system")), overrides, notes);
}

}  // namespace commreplay
