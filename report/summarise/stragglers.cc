#include "report/summarise/stragglers.h"

#include <algorithm>

#include "trace/base/text.h"

namespace commreplay {

void StragglerTally::Add(const TimedOperation& operation) {
  if (!operation.shortest_ns || operation.members.size() < 2) return;
  // In these ops a member can finish before another arrives, so a short call proves nothing.
  const Op op = operation.members.front().call->op;
  if (HasRoot(op) || op == Op::kPermute || operation.buffered) return;

  int last_arrivals = 0;
  for (const TimedCall& member : operation.members) {
    ++ranks_[member.rank_index].operations;
    if (member.duration_ns == operation.shortest_ns) ++last_arrivals;
  }
  double waiting_us = 0;
  for (const TimedCall& member : operation.shown) {
    waiting_us += member.WaitingUs(*operation.shortest_ns);
  }
  if (waiting_us == 0) return;
  for (const TimedCall& member : operation.members) {
    if (member.duration_ns != operation.shortest_ns) continue;
    RankSums& sums = ranks_[member.rank_index];
    ++sums.arrived_last;
    sums.waiting_caused_us += waiting_us / last_arrivals;
  }
}

void StragglerTally::Finish(Result& result) const {
  for (size_t index = 0; index < ranks_.size(); ++index) {
    const RankSums& sums = ranks_[index];
    if (sums.arrived_last == 0) continue;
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
    straggler.set_waiting_caused_us(sums.waiting_caused_us / divisors_.passes);
  }
  std::stable_sort(result.mutable_stragglers()->pointer_begin(),
                   result.mutable_stragglers()->pointer_end(),
                   [](const results::Straggler* a, const results::Straggler* b) {
                     return a->waiting_caused_us() > b->waiting_caused_us();
                   });
}

}  // namespace commreplay
