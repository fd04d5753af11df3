#include "report/compare/headlines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "report/compare/context.h"
#include "report/traits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

std::string Percent(double change) { return FormatNumber(change, Unit::kChange); }
std::string Share(double share) { return FormatNumber(share, Unit::kShare); }

std::vector<const Change*> CellsWith(Verdict verdict, const Comparison& comparison) {
  std::vector<const Change*> cells;
  for (const Change& cell : comparison.cells()) {
    if (cell.verdict() == Name(verdict)) cells.push_back(&cell);
  }
  return cells;
}

Tone ToneOf(std::string_view verdict) {
  if (verdict == Name(Verdict::kRegressed)) return Tone::kBad;
  return verdict == Name(Verdict::kInconclusive) ? Tone::kWarning : Tone::kGood;
}

Headline VerdictHeadline(const Comparison& comparison) {
  std::string text(comparison.verdict());
  text.front() = static_cast<char>(std::toupper(text.front()));
  if (const int failed = comparison.candidate().failed_runs_size(); failed > 0) {
    text += fmt::format(": {} did not finish", Plural(failed, "candidate run"));
  } else if (const auto& slow = comparison.regressed_runs(); !slow.empty()) {
    text += fmt::format(": the candidate has {}, {}{}", Plural(slow.size(), "slow run"),
                        slow.size() > 1 ? "the slowest " : "", NameOf(slow[0]));
  } else if (comparison.verdict() != MainTotal(comparison).verdict()) {
    text += " in places";
  }
  text += ".";
  if (comparison.partial()) text += " " + DescribeCoverage(comparison);
  if (comparison.has_overall()) {
    const bool shortest = comparison.baseline().metric() == "min_latency_us";
    text += fmt::format(" {}, {} changed by {}.", comparison.partial() ? "In that part" : "Overall",
                        shortest ? "the time of the transfers" : "time per rank",
                        Describe(comparison.overall()));
  } else if (comparison.has_pass_time()) {
    text += fmt::format(" The time of a pass changed by {}.", Describe(comparison.pass_time()));
  }
  return {ToneOf(comparison.verdict()), text};
}

Headline PredictionHeadline(const Comparison& comparison) {
  const results::Prediction& prediction = comparison.prediction();
  const Change& total = MainTotal(comparison);
  const Tone tone = total.verdict() == Name(Verdict::kUnchanged) ? Tone::kGood : Tone::kWarning;
  if (!comparison.has_overall()) {
    return {tone, fmt::format("The prediction of a pass is off by {}.",
                              Percent(total.prediction_error()))};
  }
  return {tone,
          fmt::format("{}The prediction is off by {} {}. Over {}, the median error is {}, the "
                      "p90 {} and the largest {}.",
                      comparison.partial() ? DescribeCoverage(comparison) + " " : "",
                      Percent(total.prediction_error()),
                      comparison.partial() ? "in that part" : "overall",
                      Plural(comparison.cells_size(), "cell"), Share(prediction.median_error()),
                      Share(prediction.p90_error()), Share(prediction.max_error()))};
}

// With other traffic, the same latencies may add up to quite another time.
void AddWholeTimes(const Comparison& comparison, std::vector<Headline>& headlines) {
  if (comparison.has_time_per_step()) {
    const Change& change = comparison.time_per_step();
    headlines.push_back(
        {ToneOf(change.verdict()),
         fmt::format("The sides ran different calls. A rank's time in all those of a "
                     "step went from {} to {}: {}.",
                     FormatMicroseconds(change.baseline_us()),
                     FormatMicroseconds(change.candidate_us()), Describe(change))});
    return;
  }
  const results::Side& before = comparison.baseline();
  const results::Side& after = comparison.candidate();
  const bool differs = comparison.partial() || !comparison.unmatched_cells().empty() ||
                       std::ranges::any_of(comparison.differences(), [](const auto& difference) {
                         return difference.name() == kTrafficDifference;
                       });
  const bool mixes_placements =
      std::ranges::any_of(comparison.unmatched_cells(), &Change::in_place);
  // Only a recording's time holds the waits for compute.
  if (!differs || mixes_placements || !before.has_time_per_rank_us() ||
      !after.has_time_per_rank_us() || before.source() != after.source()) {
    return;
  }
  const auto from_to = [](double before_us, double after_us) {
    return fmt::format("from {} to {} ({})", FormatMicroseconds(before_us),
                       FormatMicroseconds(after_us), Percent(after_us / before_us - 1));
  };
  std::string text = "Not judged, as the sides ran different calls: all time per rank went " +
                     from_to(before.time_per_rank_us(), after.time_per_rank_us());
  if (before.has_total_time_us() && after.has_total_time_us() && !comparison.has_pass_time()) {
    text += ", and a whole pass " + from_to(before.total_time_us(), after.total_time_us());
  }
  headlines.push_back({Tone::kPlain, text + "."});
}

