#include "report/step/time_slice.h"

#include <algorithm>

namespace commreplay {

std::string_view Name(TimeKind kind) {
  constexpr std::array<const char*, kTimeKinds> kNames = {
      "host", "compute", "copy", "transfer", "waiting", "communication", "launch"};
  return kNames.at(static_cast<size_t>(kind));
}

std::array<TimeSlice, 2> SlicesOf(WorkKind kind, ActivityTime time, Maybe<int64_t> wait_ns) {
  TimeKind rest = wait_ns ? TimeKind::kTransfer : TimeKind::kCommunication;
  if (kind == WorkKind::kHost) rest = TimeKind::kHost;
  if (kind == WorkKind::kCompute) rest = TimeKind::kCompute;
  if (kind == WorkKind::kCopy) rest = TimeKind::kCopy;
  const int64_t met_ns = std::min(time.start_ns + wait_ns.value_or(0), time.end_ns);
  return {{{TimeKind::kWaiting, {time.start_ns, met_ns}}, {rest, {met_ns, time.end_ns}}}};
}

}  // namespace commreplay
