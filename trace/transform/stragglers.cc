#include "trace/transform/stragglers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/scale.h"
#include "trace/transform/stretches.h"

namespace commreplay {
namespace {

// A rank is slow throughout if it is so by this share, and by so many standard errors. Equal CPUs
// differ by several percent for seconds on end, with their clocks and their neighbours.
constexpr double kLeastSlownessOfGpus = 0.03;
constexpr double kLeastSlownessOfCpus = 0.1;
constexpr double kStandardErrors = 3;
// A stretch stands out if it does so by this share, and by so many standard deviations.
constexpr double kLeastExcess = 0.1;
constexpr double kDeviations = 4;
// And by this share of a step. CPUs are often interrupted for a moment.
constexpr double kLeastOfStepOnCpus = 0.01;
constexpr double kLeastOfStepOnGpus = 0.001;

using Weighted = std::pair<double, double>;  // A value and its weight.

double Median(std::vector<Weighted> values, double total_weight) {
  std::ranges::sort(values);
  double weight = 0;
  for (const auto& [value, own_weight] : values) {
    if ((weight += own_weight) >= total_weight / 2) return value;
  }
  return values.back().first;
}

// How a rank's stretches of one kind compare with the typical ones, as ratios.
struct Pace {
  double usual = 1;
  double deviation = 0;
  bool is_slow = false;
};

Pace PaceOf(std::span<const Stretch* const> stretches, double least_slowness) {
  constexpr double kDeviationPerMedianError = 1.4826;
  std::vector<Weighted> ratios;
  double total = 0;
  double squares = 0;
  for (const Stretch* stretch : stretches) {
    const double weight = std::min(stretch->total_ns, stretch->typical->total_ns);
    ratios.emplace_back(stretch->total_ns / stretch->typical->total_ns, weight);
    total += weight;
    squares += weight * weight;
  }
  Pace pace{.usual = Median(ratios, total)};
  for (Weighted& ratio : ratios) ratio.first = std::abs(ratio.first - pace.usual);
  pace.deviation = kDeviationPerMedianError * Median(ratios, total);
  const double standard_error = pace.deviation * std::sqrt(squares) / total;
  pace.is_slow = pace.usual - 1 > std::max(least_slowness, kStandardErrors * standard_error);
  return pace;
}

// The excess comes off the labels that have one, so a stall shortens and the work beside it stays.
void CutToTypical(const WorkGraph& graph, const Stretch& stretch, std::span<double> factors) {
  const std::map<std::string_view, double>& typical_ns = stretch.typical->by_label_ns;
  std::map<std::string_view, double> excesses_ns;
  double sum_ns = 0;
  for (const auto& [label, time_ns] : stretch.by_label_ns) {
    const auto typical = typical_ns.find(label);
    sum_ns += excesses_ns[label] =
        std::max(0.0, time_ns - (typical == typical_ns.end() ? 0 : typical->second));
  }
  const double share = (stretch.total_ns - stretch.typical->total_ns) / sum_ns;
  for (const ActivityId id : stretch.activities) {
    const std::string_view label = graph.labels[graph.activities[id].label];
    factors[id] = std::max(0.0, 1 - share * excesses_ns[label] / stretch.by_label_ns.at(label));
  }
}

// What becomes of one member's work of one kind.
struct Correction {
  std::vector<const Stretch*> stretches;
  std::vector<double> factors;  // By activity.
  double stalls_ns = 0;         // Taken from single stretches.
  double left_ns = 0;
  int64_t changed = 0;
};

Correction CorrectionOf(const StageMember& member, WorkKind kind) {
  Correction correction{.factors = std::vector<double>(member.graph->activities.size(), 1)};
  for (const auto& [key, stretch] : member.stretches) {
    if (std::get<WorkKind>(key) == kind && stretch.typical != nullptr) {
      correction.stretches.push_back(&stretch);
    }
  }
  if (correction.stretches.empty()) return correction;
  const bool on_cpu = kind == WorkKind::kHost || member.graph->source == WorkSource::kCpuProfile;
  const Pace pace =
      PaceOf(correction.stretches, on_cpu ? kLeastSlownessOfCpus : kLeastSlownessOfGpus);
  const double most_ratio =
      std::max(1.0, pace.usual) + std::max(kLeastExcess, kDeviations * pace.deviation);
  const double least_excess_ns =
      member.step_ns * (on_cpu ? kLeastOfStepOnCpus : kLeastOfStepOnGpus);
  for (const Stretch* stretch : correction.stretches) {
    const double typical_ns = stretch->typical->total_ns;
    if (stretch->total_ns > std::max(most_ratio * typical_ns, typical_ns + least_excess_ns)) {
      CutToTypical(*member.graph, *stretch, correction.factors);
      correction.stalls_ns += stretch->total_ns - typical_ns;
      correction.left_ns += typical_ns;
      ++correction.changed;
      continue;
    }
    const double factor = pace.is_slow ? 1 / pace.usual : 1;
    for (const ActivityId id : stretch->activities) correction.factors[id] = factor;
    correction.left_ns += stretch->total_ns * factor;
    correction.changed += pace.is_slow ? 1 : 0;
  }
  return correction;
}

// Stalls that all ranks have in turn, as on a host with too few cores or with a hot expert that
// moves, are part of their work. So the typical rank's total is spread evenly, and not taken away.
// Adds to each member's count of changed stretches.
void Straighten(std::span<StageMember> stage, WorkKind kind, std::span<int64_t> changed) {
  std::vector<Correction> corrections;
  std::vector<double> stalls_ns;
  for (const StageMember& member : stage) {
    stalls_ns.push_back(corrections.emplace_back(CorrectionOf(member, kind)).stalls_ns);
  }
  std::ranges::sort(stalls_ns);
  const double common_ns = stalls_ns[(stage.size() - 1) / 2];
  for (size_t index = 0; index < stage.size(); ++index) {
    Correction& correction = corrections[index];
    if (correction.changed == 0) continue;
    const double spread = 1 + std::min(common_ns, correction.stalls_ns) / correction.left_ns;
    for (const Stretch* stretch : correction.stretches) {
      for (const ActivityId id : stretch->activities) correction.factors[id] *= spread;
    }
    ScaleActivities(correction.factors, *stage[index].graph);
    changed[index] += correction.changed;
  }
}

int64_t DropUnseenWaits(const StageMember& member) {
  int64_t calls = 0;
  for (Activity& activity : member.graph->activities) {
    calls += std::exchange(activity.unseen_wait_ns, 0) > 0 ? 1 : 0;
  }
  return calls;
}

}  // namespace

void RemoveStragglers(Trace& trace) {
  int64_t stretches = 0;
  int64_t waits = 0;
  bool has_compared = false;
  std::vector<int32_t> slow_ranks;
  for (std::vector<StageMember>& stage : StagesOf(trace)) {
    for (const StageMember& member : stage) waits += DropUnseenWaits(member);
    if (stage.size() < 2) continue;
    has_compared = true;
    CompareStretches(stage);
    std::vector<int64_t> changed(stage.size());
    for (const WorkKind kind : {WorkKind::kHost, WorkKind::kCompute, WorkKind::kCopy}) {
      Straighten(stage, kind, changed);
    }
    for (size_t index = 0; index < stage.size(); ++index) {
      if (changed[index] == 0) continue;
      std::ranges::copy(stage[index].ranks, std::back_inserter(slow_ranks));
      stretches += changed[index];
    }
  }
  std::ranges::sort(slow_ranks);
  if (stretches > 0) {
    trace.notes.Add(NoteId::kStragglersRemoved,
                    fmt::format("Slow stretches of work on {} now take their stage's typical time.",
                                FormatRanks(slow_ranks)),
                    stretches);
  }
  trace.notes.Add(NoteId::kUnseenWaitsDropped,
                  "Calls no longer wait for ranks that were not recorded. The gain is an upper "
                  "bound: that time may have been a slower link's. Profile all ranks to know.",
                  waits);
  if (stretches + waits > 0) return;
  trace.notes.Add(NoteId::kNothingToChange,
                  has_compared ? "--without-stragglers finds no rank slower than its stage by more "
                                 "than their jitter."
                               : "--without-stragglers has no two ranks of a stage whose work "
                                 "differs. Profile all ranks.");
}

}  // namespace commreplay
