#include "report/probe/probe.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "report/probe/parts.h"
#include "report/result.h"
#include "report/statistics.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

double GigabytesPerSecond(const ProbePlan& plan, double time_us) {
  return static_cast<double>(plan.options.bytes) / time_us / 1e3;
}

void StoreTest(const ProbePlan& plan, const ProbeTest& test, const TimedTests::Test& timed,
               results::ProbeTest& stored) {
  stored.set_name(Describe(plan, test));
  stored.set_kind(std::string(Name(test.kind)));
  stored.set_round(test.round + 1);
  stored.set_host(plan.hosts[test.members.front().host].name);
  if (test.kind == ProbeTest::kRail) {
    stored.set_peer_host(plan.hosts[test.members.back().host].name);
    stored.set_rail(RailOf(test));
  }
  stored.set_time_us(timed.time_us);
  stored.set_algbw_gbps(GigabytesPerSecond(plan, timed.time_us));
  if (test.expected_us) stored.set_expected_us(*test.expected_us);
  if (timed.is_judged) stored.set_slowdown(timed.standing.slowdown);
  stored.set_state(timed.is_judged
                       ? std::array{"unclear", "normal", "slow"}.at(timed.standing.state)
                       : "not judged");
}

void StoreKind(const ProbePlan& plan, const TimedTests& timed, ProbeTest::Kind kind, Probe& probe) {
  std::vector<double> times_us;
  std::vector<double> expected_us;
  std::vector<double> slow_from;
  int32_t slow = 0;
  for (size_t index = 0; index < plan.tests.size(); ++index) {
    if (plan.tests[index].kind != kind) continue;
    const TimedTests::Test& test = timed.tests[index];
    times_us.push_back(test.time_us);
    if (plan.tests[index].expected_us) expected_us.push_back(*plan.tests[index].expected_us);
    if (test.is_judged) slow_from.push_back(test.standing.slow_from);
    slow += test.standing.state == Standing::kSlow ? 1 : 0;
  }
  if (times_us.empty()) return;
  results::ProbeKind& stored = *probe.add_kinds();
  stored.set_kind(std::string(Name(kind)));
  stored.set_tests(static_cast<int32_t>(times_us.size()));
  stored.set_judged(static_cast<int32_t>(slow_from.size()));
  stored.set_slow(slow);
  stored.set_slowest_us(std::ranges::max(times_us));
  stored.set_median_us(Median(std::move(times_us)));
  stored.set_median_algbw_gbps(GigabytesPerSecond(plan, stored.median_us()));
  if (!expected_us.empty()) stored.set_expected_us(Median(std::move(expected_us)));
  if (!slow_from.empty()) stored.set_slow_from(Median(std::move(slow_from)));
}

// Numbers their findings on from those that are there.
void AddSuspects(std::vector<Suspect> suspects, Probe& probe) {
  const int32_t findings = probe.suspects().empty() ? 0 : probe.suspects().rbegin()->finding();
  for (Suspect& suspect : suspects) {
    suspect.set_finding(findings + suspect.finding());
    *probe.add_suspects() = std::move(suspect);
  }
}

// A GPU whose times have named it already keeps that one finding.
void AddThrottledGpus(std::vector<Suspect> throttled, Probe& probe) {
  for (Suspect& gpu : throttled) {
    const auto named = std::ranges::find_if(*probe.mutable_suspects(), [&](const Suspect& other) {
      return other.host() == gpu.host() && other.gpu() == gpu.gpu() && other.candidates() == 1;
    });
    if (named == probe.mutable_suspects()->end()) {
      AddSuspects({std::move(gpu)}, probe);
    } else if (!named->has_symptom()) {
      named->set_symptom(gpu.symptom());
    }
  }
}

void NoteLimits(const ProbePlan& plan, const TimedTests& timed, Notes& notes) {
  const bool has_system = plan.tests.front().expected_us.has_value();
  if (plan.hosts.size() == 1) {
    notes.Add(NoteId::kTooFewHosts,
              has_system ? "With one host, the network is not tested."
                         : "With one host, the network is not tested, and a fault of the whole "
                           "host shows only against --system.");
  } else if (plan.hosts.size() == 2) {
    notes.Add(
        NoteId::kTooFewHosts,
        std::string("With two hosts, a slow link cannot be told from either of its ends") +
            (has_system ? "." : ", and one that slows all rails shows only against --system."));
  }
  notes.Add(NoteId::kTestsNotJudged,
            "Some tests were not judged: they have no peer and no --system, or their ranks took "
            "turns on a core or a GPU.",
            std::ranges::count(timed.tests, false, &TimedTests::Test::is_judged));
}

const char* VerdictOn(const Probe& probe) {
  if (!probe.suspects().empty()) return kProbeHasSuspects;
  if (probe.status() != kStatusOk) return kProbeFailed;
  const bool has_judged = std::ranges::any_of(
      probe.kinds(), [](const results::ProbeKind& kind) { return kind.judged() > 0; });
  return has_judged ? kProbeHealthy : kProbeInconclusive;
}

}  // namespace

Probe JudgeProbe(const ProbePlan& plan, const Timings& timings, std::span<const RankFault> faults) {
  Result run;
  StoreConditions(timings, run);
  Probe probe;
  probe.set_report("probe");
  probe.set_format_version(kResultFormatVersion);
  probe.set_status(run.status());
  if (run.has_failure()) probe.set_failure(run.failure());
  probe.set_world_size(plan.ranks);
  *probe.mutable_environment() = run.environment();
  probe.mutable_environment()->set_nodes(static_cast<int32_t>(plan.hosts.size()));
  probe.set_bytes(static_cast<double>(plan.options.bytes));
  probe.set_rounds(plan.rounds);
  probe.set_passes(static_cast<int32_t>(timings.passes.size()));

  Notes notes = timings.notes;
  AddSuspects(SuspectsOfFailure(plan, timings.environment, faults, notes), probe);
  if (!timings.passes.empty()) {
    TimedTests timed = JudgeTimes(plan, timings, notes);
    for (size_t index = 0; index < plan.tests.size(); ++index) {
      StoreTest(plan, plan.tests[index], timed.tests[index], *probe.add_tests());
    }
    for (const ProbeTest::Kind kind : kProbeKinds) StoreKind(plan, timed, kind, probe);
    NoteLimits(plan, timed, notes);
    AddSuspects(std::move(timed.suspects), probe);
    AddThrottledGpus(ThrottledGpus(plan, timings.environment), probe);
  }
  StoreNotes(notes, *probe.mutable_notes());
  probe.set_verdict(VerdictOn(probe));
  return probe;
}

bool IsFinding(const Probe& probe) {
  return probe.verdict() == kProbeHasSuspects || probe.verdict() == kProbeFailed;
}

}  // namespace commreplay
