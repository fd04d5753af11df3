#include "report/summarise/choices.h"

#include <algorithm>
#include <string>

namespace commreplay {

void ChoiceTally::Add(const TimedOperation& operation) {
  const std::span<const TimedCall> members = operation.members;
  const auto knowing = std::ranges::find_if(
      members, [](const TimedCall& member) { return member.call->choice != Choice(); });
  if (knowing == members.end()) return;
  const Choice choice = knowing->call->choice;
  const auto known = std::ranges::find(counts_, choice, &std::pair<Choice, int64_t>::first);
  (known != counts_.end() ? *known : counts_.emplace_back(choice, 0)).second += operation.count;
}

void ChoiceTally::Finish(Cell& cell) const {
  if (counts_.empty()) return;
  const auto [algorithm, protocol, channels] =
      std::ranges::max(counts_, {}, &std::pair<Choice, int64_t>::second).first;
  if (algorithm != Algorithm::kUnknown) cell.set_algorithm(std::string(Name(algorithm)));
  if (protocol != Protocol::kUnknown) cell.set_protocol(std::string(Name(protocol)));
  if (channels > 0) cell.set_channels(channels);
}

}  // namespace commreplay
