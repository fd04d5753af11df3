#pragma once

#include <string_view>
#include <vector>

#include "report/result.h"
#include "report/statistics.h"
#include "report/summarise/view.h"

namespace commreplay {

// Gives a result its `blocks`. Blocks of one name are one, wherever they are nested.
class BlockTally {
 public:
  BlockTally(const BlockTree& tree, Divisors divisors);

  void Add(const TimedOperation& operation);
  void Finish(Result& result);

 private:
  struct NameSums {
    std::string_view name;
    int64_t count = 0;
    bool timed = false;
    CountedSamples latencies_us;
    double time_us = 0;
    int64_t last_visit = 0;
  };

  // Calls `visit` on each name around a block that the current visit has not yet met.
  void ForNewNamesAround(BlockId block, const auto& visit);

  const BlockTree& tree_;
  Divisors divisors_;
  std::vector<NameSums> names_;
  std::vector<size_t> name_of_block_;
  std::vector<double> time_us_of_block_;  // Of the calls directly in it.
  int64_t visit_ = 0;
};

}  // namespace commreplay
