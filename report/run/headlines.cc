#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "report/run/assumptions.h"
#include "report/run/parts.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using Headlines = std::vector<Headline>;

// Less waiting than this, as a share of all communication time, is left to the tables.
constexpr double kNotableWaiting = 0.1;

// Waiting that takes less of the whole time is no warning, however much of a call it is.
constexpr double kCostlyWaiting = 0.05;

// Calls that overlap for less than this share of their time are not remarked on.
constexpr double kNotableOverlap = 0.02;

// The first of the items with the largest `figure`, of which there must be one.
const auto& Largest(const auto& items, auto figure) {
  return *std::max_element(items.begin(), items.end(), [&](const auto& a, const auto& b) {
    return (a.*figure)() < (b.*figure)();
  });
}

void AddFailures(const Result& result, Headlines& headlines) {
  if (result.status() != kStatusOk) {
    const std::string how = result.status() == kStatusFailed ? "" : " (" + result.status() + ")";
    headlines.push_back({Tone::kBad, fmt::format("The run failed{}. Passes completed: {}. {}", how,
                                                 FormatCount(result.passes()), result.failure())});
  }
  std::vector<int32_t> slow_ranks;
  for (const results::Gpu& gpu : result.environment().gpus()) {
    if (gpu.slow()) slow_ranks.push_back(gpu.rank());
  }
  if (slow_ranks.empty()) return;
  headlines.push_back(
      {Tone::kWarning, fmt::format("Slow or throttled GPU on {}, which may hold up the others.",
                                   FormatRanks(slow_ranks))});
}

void AddPlacement(const Result& result, Headlines& headlines) {
  for (const results::Note& note : result.notes()) {
    if (note.id() == Name(NoteId::kRanksSeparated))
      headlines.push_back({Tone::kWarning, note.text()});
  }
}

void AddTotals(const Result& result, Headlines& headlines) {
  // The step's headline has said this better.
  if (result.has_breakdown() && result.source() == Name(Source::kRecorded)) return;
  const bool overlap =
      result.has_busy_per_rank_us() &&
      result.busy_per_rank_us() < (1 - kNotableOverlap) * result.time_per_rank_us();
  const double communicates_us =
      result.has_busy_per_rank_us() ? result.busy_per_rank_us() : result.time_per_rank_us();
  const std::string communicates =
      fmt::format("{} rank communicates for {}", result.has_rank() ? "this" : "the average",
                  FormatMicroseconds(communicates_us));
  const std::string total = FormatMicroseconds(result.total_time_us());
  std::string text;
  if (result.source() != Name(Source::kRecorded)) {
    if (!result.has_total_time_us()) return;
    text = fmt::format("One pass takes {}", total);
    const bool paced = result.mode() == Name(Mode::kPaced);
    if (result.steps() > 1 && result.has_step_time_us() && !result.has_step_breakdown()) {
      text += fmt::format(", or {} {}", FormatMicroseconds(result.step_time_us()),
                          paced ? "a step" : "for each step's calls without its compute");
    }
    if (result.has_time_per_rank_us()) text += ", and " + communicates;
    if (result.passes() > 1 && communicates_us > result.total_time_us()) {
      text += ". The first is a median over passes and the second a mean, which slow passes raise";
    }
  } else if (result.has_time_per_rank_us()) {
    // Without starts nothing shows whether calls overlap.
    text =
        result.has_busy_per_rank_us()
            ? fmt::format("The recorded calls span {}, and {}", total, communicates)
            : fmt::format("The calls add up to {}{}", FormatMicroseconds(result.time_per_rank_us()),
                          result.has_rank() ? "" : " per rank");
  } else {
    text = "This trace holds no latencies; simulate predicts them, and replay measures them";
  }
  headlines.push_back({Tone::kPlain, text + "."});
  if (!overlap) return;
  headlines.push_back(
      {Tone::kPlain,
       fmt::format("Some calls run side by side, so their times add up to more: {}{}.",
                   FormatMicroseconds(result.time_per_rank_us()),
                   result.has_rank() ? "" : " per rank")});
}

void AddPacing(const Result& result, Headlines& headlines) {
  // A result of the first release has these two, but no breakdown.
  if (result.has_exposed_us() && !result.has_breakdown()) {
    std::string text = fmt::format("{} of communication per rank is exposed",
                                   FormatMicroseconds(result.exposed_us()));
    if (result.has_overlapped_us()) {
      text += fmt::format(", and {} overlaps compute", FormatMicroseconds(result.overlapped_us()));
    }
    headlines.push_back({Tone::kPlain, text + "."});
  }
  if (!result.has_lateness_us()) return;
  const Distribution& late_us = result.lateness_us();
  headlines.push_back(
      {Tone::kPlain,
       fmt::format("Calls began {} after their recorded start (p50); p99 is {} and the worst {}.",
                   FormatMicroseconds(late_us.p50()), FormatMicroseconds(late_us.p99()),
                   FormatMicroseconds(late_us.max()))});
}

