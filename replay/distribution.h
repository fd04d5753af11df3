#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "replay/options.h"
#include "replay/plan/planner.h"

namespace commreplay {

// How each rank comes by its plan:
//
//   1. Rank 0 reads the whole trace, for the deadlock proof and the report. Meanwhile each other
//      rank reads its own calls, if it can.
//   2. Each sends rank 0 a Digest of what it has read.
//   3. Rank 0 answers with its PlanInputs, from which the rank makes its plan.
//
// So no rank plays calls other than those that were proved, whatever its host has at that path.

// The rank's calls in `options.ctrace_path`, as CompleteAlone leaves them; no other rank's are
// read. Nothing, unless this host has a .ctrace there that holds the rank. Damage is an Error.
std::optional<Program> ReadOwnCalls(const ReplayOptions& options, int32_t rank);

// Tells whether two ranks hold the same calls. All run one binary, and so one std::hash.
using Digest = size_t;

std::optional<Digest> DigestOf(const std::optional<Program>& read);

struct PlanInputs {
  RankAssignment assignment;
  // Unless the rank has read these very calls. Selecting, fitting or filling in makes others.
  std::optional<Program> calls;

  static void Fields(auto& self, const auto& visit) { visit(self.assignment, self.calls); }
};

// Rank 0's side.
class PlanDistributor {
 public:
  // See Planner.
  PlanDistributor(const Schedule& schedule, const ReplayOptions& options,
                  const Planner::Substitute& substitute, Notes& notes);

  [[nodiscard]] PlanInputs For(int32_t rank, std::optional<Digest> read);

 private:
  Digest DigestOfProgram(int32_t program);

  const Trace& trace_;
  Planner planner_;
  std::vector<std::optional<Digest>> program_digests_;  // Many ranks may share a program.
};

// Every rank's side.
RankPlan MakePlan(const PlanInputs& inputs, const std::optional<Program>& read,
                  const ReplayOptions& options);

}  // namespace commreplay
