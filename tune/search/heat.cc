#include "tune/search/heat.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "report/statistics.h"
#include "trace/base/hasher.h"
#include "trace/timings.h"

namespace commreplay::tune {
namespace {

// A launcher fails now and then, whatever it starts.
constexpr int kBaselineTries = 3;

// Part of each run's key, so that a resumed search never pairs runs of different heats.
uint32_t HashOfField(const Heat& heat) {
  std::string field;
  for (const Entrant& entrant : heat.entrants) {
    for (const auto& [name, value] : entrant.settings) field += name + '=' + value + '\0';
    field += entrant.is_running ? '+' : '-';
  }
  return HashOf(field);
}

}  // namespace

uint32_t HashOf(std::string_view text) {
  Hasher hasher;
  for (const char byte : text) hasher.Add(static_cast<unsigned char>(byte));
  return static_cast<uint32_t>(hasher.value());
}

Trial TrialOf(Stage stage, const Entrant& candidate, const Entrant& reference, Standing standing,
              double tail) {
  Trial trial{.stage = stage,
              .settings = candidate.settings,
              .against = reference.settings,
              .standing = candidate.failed_run ? Standing::kFailed : standing,
              .rounds = std::min(candidate.pass_us.size(), reference.pass_us.size()),
              .failed_run = candidate.failed_run};
  if (trial.rounds == 0 || trial.failed_run) return trial;
  const auto median = [&](const std::vector<double>& times_us) {
    return Median({times_us.begin(), times_us.begin() + static_cast<int64_t>(trial.rounds)});
  };
  trial.pass_us = median(candidate.pass_us);
  trial.against_pass_us = median(reference.pass_us);
  if (trial.rounds >= kLeastRoundsForGain) {
    trial.gain = GainOf(candidate.pass_us, reference.pass_us, tail);
  }
  return trial;
}

Track::Track(const Rules& rules, Measure measure) : rules_(rules), measure_(std::move(measure)) {}

Heat Track::NewHeat(const std::vector<Settings>& candidates) {
  Heat heat{.number = ++heats_};
  for (const Settings& settings : candidates) heat.entrants.push_back({.settings = settings});
  return heat;
}

bool Track::PlayRound(Heat& heat) {
  const std::string round_key =
      fmt::format("{:02}-{:03}-{:08x}", heat.number, heat.rounds + 1, HashOfField(heat));
  std::vector<size_t> order;
  for (size_t index = 0; index < heat.entrants.size(); ++index) {
    if (heat.entrants[index].is_running) order.push_back(index);
  }
  std::ranges::shuffle(order, std::mt19937(HashOf(round_key)));
  for (const size_t index : order) {
    Entrant& entrant = heat.entrants[index];
    const std::string key = fmt::format("{}-{}", round_key, index);
    std::optional<Measurement> run =
        Run({.key = key, .settings = entrant.settings, .validate = heat.rounds == 0});
    if (!run) return false;
    if (run->failed() && run->failure_status != kStatusWrongData) {
      // Once a node or the allocation is gone, all runs fail, and no candidate is to blame.
      Run({.key = key + "-check"});
      if (baseline_failure_) return false;
    }
    if (run->failure_status == kStatusFailed) {
      // Nor is it for one failure to start. A hang costs too much to try again.
      run =
          Run({.key = key + "-again", .settings = entrant.settings, .validate = heat.rounds == 0});
      if (!run) return false;
    }
    if (run->failed()) {
      entrant.is_running = false;
      entrant.failed_run = std::move(run);
    } else {
      entrant.pass_us.push_back(run->pass_us);
      entrant.runs.push_back(std::move(*run));
    }
  }
  ++heat.rounds;
  return true;
}

std::optional<double> Track::HalfwaySeconds() const {
  if (!rules_.budget_seconds) return std::nullopt;
  return (spent_seconds_ + *rules_.budget_seconds) / 2;
}

std::optional<Measurement> Track::Run(RunOrder order) {
  for (int tries = 1; !is_closed_; ++tries) {
    if (rules_.budget_seconds) order.seconds_left = *rules_.budget_seconds - spent_seconds_;
    if (order.seconds_left.value_or(1) <= 0) break;
    std::optional<Measurement> run = measure_(order);
    if (!run) break;
    spent_seconds_ += run->wall_seconds;
    if (!run->failed() || !order.settings.empty()) return run;
    if (tries == kBaselineTries || run->failure_status == kStatusWrongData) {
      baseline_failure_ = std::move(run);
      break;
    }
    order.key += "-again";
  }
  is_closed_ = true;
  return std::nullopt;
}

}  // namespace commreplay::tune
