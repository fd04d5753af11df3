#include "report/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "report/compare/context.h"
#include "report/compare/contrasts.h"
#include "report/compare/sides.h"
#include "report/compare/slow_runs.h"
#include "report/statistics.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

results::NamedRun NamedRunOf(const LoadedResult& run, const std::string& reason) {
  results::NamedRun named;
  named.set_path(run.path);
  named.set_reason(reason);
  *named.mutable_hosts() = run.result.environment().hosts();
  return named;
}

results::Side SideMessage(const Side& side, const Side& other) {
  results::Side message;
  if (const ComparedTime time = ComparedTimeOf(side, other); time.whole_us > 0) {
    message.set_time_per_rank_us(time.whole_us);
    message.set_compared_share(time.compared_us / time.whole_us);
  }
  if (const RunTimes passes = PassTimesOf(side); !passes.empty()) {
    message.set_total_time_us(MeanUs(passes));
  }
  const auto has_shortest = [](const auto& entry) { return HaveShortest(entry.second); };
  const Side* recording = MetricFor(side, other).lone_recording;
  const bool shortest = recording != nullptr &&
                        std::ranges::any_of(recording->cells, has_shortest) &&
                        std::ranges::any_of(side.cells, has_shortest);
  message.set_metric(shortest ? "min_latency_us" : "latency_us");
  message.set_source(Join(ValuesAmong(side.kept, SourceOf)["source"], ", "));
  for (const LoadedResult* run : side.kept) message.add_runs(run->path);
  for (const LoadedResult* run : side.failed) {
    *message.add_failed_runs() = NamedRunOf(*run, WhyFailed(run->result));
  }
  for (const Rerun& rerun : side.dropped) {
    *message.add_slow_runs() = NamedRunOf(*rerun.run, WhyDropped(*rerun.slowdown));
  }
  return message;
}

Change ChangeOf(const Contrast& contrast, const Judgement& judgement, double calls_per_rank) {
  Change change;
  change.set_baseline_runs(static_cast<int32_t>(contrast.baseline.size()));
  change.set_candidate_runs(static_cast<int32_t>(contrast.candidate.size()));
  change.set_baseline_us(MeanUs(contrast.baseline));
  change.set_candidate_us(MeanUs(contrast.candidate));
  change.set_added_us(calls_per_rank * (change.candidate_us() - change.baseline_us()));
  change.set_change(judgement.change);
  change.set_change_low(judgement.change_low);
  if (judgement.change_high) change.set_change_high(*judgement.change_high);
  change.set_noise_basis(std::string(Name(judgement.noise_basis)));
  change.set_verdict(std::string(Name(judgement.verdict)));
  if (judgement.runs_needed) change.set_runs_needed(*judgement.runs_needed);
  return change;
}

// On a busy machine stalls blur a mean, while the median still shows that the usual call is slower.
void AddMedian(const Judgement& median, Change& change) {
  change.set_p50_change(median.change);
  if (change.verdict() != Name(Verdict::kInconclusive) || median.verdict != Verdict::kRegressed)
    return;
  change.set_verdict(std::string(Name(Verdict::kRegressed)));
  change.set_judged_by_p50(true);
  change.clear_runs_needed();
}

// For times that can show a regression, but cannot rule one out.
void DoubtUnlessRegressed(Change& change) {
  if (change.verdict() == Name(Verdict::kRegressed)) return;
  change.set_verdict(std::string(Name(Verdict::kInconclusive)));
  change.clear_runs_needed();
}

