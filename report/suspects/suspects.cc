#include "report/suspects/suspects.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "report/statistics.h"

namespace commreplay {
namespace {

// Something that may be to blame.
struct Cause {
  // Where the evidence is the same, the earlier is named: nothing shows that the rest of it is
  // well. A GPU that is slow only on its rail has a slow NIC.
  enum Scope : uint8_t { kHost, kRail, kGpu, kLink, kLinkOnRail };

  Scope scope = kHost;
  std::string_view host;
  std::string_view gpu;
  std::string_view rail;
  std::string_view peer_host;

  friend auto operator<=>(const Cause&, const Cause&) = default;
};

// Observations, by index. Only the kinds in which a cause was ever slow count, since a host with a
// bad NIC is fine on its own.
struct Evidence {
  std::vector<size_t> slow;
  std::vector<size_t> normal;
  std::set<std::string_view> kinds;
  bool has_yardstick = false;  // Something other than itself was faster.
};

using Candidates = std::map<Cause, Evidence>;
using Candidate = Candidates::value_type;
using Tie = std::vector<const Candidate*>;  // Causes that nothing tells apart.

std::set<Cause> CausesOf(const Observation& observation) {
  std::set<Cause> causes;
  std::set<std::string_view> hosts;
  std::set<std::string_view> rails;
  for (const UsedPart& part : observation.parts) {
    hosts.insert(part.host);
    rails.insert(part.rail);
    causes.insert({.host = part.host});
    if (!part.gpu.empty()) causes.insert({Cause::kGpu, part.host, part.gpu});
    if (!part.rail.empty()) causes.insert({Cause::kRail, part.host, {}, part.rail});
  }
  if (hosts.size() != 2) return causes;
  causes.insert({Cause::kLink, *hosts.begin(), {}, {}, *hosts.rbegin()});
  if (rails.size() == 1 && !rails.begin()->empty()) {
    causes.insert({Cause::kLinkOnRail, *hosts.begin(), {}, *rails.begin(), *hosts.rbegin()});
  }
  return causes;
}

Candidates GatherEvidence(std::span<const Observation> observations,
                          std::span<const Standing> standings) {
  Candidates candidates;
  for (size_t index = 0; index < observations.size(); ++index) {
    if (standings[index].state != Standing::kSlow) continue;
    for (const Cause& cause : CausesOf(observations[index])) {
      Evidence& evidence = candidates[cause];
      evidence.slow.push_back(index);
      evidence.kinds.insert(observations[index].kind);
      evidence.has_yardstick = evidence.has_yardstick || standings[index].needs_no_peers;
    }
  }
  std::map<std::string_view, size_t> normal_by_kind;
  for (size_t index = 0; index < observations.size() && !candidates.empty(); ++index) {
    if (standings[index].state != Standing::kNormal) continue;
    ++normal_by_kind[observations[index].kind];
    for (const Cause& cause : CausesOf(observations[index])) {
      const auto found = candidates.find(cause);
      if (found != candidates.end() && found->second.kinds.contains(observations[index].kind)) {
        found->second.normal.push_back(index);
      }
    }
  }
  for (auto& [cause, evidence] : candidates) {
    size_t normal = 0;
    for (const std::string_view kind : evidence.kinds) normal += normal_by_kind[kind];
    evidence.has_yardstick = evidence.has_yardstick || normal > evidence.normal.size();
  }
  std::erase_if(candidates, [](const Candidate& of) { return !of.second.has_yardstick; });
  return candidates;
}

// The causes that explain most of what is still unexplained. Empty if none is slow more often than
// normal in those.
Tie BestExplanation(const Candidates& candidates, std::span<const int32_t> explanations) {
  Tie best;
  std::tuple<int64_t, int64_t, int> best_rank;
  for (const Candidate& candidate : candidates) {
    const Evidence& evidence = candidate.second;
    const int64_t unexplained = std::ranges::count_if(
        evidence.slow, [&](size_t index) { return explanations[index] == 0; });
    if (unexplained <= std::ssize(evidence.normal)) continue;
    const std::tuple rank(unexplained, -std::ssize(evidence.normal), -int{candidate.first.scope});
    if (best.empty() || rank > best_rank) {
      best = {&candidate};
      best_rank = rank;
    } else if (rank == best_rank && evidence.slow == best.front()->second.slow) {
      best.push_back(&candidate);
    }
  }
  return best;
}

std::vector<Tie> Explain(const Candidates& candidates, size_t observations) {
  std::vector<int32_t> explanations(observations);
  const auto slow_of = [](const Tie& tie) { return std::span(tie.front()->second.slow); };
  std::vector<Tie> ties;
  for (Tie tie; !(tie = BestExplanation(candidates, explanations)).empty();) {
    for (const size_t index : slow_of(tie)) ++explanations[index];
    ties.push_back(tie);
  }
  // A host that met only bad partners may have been taken before they were.
  std::vector<Tie> needed;
  for (Tie& tie : ties) {
    if (std::ranges::any_of(slow_of(tie), [&](size_t index) { return explanations[index] == 1; })) {
      needed.push_back(std::move(tie));
    } else {
      for (const size_t index : slow_of(tie)) --explanations[index];
    }
  }
  return needed;
}

Suspect SuspectOf(const Candidate& candidate, std::span<const Observation> observations,
                  std::span<const Standing> standings) {
  const auto& [cause, evidence] = candidate;
  Suspect suspect;
  suspect.set_host(std::string(cause.host));
  suspect.set_part(std::array{"host", "rail", "gpu", "link", "link"}.at(cause.scope));
  if (!cause.gpu.empty()) suspect.set_gpu(std::string(cause.gpu));
  if (!cause.rail.empty()) suspect.set_rail(std::string(cause.rail));
  if (!cause.peer_host.empty()) suspect.set_peer_host(std::string(cause.peer_host));
  std::vector<double> slowdowns;
  std::set<std::string_view> listed;
  for (const size_t index : evidence.slow) {
    slowdowns.push_back(standings[index].slowdown);
    const std::string& source = observations[index].source;
    if (listed.insert(source).second) suspect.add_slow_in(source);
  }
  for (const size_t index : evidence.normal) {
    const std::string& source = observations[index].source;
    if (listed.insert(source).second) suspect.add_normal_in(source);
  }
  suspect.set_slowdown(Median(std::move(slowdowns)));
  return suspect;
}

}  // namespace

std::vector<Suspect> FindSuspects(std::span<const Observation> observations,
                                  const SuspectCriteria& criteria) {
  return SuspectsBehind(observations, StandingsOf(observations, criteria));
}

std::vector<Suspect> SuspectsBehind(std::span<const Observation> observations,
                                    std::span<const Standing> standings) {
  const Candidates candidates = GatherEvidence(observations, standings);
  std::vector<std::vector<Suspect>> findings;
  for (const Tie& tie : Explain(candidates, observations.size())) {
    std::vector<Suspect>& finding = findings.emplace_back();
    for (const Candidate* candidate : tie) {
      finding.push_back(SuspectOf(*candidate, observations, standings));
    }
  }
  std::ranges::stable_sort(findings, std::greater(),
                           [](const std::vector<Suspect>& of) { return of.front().slowdown(); });
  std::vector<Suspect> suspects;
  for (size_t index = 0; index < findings.size(); ++index) {
    for (Suspect& suspect : findings[index]) {
      suspect.set_finding(static_cast<int32_t>(index + 1));
      suspect.set_candidates(static_cast<int32_t>(findings[index].size()));
      suspects.push_back(std::move(suspect));
    }
  }
  return suspects;
}

}  // namespace commreplay
