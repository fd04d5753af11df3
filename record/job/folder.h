#pragma once

#include <string>
#include <vector>

// The folder of a recording, before, during and after the job.
namespace commreplay::record {

// An Error if the folder cannot be made or written, unless a launcher has already started the job.
void MakeFolder(const std::string& folder);

// An Error if the folder holds another job's recording.
void RefuseToMix(const std::string& folder);

// Sends the window's signal to the recording processes that this one answers for. Going round the
// launcher matters: most end the job on a signal that they do not know. Returns a message, or
// nothing.
std::string SignalWindow(const std::string& folder, int signal);

// Moves each run into a folder of its own, if the command started several. Returns the messages
// that say what was recorded, or why nothing was.
std::vector<std::string> CloseFolder(const std::string& folder, bool has_failed);

}  // namespace commreplay::record