void AddCells(std::span<const MatchedCell> cells, const Criteria& criteria,
              Comparison& comparison) {
  std::vector<Contrast> contrasts;
  std::vector<Contrast> medians;
  for (const MatchedCell& cell : cells) {
    contrasts.push_back(cell.contrast);
    medians.push_back(cell.medians);
  }
  const std::vector<Judgement> judgements = JudgeCells(contrasts, criteria);
  const std::vector<Judgement> of_medians = JudgeCells(medians, criteria);
  for (size_t index = 0; index < cells.size(); ++index) {
    const MatchedCell& cell = cells[index];
    Change& change = *comparison.add_cells() =
        ChangeOf(cell.contrast, judgements[index], cell.calls_per_rank);
    SetKey(cell.key, change);
    if (cell.min_latency_change) change.set_min_latency_change(*cell.min_latency_change);
    AddMedian(of_medians[index], change);
    if (cell.p99_change) change.set_p99_change(*cell.p99_change);
    if (cell.hides_slowdown) DoubtUnlessRegressed(change);
  }
  auto& changes = *comparison.mutable_cells();
  std::stable_sort(changes.pointer_begin(), changes.pointer_end(),
                   [](const Change* a, const Change* b) { return a->added_us() > b->added_us(); });
  const Contrast overall = OverallContrast(cells, &MatchedCell::contrast);
  *comparison.mutable_overall() = ChangeOf(overall, JudgeTotal(overall, criteria), 1);
  AddMedian(JudgeTotal(OverallContrast(cells, &MatchedCell::medians), criteria),
            *comparison.mutable_overall());
  if (std::ranges::any_of(cells, &MatchedCell::hides_slowdown)) {
    DoubtUnlessRegressed(*comparison.mutable_overall());
  }
}

void AddSlowRuns(std::span<const MatchedCell> cells, const std::optional<Contrast>& pass_time,
                 const Sides& sides, const CompareOptions& options, Comparison& comparison) {
  std::vector<WeightedContrast> weighted;
  for (const MatchedCell& cell : cells) weighted.push_back({&cell.contrast, cell.calls_per_rank});
  if (cells.empty() && pass_time) weighted.push_back({&*pass_time});
  const std::vector<SlowRun> slow_runs = FindSlowRuns(
      weighted, options.max_slowdown.value_or(kLeastSlowdownOfASlowRun), options.criteria);
  for (const SlowRun& slow : slow_runs) {
    *comparison.add_regressed_runs() =
        NamedRunOf(*sides.candidate.kept[slow.run],
                   fmt::format("it took {} as long as the baseline's good runs",
                               FormatNumber(slow.slowdown, Unit::kRatio)));
  }
}

// Comparing runs with themselves is no sampling question, though it is probably a slip.
void NoticeSameTimes(std::vector<MatchedCell>& cells, std::optional<Contrast>& pass_time,
                     Comparison& comparison) {
  const auto is_same = [](const Contrast& of) {
    return !of.exact &&
           std::ranges::equal(of.baseline, of.candidate, {}, &RunTime::time_us, &RunTime::time_us);
  };
  const bool same_passes = pass_time && is_same(*pass_time);
  if (cells.empty() ? !same_passes : !std::ranges::all_of(cells, is_same, &MatchedCell::contrast)) {
    return;
  }
  comparison.add_warnings("Both sides hold the very same times. Are they the same runs?");
  for (MatchedCell& cell : cells) cell.contrast.exact = true;
  if (pass_time && same_passes) pass_time->exact = true;
}

void AddUnmatched(const Side& baseline, const Side& candidate, Comparison& comparison) {
  const Metric metric = MetricFor(baseline, candidate);
  for (const auto& [key, samples] : baseline.cells) {
    if (candidate.cells.contains(key)) continue;
    Change& change = *comparison.add_unmatched_cells();
    SetKey(key, change);
    change.set_baseline_runs(static_cast<int32_t>(samples.size()));
    change.set_baseline_us(UnmatchedTimeUs(samples, metric));
  }
  for (const auto& [key, samples] : candidate.cells) {
    if (baseline.cells.contains(key)) continue;
    Change& change = *comparison.add_unmatched_cells();
    SetKey(key, change);
    change.set_candidate_runs(static_cast<int32_t>(samples.size()));
    change.set_candidate_us(UnmatchedTimeUs(samples, metric));
  }
}

