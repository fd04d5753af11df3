#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "record/layout.h"
#include "record/settings.h"

namespace commreplay::record {

using Variables = std::map<std::string, std::string>;

// One of our libraries, where a build tree, a bundle or an installation has it. Else an Error.
std::filesystem::path FindOwnLibrary(std::string_view name);

std::string QuotedForShell(const std::string& value);

// What a job needs on top of this process's environment, to record both libraries or `only` one. An
// Error if our libraries are missing, or NCCL's one place for a profiler is taken.
Variables VariablesFor(const Settings& settings, std::optional<Source> only);

// NAME=value on each line, quoted where a shell needs it.
std::string FormatVariables(const Variables& variables);

// The bundle's start script puts its own MPI on the library path, which a job must not inherit.
void LeaveBundlesLibraryPath();

}  // namespace commreplay::record
