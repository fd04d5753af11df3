#include "report/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "report/compare/contrasts.h"
#include "report/compare/sides.h"
#include "report/statistics.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

bool HasAnyShortest(const Side& side) {
  return std::any_of(side.cells.begin(), side.cells.end(),
                     [](const auto& entry) { return HaveShortest(entry.second); });
}

void SetWholeTimes(const Side& side, const Side& other, results::Side& message) {
  double whole_us = 0;
  double compared_us = 0;
  for (const auto& [key, samples] : side.cells) {
    const double time_us = TimePerRankUs(samples);
    whole_us += time_us;
    if (other.cells.contains(key)) compared_us += time_us;
  }
  if (whole_us > 0) {
    message.set_time_per_rank_us(whole_us);
    message.set_compared_share(compared_us / whole_us);
  }
  if (!HasPassTime(side)) return;
  std::vector<double> passes_us;
  for (const LoadedResult* run : side.kept) passes_us.push_back(run->result.total_time_us());
  message.set_total_time_us(Mean(passes_us));
}

results::Side SideMessage(const Side& side, const Side& other, bool shortest) {
  results::Side message;
  SetWholeTimes(side, other, message);
  message.set_source(Join(ValuesAmong(side.kept, TraitsOf)["source"], ", "));
  message.set_metric(shortest && HasAnyShortest(side) ? "min_latency_us" : "latency_us");
  for (const LoadedResult* run : side.kept) message.add_runs(run->path);
  for (const LoadedResult* run : side.failed) {
    results::LeftOutRun& failed = *message.add_failed_runs();
    failed.set_path(run->path);
    failed.set_reason(WhyFailed(run->result));
  }
  for (const Rerun& rerun : side.slow) {
    results::LeftOutRun& slow = *message.add_slow_runs();
    slow.set_path(rerun.run->path);
    slow.set_reason(WhyDropped(*rerun.slowdown));
  }
  return message;
}

Traits TraitsAndTrafficOf(const Result& result) {
  Traits traits = TraitsOf(result);
  if (!result.label().empty()) traits["label"] = result.label();
  if (!result.fingerprint().empty()) traits["traffic"] = result.fingerprint();
  return traits;
}

void AddDifferences(const Side& baseline, const Side& candidate, Comparison& comparison) {
  auto before = ValuesAmong(baseline.kept, TraitsAndTrafficOf);
  auto after = ValuesAmong(candidate.kept, TraitsAndTrafficOf);
  for (const auto& [name, values] : after) before.try_emplace(name);
  for (const auto& [name, old_values] : before) {
    const std::vector<std::string>& new_values = after[name];
    if (std::is_permutation(old_values.begin(), old_values.end(), new_values.begin(),
                            new_values.end())) {
      continue;
    }
    results::Difference& difference = *comparison.add_differences();
    difference.set_name(name);
    for (const std::string& value : old_values) difference.add_baseline(value);
    for (const std::string& value : new_values) difference.add_candidate(value);
  }
}

Change ChangeOf(const Contrast& contrast, const Judgement& judgement, double calls_per_rank) {
  Change change;
  change.set_baseline_runs(static_cast<int32_t>(contrast.baseline.runs_us.size()));
  change.set_candidate_runs(static_cast<int32_t>(contrast.candidate.runs_us.size()));
  change.set_baseline_us(TypicalUs(contrast.baseline));
  change.set_candidate_us(TypicalUs(contrast.candidate));
  change.set_added_us(calls_per_rank * (change.candidate_us() - change.baseline_us()));
  change.set_change(judgement.change);
  if (judgement.interval) {
    change.set_change_low(judgement.interval->low);
    change.set_change_high(judgement.interval->high);
  }
  change.set_noise_basis(std::string(Name(judgement.noise_basis)));
  change.set_verdict(std::string(Name(judgement.verdict)));
  if (judgement.runs_needed) change.set_runs_needed(*judgement.runs_needed);
  return change;
}

