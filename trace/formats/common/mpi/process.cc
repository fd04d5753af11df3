#include "trace/formats/common/mpi/process.h"

namespace commreplay::mpi_recording {

Op OpOf(Function function) {
  switch (function) {
    case Function::kRecv:
      return Op::kRecv;
    case Function::kBarrier:
      return Op::kBarrier;
    case Function::kBcast:
      return Op::kBroadcast;
    case Function::kReduce:
      return Op::kReduce;
    case Function::kAllreduce:
    case Function::kScan:
      return Op::kAllReduce;
    case Function::kGather:
    case Function::kGatherv:
      return Op::kGather;
    case Function::kScatter:
    case Function::kScatterv:
      return Op::kScatter;
    case Function::kAllgather:
    case Function::kAllgatherv:
      return Op::kAllGather;
    case Function::kReduceScatterBlock:
    case Function::kReduceScatter:
      return Op::kReduceScatter;
    default:
      return IsSend(function) ? Op::kSend : Op::kAllToAll;
  }
}

int64_t RankAt(const record::mpi::Run& run, int64_t index) {
  return static_cast<int64_t>(run.first) + index * run.stride;
}

std::vector<int32_t> MembersOf(const Communicator& communicator) {
  std::vector<int32_t> members;
  members.reserve(communicator.size);
  for (const record::mpi::Run& run : communicator.members) {
    for (int64_t index = 0; index < static_cast<int64_t>(run.count); ++index) {
      members.push_back(static_cast<int32_t>(RankAt(run, index)));
    }
  }
  return members;
}

int32_t MemberAt(const Communicator& communicator, int32_t position) {
  auto run = communicator.members.begin();
  for (; position >= static_cast<int32_t>(run->count); ++run) position -= run->count;
  return static_cast<int32_t>(RankAt(*run, position));
}

}  // namespace commreplay::mpi_recording
