#include "tune/search/confirm.h"

#include <algorithm>
#include <optional>

namespace commreplay::tune {
namespace {

constexpr size_t kRoundsToFirstLook = 7;
constexpr size_t kMostRoundsWithoutBudget = 33;
constexpr size_t kLeastRoundsToLook = 4;  // For a last look, when the search ends early.

bool HasFailure(const Heat& heat) {
  return std::ranges::any_of(heat.entrants,
                             [](const Entrant& one) { return one.failed_run.has_value(); });
}

class Looks {
 public:
  Looks(Track& track, Heat& heat, double tail) : track_(track), heat_(heat), whole_tail_(tail) {}

  // Plays to the next look, while `goes_on`. False if there is nothing new to look at.
  bool PlayToNext(const auto& goes_on) {
    if (!track_.rules().budget_seconds && heat_.rounds >= kMostRoundsWithoutBudget) return false;
    const size_t before = heat_.rounds;
    const size_t target = std::max(kRoundsToFirstLook, before * 3 / 2);
    while (heat_.rounds < target && goes_on() && track_.PlayRound(heat_)) {
    }
    if (heat_.rounds == before || heat_.rounds < kLeastRoundsToLook) return false;
    ++looks_;
    return true;
  }

  // The shares 1/2, 1/6, 1/12, ... add up to one.
  [[nodiscard]] double tail() const {
    const double look = std::max(looks_, 1);
    return whole_tail_ / (look * (look + 1));
  }

 private:
  Track& track_;
  Heat& heat_;
  double whole_tail_;
  int looks_ = 0;
};

// As compare judges: a change counts if it is past the threshold and its interval excludes zero.
std::optional<Standing> ChangeOf(const Gain& gain, double threshold) {
  if (gain.low > 0 && gain.estimate >= threshold) return Standing::kHelps;
  if (gain.high < 0 && gain.estimate <= -threshold) return Standing::kSlower;
  return std::nullopt;
}

// Nothing while more rounds are worth playing.
std::optional<Standing> StandingOf(const Entrant& winner, const Entrant& other, const Rules& rules,
                                   double tail) {
  const Gain gain = GainOf(winner.pass_us, other.pass_us, tail);
  if (const std::optional<Standing> change = ChangeOf(gain, rules.threshold)) return change;
  if (gain.high < rules.threshold) return Standing::kNoGain;
  if (!rules.budget_seconds && !ShowsPromise(winner.pass_us, other.pass_us, rules.threshold)) {
    return Standing::kUnsettled;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Trial> Confirm(Track& track, const Settings& winner,
                           const std::vector<Settings>& others, double tail) {
  std::vector<Settings> field = others;
  field.push_back(winner);
  Heat heat = track.NewHeat(field);
  const Entrant& tested = heat.entrants.back();
  Looks looks(track, heat, tail);
  std::vector<std::optional<Trial>> decided(others.size());
  const auto trial_against = [&](size_t index, Standing standing) {
    return TrialOf(Stage::kConfirmation, tested, heat.entrants[index], standing, looks.tail());
  };

  bool is_refuted = false;
  while (!is_refuted && !std::ranges::all_of(decided, [](auto& one) { return one.has_value(); }) &&
         looks.PlayToNext([&] { return !HasFailure(heat); }) && !HasFailure(heat)) {
    for (size_t index = 0; index < others.size(); ++index) {
      if (decided[index]) continue;
      const auto standing = StandingOf(tested, heat.entrants[index], track.rules(), looks.tail());
      if (!standing) continue;
      decided[index] = trial_against(index, *standing);
      heat.entrants[index].is_running = false;
      is_refuted |= standing != Standing::kHelps;
    }
  }

  if (tested.failed_run) return {trial_against(0, Standing::kFailed)};
  std::vector<Trial> trials;
  for (size_t index = 0; index < others.size(); ++index) {
    if (is_refuted && !decided[index]) continue;
    trials.push_back(decided[index].value_or(trial_against(index, Standing::kUnsettled)));
  }
  for (const Entrant& other : heat.entrants) {
    if (!other.failed_run) continue;
    trials.push_back(
        TrialOf(Stage::kConfirmation, other, heat.entrants.front(), Standing::kFailed, tail));
  }
  return trials;
}

std::vector<Trial> JudgeLibraries(Track& track, const std::vector<Settings>& libraries, double tail,
                                  bool leaves_half) {
  std::vector<Settings> field = libraries;
  field.emplace_back();
  Heat heat = track.NewHeat(field);
  const Entrant& baseline = heat.entrants.back();
  const std::optional<double> end_seconds = leaves_half ? track.HalfwaySeconds() : std::nullopt;
  const auto goes_on = [&] {
    return std::ranges::count(heat.entrants, true, &Entrant::is_running) > 1 &&
           (!end_seconds || track.spent_seconds() < *end_seconds);
  };
  const double threshold = track.rules().threshold;
  Looks looks(track, heat, tail / static_cast<double>(libraries.size()));
  std::vector<std::optional<Trial>> decided(libraries.size());
  const auto trial_of = [&](size_t index, Standing standing) {
    return TrialOf(Stage::kLibraries, heat.entrants[index], baseline, standing, looks.tail());
  };

  while (looks.PlayToNext(goes_on)) {
    for (size_t index = 0; index < libraries.size(); ++index) {
      Entrant& library = heat.entrants[index];
      if (!library.is_running) continue;
      const Gain gain = GainOf(library.pass_us, baseline.pass_us, looks.tail());
      std::optional<Standing> standing = ChangeOf(gain, threshold);
      if (gain.low > -threshold && gain.high < threshold) standing = Standing::kNoGain;
      if (!standing) continue;
      decided[index] = trial_of(index, *standing);
      library.is_running = false;
    }
  }

  std::vector<Trial> trials;
  for (size_t index = 0; index < libraries.size(); ++index) {
    trials.push_back(decided[index].value_or(trial_of(index, Standing::kUnsettled)));
  }
  return trials;
}

}  // namespace commreplay::tune
