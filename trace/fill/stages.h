#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// How sends and receives divide a group into pipeline stages, which run different programs.
struct Stages {
  int32_t width = 1;   // Neighbouring positions in one stage: the distance between peers.
  int32_t period = 1;  // Positions after which the stages repeat.

  [[nodiscard]] int32_t StageOf(int32_t position) const { return position % period / width; }
};

class StageFinder {
 public:
  explicit StageFinder(const Trace& trace);

  // The stages that a recorded rank's calls show in one of its groups. There are none if it makes
  // no sends or receives there, or only ring exchanges, in which all members do the same.
  [[nodiscard]] std::optional<Stages> Find(const RankTrace& rank, GroupId group) const;

 private:
  struct Transfers {
    std::vector<int32_t> calls;
    std::set<int32_t> peers;
  };

  // The distance between the ends of the pipeline through `position`, if all of it was recorded.
  [[nodiscard]] Maybe<int32_t> PipelineSpan(GroupId group, int32_t position) const;

  const Trace& trace_;
  std::map<std::pair<int32_t, GroupId>, Transfers> transfers_;  // By rank and group.
};

}  // namespace commreplay