void AddCostliest(const Result& result, Headlines& headlines) {
  const OpSummary& op = Largest(result.collectives(), &OpSummary::time_per_rank_us);
  if (op.sizes().empty()) return;
  const Cell& cell = Largest(op.sizes(), &Cell::time_per_rank_us);
  std::string text =
      fmt::format("{} takes {} of the calls' time", op.op(), WholePercent(op.time_share()));
  if (cell.has_bytes()) {
    text += fmt::format("; costliest size: {}", FormatBytes(cell.bytes()));
    if (cell.has_group_size()) text += " on " + Plural(cell.group_size(), "rank");
    if (cell.has_busbw_gbps() && !cell.bandwidth_is_lower_bound()) {
      text += ", at busbw " + FormatNumber(cell.busbw_gbps(), Unit::kGigabytesPerSecond);
    }
  }
  headlines.push_back({Tone::kPlain, text + "."});
}

void AddLibraries(const Result& result, Headlines& headlines) {
  if (result.source() != Name(Source::kRecorded)) return;
  std::map<Library, double> times_us;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) {
      const Library library = ParseLibrary(cell.library()).value_or(Library::kBackend);
      if (BypassesNccl(library)) times_us[library] += cell.time_per_rank_us();
    }
  }
  std::vector<std::string> parts;
  parts.reserve(times_us.size());
  for (const auto& [library, time_us] : times_us) {
    parts.push_back(fmt::format("{} in {}", WholePercent(time_us / result.time_per_rank_us()),
                                Describe(library)));
  }
  if (parts.empty()) return;
  headlines.push_back({Tone::kPlain, fmt::format("Not all calls go through NCCL: their time is {}.",
                                                 Join(parts, " and "))});
}

bool WaitingIsCostly(const Result& result, const OpSummary& op) {
  const results::Breakdown& whole = result.breakdown();
  return whole.has_exposed_waiting_us()
             ? whole.exposed_waiting_us() >= kCostlyWaiting * whole.span_us()
             : op.waiting_per_rank_us() >= kCostlyWaiting * result.total_time_us();
}

void AddWaiting(const Result& result, Headlines& headlines) {
  const OpSummary& op = Largest(result.collectives(), &OpSummary::waiting_per_rank_us);
  if (op.waiting_per_rank_us() < kNotableWaiting * result.time_per_rank_us()) return;
  // Drained members start together, so there the skew is not waiting for a late arrival.
  if (result.mode() == Name(Mode::kDrained)) return;
  const double share = op.waiting_per_rank_us() / op.time_per_rank_us();
  headlines.push_back(
      {share > 0.5 && WaitingIsCostly(result, op) ? Tone::kWarning : Tone::kPlain,
       fmt::format("{} of the {} time is waiting for other ranks: {} waiting, {} transfer.",
                   WholePercent(share), op.op(), FormatMicroseconds(op.waiting_per_rank_us()),
                   FormatMicroseconds(op.transfer_per_rank_us()))});

  double caused_us = 0;
  for (const results::Straggler& one : result.stragglers()) caused_us += one.waiting_caused_us();
  if (caused_us <= 0) return;
  const results::Straggler& worst = result.stragglers(0);
  // Among equals no rank stands out.
  const double worst_share = worst.waiting_caused_us() / caused_us;
  if (worst_share < std::min(0.75, 2.0 / result.world_size()) || worst_share < 0.05) return;
  headlines.push_back(
      {Tone::kPlain,
       fmt::format("Rank {} causes {} of the waiting: it arrives last in {} of its operations.",
                   worst.rank(), WholePercent(worst_share),
                   WholePercent(worst.arrived_last_share()))});
  if (!PathNames(result, worst)) headlines.back().text += CauseSentence(result, worst);
}

void AddTimingCaveats(const Result& result, Headlines& headlines) {
  if (result.source() != Name(Source::kRecorded)) return;
  if (result.clock() == Name(Clock::kHost)) {
    headlines.push_back({Tone::kPlain, "These are host times: the trace has no device times."});
  }
  if (result.has_breakdown() && result.work_source() == Name(WorkSource::kStated)) {
    headlines.push_back({Tone::kPlain,
                         "The breakdown is worked out from the trace's durations and dependencies. "
                         "It has no timeline, so the job may have idled more."});
  }
  const auto& ops = result.collectives();
  if (std::ranges::any_of(ops, &OpSummary::has_latency_us) &&
      std::ranges::none_of(ops, &OpSummary::has_min_latency_us)) {
    headlines.push_back({Tone::kPlain,
                         "No operation was timed on all its members, so waiting cannot be told "
                         "from transfer."});
  }
}

}  // namespace

std::string WholePercent(double share) {
  const bool nearly_all = share >= 0.995 && share < 1 - 1e-9;
  return fmt::format("{:.{}f}%", nearly_all ? std::min(100 * share, 99.9) : 100 * share,
                     nearly_all ? 1 : 0);
}

std::vector<Headline> RunHeadlines(const Result& result) {
  Headlines headlines;
  AddFailures(result, headlines);
  AddPlacement(result, headlines);
  std::ranges::move(StepHeadlines(result), std::back_inserter(headlines));
  for (Headline& headline : headlines) headline.leads = true;
  AddTotals(result, headlines);
  for (const Headline& assumed : AssumptionHeadlines(result)) {
    headlines.push_back({assumed.tone, assumed.text, /*leads=*/true});
  }
  AddPacing(result, headlines);
  if (result.time_per_rank_us() > 0 && !result.collectives().empty()) {
    AddCostliest(result, headlines);
    AddLibraries(result, headlines);
    AddWaiting(result, headlines);
    AddTimingCaveats(result, headlines);
  }
  return headlines;
}

}  // namespace commreplay