// Cells and totals are judged as one family, since any of them can stop the gate.
void AddChanges(std::span<const MatchedCell> cells, const std::optional<Contrast>& pass_time,
                const Criteria& criteria, Comparison& comparison) {
  std::vector<Contrast> contrasts;
  for (const MatchedCell& cell : cells) contrasts.push_back(cell.contrast);
  contrasts.push_back(OverallContrast(cells));
  if (pass_time) contrasts.push_back(*pass_time);
  const std::vector<Judgement> judgements = Judge(contrasts, criteria);

  for (size_t index = 0; index < cells.size(); ++index) {
    const MatchedCell& cell = cells[index];
    Change& change = *comparison.add_cells() =
        ChangeOf(cell.contrast, judgements[index], cell.calls_per_rank);
    SetKey(cell.key, change);
    if (cell.min_latency_change) change.set_min_latency_change(*cell.min_latency_change);
    if (cell.p99_change) change.set_p99_change(*cell.p99_change);
  }
  auto& changes = *comparison.mutable_cells();
  std::stable_sort(changes.pointer_begin(), changes.pointer_end(),
                   [](const Change* a, const Change* b) { return a->added_us() > b->added_us(); });
  *comparison.mutable_overall() = ChangeOf(contrasts[cells.size()], judgements[cells.size()], 1);
  if (pass_time) *comparison.mutable_pass_time() = ChangeOf(*pass_time, judgements.back(), 1);
}

// Comparing runs with themselves is no sampling question, though it is probably a slip.
void NoticeSameTimes(std::vector<MatchedCell>& cells, std::optional<Contrast>& pass_time,
                     Comparison& comparison) {
  const auto is_same = [](const MatchedCell& cell) {
    const Contrast& contrast = cell.contrast;
    return !contrast.baseline.exact && contrast.baseline.runs_us == contrast.candidate.runs_us;
  };
  if (!std::all_of(cells.begin(), cells.end(), is_same)) return;
  comparison.add_warnings("Both sides hold the very same times. Are they the same runs?");
  const auto make_exact = [](Contrast& of) { of.baseline.exact = of.candidate.exact = true; };
  for (MatchedCell& cell : cells) make_exact(cell.contrast);
  if (pass_time && pass_time->baseline.runs_us == pass_time->candidate.runs_us) {
    make_exact(*pass_time);
  }
}

void AddUnmatched(const Side& baseline, const Side& candidate, bool shortest,
                  Comparison& comparison) {
  for (const auto& [key, samples] : baseline.cells) {
    if (candidate.cells.contains(key)) continue;
    Change& change = *comparison.add_unmatched_cells();
    SetKey(key, change);
    change.set_baseline_runs(static_cast<int32_t>(samples.size()));
    change.set_baseline_us(TypicalUs(MeasurementsOf(samples, shortest)));
  }
  for (const auto& [key, samples] : candidate.cells) {
    if (baseline.cells.contains(key)) continue;
    Change& change = *comparison.add_unmatched_cells();
    SetKey(key, change);
    change.set_candidate_runs(static_cast<int32_t>(samples.size()));
    change.set_candidate_us(TypicalUs(MeasurementsOf(samples, shortest)));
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
    return error;
  };
  judge(*comparison.mutable_overall());
  if (comparison.has_pass_time()) judge(*comparison.mutable_pass_time());
  std::vector<double> errors;
  for (Change& cell : *comparison.mutable_cells()) errors.push_back(judge(cell));
  results::Prediction& prediction = *comparison.mutable_prediction();
  prediction.set_median_error(Percentile(errors, 50));
  prediction.set_p90_error(Percentile(errors, 90));
  prediction.set_max_error(Percentile(errors, 100));
}

