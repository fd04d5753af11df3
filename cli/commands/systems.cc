#include "cli/command.h"
#include "sim/catalog.h"
#include "sim/system_file.h"
#include "trace/base/error.h"
#include "trace/base/output_file.h"

namespace commreplay {
namespace {

std::string ListOfSystems() {
  std::string text;
  for (const BuiltInSystem& built_in : BuiltInSystems()) {
    const System system = LoadSystem(std::string(built_in.name));
    text += fmt::format("{:15} {}; network: {}, {} x {} Gb/s a node\n", system.name,
                        system.description, Name(system.network.fabric),
                        system.network.nics_per_node, system.network.nic_gbps);
  }
  return text;
}

ExitStatus RunSystems(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.operands();
  if (names.size() > 1) throw Error("systems prints one system at a time; name only one");
  WriteStandardOutput(names.empty() ? ListOfSystems() : FormatSystem(LoadSystem(names[0])));
  return ExitStatus::kDone;
}

}  // namespace

Command SystemsCommand() {
  return {.name = "systems",
          .operands = "[NAME|FILE]",
          .summary = "List the built-in systems, or print one to edit",
          .description =
              "A system is printed as commented TOML. A file for --system needs only its base and "
              "the lines that you change. Naming a file checks it and prints it whole, in the "
              "present format.",
          .examples = {"commreplay systems", "commreplay systems h100-sxm"},
          .run = RunSystems};
}

}  // namespace commreplay
