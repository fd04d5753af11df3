#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "report/probe/parts.h"
#include "report/statistics.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

// A path that differs from the usual one by less is left to the noise.
constexpr double kLeastPathRatio = 1.05;
// A rail that is so much slower than most is no longer taken to be built that way.
constexpr double kNotableRailRatio = 1.25;

// The tests that take the same way through each host: one rail, or one pair of slots.
struct Path {
  std::vector<size_t> tests;
  bool rests_on_one_host = false;  // Which could have slowed all of them.
};

std::vector<Path> PathsOf(const ProbePlan& plan, ProbeTest::Kind kind) {
  std::map<std::tuple<size_t, int32_t, int32_t>, Path> by_slots;
  for (size_t index = 0; index < plan.tests.size(); ++index) {
    const ProbeTest& test = plan.tests[index];
    if (test.kind != kind) continue;
    const ProbeTest::Member& first = test.members.front();
    const auto key = kind == ProbeTest::kRail ? std::tuple(size_t{0}, 0, RailOf(test))
                                              : std::tuple(plan.hosts[first.host].ranks.size(),
                                                           first.slot, test.members.back().slot);
    by_slots[key].tests.push_back(index);
  }
  std::vector<Path> paths;
  for (auto& [slots, path] : by_slots) {
    const std::vector<size_t>& tests = path.tests;
    for (const ProbeTest::Member& member : plan.tests[tests.front()].members) {
      path.rests_on_one_host |= std::ranges::all_of(tests, [&](size_t index) {
        const std::vector<ProbeTest::Member>& members = plan.tests[index].members;
        return members.front().host == member.host || members.back().host == member.host;
      });
    }
    paths.push_back(std::move(path));
  }
  return paths;
}

// Other work can only add to a time, so the faster passes say most about the hardware.
void Measure(const ProbeTest& test, const Timings& timings, Observation& observation) {
  std::vector<double> times_us;
  times_us.reserve(timings.passes.size());
  for (const Pass& pass : timings.passes) {
    int64_t longest_ns = 1;
    for (const ProbeTest::Member& member : test.members) {
      longest_ns = std::max(longest_ns, *pass.ranks[member.rank].calls[member.call].duration_ns);
    }
    times_us.push_back(static_cast<double>(longest_ns) / 1e3);
  }
  observation.time_us = Percentile(times_us, 25);
  // A quartile's standard error is within 1% of this, if the times are log-normal.
  observation.noise = std::log(Percentile(times_us, 75) / observation.time_us) /
                      std::sqrt(static_cast<double>(times_us.size()));
  observation.expected_us = test.expected_us;
  observation.most_expected_us = test.most_expected_us;
}

void Rescale(Observation& observation, double factor) {
  observation.time_us *= factor;
  for (Maybe<double>* time_us : {&observation.expected_us, &observation.most_expected_us}) {
    if (*time_us) *time_us = **time_us * factor;
  }
}

// Paths differ by design, as where two GPUs hang on different sockets. Those that differ on all
// hosts alike are scaled to the usual path, so that all can be peers. Returns whether any that was
// scaled differed notably.
bool LevelPaths(std::span<const Path> paths, double most_slowdown,
                std::span<Observation> observations) {
  std::vector<std::pair<double, const Path*>> levels;
  for (const Path& path : paths) {
    if (path.rests_on_one_host) continue;
    std::vector<double> times_us;
    times_us.reserve(path.tests.size());
    for (const size_t index : path.tests) times_us.push_back(observations[index].time_us);
    std::ranges::sort(times_us);
    // Among three hosts, one bad one slows two thirds of the pairs.
    levels.emplace_back(times_us[times_us.size() / 4], &path);
  }
  std::ranges::sort(levels);
  bool is_notable = false;
  for (const auto& [level_us, path] : levels) {
    const double slowdown = level_us / levels[levels.size() / 2].first;
    const double ratio = std::max(slowdown, 1 / slowdown);
    if (ratio < kLeastPathRatio || slowdown > most_slowdown) continue;
    is_notable |= ratio > kNotableRailRatio;
    for (const size_t index : path->tests) Rescale(observations[index], 1 / slowdown);
  }
  return is_notable;
}

