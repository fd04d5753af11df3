#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "report/result.h"
#include "trace/compute/intervals.h"

namespace commreplay {

// Gives a result its `call_sites`. Calls that run side by side share that time equally, so the
// sites add up to the breakdown. The graphs must outlive it.
class CallSiteTally {
 public:
  // For so many ranks that play alike.
  void Add(const WorkGraph& graph, std::span<const Call> calls, std::span<const ActivityTime> times,
           const Intervals& compute, size_t ranks);
  void Finish(Result& result) const;

 private:
  struct Sums {
    double calls = 0;
    double time_ns = 0;
    double exposed_ns = 0;
  };

  std::map<std::pair<std::string_view, std::string_view>, Sums> sites_;  // By name and op.
  double ranks_ = 0;
};

}  // namespace commreplay
