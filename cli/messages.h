#pragma once

#include <string>
#include <string_view>

#include "trace/base/progress.h"

namespace commreplay {

// Writes "commreplay: MESSAGE" to standard error. Whatever it quotes from a file stays text.
void PrintMessage(std::string_view message);

// If standard error is a terminal, draws a bar there once the work has taken a second, and clears
// it at the end. Otherwise the callback is empty.
ProgressCallback ProgressBar(std::string activity);

// For a process whose standard error is a pipe that ends on a terminal, as under mpiexec.
void TreatStandardErrorAsTerminal();

}  // namespace commreplay
