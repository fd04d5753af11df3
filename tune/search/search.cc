#include "tune/search/search.h"

#include <algorithm>
#include <map>
#include <utility>

#include "tune/search/confirm.h"
#include "tune/search/race.h"

namespace commreplay::tune {
namespace {

bool RulesOut(const Option& option, const Option& other) {
  return std::ranges::any_of(other.settings, [&](const auto& setting) {
    return option.settings.contains(setting.first) || option.rules_out.contains(setting.first);
  });
}

bool Conflict(const Option& a, const Option& b) { return RulesOut(a, b) || RulesOut(b, a); }

Settings Together(const std::vector<Option>& options) {
  Settings settings;
  for (const Option& option : options) {
    settings.insert(option.settings.begin(), option.settings.end());
  }
  return settings;
}

class Climb {
 public:
  Climb(const SearchSpace& space, const Rules& rules, const Measure& measure)
      : space_(space), options_(space.options), track_(rules, measure) {}

  Findings Run() && {
    if (!space_.libraries.empty()) TryLibraries();
    for (bool is_first = true; !track_.is_closed(); is_first = false) {
      const std::vector<Option> open = OpenOptions();
      if (open.empty()) break;
      if (const std::optional<Option> leader = RaceOf(open, is_first)) TryToAdopt(*leader);
    }
    if (!confirmed_.empty()) findings_.recommended = confirmed_.back();
    findings_.baseline_failure = track_.baseline_failure();
    findings_.ending = EndingOfSearch();
    return std::move(findings_);
  }

 private:
  void TryLibraries() {
    std::vector<Settings> libraries;
    for (const std::string& path : space_.libraries) libraries.push_back({{kLibrary, path}});
    for (const Trial& trial :
         JudgeLibraries(track_, libraries, kFalseRecommendationRate, !options_.empty())) {
      Record(trial);
      if (trial.standing == Standing::kHelps) options_.push_back({trial.settings});
    }
  }

  [[nodiscard]] std::vector<Option> With(const Option& option) const {
    std::vector<Option> options = adopted_;
    options.push_back(option);
    return options;
  }

  // Those that may yet help on top of the adopted ones.
  [[nodiscard]] std::vector<Option> OpenOptions() const {
    std::vector<Option> open;
    for (const Option& option : options_) {
      const Settings candidate = Together(With(option));
      const auto conflicts = [&](const Option& adopted) { return Conflict(option, adopted); };
      const auto is_part = [&](const Settings& bad) {
        return std::ranges::includes(candidate, bad);
      };
      if (!closed_.contains(candidate) && std::ranges::none_of(adopted_, conflicts) &&
          std::ranges::none_of(harmful_, is_part)) {
        open.push_back(option);
      }
    }
    return open;
  }

  std::optional<Option> RaceOf(const std::vector<Option>& open, bool is_first) {
    std::vector<Settings> field = {Together(adopted_)};
    for (const Option& option : open) field.push_back(Together(With(option)));
    Heat heat = track_.NewHeat(field);
    const std::vector<Trial> trials =
        Race(track_, heat, [&](size_t a, size_t b) { return Conflict(open[a - 1], open[b - 1]); });

    std::optional<Option> leader;
    for (size_t index = 0; index < open.size(); ++index) {
      Record(trials[index]);
      if (trials[index].standing == Standing::kAhead) leader = open[index];
    }
    if (const Entrant& reference = heat.entrants.front(); reference.failed_run) {
      Record(TrialOf(Stage::kRace, reference, Entrant(), Standing::kFailed, 0));
    }
    if (!is_first || !space_.derive) return leader;
    const std::optional<Option> derived = space_.derive(heat);
    if (!derived) return leader;
    options_.push_back(*derived);
    return std::nullopt;  // The leader is still open, and meets it in the next race.
  }

  // The whole must beat the baseline, and itself less any one option.
  void TryToAdopt(const Option& leader) {
    const std::vector<Option> whole = With(leader);
    std::vector<Settings> others = {Settings()};
    for (int64_t index = 0; whole.size() > 1 && index < std::ssize(whole); ++index) {
      std::vector<Option> rest = whole;
      rest.erase(rest.begin() + index);
      others.push_back(Together(rest));
    }
    // The shares 1/2, 1/6, 1/12, ... add up to one.
    ++confirmations_;
    const double tail = kFalseRecommendationRate / (confirmations_ * (confirmations_ + 1));
    const std::vector<Trial> trials = Confirm(track_, Together(whole), others, tail);
    for (const Trial& trial : trials) Record(trial);
    closed_.insert(Together(whole));
    if (std::ranges::count(trials, Standing::kHelps, &Trial::standing) == std::ssize(trials)) {
      adopted_ = whole;
      confirmed_.push_back(trials.front());
    }
  }

  void Record(const Trial& trial) {
    findings_.trials.push_back(trial);
    const Standing standing = trial.standing;
    if (standing == Standing::kFailed || standing == Standing::kSlower) {
      harmful_.push_back(trial.settings);
    } else if (standing == Standing::kNoGain || standing == Standing::kUnsettled) {
      closed_.insert(trial.settings);
    }
    // Settings that fail even once are not to be recommended, whatever they gained before.
    while (trial.failed_run && std::ranges::includes(Together(adopted_), trial.settings)) {
      adopted_.pop_back();
      confirmed_.pop_back();
    }
  }

  [[nodiscard]] Ending EndingOfSearch() const {
    if (track_.baseline_failure()) return Ending::kBaselineFailed;
    if (track_.is_closed()) return Ending::kCutShort;
    if (std::ranges::count(findings_.trials, Standing::kUnsettled, &Trial::standing) == 0) {
      return Ending::kSettled;
    }
    return track_.rules().budget_seconds ? Ending::kCutShort : Ending::kRoundLimit;
  }

  const SearchSpace& space_;
  std::vector<Option> options_;
  Track track_;
  std::vector<Option> adopted_;
  std::vector<Trial>
      confirmed_;              // For each of those: it and the earlier ones, against the baseline.
  std::set<Settings> closed_;  // Not to be raced again.
  std::vector<Settings> harmful_;  // Nor is anything that holds one of these.
  int confirmations_ = 0;
  Findings findings_;
};

}  // namespace

Findings Search(const SearchSpace& space, const Rules& rules, const Measure& measure) {
  return Climb(space, rules, measure).Run();
}

}  // namespace commreplay::tune
