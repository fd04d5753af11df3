#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/formats/common/recording.h"

namespace commreplay {

// NCCL knows no job and no global rank, only each GPU's position in each of its communicators.
// This part of the resolver turns such evidence into a Recording.

struct Communicator {
  std::string id;  // Equal on all members; empty if it was not recorded.
  Maybe<int32_t> position;
  Maybe<int32_t> size;
};

// From a process's first record to its last. Only those on one axis can be compared.
struct Lifetime {
  std::string axis;  // The path of a file whose lines are counted, or empty for the time.
  int64_t first = 0;
  int64_t last = 0;
};

// One GPU of one process.
struct NcclRank {
  RankRecording recording;                  // Without groups. All state their rank, or none.
  std::vector<Communicator> communicators;  // By Call::group_slot, in order of creation.
  int64_t pid = 0;
  int32_t device = 0;
  std::string bus_id;  // May be empty.
  // Given by sources that collect run after run, whose ranks must then be shown to be of one.
  std::optional<Lifetime> lifetime;
};

// Gives each communicator the name of its group, which is equal on all members. Without an id, the
// best guess is that ranks create communicators of one size in the same order.
void NameGroups(NcclRank& rank);

// Turns communicators into groups. Ranks without numbers get those of the largest communicator.
Recording PlaceRanks(std::vector<NcclRank> ranks, Notes notes, const ReadOptions& options);

}  // namespace commreplay
