#include "report/compare/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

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
  } else if (comparison.verdict() != comparison.overall().verdict()) {
    text += " in places";
  }
  text += ".";
  if (comparison.partial()) text += " " + DescribeCoverage(comparison);
  if (comparison.has_overall()) {
    text += fmt::format(" {}, time per rank changed by {}.",
                        comparison.partial() ? "In that part" : "Overall",
                        Describe(comparison.overall()));
  }
  return {ToneOf(comparison.verdict()), text};
}

Headline PredictionHeadline(const Comparison& comparison) {
  const results::Prediction& prediction = comparison.prediction();
  return {
      comparison.overall().verdict() == Name(Verdict::kUnchanged) ? Tone::kGood : Tone::kWarning,
      fmt::format("{}The prediction is off by {} {}. Over {}, the median error is {}, the "
                  "p90 {} and the largest {}.",
                  comparison.partial() ? DescribeCoverage(comparison) + " " : "",
                  Percent(comparison.overall().prediction_error()),
                  comparison.partial() ? "in that part" : "overall",
                  Plural(comparison.cells_size(), "cell"), Share(prediction.median_error()),
                  Share(prediction.p90_error()), Share(prediction.max_error()))};
}

// With other traffic, the same latencies may add up to quite another time.
void AddWholeTimes(const Comparison& comparison, std::vector<Headline>& headlines) {
  const results::Side& before = comparison.baseline();
  const results::Side& after = comparison.candidate();
  const bool differs = !comparison.unmatched_cells().empty() ||
                       std::ranges::any_of(comparison.differences(), [](const auto& difference) {
                         return difference.name() == "traffic";
                       });
  // Only a recording's time holds the waits for compute.
  if (!differs || !before.has_time_per_rank_us() || !after.has_time_per_rank_us() ||
      before.source() != after.source()) {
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
    parts.push_back(difference.name() == "traffic"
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

void AddCellFindings(const Comparison& comparison, std::vector<Headline>& headlines) {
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
  if (const Change& pass = comparison.pass_time(); pass.verdict() == Name(Verdict::kRegressed)) {
    headlines.push_back({Tone::kBad, fmt::format("The whole pass regressed: {}.", Describe(pass))});
  }
  if (const auto cells = CellsWith(Verdict::kImproved, comparison); !cells.empty()) {
    headlines.push_back({Tone::kGood, fmt::format("{} improved. The largest gain is in {}.",
                                                  of_all(cells), name_one(*cells.back()))});
  }
  if (const auto cells = CellsWith(Verdict::kInconclusive, comparison); !cells.empty()) {
    headlines.push_back(
        {Tone::kWarning, fmt::format("Inconclusive in {}. {}", of_all(cells), HowToSettle(cells))});
  } else if (const Change* overall = &comparison.overall();
             overall->verdict() == Name(Verdict::kInconclusive) && !comparison.partial()) {
    headlines.push_back(
        {Tone::kWarning, "The overall change is inconclusive. " + HowToSettle({&overall, 1})});
  }
}

void AddLeftOut(const results::Side& side, std::string_view name, Tone tone_of_failure,
                std::vector<Headline>& headlines) {
  const auto add = [&](const auto& runs, std::string_view what, Tone tone) {
    if (runs.empty()) return;
    headlines.push_back({tone, fmt::format("Left out of the {}: {} {}. {}: {}{}", name,
                                           Plural(runs.size(), "run"), what, runs[0].path(),
                                           runs[0].reason(), runs.size() > 1 ? "; ..." : ".")});
  };
  add(side.failed_runs(), "that did not finish", tone_of_failure);
  add(side.slow_runs(), "on a slow machine", Tone::kWarning);
}

}  // namespace

std::vector<Headline> HeadlinesOf(const Comparison& comparison) {
  std::vector<Headline> headlines;
  if (comparison.has_prediction()) {
    headlines.push_back(PredictionHeadline(comparison));
  } else {
    headlines.push_back(VerdictHeadline(comparison));
    AddDifferences(comparison, headlines);
    AddWholeTimes(comparison, headlines);
    AddCellFindings(comparison, headlines);
  }
  AddLeftOut(comparison.candidate(), "candidate", Tone::kBad, headlines);
  AddLeftOut(comparison.baseline(), "baseline", Tone::kWarning, headlines);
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

std::string DescribeCoverage(const Comparison& comparison) {
  return fmt::format(
      "The cells that match hold {} of the baseline's time and {} of the candidate's, and the rest "
      "was not compared.",
      Share(comparison.baseline().compared_share()),
      Share(comparison.candidate().compared_share()));
}

std::string NameOf(const Change& change, const Comparison& comparison) {
  if (change.has_op()) return Describe(KeyOf(change.op(), change));
  return &change == &comparison.overall() ? "overall" : "pass time";
}

std::string Describe(const Change& change) {
  const bool has_width = change.has_change_low() && change.change_low() != change.change_high();
  return fmt::format(
      "{}{}, from {} to {}", Percent(change.change()),
      has_width
          ? fmt::format(" ({} to {})", Percent(change.change_low()), Percent(change.change_high()))
          : "",
      FormatMicroseconds(change.baseline_us()), FormatMicroseconds(change.candidate_us()));
}

}  // namespace commreplay
