#pragma once

#include <map>
#include <utility>
#include <vector>

#include "report/result.h"
#include "report/summarise/view.h"

namespace commreplay {

// Gives a result its `stragglers`. The member with the shortest call is taken to have arrived last,
// which needs no agreement between the hosts' clocks.
class StragglerTally {
 public:
  StragglerTally(const MatchedTrace& matched, const Timings& timings, RankRange shown,
                 Divisors divisors);

  void Add(const TimedOperation& operation);
  void Finish(Result& result) const;

 private:
  struct RankSums {
    int64_t operations = 0;
    int64_t arrived_last = 0;
    double waiting_caused_ns = 0;
  };

  RankSums& SumsOf(GroupId group, int32_t rank_index);
  [[nodiscard]] std::vector<RankSums> SumsByRank() const;

  const Trace& trace_;
  const Folding* folding_;
  const Timings& timings_;
  Divisors divisors_;
  std::vector<RankSums> classes_;
  // One rank of a folded job meets only some of each class, so its sums are kept by the class of
  // the group and of the member.
  Maybe<int32_t> only_rank_;
  std::map<std::pair<size_t, size_t>, RankSums> members_;
};

}  // namespace commreplay
