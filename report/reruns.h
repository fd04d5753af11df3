#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/traits.h"

namespace commreplay {

inline constexpr double kDefaultMaxSlowdown = 2;

// The median of a run's cells' median latencies or, where calls were not timed, the time of a pass.
// Zero without either.
double RerunScoreUs(const Result& result);

struct Rerun {
  const LoadedResult* run = nullptr;
  // Its score over that of the fastest rerun. Unknown if nothing was timed.
  Maybe<double> slowdown;
  bool dropped = false;
};

// Whether runs with different labels are different configurations.
enum class ByLabel : bool { kNo, kYes };

// Groups runs of one configuration: equal traffic, traits and cells, on whichever hosts. A run
// whose slowdown is over `max_slowdown` is marked as dropped, unless it was simulated. Groups and
// their runs keep the order of `runs`.
std::vector<std::vector<Rerun>> GroupReruns(Runs runs, double max_slowdown, ByLabel by_label);

// "it took 2.31x as long as the fastest rerun".
std::string WhyDropped(double slowdown);

}  // namespace commreplay