// The matched cells can show a regression, but cannot vouch for the time outside them.
void NoticeUnmatchedTime(Comparison& comparison) {
  constexpr double kMostUnmatchedShare = 0.05;
  const double most = std::min(comparison.threshold(), kMostUnmatchedShare);
  const auto falls_short = [&](const results::Side& side) {
    return side.has_compared_share() && side.compared_share() < 1 - most;
  };
  comparison.set_partial(falls_short(comparison.baseline()) || falls_short(comparison.candidate()));
  Change& overall = *comparison.mutable_overall();
  if (!comparison.partial() || overall.verdict() == Name(Verdict::kRegressed)) return;
  overall.set_verdict(std::string(Name(Verdict::kInconclusive)));
  overall.clear_runs_needed();
}

void WarnOfWeakNoise(Comparison& comparison) {
  const auto warn = [&](NoiseBasis basis, std::string_view text) {
    const auto& cells = comparison.cells();
    const int64_t count = std::count_if(cells.begin(), cells.end(), [&](const Change& cell) {
      return cell.noise_basis() == Name(basis);
    });
    if (count > 0) comparison.add_warnings(fmt::format("In {}, {}", Plural(count, "cell"), text));
  };
  warn(NoiseBasis::kOtherSide, "a lone run is taken to be as noisy as the other side's runs.");
  warn(NoiseBasis::kPasses,
       "noise is judged between the passes of one run. Runs differ more than passes do, so confirm "
       "the verdict with several runs on each side.");
  warn(NoiseBasis::kUnknown,
       "a single measurement tells only a gross change from noise. Give several runs on each side, "
       "or "
       "the usual noise with --assume-noise.");
}

void WarnOfRecording(const Side& recorded, const Side& other, Comparison& comparison) {
  const int64_t with_waiting =
      std::count_if(recorded.cells.begin(), recorded.cells.end(), [&](const auto& entry) {
        return other.cells.contains(entry.first) && !HaveShortest(entry.second);
      });
  if (with_waiting > 0) {
    comparison.add_warnings(fmt::format(
        "In {}, not every member was recorded, so the recorded time includes waiting and is only "
        "an upper bound on the transfer.",
        Plural(with_waiting, "cell")));
  }
  if (IsAll(other, Source::kSimulated) && recorded.kept.front()->result.clock() == "host") {
    comparison.add_warnings(
        "The recording has host time, which for a GPU job covers only the launches.");
  }
}

void WarnOfOtherFiles(std::span<const std::string> paths, Comparison& comparison) {
  if (paths.empty()) return;
  comparison.add_warnings(fmt::format(
      "Skipped in the candidate: {} without a run ({}{}). Check that no run is missing.",
      Plural(std::ssize(paths), "file"), paths.front(), paths.size() > 1 ? ", ..." : ""));
}

Verdict VerdictOf(const Comparison& comparison) {
  std::set<std::string_view> verdicts;
  for (const Change* change : JudgedChanges(comparison)) verdicts.insert(change->verdict());
  const auto any = [&](Verdict verdict) { return verdicts.contains(Name(verdict)); };
  if (any(Verdict::kRegressed) || !comparison.candidate().failed_runs().empty()) {
    return Verdict::kRegressed;
  }
  if (comparison.overall().verdict() == Name(Verdict::kImproved)) return Verdict::kImproved;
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
        "{}: holds no times of calls; compare a timed recording, a simulation, or a replay without "
        "--no-call-timing",
        side->kept.front()->path);
  }
  throw Error(
      "the sides have no cell in common: the baseline has, for one, {}, and the candidate {}; run "
      "the same ops, sizes and types on groups of the same size and stride",
      Describe(baseline.cells.begin()->first), Describe(candidate.cells.begin()->first));
}

