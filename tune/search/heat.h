#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/search/gain.h"
#include "tune/search/measurement.h"

// A heat is a few candidates that run in rounds: each once a round, in a new random order.
namespace commreplay::tune {

struct Rules {
  double threshold = 0.02;  // The least gain that matters.
  // Counts the runs' wall time. Without it, each heat has a limit on its rounds instead.
  std::optional<double> budget_seconds;
};

struct Entrant {
  Settings settings;
  bool is_running = true;
  std::vector<Measurement> runs;  // By round, up to the first that failed or that it missed.
  std::vector<double> pass_us;    // Of those.
  std::optional<Measurement> failed_run;
};

struct Heat {
  int32_t number = 0;
  size_t rounds = 0;              // Completed.
  std::vector<Entrant> entrants;  // The first is the reference.
};

enum class Stage : uint8_t { kLibraries, kRace, kConfirmation };

enum class Standing : uint8_t {
  kHelps,   // Shown by a test that was planned before its runs.
  kAhead,   // It won a race, which shows nothing yet.
  kBehind,  // Another did better, or as well.
  kNoGain,
  kSlower,
  kUnsettled,
  kFailed,
};

// How one candidate did against another in one heat.
struct Trial {
  Stage stage = Stage::kRace;
  Settings settings;
  Settings against;
  Standing standing = Standing::kUnsettled;
  size_t rounds = 0;
  std::optional<double> pass_us;  // These two are medians.
  std::optional<double> against_pass_us;
  std::optional<Gain> gain;
  std::optional<Measurement> failed_run;
};

// `standing` gives way to the candidate's failure.
Trial TrialOf(Stage stage, const Entrant& candidate, const Entrant& reference, Standing standing,
              double tail);

// Plays the rounds of all heats, and counts what they cost.
class Track {
 public:
  Track(const Rules& rules, Measure measure);

  Heat NewHeat(const std::vector<Settings>& candidates);
  // A candidate whose run fails stops running. False if the search must end.
  bool PlayRound(Heat& heat);

  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] double spent_seconds() const { return spent_seconds_; }
  // When half of what is now left of the budget will be spent.
  [[nodiscard]] std::optional<double> HalfwaySeconds() const;
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  // Set if the track closed because the baseline kept failing.
  [[nodiscard]] const std::optional<Measurement>& baseline_failure() const {
    return baseline_failure_;
  }

 private:
  std::optional<Measurement> Run(RunOrder order);

  Rules rules_;
  Measure measure_;
  int32_t heats_ = 0;
  double spent_seconds_ = 0;
  bool is_closed_ = false;
  std::optional<Measurement> baseline_failure_;
};

// Of text, for keys and names that must stay the same from one process to the next.
uint32_t HashOf(std::string_view text);

}  // namespace commreplay::tune
