#include "cli/command.h"

namespace commreplay {

std::span<const Command> Commands() {
  static const Command commands[] = {
      RecordCommand(),   StatsCommand(),     CheckCommand(),         SimulateCommand(),
      AdviseCommand(),   PlanCommand(),      ReplayCommand(),        TuneCommand(),
      ProbeCommand(),    ConvertCommand(),   GenerateSweepCommand(), GenerateLlmCommand(),
      SystemsCommand(),  CalibrateCommand(), ReportCommand(),        CompareCommand(),
      ImbalanceCommand()};
  return commands;
}

}  // namespace commreplay
