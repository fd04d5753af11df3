#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "replay/plan/plan.h"
#include "replay/watch/progress.h"
#include "replay/watch/side_channel.h"
#include "trace/rank_fault.h"

namespace commreplay {

// Why a job has to be ended.
struct Failure {
  std::string status;  // As in Timings.
  std::string message;
  std::vector<RankFault> faults;
};

// `in timed pass 3, call 17 (all_reduce of 4.00 MiB) on group "7" (ranks 0-3)`. The plan is not
// touched before the rank starts to connect.
std::string Whereabouts(const Progress& progress, const RankPlan& plan);

// `first` is the status that raised the alarm, and `statuses` has, by rank, those that answered.
Failure Diagnose(const Datagram& first, std::span<const std::optional<Datagram>> statuses,
                 double timeout_seconds);

// What a crash reporter says by itself.
std::string DescribeDeath(const Datagram& last_status);

// What a rank says by itself when rank 0 does not answer.
std::string DiagnoseWithoutLeader(const Datagram& own, double timeout_seconds);

}  // namespace commreplay
