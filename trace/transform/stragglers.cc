#include "trace/transform/stragglers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/base/hasher.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/play.h"
#include "trace/compute/scale.h"
#include "trace/transform/dependents.h"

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

// Work of one kind and step that leads up to one call. Ranks' activities do not correspond one to
// one, but these do.
using StretchKey = std::tuple<WorkKind, int32_t, int32_t>;

struct Stretch {
  double total_ns = 0;
  std::map<std::string_view, double> by_label_ns;
  std::vector<ActivityId> activities;
  const Stretch* typical = nullptr;  // The median among the other ranks.
};

struct Member {
  WorkGraph* graph = nullptr;
  std::vector<int32_t> ranks;
  std::map<StretchKey, Stretch> stretches;
  double step_ns = 0;
};

void FindStretches(Member& member) {
  const WorkGraph& graph = *member.graph;
  const std::vector<int32_t> next_calls = NextCalls(graph);
  std::set<int32_t> steps;
  for (const Activity& activity : graph.activities) {
    if (activity.step) steps.insert(*activity.step);
  }
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    const Activity& activity = graph.activities[id];
    // Outside whole steps, the ranks' recordings cover different work.
    if (!IsTimedWork(graph, activity) || (!activity.step && !steps.empty())) continue;
    Stretch& stretch = member.stretches[{activity.kind, activity.step.value_or(0), next_calls[id]}];
    stretch.total_ns += static_cast<double>(activity.duration_ns);
    stretch.by_label_ns[graph.labels[activity.label]] += static_cast<double>(activity.duration_ns);
    stretch.activities.push_back(id);
  }
  int64_t end_ns = 0;
  for (const ActivityTime& time : PlayWork(graph, 0)) end_ns = std::max(end_ns, time.end_ns);
  member.step_ns =
      static_cast<double>(end_ns) / static_cast<double>(std::max<size_t>(1, steps.size()));
}

// The lower median, so that of two ranks, or two nodes, the faster is typical.
void FindTypical(std::span<Member> stage) {
  std::map<StretchKey, std::vector<Stretch*>> alike;
  for (Member& member : stage) {
    for (auto& [key, stretch] : member.stretches) alike[key].push_back(&stretch);
  }
  for (auto& [key, stretches] : alike) {
    if (stretches.size() < 2) continue;
    std::ranges::stable_sort(stretches, {}, &Stretch::total_ns);
    const size_t middle = (stretches.size() - 2) / 2;
    for (size_t place = 0; place < stretches.size(); ++place) {
      stretches[place]->typical = stretches[place <= middle ? middle + 1 : middle];
    }
  }
}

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

// Returns how many stretches changed.
int64_t Straighten(const Member& member) {
  std::map<WorkKind, std::vector<const Stretch*>> by_kind;
  for (const auto& [key, stretch] : member.stretches) {
    if (stretch.typical != nullptr) by_kind[std::get<WorkKind>(key)].push_back(&stretch);
  }
  std::vector<double> factors(member.graph->activities.size(), 1);
  int64_t changed = 0;
  for (const auto& [kind, stretches] : by_kind) {
    const bool on_cpu = kind == WorkKind::kHost || member.graph->source == WorkSource::kCpuProfile;
    const Pace pace = PaceOf(stretches, on_cpu ? kLeastSlownessOfCpus : kLeastSlownessOfGpus);
    const double most_ratio =
        std::max(1.0, pace.usual) + std::max(kLeastExcess, kDeviations * pace.deviation);
    const double least_excess_ns =
        member.step_ns * (on_cpu ? kLeastOfStepOnCpus : kLeastOfStepOnGpus);
    for (const Stretch* stretch : stretches) {
      const double typical_ns = stretch->typical->total_ns;
      if (stretch->total_ns > std::max(most_ratio * typical_ns, typical_ns + least_excess_ns)) {
        CutToTypical(*member.graph, *stretch, factors);
        ++changed;
      } else if (pace.is_slow) {
        for (const ActivityId id : stretch->activities) factors[id] = 1 / pace.usual;
        ++changed;
      }
    }
  }
  ScaleActivities(factors, *member.graph);
  return changed;
}

// Peers differ within a stage, and so do the sizes of an uneven all_to_all.
uint64_t StageOf(const Program& program) {
  Hasher hasher;
  for (const Call& call : program.calls) {
    hasher.Add(call.op, call.dtype, call.op == Op::kAllToAll ? 0 : Bytes(call).value_or(0));
  }
  return hasher.value();
}

// A graph counts once, however many ranks were filled in with it.
std::map<uint64_t, std::vector<Member>> StagesOf(Trace& trace) {
  std::vector<Member> members(trace.work.size());
  for (const RankTrace& rank : trace.ranks) members[*rank.work].ranks.push_back(rank.rank);
  std::map<uint64_t, std::vector<Member>> stages;
  for (Member& member : members) {
    if (member.ranks.empty()) continue;
    const RankTrace& first = trace.ranks[*IndexOfRank(trace, member.ranks.front())];
    member.graph = &trace.work[*first.work];
    stages[StageOf(trace.programs[first.program])].push_back(std::move(member));
  }
  return stages;
}

int64_t DropUnseenWaits(const Member& member) {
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
  for (auto& [key, stage] : StagesOf(trace)) {
    for (const Member& member : stage) waits += DropUnseenWaits(member);
    if (stage.size() < 2) continue;
    has_compared = true;
    for (Member& member : stage) FindStretches(member);
    FindTypical(stage);
    for (const Member& member : stage) {
      const int64_t changed = Straighten(member);
      if (changed > 0)
        slow_ranks.insert(slow_ranks.end(), member.ranks.begin(), member.ranks.end());
      stretches += changed;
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
