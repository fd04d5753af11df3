#include "report/summarise/stragglers.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "trace/base/text.h"

namespace commreplay {
namespace {

// Sums of these are exact in any order, so ranks that do alike tie, and are listed by rank.
double OnGrid(double time_ns) {
  constexpr double kPointsPerNs = 1024;
  return std::round(time_ns * kPointsPerNs) / kPointsPerNs;
}

}  // namespace

StragglerTally::StragglerTally(const MatchedTrace& matched, const Timings& timings, RankRange shown,
                               Divisors divisors)
    : trace_(matched.trace),
      folding_(matched.folding()),
      timings_(timings),
      divisors_(divisors),
      classes_(folding_ != nullptr ? folding_->ranks.first.size() : trace_.ranks.size()) {
  if (folding_ != nullptr && !ShowsAll(trace_, shown)) only_rank_ = shown.begin;
}

StragglerTally::RankSums& StragglerTally::SumsOf(GroupId group, int32_t rank_index) {
  const size_t rank_class = ClassOfRank(folding_, rank_index);
  return only_rank_ ? members_[{ClassOfGroup(folding_, group), rank_class}] : classes_[rank_class];
}

void StragglerTally::Add(const TimedOperation& operation) {
  const std::span<const TimedCall> members = operation.members;
  if (!operation.shortest_ns || (members.size() < 2 && members.front().members < 2)) return;
  // In these ops a member can finish before another arrives, so a short call proves nothing.
  const Op op = members.front().call->op;
  if (HasRoot(op) || op == Op::kPermute || operation.buffered) return;

  int last_arrivals = 0;
  for (const TimedCall& member : members) {
    ++SumsOf(operation.group, member.rank_index).operations;
    if (member.duration_ns == operation.shortest_ns) last_arrivals += member.members;
  }
  double waiting_ns = 0;
  for (const TimedCall& member : operation.shown) {
    const double own_us = member.WaitingUs(*operation.shortest_ns);
    if (own_us != 0) waiting_ns += member.shown_members * OnGrid(own_us * 1e3);
  }
  if (waiting_ns == 0) return;
  const double share_ns = OnGrid(waiting_ns / last_arrivals);
  for (const TimedCall& member : members) {
    if (member.duration_ns != operation.shortest_ns) continue;
    RankSums& sums = SumsOf(operation.group, member.rank_index);
    ++sums.arrived_last;
    sums.waiting_caused_ns += share_ns;
  }
}

std::vector<StragglerTally::RankSums> StragglerTally::SumsByRank() const {
  std::vector<RankSums> by_rank(trace_.ranks.size());
  for (const GroupId group : trace_.ranks[*only_rank_].groups) {
    for (const int32_t member : trace_.groups[group].members) {
      const auto met =
          members_.find({ClassOfGroup(folding_, group), ClassOfRank(folding_, member)});
      if (met == members_.end() || std::ranges::count(trace_.ranks[member].groups, group) == 0) {
        continue;
      }
      by_rank[member].operations += met->second.operations;
      by_rank[member].arrived_last += met->second.arrived_last;
      by_rank[member].waiting_caused_ns += met->second.waiting_caused_ns;
    }
  }
  return by_rank;
}

void StragglerTally::Finish(Result& result) const {
  const std::vector<RankSums> by_rank = only_rank_ ? SumsByRank() : std::vector<RankSums>();
  const auto sums_of = [&](int32_t index) -> const RankSums& {
    return only_rank_ ? by_rank[index] : classes_[ClassOfRank(folding_, index)];
  };
  std::map<double, std::vector<int32_t>, std::greater<>> ranks_by_waiting;
  for (int32_t index = 0; index < std::ssize(trace_.ranks); ++index) {
    const RankSums& sums = sums_of(index);
    if (sums.arrived_last > 0) ranks_by_waiting[sums.waiting_caused_ns].push_back(index);
  }
  for (const auto& [waiting_ns, indices] : ranks_by_waiting) {
    for (const int32_t index : indices) {
      const RankSums& sums = sums_of(index);
      const RankTrace& rank = trace_.ranks[index];
      results::Straggler& straggler = *result.add_stragglers();
      straggler.set_rank(rank.rank);
      // The trace's hosts are not those of a replay or a simulation.
      if (const auto& places = timings_.environment.places; rank.rank < std::ssize(places)) {
        straggler.set_host(Printable(places[rank.rank].host));
      } else if (timings_.source == Source::kRecorded && !rank.host.empty()) {
        straggler.set_host(Printable(rank.host));
      }
      const auto arrived_last = static_cast<double>(sums.arrived_last);
      straggler.set_arrived_last(arrived_last / divisors_.passes);
      straggler.set_arrived_last_share(arrived_last / static_cast<double>(sums.operations));
      straggler.set_waiting_caused_us(waiting_ns / 1e3 / divisors_.passes);
    }
  }
}

}  // namespace commreplay
