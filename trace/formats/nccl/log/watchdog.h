#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// Whether PyTorch's NCCL watchdog reports a time-out anywhere in this text.
bool MentionsTimeout(std::string_view log);

// Gathers time-outs from a job's output. PyTorch prints each several times, with different parts:
//
//   [rank5]:[E101 ...] [Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7,
//       OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for ...
//   [rank5]:[E101 ...] [PG ID 2 PG GUID 3 Rank 1]  failure detected by watchdog at work sequence
//       id: 7 ...
//     what():  [PG ID 2 PG GUID 3 Rank 1] ... [Rank 1] Watchdog caught collective operation ...
//
// "[rank5]" is the rank in the job, which old versions leave out; "Rank 1" is its place in the
// group.
class WatchdogReader {
 public:
  // `rest` is the text after the line, into which a pasted message may have been wrapped.
  void ReadLine(std::string_view line, std::string_view rest);

  [[nodiscard]] std::vector<Timeout> Timeouts(Notes& notes) const;
  // One more than the highest rank that printed anything.
  [[nodiscard]] int32_t least_world_size() const { return least_world_size_; }

 private:
  struct Report {
    Timeout timeout;
    int32_t position = 0;
    bool rank_is_known = false;
  };

  static Report StartReport(std::string_view before_message);
  // Completes the earlier report of the same time-out. False if there is none.
  bool Merge(const Report& report);
  void Add(const Report& report);

  std::map<std::pair<int32_t, int64_t>, std::vector<Report>> reports_;  // By position and sequence.
  std::set<int32_t> ranks_without_details_;
  int32_t least_world_size_ = 0;
};

// Puts the time-outs of all files in order of rank, each once and as complete as any file has it.
std::vector<Timeout> JoinTimeouts(std::vector<Timeout> timeouts);

}  // namespace commreplay
