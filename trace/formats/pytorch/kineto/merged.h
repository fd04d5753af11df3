#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/kineto/profile_event.h"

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

// Sees all of a file's events in order, and can then say whose each is, and of which capture.
class EventSorter {
 public:
  void AddProcessName(JsonValue event);
  // The "PyTorch Profiler" event, which spans a capture.
  void AddCaptureSpan(const Extent& span) { spans_.push_back(span); }

  // A number for all that the event and its place in the file say of its owner.
  int32_t SourceOf(EventKind kind, std::string_view name, JsonValue event, JsonValue args);

  // After the last event, and before the rest.
  void Settle();

  [[nodiscard]] const Owner& OwnerOf(const ProfileEvent& event) const {
    return owners_[event.source];
  }
  // Counted from 0.
  [[nodiscard]] size_t CaptureOf(const ProfileEvent& event) const;
  // Whether some ranks' events could not be told apart.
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

  struct Source {
    Owner marked;
    int64_t process = -1;
    int64_t host_process =
        -1;  // Its own, or for the device's events that of the latest host event.

    friend std::strong_ordering operator<=>(const Source&, const Source&) = default;
  };

  Source See(EventKind kind, std::string_view name, JsonValue event, JsonValue args);
  bool AssignOwners();
  void FindPauses();

  std::map<int64_t, Process> processes_;
  std::map<Source, int32_t> sources_;
  const std::pair<const Source, int32_t>* latest_source_ = nullptr;
  std::vector<Owner> owners_;  // By source.
  std::vector<Extent> spans_;
  std::vector<int64_t> pauses_ns_;  // A moment between each two captures.
  std::string last_label_;
  Owner last_label_owner_;
  int64_t last_host_process_ = -1;
  int64_t host_process_changes_ = 0;
  bool follows_file_order_ = false;
  bool failed_ = false;
};

// Sets the rank of each part of a merged file, which has the owner at the same index. Returns why
// that cannot be done, or nothing.
std::string NumberMergedRanks(std::span<const Owner> owners, std::span<HostRank> parts,
                              Notes& notes);

}  // namespace commreplay