// A prediction that misses is no regression, so it is either within the threshold or inconclusive.
void JudgeAsPrediction(bool baseline_is_simulated, Comparison& comparison) {
  const auto judge = [&](Change& change) {
    const double ratio = change.candidate_us() / change.baseline_us();
    change.set_prediction_error((baseline_is_simulated ? 1 / ratio : ratio) - 1);
    const double error = std::abs(change.prediction_error());
    change.set_verdict(std::string(
        Name(error <= comparison.threshold() ? Verdict::kUnchanged : Verdict::kInconclusive)));
    change.clear_runs_needed();
    change.clear_judged_by_p50();
    return error;
  };
  results::Prediction& prediction = *comparison.mutable_prediction();
  if (comparison.has_pass_time()) judge(*comparison.mutable_pass_time());
  if (!comparison.has_overall()) return;
  judge(*comparison.mutable_overall());
  std::vector<double> errors;
  for (Change& cell : *comparison.mutable_cells()) errors.push_back(judge(cell));
  prediction.set_median_error(Percentile(errors, 50));
  prediction.set_p90_error(Percentile(errors, 90));
  prediction.set_max_error(Percentile(errors, 100));
}

// The matched cells can show a regression, but cannot vouch for the time outside them.
void NoticeUnmatchedTime(const Sides& sides, const Criteria& criteria, Comparison& comparison) {
  constexpr double kMostUnmatchedShare = 0.05;
  const double most = std::min(comparison.threshold(), kMostUnmatchedShare);
  const auto falls_short = [&](const results::Side& side) {
    return side.has_compared_share() && side.compared_share() < 1 - most;
  };
  comparison.set_partial(falls_short(comparison.baseline()) || falls_short(comparison.candidate()));
  if (!comparison.partial()) return;
  DoubtUnlessRegressed(*comparison.mutable_overall());
  if (const auto per_step = TimePerStepContrast(sides.baseline, sides.candidate)) {
    *comparison.mutable_time_per_step() = ChangeOf(*per_step, JudgeTotal(*per_step, criteria), 1);
  }
}

Verdict VerdictOf(const Comparison& comparison) {
  std::set<std::string_view> verdicts;
  for (const Change* change : JudgedChanges(comparison)) verdicts.insert(change->verdict());
  const auto any = [&](Verdict verdict) { return verdicts.contains(Name(verdict)); };
  if (any(Verdict::kRegressed) || HasBadRuns(comparison)) {
    return Verdict::kRegressed;
  }
  if (MainTotal(comparison).verdict() == Name(Verdict::kImproved)) return Verdict::kImproved;
  if (any(Verdict::kInconclusive)) return Verdict::kInconclusive;
  return any(Verdict::kImproved) ? Verdict::kImproved : Verdict::kUnchanged;
}

void RequireComparable(const Side& baseline, const Side& candidate, bool force,
                       Comparison& comparison) {
  if (baseline.kept.empty()) {
    const LoadedResult& run = *baseline.failed.front();
    throw Error("{}: {}; the baseline needs a run that finished", run.path, WhyFailed(run.result));
  }
  const std::string conflicts = Join(ConflictsBetween(baseline, candidate), " and ");
  if (conflicts.empty()) return;
  if (!force) {
    throw Error(
        "the runs differ in {}, so their times do not measure the same thing; run both sides "
        "alike, or give --force",
        conflicts);
  }
  comparison.add_warnings(fmt::format(
      "The runs differ in {}, so their times do not measure the same thing.", conflicts));
}

