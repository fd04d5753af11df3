#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "report/probe/parts.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

Suspect LoneSuspect(const ProbedHost& host, const char* symptom) {
  Suspect suspect;
  suspect.set_host(host.name);
  suspect.set_part("host");
  suspect.set_symptom(symptom);
  suspect.set_finding(1);
  suspect.set_candidates(1);
  return suspect;
}

// A host for each that has a rank with this fault.
std::vector<Suspect> HostsWith(const ProbePlan& plan, std::span<const RankFault> faults,
                               RankFault::Kind kind, const char* symptom) {
  std::set<int32_t> ranks;
  for (const RankFault& fault : faults) {
    if (fault.kind == kind) ranks.insert(fault.rank);
  }
  std::vector<Suspect> suspects;
  for (const ProbedHost& host : plan.hosts) {
    if (std::ranges::none_of(host.ranks, [&](int32_t rank) { return ranks.contains(rank); })) {
      continue;
    }
    suspects.push_back(LoneSuspect(host, symptom));
    suspects.back().set_finding(static_cast<int32_t>(suspects.size()));
  }
  return suspects;
}

// It is rank 0 that listens. If it hears no other host, its own is the likelier to be cut off.
std::vector<Suspect> SilentHosts(const ProbePlan& plan, std::span<const RankFault> faults,
                                 Notes& notes) {
  std::vector<Suspect> silent = HostsWith(plan, faults, RankFault::kSilent, "a silent rank");
  const bool hears_only_its_own = silent.size() > 1 && silent.size() + 1 == plan.hosts.size() &&
                                  silent.front().host() != plan.hosts.front().name;
  if (!hears_only_its_own) return silent;
  notes.Add(NoteId::kNoHostAnswered,
            "No other host answered rank 0, so its own host is named. A firewall that blocks UDP, "
            "or the wrong --interface, would look the same.");
  return {LoneSuspect(plan.hosts.front(), "no contact with the others")};
}

// Explains the tests that had this fault as slow ones would be.
std::vector<Suspect> PartsBehind(const ProbePlan& plan, const Environment& environment,
                                 std::span<const RankFault> faults, RankFault::Kind kind,
                                 const char* symptom) {
  std::set<std::pair<int32_t, int32_t>> faulty_calls;
  std::map<int32_t, int32_t> stuck_at;
  for (const RankFault& fault : faults) {
    if (fault.kind != kind || !fault.call) continue;
    faulty_calls.emplace(fault.rank, *fault.call);
    if (kind == RankFault::kStuck) stuck_at[fault.rank] = *fault.call;
  }
  if (faulty_calls.empty()) return {};
  const auto has_fault = [&](const ProbeTest::Member& member) {
    return faulty_calls.contains({member.rank, member.call});
  };
  const auto never_came = [&](const ProbeTest::Member& member) {
    const auto entry = stuck_at.find(member.rank);
    return entry != stuck_at.end() && entry->second < member.call;
  };
  // Only a validating pass goes on after a fault, and so clears the other tests.
  const Standing::State others =
      kind == RankFault::kWrongData ? Standing::kNormal : Standing::kUnclear;
  std::vector<Standing> standings;
  standings.reserve(plan.tests.size());
  for (const ProbeTest& test : plan.tests) {
    const bool is_faulty = std::ranges::any_of(test.members, has_fault) &&
                           std::ranges::none_of(test.members, never_came);
    standings.push_back({.state = is_faulty ? Standing::kSlow : others, .needs_no_peers = true});
  }
  std::vector<Suspect> suspects = SuspectsBehind(ObserveTests(plan, environment), standings);
  for (Suspect& suspect : suspects) {
    suspect.clear_slowdown();
    suspect.set_symptom(symptom);
  }
  return suspects;
}

}  // namespace

// Each fault causes the later ones on other ranks, so only the first that is found counts.
std::vector<Suspect> SuspectsOfFailure(const ProbePlan& plan, const Environment& environment,
                                       std::span<const RankFault> faults, Notes& notes) {
  const auto parts_behind = [&](RankFault::Kind kind, const char* symptom) {
    return PartsBehind(plan, environment, faults, kind, symptom);
  };
  std::vector<Suspect> suspects = HostsWith(plan, faults, RankFault::kDied, "a dead rank");
  if (suspects.empty()) suspects = SilentHosts(plan, faults, notes);
  if (suspects.empty()) suspects = parts_behind(RankFault::kFailed, "an error");
  if (suspects.empty()) suspects = HostsWith(plan, faults, RankFault::kFailed, "an error");
  if (suspects.empty()) suspects = parts_behind(RankFault::kStuck, "a hang");
  if (suspects.empty()) suspects = parts_behind(RankFault::kWrongData, "wrong data");
  return suspects;
}

std::vector<Suspect> ThrottledGpus(const ProbePlan& plan, const Environment& environment) {
  std::set<int32_t> slow_ranks;
  for (const GpuHealth& gpu : environment.gpus) {
    if (gpu.slow) slow_ranks.insert(gpu.rank);
  }
  std::vector<Suspect> suspects;
  for (const ProbedHost& host : plan.hosts) {
    for (int32_t slot = 0; slot < std::ssize(host.ranks); ++slot) {
      if (!slow_ranks.contains(host.ranks[slot])) continue;
      Suspect& suspect = suspects.emplace_back(LoneSuspect(host, "a low or throttled clock"));
      suspect.set_part("gpu");
      suspect.set_gpu(GpuNameOf(environment, host.ranks[slot], slot));
    }
  }
  return suspects;
}

}  // namespace commreplay
