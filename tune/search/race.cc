#include "tune/search/race.h"

#include <optional>

namespace commreplay::tune {
namespace {

constexpr double kTail = 0.01;
constexpr size_t kLeastRoundsToWin = 4;
// These two hold without a budget.
constexpr size_t kRoundsToShowPromise = 4;
constexpr size_t kMostRounds = 10;

class Racing {
 public:
  Racing(const Rules& rules, Heat& heat)
      : rules_(rules), heat_(heat), standings_(heat.entrants.size(), Standing::kUnsettled) {}

  // The candidates, without the reference.
  [[nodiscard]] std::vector<size_t> Running() const {
    std::vector<size_t> running;
    for (size_t index = 1; index < heat_.entrants.size(); ++index) {
      if (heat_.entrants[index].is_running) running.push_back(index);
    }
    return running;
  }

  void DropLosers() {
    for (const size_t index : Running()) {
      if (const std::optional<Standing> reason = ReasonToDrop(index)) Retire(index, *reason);
    }
  }

  // The fastest of those that seem to gain enough.
  [[nodiscard]] std::optional<size_t> Leader() const {
    std::optional<size_t> leader;
    if (heat_.rounds < kLeastRoundsForGain) return leader;
    for (const size_t index : Running()) {
      if (GainOver(0, index).estimate < rules_.threshold) continue;
      if (!leader || UndisturbedUs(TimesOf(index)) < UndisturbedUs(TimesOf(*leader))) {
        leader = index;
      }
    }
    return leader;
  }

  // Those that are no rivals need not be beaten: a later race tries them on top of the leader.
  [[nodiscard]] bool HasWon(size_t leader, const AreRivals& are_rivals) const {
    if (heat_.rounds < kLeastRoundsToWin || GainOver(0, leader).low <= 0) return false;
    for (const size_t other : Running()) {
      if (other == leader || !are_rivals(leader, other)) continue;
      if (GainOver(leader, other).high >= rules_.threshold) return false;
    }
    return true;
  }

  void Retire(size_t index, Standing standing) {
    heat_.entrants[index].is_running = false;
    standings_[index] = standing;
  }

  [[nodiscard]] std::vector<Trial> Trials() const {
    std::vector<Trial> trials;
    for (size_t index = 1; index < heat_.entrants.size(); ++index) {
      trials.push_back(TrialOf(Stage::kRace, heat_.entrants[index], heat_.entrants.front(),
                               standings_[index], kTail));
    }
    return trials;
  }

 private:
  [[nodiscard]] const std::vector<double>& TimesOf(size_t index) const {
    return heat_.entrants[index].pass_us;
  }
  [[nodiscard]] Gain GainOver(size_t reference, size_t candidate) const {
    return GainOf(TimesOf(candidate), TimesOf(reference), kTail);
  }

  [[nodiscard]] std::optional<Standing> ReasonToDrop(size_t index) const {
    const Gain gain = GainOver(0, index);
    if (gain.high < rules_.threshold &&
        !MayBeUnlucky(TimesOf(index), TimesOf(0), rules_.threshold)) {
      const bool is_slower = gain.high < 0 && gain.estimate <= -rules_.threshold;
      return is_slower ? Standing::kSlower : Standing::kNoGain;
    }
    for (const size_t other : Running()) {
      if (other == index || GainOver(index, other).low <= 0) continue;
      if (GainOver(0, other).estimate < rules_.threshold) continue;
      if (!MayBeUnlucky(TimesOf(index), TimesOf(other), 0)) return Standing::kBehind;
    }
    if (!rules_.budget_seconds && heat_.rounds >= kRoundsToShowPromise &&
        !ShowsPromise(TimesOf(index), TimesOf(0), rules_.threshold)) {
      return Standing::kUnsettled;
    }
    return std::nullopt;
  }

  const Rules& rules_;
  Heat& heat_;
  std::vector<Standing> standings_;
};

}  // namespace

std::vector<Trial> Race(Track& track, Heat& heat, const AreRivals& are_rivals) {
  Racing racing(track.rules(), heat);
  // The other half is for confirming the leader.
  const std::optional<double> halfway_seconds = track.HalfwaySeconds();
  while (!racing.Running().empty() && track.PlayRound(heat) && heat.entrants.front().is_running) {
    if (heat.rounds < kLeastRoundsForGain) continue;
    racing.DropLosers();
    const std::optional<size_t> leader = racing.Leader();
    const bool is_time_up = halfway_seconds ? leader && track.spent_seconds() >= *halfway_seconds
                                            : heat.rounds >= kMostRounds;
    if (leader && racing.HasWon(*leader, are_rivals)) {
      for (const size_t index : racing.Running()) racing.Retire(index, Standing::kBehind);
    } else if (!is_time_up) {
      continue;
    }
    if (leader) racing.Retire(*leader, Standing::kAhead);
    break;
  }
  return racing.Trials();
}

}  // namespace commreplay::tune
