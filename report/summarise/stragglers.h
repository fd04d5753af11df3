#pragma once

#include <vector>

#include "report/result.h"
#include "report/summarise/view.h"

namespace commreplay {

// Gives a result its `stragglers`. The member with the shortest call is taken to have arrived last,
// which needs no agreement between the hosts' clocks.
class StragglerTally {
 public:
  StragglerTally(const Trace& trace, const Timings& timings, Divisors divisors)
      : trace_(trace), timings_(timings), divisors_(divisors), ranks_(trace.ranks.size()) {}

  void Add(const TimedOperation& operation);
  void Finish(Result& result) const;

 private:
  struct RankSums {
    int64_t operations = 0;
    int64_t arrived_last = 0;
    double waiting_caused_us = 0;
  };

  const Trace& trace_;
  const Timings& timings_;
  Divisors divisors_;
  std::vector<RankSums> ranks_;
};

}  // namespace commreplay