void AddDifferences(const Comparison& comparison, std::vector<Headline>& headlines) {
  constexpr size_t kMostNamed = 6;
  const auto list = [](const auto& values) {
    return values.empty() ? "none" : Join(std::vector(values.begin(), values.end()), ", ");
  };
  std::vector<std::string> parts;
  for (const results::Difference& difference : comparison.differences()) {
    // What only one side states is in the table: it may be no more than a gap in a log.
    const bool is_setting = difference.name().starts_with("NCCL_");
    if (!is_setting && (difference.baseline().empty() || difference.candidate().empty())) continue;
    parts.push_back(difference.name() == kTrafficDifference
                        ? "the traffic itself"
                        : fmt::format("{} ({} against {})", difference.name(),
                                      list(difference.baseline()), list(difference.candidate())));
  }
  if (parts.size() > kMostNamed) {
    parts[kMostNamed] = fmt::format("and {} more", parts.size() - kMostNamed);
    parts.resize(kMostNamed + 1);
  }
  if (parts.empty()) return;
  headlines.push_back(
      {Tone::kPlain, "Baseline and candidate differ in " + Join(parts, "; ") + "."});
}

std::string HowToSettle(std::span<const Change* const> cells) {
  std::vector<double> runs;
  for (const Change* cell : cells) {
    if (cell->has_runs_needed()) runs.push_back(cell->runs_needed());
  }
  if (runs.empty()) return "The change is too near the threshold for more runs to settle.";
  std::sort(runs.begin(), runs.end());
  const size_t half = std::min((cells.size() - 1) / 2, runs.size() - 1);
  const auto settled = std::upper_bound(runs.begin(), runs.end(), runs[half]) - runs.begin();
  return fmt::format("About {} runs on each side would settle {}.", runs[half],
                     settled == std::ssize(cells) ? "that" : fmt::format("{} of them", settled));
}

void AddCellHeadlines(const Comparison& comparison, std::vector<Headline>& headlines) {
  const auto of_all = [&](const std::vector<const Change*>& cells) {
    return fmt::format("{} of {}", cells.size(), Plural(comparison.cells_size(), "cell"));
  };
  const auto name_one = [&](const Change& cell) {
    return fmt::format("{}: {}", NameOf(cell, comparison), Describe(cell));
  };
  if (const auto cells = CellsWith(Verdict::kRegressed, comparison); !cells.empty()) {
    headlines.push_back({Tone::kBad, fmt::format("{} regressed. The costliest is {}.",
                                                 of_all(cells), name_one(*cells.front()))});
  }
  if (const Change& pass = comparison.pass_time();
      comparison.has_overall() && pass.verdict() == Name(Verdict::kRegressed)) {
    headlines.push_back({Tone::kBad, fmt::format("The whole pass regressed: {}.", Describe(pass))});
  }
  if (const auto cells = CellsWith(Verdict::kImproved, comparison); !cells.empty()) {
    headlines.push_back({Tone::kGood, fmt::format("{} improved. The largest gain is in {}.",
                                                  of_all(cells), name_one(*cells.back()))});
  }
  // The gap between fast and slow runs widens every interval, and more runs would not close it.
  if (!comparison.regressed_runs().empty()) return;
  if (const auto cells = CellsWith(Verdict::kInconclusive, comparison); !cells.empty()) {
    headlines.push_back(
        {Tone::kWarning, fmt::format("Inconclusive in {}. {}", of_all(cells), HowToSettle(cells))});
  } else if (const Change* overall = &MainTotal(comparison);
             overall->verdict() == Name(Verdict::kInconclusive) && !comparison.partial()) {
    headlines.push_back(
        {Tone::kWarning, "The overall change is inconclusive. " + HowToSettle({&overall, 1})});
  }
}

