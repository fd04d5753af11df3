#include "report/run/assumptions.h"

#include <fmt/core.h>

#include <cmath>
#include <string>

#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

constexpr double kLeastShareShown = 0.005;
constexpr double kDoubtfulShare = 0.25;

std::string Percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string Uncertainty(const Result& result) {
  if (!result.has_total_time_range_us()) return {};
  // Chained or drained, the headlines give the pass.
  const bool by_step = result.has_step_time_range_us() && result.mode() == Name(Mode::kPaced);
  const results::Range& range =
      by_step ? result.step_time_range_us() : result.total_time_range_us();
  const char* const what = by_step ? "step" : "pass";
  if (FormatMicroseconds(range.low()) == FormatMicroseconds(range.high())) {
    return fmt::format("The error of the prices hardly changes a {}.", what);
  }
  return fmt::format("In 80% of real runs, a {} should take {}.", what, Describe(range));
}

std::string Recording(const Result& result) {
  const results::Assumptions& assumed = result.assumptions();
  const bool by_step = assumed.has_recorded_step_time_us() && result.has_step_time_us();
  const double recorded_us =
      by_step ? assumed.recorded_step_time_us() : assumed.recorded_total_time_us();
  const double run_us = by_step ? result.step_time_us() : result.total_time_us();
  // The recorded pass is the whole job's.
  if (recorded_us <= 0 || run_us <= 0 || (!by_step && result.has_rank())) return {};
  return fmt::format("As recorded, a {} took {}; this run differs by {}.",
                     by_step ? "step" : "pass", FormatMicroseconds(recorded_us),
                     FormatNumber(run_us / recorded_us - 1, Unit::kChange));
}

std::string Premises(const Result& result) {
  const results::Assumptions& assumed = result.assumptions();
  std::vector<std::string> parts;
  if (assumed.has_compute_gpu()) {
    parts.push_back("compute times are those recorded on " + assumed.compute_gpu());
  } else if (result.mode() == Name(Mode::kPaced) && !LacksCompute(result)) {
    parts.emplace_back("compute times are the trace's own");
  }
  if (assumed.has_growth()) parts.push_back(assumed.growth());
  if (const auto& flags = assumed.what_ifs(); !flags.empty()) {
    const std::vector<std::string> words(flags.begin(), flags.end());
    parts.push_back("the job is changed by " + Join(words, " "));
  }
  return parts.empty() ? "" : fmt::format("Assumed: {}.", Join(parts, "; "));
}

std::string Unpriced(const Result& result) {
  const results::Assumptions& assumed = result.assumptions();
  const char* verb = result.source() == Name(Source::kReplayed) ? "replayed" : "priced";
  std::vector<std::string> sentences;
  if (assumed.kept_share() >= kLeastShareShown) {
    sentences.push_back(
        fmt::format("{} of the recorded communication time could not be {}, and stays as it was.",
                    Percent(assumed.kept_share()), verb));
  }
  if (assumed.unseen_waiting_share() < kLeastShareShown) return Join(sentences, " ");
  sentences.push_back(fmt::format(
      "{} of the recorded communication time is more than {} explains, and is kept as waiting for "
      "ranks that were not recorded.",
      Percent(assumed.unseen_waiting_share()), assumed.recorded_on()));
  if (assumed.has_total_time_without_waiting_us()) {
    const bool by_step = result.has_step_time_us();
    const double time_us = by_step ? result.step_time_us() : result.total_time_us();
    const double other_us =
        by_step ? assumed.step_time_without_waiting_us() : assumed.total_time_without_waiting_us();
    const bool matters = std::abs(time_us - other_us) >= kLeastShareShown * time_us;
    sentences.push_back(fmt::format("If a slow link caused it instead, a {} here takes {}.",
                                    by_step ? "step" : "pass",
                                    matters ? FormatMicroseconds(other_us) : "just as long"));
  }
  return Join(sentences, " ");
}

}  // namespace

std::string Describe(const results::Range& range_us) {
  return fmt::format("{} to {}", FormatMicroseconds(range_us.low()),
                     FormatMicroseconds(range_us.high()));
}

std::vector<Headline> AssumptionHeadlines(const Result& result) {
  const results::Assumptions& assumed = result.assumptions();
  const bool is_doubtful = assumed.kept_share() + assumed.unseen_waiting_share() > kDoubtfulShare;
  std::vector<Headline> headlines = {
      {Tone::kPlain, Uncertainty(result)},
      {Tone::kPlain, Recording(result)},
      {Tone::kPlain, Premises(result)},
      {is_doubtful ? Tone::kWarning : Tone::kPlain, Unpriced(result)}};
  std::erase_if(headlines, [](const Headline& headline) { return headline.text.empty(); });
  return headlines;
}

}  // namespace commreplay