Notes NotesAbout(const Side& side, const LoadedResults& loaded) {
  Notes own = NotesOnOtherFiles(loaded);
  own.Add(NoteId::kUntimedCells, "Cells without a time were left out.", side.untimed_cells);
  for (const LoadedResult* run : side.kept) own.Merge(NotesOf(run->result));
  Notes notes;
  for (const Note& note : own.entries()) {
    notes.Add(
        Note{note.id, note.kind, fmt::format("In the {}: {}", side.name, note.text), note.count});
  }
  return notes;
}

}  // namespace

Comparison Compare(const LoadedResults& baseline_files, const LoadedResults& candidate_files,
                   const CompareOptions& options) {
  if (baseline_files.results.empty() || candidate_files.results.empty()) {
    throw Error("a comparison needs a result on each side");
  }
  const Side baseline = BaselineOf(baseline_files.results, options.max_slowdown);
  const Side candidate = CandidateOf(candidate_files.results, options.max_slowdown, baseline);
  const Side* recording = LoneRecording(baseline, candidate);
  const bool shortest = recording != nullptr && HasAnyShortest(*recording);

  Comparison comparison;
  comparison.set_report("comparison");
  comparison.set_format_version(kResultFormatVersion);
  comparison.set_threshold(options.criteria.threshold);
  comparison.set_confidence(options.criteria.confidence);
  RequireComparable(baseline, candidate, options.force, comparison);
  *comparison.mutable_baseline() = SideMessage(baseline, candidate, shortest);
  *comparison.mutable_candidate() = SideMessage(candidate, baseline, shortest);

  std::vector<MatchedCell> cells = MatchCells(baseline, candidate);
  if (cells.empty() && candidate.failed.empty()) RefuseNothingInCommon(baseline, candidate);
  if (!cells.empty()) {
    AddDifferences(baseline, candidate, comparison);
    std::optional<Contrast> pass_time = PassTimeContrast(baseline, candidate);
    NoticeSameTimes(cells, pass_time, comparison);
    AddChanges(cells, pass_time, options.criteria, comparison);
    const bool baseline_is_simulated = IsAll(baseline, Source::kSimulated);
    if (baseline_is_simulated != IsAll(candidate, Source::kSimulated)) {
      JudgeAsPrediction(baseline_is_simulated, comparison);
    } else {
      WarnOfWeakNoise(comparison);
    }
    NoticeUnmatchedTime(comparison);
    if (recording == &baseline) WarnOfRecording(baseline, candidate, comparison);
    if (recording == &candidate) WarnOfRecording(candidate, baseline, comparison);
  }
  AddUnmatched(baseline, candidate, shortest, comparison);
  for (const Side* side : {&baseline, &candidate}) {
    for (const std::string& warning : WarningsAbout(*side)) comparison.add_warnings(warning);
  }
  WarnOfOtherFiles(candidate_files.other_files, comparison);
  StoreNotes(NotesAbout(baseline, baseline_files), *comparison.mutable_notes());
  StoreNotes(NotesAbout(candidate, candidate_files), *comparison.mutable_notes());
  comparison.set_verdict(std::string(Name(VerdictOf(comparison))));
  return comparison;
}

bool Fails(const Change& change, FailOn fail_on) {
  return change.verdict() == Name(Verdict::kRegressed) ||
         (change.verdict() == Name(Verdict::kInconclusive) && fail_on == FailOn::kInconclusive);
}

bool Fails(const Comparison& comparison, FailOn fail_on) {
  const std::vector<const Change*> changes = JudgedChanges(comparison);
  return !comparison.candidate().failed_runs().empty() ||
         std::any_of(changes.begin(), changes.end(),
                     [&](const Change* change) { return Fails(*change, fail_on); });
}

std::vector<const Change*> JudgedChanges(const Comparison& comparison) {
  std::vector<const Change*> changes;
  if (comparison.has_overall()) changes.push_back(&comparison.overall());
  if (comparison.has_pass_time()) changes.push_back(&comparison.pass_time());
  for (const Change& cell : comparison.cells()) changes.push_back(&cell);
  return changes;
}

}  // namespace commreplay
