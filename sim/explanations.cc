#include "sim/explanations.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace commreplay {
namespace {

constexpr double kStepsInOne = 1000;

uint16_t Thousandths(double factor) {
  constexpr double kMost = std::numeric_limits<uint16_t>::max();
  return static_cast<uint16_t>(std::clamp(factor * kStepsInOne + 0.5, 1.0, kMost));
}

struct Key {
  Choice choice;
  Limit limit;
  uint16_t low;
  uint16_t high;
};

}  // namespace

int32_t ReasonTable::NumberOf(const Reason& reason) {
  const Key key{reason.choice, reason.limit, Thousandths(reason.band.low),
                Thousandths(reason.band.high)};
  const auto [entry, is_new] = numbers_.try_emplace(std::bit_cast<uint64_t>(key), reasons_.size());
  if (is_new) {
    reasons_.push_back({key.choice, key.limit, {key.low / kStepsInOne, key.high / kStepsInOne}});
  }
  return entry->second;
}

std::vector<Explanation> ReasonTable::Explanations() const {
  std::vector<Explanation> explanations;
  for (const auto& [choice, limit, band] : reasons_) {
    Explanation& explanation = explanations.emplace_back();
    if (choice.algorithm != Algorithm::kUnknown) explanation.algorithm = Name(choice.algorithm);
    if (choice.protocol != Protocol::kUnknown) explanation.protocol = Name(choice.protocol);
    explanation.limiting_link = Name(limit);
    explanation.channels = choice.channels;
    explanation.low_factor = band.low;
    explanation.high_factor = band.high;
  }
  return explanations;
}

}  // namespace commreplay
