#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/formats/pytorch/kineto/rank_events.h"

// Tells apart the ranks and captures in a file that a tool has merged. Tools mark the rank in
// different places:
//
//   "args": {"rank": 3}                          TraceLens
//   "pid": "[TP03-PP01] 4242", "rank3_4242"      SGLang, and many scripts
//   a process_name event, "Rank 3"               scripts that renumber the processes
//   "pid": 3, for the host and the GPU alike     Composer
//   nowhere                                      the files' events, one file after the other
namespace commreplay {

// Whose an event is. All are -1 in a rank's own file.
struct Owner {
  int32_t rank = -1;
  // SGLang's labels.
  int32_t replica = -1;
  int32_t stage = -1;
  int32_t tensor_rank = -1;
  // Stands in for a rank that only the calls can give.
  int64_t process = -1;

  friend std::strong_ordering operator<=>(const Owner&, const Owner&) = default;
};

Owner OwnerInLabel(std::string_view label);

// Sees all of a file's events once. Most files are then read; for the others it has learnt how to
// sort the events in a second pass.
class EventSorter {
 public:
  void AddProcessName(JsonValue event);
  // The "PyTorch Profiler" event, which spans a capture.
  void AddCaptureSpan(const Extent& span) { spans_.push_back(span); }

  Owner OwnerOf(EventKind kind, std::string_view name, JsonValue event, JsonValue args);
  // Counted from 0.
  [[nodiscard]] size_t CaptureOf(JsonValue event) const;

  // After the first pass: whether it mixed up ranks or captures.
  bool PlanSecondPass();

  // After the last pass: whether some ranks' events could not be told apart.
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  // Of the events that do not name their owner.
  struct Process {
    bool has_calls = false;
    bool has_host_events = false;
    bool has_kernels = false;
    bool has_nccl_kernels = false;
    Owner owner;
  };

  bool AssignOwners();
  void FindPauses();

  std::map<int64_t, Process> processes_;
  std::vector<Extent> spans_;
  std::vector<int64_t> pauses_ns_;  // A moment between each two captures.
  std::string last_label_;
  Owner last_label_owner_;
  int64_t last_host_process_ = -1;
  int64_t host_process_changes_ = 0;
  bool is_second_pass_ = false;
  bool follows_file_order_ = false;
  bool failed_ = false;
};

// Sets the rank of each part of a merged file, which has the owner at the same index. Returns why
// that cannot be done, or nothing.
std::string NumberMergedRanks(std::span<const Owner> owners, std::span<HostRank> parts,
                              Notes& notes);

}  // namespace commreplay
