#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/compute/played_pass.h"

namespace commreplay {

// What a rank does of its own accord, as opposed to communicating and waiting.
enum class Chore : uint8_t { kDataLoader, kGarbageCollection, kHost, kCompute, kCopy };
inline constexpr size_t kChores = 5;
using ChoreTimes = std::array<int64_t, kChores>;  // In nanoseconds.

// Stands for the step in a graph that has no whole steps.
inline constexpr int32_t kWholePass = -1;
using ChoresByStep = std::map<int32_t, ChoreTimes>;

// Compares a rank's work with that of its peers, step by step, since a stall may strike each rank
// in another step. Ranks are indices into Trace::ranks, and must be ones that can be played.
class PeerComparison {
 public:
  explicit PeerComparison(const PlayedPass& played)
      : played_(played), stages_(played.trace().programs.size()) {}

  // A sample of the ranks that it shares a group with, of its own pipeline stage or of any.
  enum class Stages : uint8_t { kOwn, kAny };
  std::vector<int32_t> PeersOf(int32_t rank_index, Stages stages);

  // By how much it takes longer than the median peer; never negative.
  ChoresByStep ExcessOf(int32_t rank_index, const std::vector<int32_t>& peers);

  // The label on which it spends most time beyond the median peer, and that time.
  std::pair<std::string_view, int64_t> LabelOfExcess(int32_t rank_index,
                                                     const std::vector<int32_t>& peers,
                                                     Chore chore);

  // Where one of the rank's activities counts, if it does.
  std::optional<std::pair<int32_t, Chore>> StepAndChoreOf(int32_t rank_index,
                                                          const Activity& activity);

 private:
  struct Work {
    bool has_steps = false;
    std::vector<Chore> chore_of_label;  // kHost, unless the label tells more.
    ChoresByStep by_step;
    std::array<std::map<std::string_view, int64_t>, kChores> by_label;

    [[nodiscard]] std::optional<std::pair<int32_t, Chore>> Place(const Activity& activity) const;
  };
  // A stage shows in whether it sends or receives first, and in how many ranks it does so with.
  using Stage = std::pair<std::optional<Op>, size_t>;

  const Work& WorkOf(int32_t rank_index);
  Stage StageOf(int32_t rank_index);
  // Those that can be played, in order of position.
  const std::vector<int32_t>& MembersIn(GroupId group, std::optional<Stage> stage);

  const PlayedPass& played_;
  std::map<const WorkGraph*, Work> work_;
  std::vector<std::optional<Stage>> stages_;  // By program.
  std::map<std::pair<GroupId, std::optional<Stage>>, std::vector<int32_t>> members_;
};

}  // namespace commreplay
