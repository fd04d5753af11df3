#pragma once

#include "trace/formats/common/mpi/process.h"
#include "trace/formats/recorder/file.h"

namespace commreplay::mpi_recording {

// One MPI process's file, checked.
struct ParsedProcess {
  RecordedProcess file;
  Process process;
  Notes notes;
};

ParsedProcess ParseProcess(const InputFile& file, const ReadOptions& options);

}  // namespace commreplay::mpi_recording
