#include "cli/flags/system.h"

#include <fmt/core.h>

#include <array>
#include <string_view>
#include <vector>

#include "sim/catalog.h"
#include "sim/nccl/variables.h"
#include "sim/nccl/version.h"
#include "sim/system.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {

namespace {

std::optional<std::string> NcclVersionFrom(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.Text("nccl-version");
  if (!text) return std::nullopt;
  const std::optional<NcclRelease> release = ParseNcclRelease(*text);
  if (!release)
    throw Error("--nccl-version {}: expected a release of NCCL 2, such as 2.27.3", *text);
  return Name(*release);
}

NcclVariables NcclVariablesFrom(const Arguments& arguments, Notes& notes) {
  NcclVariables variables;
  for (const std::string& word : arguments.All("nccl-env")) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw Error("--nccl-env {}: expected NAME=VALUE, such as NCCL_ALGO=Ring", word);
    }
    const std::string_view name = Trim(std::string_view{word}.substr(0, equals));
    if (SetNcclVariable(name, Trim(std::string_view{word}.substr(equals + 1)), variables)) continue;
    notes.Add(NoteId::kNcclVariableIgnored,
              fmt::format("{} has no effect on a dry run; try it in a replay.", Printable(name)));
  }
  return variables;
}

}  // namespace

FlagGroup SystemFlags() {
  return {"System",
          {{"system", "NAME|FILE", "A system that `commreplay systems` lists, or a TOML file."},
           {"gpus-per-node", "N",
            "Ranks on each node. Fewer than its GPUs get fewer of its NICs; more make it, and its "
            "NVLink domain, larger."},
           {"fabric", "ib|roce|efa|slingshot|tcp", "The kind of network between nodes."},
           {"nics-per-node", "N", "The NICs that a node has."},
           {"nic-gbps", "RATE", "One NIC's line rate in gigabits a second.", {}, Flag::kLastWins},
           {"oversubscription", "RATIO", "A leaf switch's rate down over its rate up."},
           {"nccl-version", "VERSION",
            "Choose algorithms as this NCCL does. By default the trace's, or else the newest."},
           {.name = "nccl-env",
            .value = "NAME=VALUE",
            .help = "As if NCCL_ALGO, NCCL_PROTO or a limit on NCCL's channels were set.",
            .count = Flag::kRepeatable}}};
}

System SystemFrom(const Arguments& arguments, Notes& notes) {
  const Overrides overrides{
      .gpus_per_node = arguments.Integer("gpus-per-node", 1, kMaxGpusPerNode),
      .fabric = ParseFabric(arguments.Text("fabric").value_or("")),
      .nics_per_node = arguments.Integer("nics-per-node", 1, kMaxNicsPerNode),
      .nic_gbps = arguments.Real("nic-gbps", kMinNicGbps, kMaxNicGbps),
      .oversubscription = arguments.Real("oversubscription", 1, kMaxOversubscription),
      .nccl_version = NcclVersionFrom(arguments),
      .nccl_variables = NcclVariablesFrom(arguments, notes)};
  if (!arguments.Has("system")) {
    throw Error("--system is missing; `commreplay systems` lists the built-in ones");
  }
  return WithOverrides(LoadSystem(*arguments.Text("system"), notes), overrides, notes);
}

Flag RecordedOnFlag() {
  return {"recorded-on", "SYSTEM",
          "Where the trace was recorded, with any overrides: a100-sxm,nic-gbps=100. By default a "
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
    // NCCL's flags are what-ifs, which the recording did not have.
    if (flag.name == "system" || flag.name.starts_with("nccl-")) continue;
    if (const std::optional<std::string> value = arguments.Text(flag.name))
      word += fmt::format(",{}={}", flag.name, *value);
  }
  return word;
}

}  // namespace commreplay