void MakePeers(const ProbePlan& plan, const Environment& environment, std::span<const Path> rails,
               std::span<Observation> observations, Notes& notes) {
  const std::vector<Path> gpu_pairs = PathsOf(plan, ProbeTest::kGpuPair);
  LevelPaths(gpu_pairs, INFINITY, observations);
  // Without NVLink between all its GPUs, a host's own pairs are not alike.
  if (environment.nvlink_domain_size.value_or(0) < std::ssize(plan.hosts.front().ranks)) {
    for (const Path& path : gpu_pairs) {
      Observation& only = observations[path.tests.front()];
      if (path.rests_on_one_host) only.kind = only.source;
    }
  }
  // On CPUs a rail is only a rank's place on its host, and has no switch of its own.
  const double most_slowdown = plan.options.has_gpus ? kNotableRailRatio : INFINITY;
  notes.Add(NoteId::kRailsDiffer,
            "The rails differ by over 25% on all hosts alike. That was taken for their design, and "
            "each was held against itself on other hosts; --system would judge it.",
            LevelPaths(rails, most_slowdown, observations) ? 1 : 0);
}

// Ranks that take turns on a core wait for the scheduler, some pairs always longer than others.
void AllowForTurns(double time_us, Standing& standing) {
  constexpr double kTurnsUs = 10'000;
  standing.slow_from = std::max(standing.slow_from, 1 + kTurnsUs * standing.slowdown / time_us);
  if (standing.state == Standing::kSlow && standing.slowdown < standing.slow_from) {
    standing.state = Standing::kUnclear;
  }
}

// Where every pair on a rail is slow, blaming one end of each would explain them all, and clear the
// other ends for no reason. So each end then answers for itself.
void SplitRailsThatAreAllSlow(const ProbePlan& plan, std::span<const Path> rails,
                              std::vector<Observation>& observations,
                              std::vector<Standing>& standings, Notes& notes) {
  for (const Path& rail : rails) {
    const auto count = [&](Standing::State state) {
      return std::ranges::count_if(rail.tests,
                                   [&](size_t index) { return standings[index].state == state; });
    };
    if (rail.rests_on_one_host || count(Standing::kNormal) > 0 ||
        2 * count(Standing::kSlow) <= std::ssize(rail.tests)) {
      continue;
    }
    notes.Add(NoteId::kRailSlowEverywhere,
              fmt::format("Rail {} is slow on all hosts. Look first at what they share: its "
                          "switches, their settings, or a --system that is not this cluster.",
                          RailOf(plan.tests[rail.tests.front()])));
    for (const size_t index : rail.tests) {
      Observation other_end = observations[index];
      other_end.parts.erase(other_end.parts.begin());
      observations[index].parts.pop_back();
      observations.push_back(std::move(other_end));
      standings.push_back(standings[index]);
    }
  }
}

}  // namespace

TimedTests JudgeTimes(const ProbePlan& plan, const Timings& timings, Notes& notes) {
  TimedTests timed;
  std::vector<Observation> observations = ObserveTests(plan, timings.environment);
  for (size_t index = 0; index < plan.tests.size(); ++index) {
    Measure(plan.tests[index], timings, observations[index]);
    timed.tests.push_back({.time_us = observations[index].time_us});
  }
  const std::vector<Path> rails = PathsOf(plan, ProbeTest::kRail);
  MakePeers(plan, timings.environment, rails, observations, notes);

  std::map<std::string_view, int64_t> peers;
  for (const Observation& observation : observations) ++peers[observation.kind];
  const bool ranks_take_turns = timings.notes.Count(NoteId::kGpuShared) > 0 ||
                                timings.notes.Count(NoteId::kHostOversubscribed) > 0;
  for (size_t index = 0; index < plan.tests.size(); ++index) {
    Observation& observation = observations[index];
    timed.tests[index].is_judged =
        (peers[observation.kind] > 1 || observation.expected_us) &&
        (!ranks_take_turns || plan.tests[index].kind == ProbeTest::kRail);
    if (!timed.tests[index].is_judged) observation.time_us = 0;
  }

  std::vector<Standing> standings = StandingsOf(observations, {});
  for (size_t index = 0; index < plan.tests.size(); ++index) {
    if (ranks_take_turns) AllowForTurns(timed.tests[index].time_us, standings[index]);
    timed.tests[index].standing = standings[index];
  }
  SplitRailsThatAreAllSlow(plan, rails, observations, standings, notes);
  timed.suspects = SuspectsBehind(observations, standings);
  return timed;
}

}  // namespace commreplay
