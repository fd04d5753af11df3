#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tune/search/measurement.h"

namespace commreplay::tune {

using Words = std::vector<std::string>;

// Splits at spaces, and follows a shell's quotes and backslashes. Nothing is expanded, so what only
// a shell could do, such as $N or a pipe, is an Error unless it is quoted.
Words SplitLauncher(std::string_view text);

// What all runs of a search share.
struct ReplayRecipe {
  Words launcher;
  std::string program;  // commreplay, at a path that all hosts have.
  Words flags;          // For replay.
  std::string library;  // The baseline's NCCL. If empty, the one that the dynamic linker finds.
};

// Launchers differ in which variables they pass on, and to which hosts. So each rank is started
// through env(1), which sets them whatever the launcher does:
//
//   LAUNCHER env NAME=VALUE... PROGRAM replay FLAGS... --show-env=NAME... MORE...
Words CommandFor(const ReplayRecipe& recipe, const Settings& settings, const Words& more);

// This process's program or, in a bundle, the script that starts it.
std::string OwnProgram();

// Lines for a job's script that give it these settings.
Words ExportLines(const Settings& settings);

}  // namespace commreplay::tune
