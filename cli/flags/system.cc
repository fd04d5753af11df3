#include "cli/flags/system.h"

#include <fmt/core.h>

#include <array>
#include <string_view>
#include <vector>

#include "sim/catalog.h"
#include "sim/system.h"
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
           {"nic-gbps", "RATE", "One NIC's line rate in gigabits a second.", {}, Flag::kLastWins},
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

Flag RecordedOnFlag() {
  return {"recorded-on", "SYSTEM",
          "Where the trace was recorded, with any overrides: a100-sxm,nic-gbps=100. By default the "
          "system of the profile's GPU, or else the target."};
}

std::optional<System> RecordedOnFrom(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.Text("recorded-on");
  if (!text) return std::nullopt;
  // Overrides are taken from the end, since a file's name may hold commas.
  std::string_view system = *text;
  std::vector<std::string> words;
  while (system.find(',') != std::string_view::npos) {
    const std::string_view last = system.substr(system.rfind(',') + 1);
    if (last.find('=') == std::string_view::npos) break;
    words.push_back(fmt::format("--{}", last));
    system.remove_suffix(last.size() + 1);
  }
  words.insert(words.end(), {"--system", std::string(system)});
  try {
    Notes about_the_past;
    return SystemFrom(Arguments(std::array{SystemFlags()}, words), about_the_past);
  } catch (const Error& error) {
    throw Error("--recorded-on: {}", error.what());
  }
}

std::string SystemAsOneWord(const Arguments& arguments) {
  std::string word = arguments.Text("system").value_or("");
  for (const Flag& flag : SystemFlags().flags) {
    const std::optional<std::string> value = arguments.Text(flag.name);
    if (value && flag.name != "system") word += fmt::format(",{}={}", flag.name, *value);
  }
  return word;
}

}  // namespace commreplay
