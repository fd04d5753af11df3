#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "trace/formats/common/mpi/operations.h"
#include "trace/formats/common/recording.h"

namespace commreplay::mpi_recording {

// Gives MPI's calls a trace's ops, sizes and groups. A vector collective with equal shares is the
// plain one. With others it is the all_to_all that moves the same bytes between the same ranks.
class CallTranslator {
 public:
  CallTranslator(std::span<const Process> processes, std::span<const MpiOperation> operations,
                 Notes& notes);

  // All of one process's calls come before the next one's.
  Call Translate(const Process& process, const MpiCall& from, RankRecording& rank);

 private:
  // What all members of a vector collective must make of it.
  struct Agreement {
    Maybe<int64_t> equal_share_bytes;
    bool has_one_dtype = true;
  };

  const Agreement& AgreementOf(int32_t operation);
  int32_t SlotOf(const Process& process, const MpiCall& call, RankRecording& rank);
  void SetShares(const Process& process, const MpiCall& from, Call& call, Program& program);
  void Spend(const Process& process, int64_t entries);

  std::span<const Process> processes_;
  std::span<const MpiOperation> operations_;
  Notes& notes_;
  std::map<int32_t, Agreement> agreements_;  // By operation.
  int64_t entries_left_ = 0;                 // Of groups' members and of splits.

  const Process* current_ = nullptr;
  std::vector<Maybe<int32_t>> slots_;                      // By communicator.
  std::map<std::vector<uint64_t>, Call> calls_by_shares_;  // So that repeated splits are kept once.
};

}  // namespace commreplay::mpi_recording