// A sentence for each of the first few runs, and a count of the rest.
void AddRuns(const google::protobuf::RepeatedPtrField<results::NamedRun>& runs,
             std::string_view what, Tone tone, std::vector<Headline>& headlines) {
  constexpr int kMostNamed = 5;
  for (int index = 0; index < std::min(runs.size(), kMostNamed); ++index) {
    headlines.push_back(
        {tone, fmt::format("{}: {}: {}.", what, NameOf(runs[index]), runs[index].reason())});
  }
  if (runs.size() <= kMostNamed) return;
  headlines.push_back({tone, fmt::format("{}: {} more.", what, runs.size() - kMostNamed)});
}

void AddRunHeadlines(const Comparison& comparison, std::vector<Headline>& headlines) {
  const results::Side& baseline = comparison.baseline();
  const results::Side& candidate = comparison.candidate();
  AddRuns(candidate.failed_runs(), "Did not finish, in the candidate", Tone::kBad, headlines);
  AddRuns(comparison.regressed_runs(), "Slow, in the candidate", Tone::kBad, headlines);
  AddRuns(candidate.slow_runs(), "Dropped from the candidate", Tone::kWarning, headlines);
  AddRuns(baseline.failed_runs(), "Did not finish, in the baseline", Tone::kWarning, headlines);
  AddRuns(baseline.slow_runs(), "Dropped from the baseline", Tone::kWarning, headlines);
}

}  // namespace

std::vector<Headline> HeadlinesOf(const Comparison& comparison) {
  std::vector<Headline> headlines;
  if (comparison.has_prediction()) {
    if (HasBadRuns(comparison)) headlines.push_back(VerdictHeadline(comparison));
    headlines.push_back(PredictionHeadline(comparison));
  } else {
    headlines.push_back(VerdictHeadline(comparison));
    AddDifferences(comparison, headlines);
    AddWholeTimes(comparison, headlines);
    AddCellHeadlines(comparison, headlines);
  }
  AddRunHeadlines(comparison, headlines);
  if (comparison.has_overall() && !comparison.unmatched_cells().empty()) {
    headlines.push_back(
        {Tone::kWarning, fmt::format("Not compared: {} that only one side has.",
                                     Plural(comparison.unmatched_cells_size(), "cell"))});
  }
  for (const std::string& warning : comparison.warnings()) {
    headlines.push_back({Tone::kWarning, warning});
  }
  return headlines;
}

double Importance(const Change& cell) {
  const double below_one = std::abs(cell.added_us()) / (std::abs(cell.added_us()) + 1);
  if (cell.verdict() == Name(Verdict::kRegressed)) return 2 + below_one;
  return cell.verdict() == Name(Verdict::kImproved) ? 1 + below_one : below_one;
}

std::string DescribeCoverage(const Comparison& comparison) {
  return fmt::format(
      "The calls that both sides make hold {} of the baseline's time and {} of the candidate's, "
      "and the rest "
      "was not compared.",
      Share(comparison.baseline().compared_share()),
      Share(comparison.candidate().compared_share()));
}

std::string NameOf(const Change& change, const Comparison& comparison) {
  if (change.has_op()) return Describe(KeyOf(change.op(), change));
  if (&change == &comparison.time_per_step()) return "time per step";
  return &change == &comparison.overall() ? "overall" : "pass time";
}

std::string NameOf(const results::NamedRun& run) {
  constexpr int kMostNamed = 8;
  if (run.hosts().empty()) return std::string(run.path());
  const int named = std::min(run.hosts_size(), kMostNamed);
  const int others = run.hosts_size() - named;
  return fmt::format("{} on {}{}", run.path(),
                     Join(std::vector(run.hosts().begin(), run.hosts().begin() + named), ", "),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

std::string Describe(const Change& change) {
  std::string interval;
  if (!change.has_change_high()) {
    interval = fmt::format(" (at least {})", Percent(change.change_low()));
  } else if (change.change_low() != change.change_high()) {
    interval =
        fmt::format(" ({} to {})", Percent(change.change_low()), Percent(change.change_high()));
  }
  return fmt::format(
      "{}{}, from {} to {}{}", Percent(change.change()), interval,
      FormatMicroseconds(change.baseline_us()), FormatMicroseconds(change.candidate_us()),
      change.judged_by_p50()
          ? fmt::format("; that mean is too noisy to judge, but the median regressed by {}",
                        Percent(change.p50_change()))
          : "");
}

}  // namespace commreplay