[[noreturn]] void RefuseNothingInCommon(const Side& baseline, const Side& candidate) {
  for (const Side* side : {&baseline, &candidate}) {
    if (!side->cells.empty()) continue;
    throw Error(
        "{}: holds no times of calls; compare a timed recording, a simulation or a replay. A "
        "replay with "
        "--no-call-timing compares only with another run of the same trace",
        side->kept.front()->path);
  }
  throw Error(
      "the sides have no cell in common: the baseline has, for one, {}, and the candidate {}; run "
      "the same ops, sizes and types on groups of the same size and stride, and both in place or "
      "both out of place",
      Describe(baseline.cells.begin()->first), Describe(candidate.cells.begin()->first));
}

}  // namespace

Comparison Compare(const LoadedResults& baseline_files, const LoadedResults& candidate_files,
                   const CompareOptions& options) {
  if (baseline_files.results.empty() || candidate_files.results.empty()) {
    throw Error("a comparison needs a result on each side");
  }
  const Sides sides =
      SidesOf(baseline_files.results, candidate_files.results, options.max_slowdown);
  const auto& [baseline, candidate] = sides;

  Comparison comparison;
  comparison.set_report("comparison");
  comparison.set_format_version(kResultFormatVersion);
  comparison.set_threshold(options.criteria.threshold);
  comparison.set_confidence(options.criteria.confidence);
  RequireComparable(baseline, candidate, options.force, comparison);
  *comparison.mutable_baseline() = SideMessage(baseline, candidate);
  *comparison.mutable_candidate() = SideMessage(candidate, baseline);

  std::vector<MatchedCell> cells = MatchCells(baseline, candidate);
  std::optional<Contrast> pass_time = PassTimeContrast(baseline, candidate);
  if (!cells.empty() || pass_time) {
    AddDifferences(sides, comparison);
    NoticeSameTimes(cells, pass_time, comparison);
    if (!cells.empty()) AddCells(cells, options.criteria, comparison);
    if (pass_time) {
      *comparison.mutable_pass_time() =
          ChangeOf(*pass_time, JudgeTotal(*pass_time, options.criteria), 1);
    }
    if (MetricFor(baseline, candidate).is_prediction) {
      JudgeAsPrediction(IsAll(baseline, Source::kSimulated), comparison);
    } else {
      AddSlowRuns(cells, pass_time, sides, options, comparison);
    }
    if (!cells.empty()) NoticeUnmatchedTime(sides, options.criteria, comparison);
  } else if (candidate.failed.empty()) {
    RefuseNothingInCommon(baseline, candidate);
  }
  AddUnmatched(baseline, candidate, comparison);
  AddWarnings(sides, candidate_files, comparison);
  AddNotes(baseline, baseline_files, comparison);
  AddNotes(candidate, candidate_files, comparison);
  comparison.set_verdict(std::string(Name(VerdictOf(comparison))));
  return comparison;
}

bool HasBadRuns(const Comparison& comparison) {
  return !comparison.candidate().failed_runs().empty() || !comparison.regressed_runs().empty();
}

const Change& MainTotal(const Comparison& comparison) {
  return comparison.has_overall() ? comparison.overall() : comparison.pass_time();
}

bool Fails(const Change& change, FailOn fail_on) {
  return change.verdict() == Name(Verdict::kRegressed) ||
         (change.verdict() == Name(Verdict::kInconclusive) && fail_on == FailOn::kInconclusive);
}

bool Fails(const Comparison& comparison, FailOn fail_on) {
  const std::vector<const Change*> changes = JudgedChanges(comparison);
  return HasBadRuns(comparison) ||
         std::any_of(changes.begin(), changes.end(),
                     [&](const Change* change) { return Fails(*change, fail_on); });
}

std::vector<const Change*> JudgedChanges(const Comparison& comparison) {
  std::vector<const Change*> changes;
  if (comparison.has_overall()) changes.push_back(&comparison.overall());
  if (comparison.has_pass_time()) changes.push_back(&comparison.pass_time());
  if (comparison.has_time_per_step()) changes.push_back(&comparison.time_per_step());
  for (const Change& cell : comparison.cells()) changes.push_back(&cell);
  return changes;
}

}  // namespace commreplay
