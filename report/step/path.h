#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "report/step/meetings.h"
#include "report/step/time_slice.h"
#include "report/summarise/view.h"
#include "trace/compute/played_pass.h"

// The critical path is followed back from the last activity, each time to the one whose end let it
// start. At a call it goes on from the member that arrived last:
//
//   rank 0   [ compute ][ waiting . . . . . . ][ transfer ]<==[ compute ]
//   rank 1   [ loading data ]<==[ compute ]<===[ transfer ]
namespace commreplay {

struct PathSegment {
  int32_t rank_index = 0;
  TimeSlice slice;
  const Activity* activity = nullptr;  // For a launch, the one that starts.
  const Call* call = nullptr;          // If the activity is one.
};

// Keeps only how each rank's calls follow from each other, and plays a rank again if the path goes
// through it. So no more than one rank's times are held at once.
class PathFinder {
 public:
  PathFinder(const PlayedPass& played, const Meetings& meetings);

  // Every rank that can be played must be added, with those that play alike.
  void Add(std::span<const int32_t> alike, std::span<const ActivityTime> times);

  // The path to the last activity of these ranks, in order.
  [[nodiscard]] std::vector<PathSegment> PathTo(RankRange ranks) const;

 private:
  // Of ranks that play alike.
  struct Links {
    int32_t rank_index = 0;
    ActivityId last = kStartOfWork;
    int64_t end_ns = 0;
    Maybe<int32_t> last_call;                 // The nearest on the way back from `last`, or itself.
    std::vector<Maybe<int32_t>> call_before;  // By call.
  };

  // The path on one rank, back from a call or from the end as far as the call before.
  struct Leg {
    int32_t rank_index = 0;
    Maybe<int32_t> call;
    int64_t overrun_ns = 0;  // From the call's end to that of the member that waited for it.
  };

  [[nodiscard]] const Links* LinksOf(int32_t rank_index) const;
  [[nodiscard]] std::vector<Leg> LegsBackFrom(int32_t rank_index) const;

  const PlayedPass& played_;
  const Meetings& meetings_;
  std::vector<Links> links_;
  std::vector<Maybe<int32_t>> links_of_rank_;
};

}  // namespace commreplay
