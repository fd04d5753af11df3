#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cli/flags/arguments.h"

namespace commreplay {

class Error;

enum class ExitStatus { kDone = 0, kFinding = 1, kBadInput = 2 };

// Everything about a command. Its help, the manual page and shell completion all come from this.
struct Command {
  std::string_view name;      // One word, or two: "generate sweep".
  std::string_view operands;  // "TRACE...", or empty if it takes none.
  std::string_view summary;   // One line.
  std::string_view description;
  std::vector<FlagGroup> flags;
  std::vector<std::string_view> examples;  // Whole command lines that run from the project's root.
  ExitStatus (*run)(const Arguments&);
  // May be null. Throws a fault in the command line, or returns if another process will.
  void (*refuse)(const Error&) = nullptr;
};

// In the order of the help. Each is defined in its own file under cli/commands.
Command RecordCommand();
Command StatsCommand();
Command CheckCommand();
Command SimulateCommand();
Command AdviseCommand();
Command PlanCommand();
Command ReplayCommand();
Command TuneCommand();
Command ProbeCommand();
Command ConvertCommand();
Command GenerateSweepCommand();
Command GenerateLlmCommand();
Command SystemsCommand();
Command CalibrateCommand();
Command ReportCommand();
Command CompareCommand();
Command ImbalanceCommand();

std::span<const Command> Commands();

}  // namespace commreplay
