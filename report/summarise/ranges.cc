#include "report/summarise/ranges.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "report/statistics.h"

namespace commreplay {
namespace {

// The ends of a range over its figure.
struct Factors {
  double low = 1;
  double high = 1;
};

Factors FactorsOf(const results::Range& range, double figure_us) {
  return figure_us > 0 ? Factors{range.low() / figure_us, range.high() / figure_us} : Factors();
}

// Calls that share links may end in another order at other prices, so neither end is sure to lie
// on its own side of the figure.
results::Range Around(double figure_us, double low_us, double high_us) {
  results::Range range;
  range.set_low(std::min({figure_us, low_us, high_us}));
  range.set_high(std::max({figure_us, low_us, high_us}));
  return range;
}

results::Range Scaled(double figure_us, Factors factors) {
  return Around(figure_us, figure_us * factors.low, figure_us * factors.high);
}

class MeanFactors {
 public:
  void Add(Factors factors, double weight) {
    sum_.low += weight * factors.low;
    sum_.high += weight * factors.high;
    weight_ += weight;
  }
  [[nodiscard]] Factors Mean() const {
    return weight_ > 0 ? Factors{sum_.low / weight_, sum_.high / weight_} : Factors();
  }

 private:
  Factors sum_{0, 0};
  double weight_ = 0;
};

// A pass without work consists of transfers and of waiting for them. One machine's errors go the
// same way, so they add up and do not cancel.
Factors FactorsOfTransfers(const Result& result) {
  MeanFactors mean;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) {
      if (!cell.has_latency_range_us() || cell.latency_us().mean() <= 0) continue;
      const double transfer_share =
          cell.has_min_latency_us() ? cell.min_latency_us().mean() / cell.latency_us().mean() : 1;
      mean.Add(FactorsOf(cell.latency_range_us(), cell.latency_us().p50()),
               cell.time_per_rank_us() * transfer_share);
    }
  }
  return mean.Mean();
}

using OpBytesAndRanks = std::tuple<std::string_view, double, int32_t>;

std::map<OpBytesAndRanks, std::vector<double>> UnseenWaitsUs(const Trace& trace) {
  std::map<OpBytesAndRanks, std::vector<double>> waits_us;
  std::set<std::pair<int32_t, int32_t>> seen;  // Graphs, with their programs.
  for (const RankTrace& rank : trace.ranks) {
    if (!rank.work || !seen.emplace(*rank.work, rank.program).second) continue;
    auto next_call = CallsOf(trace, rank).begin();
    for (const Activity& activity : trace.work[*rank.work].activities) {
      if (activity.kind != WorkKind::kCall) continue;
      const Call& call = *next_call++;
      const OpBytesAndRanks key(Name(call.op), static_cast<double>(Bytes(call).value_or(0)),
                                GroupOf(trace, rank, call).size.value_or(0));
      waits_us[key].push_back(static_cast<double>(activity.unseen_wait_ns) / 1e3);
    }
  }
  return waits_us;
}

//   latency   [ waiting          ][ unseen wait ][ transfer     ]
//   low       [ as the pass does ]               [ by its band  ]
//   high      [ as the pass does ][ as it is    ][ by its band  ]
void CorrectForWaiting(Factors of_pass, double unseen_us, Cell& cell) {
  const double latency_us = cell.latency_us().p50();
  const Factors of_price = FactorsOf(cell.latency_range_us(), latency_us);
  const double shortest_us =
      cell.has_min_latency_us() ? std::min(cell.min_latency_us().p50(), latency_us) : latency_us;
  const double waiting_us = latency_us - shortest_us;
  const double transfer_us = std::max(0.0, shortest_us - unseen_us);
  *cell.mutable_latency_range_us() =
      Around(latency_us, waiting_us * of_pass.low + transfer_us * of_price.low,
             latency_us + waiting_us * (of_pass.high - 1) + transfer_us * (of_price.high - 1));
}

// With --rank the figure is one rank's, while the times are the whole job's.
double InProportion(double figure_us, const JobTime& time, const JobTime& expected, bool of_step) {
  const bool has_steps = of_step && time.step_ns && expected.step_ns;
  const double time_ns = has_steps ? *time.step_ns : time.total_ns;
  const double expected_ns = has_steps ? *expected.step_ns : expected.total_ns;
  return expected_ns > 0 ? figure_us * (time_ns / expected_ns) : figure_us;
}

void StoreTimesWithoutWaiting(const JobTime& time, const JobTime& expected, Result& result) {
  results::Assumptions& stored = *result.mutable_assumptions();
  stored.set_total_time_without_waiting_us(
      InProportion(result.total_time_us(), time, expected, /*of_step=*/false));
  if (!result.has_step_time_us()) return;
  stored.set_step_time_without_waiting_us(
      InProportion(result.step_time_us(), time, expected, /*of_step=*/true));
}

}  // namespace

void SetPriceRange(std::span<const Explanation> explanations,
                   const std::map<int32_t, double>& latency_us_by_explanation, Cell& cell) {
  MeanFactors mean;
  for (const auto& [number, latency_us] : latency_us_by_explanation) {
    mean.Add({explanations[number].low_factor, explanations[number].high_factor}, latency_us);
  }
  *cell.mutable_latency_range_us() = Scaled(cell.latency_us().p50(), mean.Mean());
}

results::Range RangeAround(double figure_us, const JobTimeRange& times, bool of_step) {
  return Around(figure_us, InProportion(figure_us, times.low, times.expected, of_step),
                InProportion(figure_us, times.high, times.expected, of_step));
}

void FinishRanges(const Trace& trace, const Assumptions& assumptions, Result& result) {
  if (result.source() != Name(Source::kSimulated) || !result.has_total_time_us()) return;
  const auto& times = assumptions.range;
  const Factors of_transfers = FactorsOfTransfers(result);
  // Without its further simulations, nothing says how much of the error a paced run hides.
  if (times || result.mode() != Name(Mode::kPaced)) {
    const auto range_of = [&](double figure_us, bool of_step) {
      return times ? RangeAround(figure_us, *times, of_step) : Scaled(figure_us, of_transfers);
    };
    *result.mutable_total_time_range_us() = range_of(result.total_time_us(), /*of_step=*/false);
    if (result.has_step_time_us()) {
      *result.mutable_step_time_range_us() = range_of(result.step_time_us(), /*of_step=*/true);
    }
  }
  if (times && assumptions.without_unseen_waits) {
    StoreTimesWithoutWaiting(*assumptions.without_unseen_waits, times->expected, result);
  }

  const Factors of_pass = result.has_total_time_range_us()
                              ? FactorsOf(result.total_time_range_us(), result.total_time_us())
                              : of_transfers;
  std::map<OpBytesAndRanks, std::vector<double>> waits_us;
  if (assumptions.unseen_wait_share > 0) waits_us = UnseenWaitsUs(trace);
  for (OpSummary& op : *result.mutable_collectives()) {
    for (Cell& cell : *op.mutable_sizes()) {
      if (!cell.has_latency_range_us()) continue;
      const auto unseen = waits_us.find({op.op(), cell.bytes(), cell.group_size()});
      CorrectForWaiting(of_pass, unseen == waits_us.end() ? 0 : Median(unseen->second), cell);
    }
  }
}

}  // namespace commreplay
