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

// One rank's part of a trace.
struct OwnCalls {
  Program program;
  std::vector<CallTime> times;  // See TimesNeeded.

  static void Fields(auto& self, const auto& visit) { visit(self.program, self.times); }
};

// A paced replay needs a rank's recorded times, and the others need none.
std::vector<CallTime> TimesNeeded(const RankTrace& rank, const ReplayOptions& options);

// The rank's calls in `options.ctrace_path`, as CompleteAlone leaves them; no other rank's are
// read. Nothing, unless this host has a .ctrace there that holds the rank. Damage is an Error.
std::optional<OwnCalls> ReadOwnCalls(const ReplayOptions& options, int32_t rank);

// Tells whether two ranks hold the same calls. All run one binary, and so one std::hash.
struct Digest {
  size_t program = 0;
  size_t times = 0;

  friend bool operator==(Digest, Digest) = default;
};

std::optional<Digest> DigestOf(const std::optional<OwnCalls>& read);

struct PlanInputs {
  RankAssignment assignment;
  // Unless the rank has read these very calls. Selecting, fitting or filling in makes others.
  std::optional<OwnCalls> calls;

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
  size_t DigestOfProgram(int32_t program);

  const Trace& trace_;
  const ReplayOptions& options_;
  Planner planner_;
  std::vector<std::optional<size_t>> program_digests_;  // Many ranks may share a program.
};

// Every rank's side.
RankPlan MakePlan(const PlanInputs& inputs, const std::optional<OwnCalls>& read,
                  const ReplayOptions& options);

}  // namespace commreplay
