#include "report/advice/advice.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "report/advice/wording.h"
#include "report/summarise/ranges.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int kAdviceFormatVersion = 1;
// A less usual value of a change must save this much more of the step.
constexpr double kLeastMarginShare = 0.002;
// While a change to the job saves this much, a faster machine is not the first thing to get.
constexpr double kWorthwhileShare = 0.05;

double StepUs(const JobTime& time, const Advice& advice) {
  return (advice.whole_pass() ? time.total_ns : time.step_ns.value_or(time.total_ns)) / 1e3;
}

void DescribeUnchanged(const Result& unchanged, Advice& advice) {
  advice.set_report("advice");
  advice.set_format_version(kAdviceFormatVersion);
  advice.set_world_size(unchanged.world_size());
  *advice.mutable_environment() = unchanged.environment();
  *advice.mutable_notes() = unchanged.notes();
  if (unchanged.has_assumptions()) *advice.mutable_assumptions() = unchanged.assumptions();
  if (unchanged.has_critical_path()) advice.set_bound_by(unchanged.critical_path().bound_by());
  const bool by_step = unchanged.has_step_time_us();
  advice.set_whole_pass(!by_step);
  advice.set_step_time_us(by_step ? unchanged.step_time_us() : unchanged.total_time_us());
  if (unchanged.has_total_time_range_us()) {
    *advice.mutable_step_time_range_us() =
        by_step ? unchanged.step_time_range_us() : unchanged.total_time_range_us();
  }
}

// One trial for each change: its best value, or its first if none could be tried.
std::vector<const Trial*> BestValues(const Trials& trials, const Advice& advice) {
  const double margin_us = kLeastMarginShare * advice.step_time_us();
  std::map<std::pair<Remedy, std::optional<Op>>, const Trial*> by_change;
  for (const Trial& trial : trials.trials) {
    const Trial*& best =
        by_change.try_emplace({trial.candidate.remedy, trial.candidate.op}, &trial).first->second;
    if (!trial.time) continue;
    if (!best->time || StepUs(*trial.time, advice) < StepUs(*best->time, advice) - margin_us) {
      best = &trial;
    }
  }
  std::vector<const Trial*> values;
  values.reserve(by_change.size());
  for (const auto& [change, best] : by_change) values.push_back(best);
  return values;
}

double SavedShare(const Trial& trial, const Advice& advice) {
  if (!trial.time || advice.step_time_us() <= 0) return 0;
  return 1 - StepUs(*trial.time, advice) / advice.step_time_us();
}

bool IsFasterMachine(Remedy remedy) {
  return remedy == Remedy::kHost || remedy == Remedy::kCompute;
}

// Half of the compute or of the host's work would outrank almost any change that a user can make.
bool IsOnlyABound(Remedy remedy, const Result& unchanged, bool has_worthwhile_change) {
  if (!IsFasterMachine(remedy)) return false;
  if (unchanged.critical_path().bound_by() != Name(remedy)) return true;
  // A GPU's slow host has a cure in software.
  const bool has_cure =
      remedy == Remedy::kHost && unchanged.work_source() == Name(WorkSource::kGpuProfile);
  return has_worthwhile_change && !has_cure;
}

template <typename Message>
void StoreCandidate(const Candidate& candidate, Message& message) {
  message.set_kind(std::string(Name(candidate.remedy)));
  for (const std::string& word : candidate.flags) message.add_flags(Printable(word));
}

}  // namespace

Advice AdviceOf(const Trace& trace, const Result& unchanged, const Trials& trials) {
  Advice advice;
  DescribeUnchanged(unchanged, advice);
  const double floor_us = StepUs(trials.without_communication, advice);
  if (floor_us > 0) advice.set_floor_step_time_us(floor_us);

  std::vector<const Trial*> best = BestValues(trials, advice);
  std::ranges::stable_sort(best, {}, [&](const Trial* one) { return -SavedShare(*one, advice); });
  const bool has_worthwhile_change = std::ranges::any_of(best, [&](const Trial* one) {
    return !IsFasterMachine(one->candidate.remedy) && SavedShare(*one, advice) >= kWorthwhileShare;
  });
  for (const Trial* trial : best) {
    const Candidate& candidate = trial->candidate;
    if (!trial->time) {
      results::Untried& untried = *advice.add_untried();
      StoreCandidate(candidate, untried);
      untried.set_reason(Printable(trial->obstacle));
    }
    if (SavedShare(*trial, advice) < kLeastSavedShare) continue;
    results::Remedy& line = IsOnlyABound(candidate.remedy, unchanged, has_worthwhile_change)
                                ? *advice.add_bounds()
                                : *advice.add_changes();
    StoreCandidate(candidate, line);
    const Wording wording = WordingOf(candidate, trace, unchanged);
    line.set_name(wording.name);
    line.set_action(wording.action);
    line.set_step_time_us(StepUs(*trial->time, advice));
    if (trial->range) {
      *line.mutable_step_time_range_us() =
          RangeAround(line.step_time_us(), *trial->range, !advice.whole_pass());
    }
    line.set_saved_us(advice.step_time_us() - line.step_time_us());
    line.set_saved_share(SavedShare(*trial, advice));
  }
  return advice;
}

}  // namespace commreplay
