#pragma once

#include <string>
#include <string_view>

#include "trace/match/join.h"

namespace commreplay {

// Who was waiting for whom when the dumps were taken. All empty if no call was unfinished.
struct Stall {
  std::string advice;  // Sentences on where to look first.
  ProblemList waits;   // One for each operation that is some rank's first unfinished one.
  bool lacks_awaited_dump = false;
};
Stall ExplainStall(const MatchedTrace& matched, size_t max_listed = ProblemList::kUsualMaxListed);

}  // namespace commreplay
