#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// Data that goes from one call of an operation to another.
struct Hop {
  CallRef from;
  CallRef to;
};

// Those of a complete send, permute or op with a root. None for other ops, in which all depend on
// all, or if the root or the members are unknown.
std::vector<Hop> HopsOf(const MatchedTrace& matched, const Operation& operation);

// Aligned clocks still differ by more than a small transfer takes. But nothing arrives before it is
// sent, so a round trip holds the transfer, whatever the offset:
//
//   sender     [ send ]             [ all_reduce   ]
//   receiver     [ recv   ]           [ all_reduce ]
//              |- seen ---|           |- margin ---|
class ClockMargins {
 public:
  ClockMargins(const MatchedTrace& matched, const Pass& pass);

  // What to add to the time from the hop's start to its end so that it is not too short. Zero on
  // one host, and unknown if nothing ever went the other way. The first call must have a start.
  [[nodiscard]] Maybe<int64_t> MarginNs(const Hop& hop) const;

 private:
  struct Sample {
    int64_t at_ns = 0;  // On the sender's clock.
    int64_t margin_ns = 0;

    [[nodiscard]] int64_t MarginAt(int64_t time_ns) const;
  };

  [[nodiscard]] bool ShareAClock(const Hop& hop) const;
  void AddEvidence(const Operation& operation);
  void AddSample(const Hop& back, std::vector<Sample>& samples) const;
  static void Tighten(std::span<Sample> samples);

  const MatchedTrace& matched_;
  const Pass& pass_;
  // By the sender's rank index, and then by the receiver's.
  std::vector<std::map<int32_t, std::vector<Sample>>> samples_;
};

}  // namespace commreplay
