#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "trace/formats/common/communicators.h"
#include "trace/formats/common/job.h"
#include "trace/formats/common/mpi/process.h"
#include "trace/formats/nsight/capture.h"

// The ranks of one capture, as far as that capture alone shows them. Sizes wait for the join, since
// they depend on the groups' sizes.
namespace commreplay {

// A call as MPI's tables give it.
struct CapturedMpiCall {
  mpi_recording::MpiCall call;  // Without its communicator and size.
  Maybe<int64_t> size_bytes;    // A collective's two are summed over the members; see mpi_sizes.cc.
  Maybe<int64_t> received_bytes;
  CallPlace place;
};

// What an MPI rank keeps for the join, which gives its calls their sizes and their order.
struct CapturedMpi {
  std::vector<CapturedMpiCall> calls;  // As in its program, in order of posting.
  ProfileWork work;
  int64_t origin_ns = 0;
  bool has_initialized = false;
  bool has_finalized = false;
};

struct CapturedRank {
  NcclRank placed;  // NCCL's calls have the buffers of a group of one.
  bool uses_mpi = false;
  CapturedMpi mpi;
  // By the id of a communicator that was split off: the key, and the position in the parent.
  std::map<std::string, std::pair<int64_t, int32_t>> splits;
};

// One for each GPU on which the process made calls.
std::vector<CapturedRank> NcclRanksOf(NsightCapture& capture, CapturedProcess& process);

CapturedRank MpiRankOf(NsightCapture& capture, CapturedProcess& process);
int64_t CountMpiCalls(const CapturedProcess& process);

// As SetBuffers. Without the group's size, only a buffer of one share is known.
void SetShare(Call& call, int64_t share_bytes, Maybe<int32_t> group_size);

// These two follow, in this order, once the job is resolved. `captured` is by rank of `recording`.
void SetMpiSizes(Recording& recording, std::span<const CapturedMpi> captured,
                 const ResolvedJob& job);
// Pairs the messages, and gives each rank its order of calls, their times and the work around them.
void OrderMpiCalls(Recording& recording, std::span<const CapturedMpi> captured,
                   const ResolvedJob& job);

}  // namespace commreplay
