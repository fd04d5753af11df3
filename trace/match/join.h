#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trace/match/matched_trace.h"

namespace commreplay {

// Descriptions of problems of one kind. All are counted, and the first few kept.
struct ProblemList {
  static constexpr size_t kUsualMaxListed = 50;

  size_t max_listed = kUsualMaxListed;
  int64_t count = 0;
  std::vector<std::string> listed;

  // `describe` returns the sentence, and is not called once the list is full.
  void Add(const auto& describe) {
    if (listed.size() < max_listed) listed.push_back(describe());
    ++count;
  }
};

struct Joined {
  MatchedTrace matched;
  ProblemList mismatches;
  // Operations outside some member's recording window, and their ids.
  ProblemList ragged_ends;
  std::vector<OperationId> ragged_operations;
  // Two ranks that communicate but recorded no step in common, and their steps. Usually empty.
  std::string unshared_steps;
  // The operations that lack only members whose calls have ended, and how many of the mismatches
  // these account for.
  std::vector<OperationId> trailing_operations;
  int64_t trailing_mismatches = 0;
};

// Joins the recorded ranks' calls: collectives by sequence number where all of a group's have one
// and else by position, sends and receives in order between each pair of ranks. Positions count
// from the first step that all of those ranks recorded. Without `check_exchanges`, all_to_all and
// permute calls are joined whatever each sends to the others.
Joined JoinCalls(Trace trace, bool check_exchanges = true,
                 size_t max_listed = ProblemList::kUsualMaxListed);

// Joins only what stands for the rest, or else everything if `folding` is null. The problems that
// it lists are real, but their counts are too low.
Joined JoinFolded(Trace trace, std::shared_ptr<const Folding> folding, bool check_exchanges = true);

// For reports that need no call by itself: JoinFolded if that finds no problem, or else JoinCalls.
Joined JoinFoldedIfSound(Trace trace, std::shared_ptr<const Folding> folding,
                         bool check_exchanges = true,
                         size_t max_listed = ProblemList::kUsualMaxListed);

// MatchAsRecorded for Summarise. It folds a job that has no times, such as a generated one.
MatchedTrace MatchToSummarise(Trace trace);

// How the recording itself may have caused the mismatches, and the remedy. May be empty.
std::string_view MismatchCaveat(const Joined& joined);

// For logs of a job that was killed or still runs: drops the calls past the end of another member's
// log. Any other trace is returned as it is.
Trace WithoutTrailingCalls(Trace trace);

// The trace without these operations' calls, which `note` counts. An Error if none is left.
Trace WithoutOperations(MatchedTrace matched, std::span<const OperationId> operations,
                        NoteText note);

}  // namespace commreplay
