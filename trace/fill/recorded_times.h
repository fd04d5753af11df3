#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "trace/match/matched_trace.h"

namespace commreplay {

// What the recording says of the time that each operation took by itself: the shortest among its
// members' calls, each less the time for which it was queued. A GPU stamps a call as it starts, but
// gloo as it is handed over, and a run queues a communicator's calls in any case:
//
//   recorded   [ first            ]
//                    [ second                  ]
//   own time   [ first            ][ second    ]
class RecordedTimes {
 public:
  struct Parts {
    int64_t queued_ns = 0;
    Maybe<int64_t> own_ns;  // Unknown if the call was not timed.
  };

  // Every rank must have its graph.
  explicit RecordedTimes(const MatchedTrace& matched) : matched_(matched) {}

  Parts PartsOf(CallRef call);
  // Unknown if no member was timed.
  Maybe<int64_t> ShortestNs(const Operation& operation);

 private:
  const MatchedTrace& matched_;
  // By graph and program, then by call.
  std::map<std::pair<int32_t, int32_t>, std::vector<Parts>> parts_;
};

// The value of Schedule::kept_ns, with a note. An Error for an operation with neither size nor
// time.
std::vector<Maybe<int64_t>> KeepTimesOfUnsized(MatchedTrace& matched);

// The way to record sizes, as a sentence.
std::string HowToRecordSizes(const Trace& trace);

}  // namespace commreplay
