#pragma once

#include <optional>

#include "report/summarise/clock_margins.h"
#include "report/summarise/slack.h"
#include "report/summarise/view.h"

namespace commreplay {

// A time that an operation's data took at most, so that its bandwidth is at least size over time.
struct TransferTime {
  double time_us = 0;
  bool is_exact = false;          // The true time is at most 5% shorter.
  bool group_is_guessed = false;  // The factor of its bus bandwidth is then unknown.
};

// What a recording shows of its operations' transfers. Where data flows one way, both ends may
// only touch a buffer, and then neither call's duration bounds the transfer:
//
//   sender     [ send ]
//   link          [ data moves          ]
//   receiver                                  [ recv ]
class RecordedTransfers {
 public:
  RecordedTransfers(const MatchedTrace& matched, const Pass& pass)
      : matched_(matched), pass_(pass), margins_(matched, pass), slack_(matched.trace) {}

  // None if nothing bounds it.
  std::optional<TransferTime> Of(const TimedOperation& operation);

 private:
  std::optional<TransferTime> OfLastArrival(const TimedOperation& operation);
  std::optional<TransferTime> FromStartToEnd(const TimedOperation& operation);
  std::optional<TransferTime> BeyondBuffers(const TimedOperation& operation);
  [[nodiscard]] CallRef RefOf(const TimedOperation& operation, const TimedCall& member) const;

  const MatchedTrace& matched_;
  const Pass& pass_;
  ClockMargins margins_;
  Slack slack_;
};

}  // namespace commreplay
