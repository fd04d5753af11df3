#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/base/notes.h"
#include "trace/formats/common/mpi/process.h"

namespace commreplay::mpi_recording {

struct Member {
  int32_t process = 0;
  int32_t call = 0;
};

// A collective's calls, or a send and then its receive.
struct MpiOperation {
  std::vector<Member> members;
  bool is_whole = true;  // No recorded process is missing from it.
};

// Which calls are left out for lack of their partners, and so keep only their time.
struct Trimming {
  bool start = false;  // The windows opened late, each at its own moment.
  bool end = false;    // Likewise they closed early, or a killed job is to be salvaged.
  bool job_exited = false;
};

// Gives each replayed call its operation. The processes are in rising order of rank.
//
// A collective is known by its communicator and number. The nth message that one rank sends to
// another with some tag goes to the nth receive that got that tag from it, in the order of posting.
// A receive takes its message's size and type, and the sender and tag that its wildcards stood for.
std::vector<MpiOperation> FindOperations(std::span<Process> processes, const Trimming& trimming,
                                         Notes& notes);

}  // namespace commreplay::mpi_recording
