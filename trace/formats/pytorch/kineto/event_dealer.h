#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "trace/formats/pytorch/kineto/event_log.h"
#include "trace/formats/pytorch/kineto/merged.h"
#include "trace/formats/pytorch/kineto/rank_events.h"

namespace commreplay {

// Takes a file's events in one pass, in any order, and then deals them out to ranks and captures.
class EventDealer {
 public:
  using Key = std::pair<Owner, size_t>;  // With the capture.
  using Parts = std::map<Key, RankEvents>;

  void Add(JsonValue event);
  Parts Deal();

  // After that: whether some ranks' events could not be told apart.
  [[nodiscard]] bool failed() const { return sorter_.failed(); }

 private:
  void Log(EventKind kind, std::string_view name, JsonValue event);
  void AddOperator(std::string_view name, JsonValue event);
  void DealEssential(const ProfileEvent& event, std::string_view name, RankEvents& part);

  EventSorter sorter_;
  EventLog essentials_;             // For the first round of RankEvents.
  std::deque<ParsedEvent> parsed_;  // For those of them that are parts of calls.
  EventLog runtime_calls_;
  EventLog regions_;
  // They are the job's compute if it has no kernels, and else only launch it.
  EventLog operators_;
  std::string fault_of_operator_;
  bool has_kernels_ = false;
  bool has_cpu_calls_ = false;
};

}  // namespace commreplay
