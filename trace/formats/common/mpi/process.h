#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/mpi/records.h"
#include "trace/call.h"

// An MPI process's calls, whatever recorded them. A reader goes on in three passes over all:
//
//   operations.h   which calls belong together, by MPI's rules
//   history.h      one order of the operations, in which a replay cannot deadlock
//   launches.h     that order cut into launches, and then work.h for what lies between them
namespace commreplay::mpi_recording {

using record::mpi::Function;
using record::mpi::Share;

struct Communicator {
  uint64_t id = 0;
  int32_t size = 0;
  int32_t position = 0;
  std::vector<record::mpi::Run> members;  // None if its calls cannot be replayed.
};

// Times are on the clock that hosts share. A blocking call is awaited as it starts.
struct MpiCall {
  Function function{};
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;
  bool is_in_place = false;
  bool is_blocking = true;
  bool is_replayed = false;  // Otherwise only its time is kept.
  uint16_t thread = 0;
  Maybe<int32_t> communicator;  // Into Process::communicators.
  Maybe<int32_t> peer;          // These two are unknown for a wildcard that no message resolved.
  Maybe<int32_t> tag;
  Maybe<int32_t> shares;     // Into Process::shares.
  Maybe<int32_t> operation;  // See operations.h.
  uint32_t sequence = 0;
  Maybe<int64_t> bytes;
  int64_t start_ns = 0;
  int64_t posted_ns = 0;
  Maybe<int64_t> awaited_ns;
  Maybe<int64_t> completed_ns;

  // The process was in this call, or waiting for it, when its recording ended.
  [[nodiscard]] bool is_stuck() const { return awaited_ns && !completed_ns; }
};

// Messages from before the window.
struct EarlierMessages {
  int32_t communicator = 0;
  int32_t peer = 0;
  int32_t tag_class = 0;
  bool is_received = false;
  int64_t count = 0;
};

struct Process {
  std::string path;
  std::string host;
  int32_t rank = 0;
  int32_t world_size = 0;
  int64_t opened_ns = 0;  // When its recording began.
  std::vector<Communicator> communicators;
  std::vector<MpiCall> calls;  // Each thread's in its order.
  std::vector<std::vector<Share>> shares;
  std::vector<EarlierMessages> earlier;

  [[nodiscard]] const Communicator& CommunicatorOf(const MpiCall& call) const {
    return communicators[*call.communicator];
  }
};

// A vector collective's is that of its plain form.
Op OpOf(Function function);

// Ranks of MPI_COMM_WORLD, by position.
int64_t RankAt(const record::mpi::Run& run, int64_t index);
std::vector<int32_t> MembersOf(const Communicator& communicator);
int32_t MemberAt(const Communicator& communicator, int32_t position);

}  // namespace commreplay::mpi_recording
