#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "trace/formats/common/communicators.h"
#include "trace/formats/common/job.h"
#include "trace/formats/nsight/capture.h"

// The ranks of one capture, as far as that capture alone shows them. Sizes wait for the join, since
// they depend on the groups' sizes.
namespace commreplay {

// A call's arguments as MPI's tables give them.
struct MpiArguments {
  Maybe<int64_t> size_bytes;  // A collective's two are summed over the members; see mpi_sizes.cc.
  Maybe<int64_t> received_bytes;
  Maybe<int64_t> tag;     // Unknown for any.
  int64_t issued_ns = 0;  // A Unix time.
  bool is_uneven = false;
  bool size_is_capacity = false;  // Of a receive's buffer, which the message need not fill.
};

struct CapturedRank {
  NcclRank placed;  // NCCL's calls have the buffers of a group of one.
  bool uses_mpi = false;
  std::vector<MpiArguments> mpi;  // By call.
  // By the id of a communicator that was split off: the key, and the position in the parent.
  std::map<std::string, std::pair<int64_t, int32_t>> splits;
};

// One for each GPU on which the process made calls.
std::vector<CapturedRank> NcclRanksOf(NsightCapture& capture, CapturedProcess& process);

CapturedRank MpiRankOf(NsightCapture& capture, CapturedProcess& process);
int64_t CountMpiCalls(const CapturedProcess& process);

// As SetBuffers. Without the group's size, only a buffer of one share is known.
void SetShare(Call& call, int64_t share_bytes, Maybe<int32_t> group_size);

// Once the job is resolved: sets the sizes of the ranks' calls, and the sources of their receives.
// `arguments` has those of all calls, rank after rank.
void SetMpiSizes(Recording& recording, std::span<const MpiArguments> arguments,
                 const ResolvedJob& job);

}  // namespace commreplay
