#pragma once

#include <span>
#include <string>

namespace commreplay {

// Keeps a process from writing over its own inputs. InputFile reports every file that it opens, and
// OutputFile and WriteFolder ask before they replace one, so a command has nothing to remember. A
// file is known under any of its names and links.

// Turns the guard on for the rest of the process, which suits a program that runs one command. The
// files among `paths` are inputs at once, so that a slip is found before a long read. A skipped
// file is protected too if `is_recording` says so, since a recording is hard to take again.
void ProtectInputs(std::span<const std::string> paths, bool (*is_recording)(const std::string&));

void MarkAsInput(const std::string& path);
// Takes back one opening of a file that was only looked at, such as an earlier report in a trace's
// folder. That may be written again.
void MarkAsSkipped(const std::string& path);

// An Error if the file at `path` is an input.
void RefuseToOverwriteInput(const std::string& path);

}  // namespace commreplay
