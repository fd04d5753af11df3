#include "sim/unseen_waits.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>
#include <utility>

#include "sim/engine.h"
#include "sim/places.h"
#include "sim/system.h"
#include "trace/fill/recorded_times.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

// A price depends on which transfers share a link, and so on the waits. A few rounds settle both.
constexpr int kMaxRounds = 4;
constexpr double kSettledShare = 1e-3;

// A recorded rank's launch that meets ranks which were not recorded.
struct Unseen {
  int32_t rank = 0;
  Launch launch;
  int64_t recorded_ns = 0;
  int64_t queued_ns = 0;
  Maybe<int32_t> before;  // The rank's previous one on that group.
};

// The longest among its operations that have a size, a time and a member that was not recorded.
Maybe<int64_t> UnseenTimeNs(const Schedule& schedule, const std::vector<bool>& is_recorded,
                            int32_t rank, const Launch& launch, RecordedTimes& recorded) {
  Maybe<int64_t> longest_ns;
  for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
    const OperationId id = schedule.operation_of[rank][call];
    const Operation& operation = schedule.operations[id];
    const bool is_seen_whole =
        std::ranges::all_of(MembersOf(schedule, operation),
                            [&](CallRef member) { return is_recorded[member.rank_index]; });
    if (is_seen_whole || schedule.KeptNs(id)) continue;
    if (const Maybe<int64_t> time_ns = recorded.ShortestNs(operation)) {
      longest_ns = std::max(*time_ns, longest_ns.value_or(0));
    }
  }
  return longest_ns;
}

std::vector<Unseen> FindUnseen(const Schedule& schedule, const std::vector<bool>& is_recorded) {
  RecordedTimes recorded(schedule);
  std::vector<Unseen> found;
  for (const RankTrace& rank : schedule.trace.ranks) {
    if (!is_recorded[rank.rank]) continue;
    std::vector<Maybe<int32_t>> latest(rank.groups.size());
    for (const Launch& launch : Launches(schedule.trace.programs[rank.program])) {
      const Maybe<int64_t> time_ns =
          UnseenTimeNs(schedule, is_recorded, rank.rank, launch, recorded);
      if (!time_ns) continue;
      const CallRef first{rank.rank, launch.first_call};
      const Maybe<int32_t> before = std::exchange(latest[CallAt(schedule.trace, first).group_slot],
                                                  static_cast<int32_t>(found.size()));
      found.push_back({rank.rank, launch, *time_ns, recorded.PartsOf(first).queued_ns, before});
    }
  }
  return found;
}

// The waits, where they lie in the graphs.
class Waits {
 public:
  explicit Waits(Trace& trace) : trace_(trace) {
    for (const WorkGraph& graph : trace.work) calls_.push_back(CallActivities(graph));
  }

  int64_t& Of(CallRef call) {
    const int32_t work = *trace_.ranks[call.rank_index].work;
    return trace_.work[work].activities[calls_[work][call.call]].unseen_wait_ns;
  }

 private:
  Trace& trace_;
  std::vector<std::vector<ActivityId>> calls_;  // By graph.
};

// By operation, from its last member's arrival to its end.
std::vector<int64_t> TransfersNs(const Schedule& schedule, const Pass& pass, Waits& waits) {
  std::vector<int64_t> transfers_ns;
  transfers_ns.reserve(schedule.operations.size());
  for (const Operation& operation : schedule.operations) {
    int64_t arrival_ns = 0;
    int64_t end_ns = 0;
    for (const CallRef member : MembersOf(schedule, operation)) {
      const CallTime& time = pass.Find(member.rank_index)->calls[member.call];
      arrival_ns = std::max(arrival_ns, *time.start_ns + waits.Of(member));
      end_ns = std::max(end_ns, *time.start_ns + *time.duration_ns);
    }
    transfers_ns.push_back(end_ns - arrival_ns);
  }
  return transfers_ns;
}

int64_t PriceNs(const Schedule& schedule, const Unseen& unseen,
                std::span<const int64_t> transfers_ns) {
  int64_t price_ns = 0;
  for (int32_t call = unseen.launch.first_call; call < unseen.launch.end_call; ++call) {
    price_ns = std::max(price_ns, transfers_ns[schedule.operation_of[unseen.rank][call]]);
  }
  return price_ns;
}

// Gloo runs two calls at once, so the first ends late and the second soon after it. What a queued
// call lacks of its price was therefore done during the one before, and is no excess there.
std::vector<int64_t> ExcessesNs(const Schedule& schedule, std::span<const Unseen> launches,
                                std::span<const int64_t> transfers_ns) {
  std::vector<int64_t> excesses_ns(launches.size());
  for (int64_t index = std::ssize(launches) - 1; index >= 0; --index) {
    const Unseen& unseen = launches[index];
    const int64_t excess_ns =
        excesses_ns[index] + unseen.recorded_ns - PriceNs(schedule, unseen, transfers_ns);
    excesses_ns[index] = std::max<int64_t>(0, excess_ns);
    if (excess_ns < 0 && unseen.before) {
      excesses_ns[*unseen.before] = -std::min(-excess_ns, unseen.queued_ns);
    }
  }
  return excesses_ns;
}

}  // namespace

int64_t SetUnseenWaits(const System& recorded_on, const std::vector<bool>& is_recorded,
                       Schedule& schedule) {
  schedule = FoldForSystem(std::move(schedule), recorded_on, {}, is_recorded);
  const std::vector<Unseen> launches = FindUnseen(schedule, is_recorded);
  if (launches.empty()) return 0;
  Waits waits(schedule.trace);
  for (int round = 0; round < kMaxRounds; ++round) {
    const Timings timings = Simulate(schedule, recorded_on, {.mode = Mode::kPaced});
    const std::vector<int64_t> excesses_ns =
        ExcessesNs(schedule, launches, TransfersNs(schedule, timings.passes[0], waits));
    double recorded_ns = 0;
    double changed_ns = 0;
    for (size_t index = 0; index < launches.size(); ++index) {
      const Unseen& unseen = launches[index];
      const int64_t excess_ns = excesses_ns[index];
      const int64_t before_ns = waits.Of({unseen.rank, unseen.launch.first_call});
      recorded_ns += static_cast<double>(unseen.recorded_ns);
      changed_ns += static_cast<double>(std::abs(excess_ns - before_ns));
      for (int32_t call = unseen.launch.first_call; call < unseen.launch.end_call; ++call) {
        waits.Of({unseen.rank, call}) = excess_ns;
      }
    }
    if (changed_ns <= kSettledShare * recorded_ns) break;
  }
  return std::ranges::count_if(launches, [&](const Unseen& unseen) {
    return waits.Of({unseen.rank, unseen.launch.first_call}) > 0;
  });
}

double UnexplainedNs(const System& system, const std::vector<bool>& is_recorded,
                     Schedule& schedule) {
  schedule = FoldForSystem(std::move(schedule), system, {}, is_recorded);
  const std::vector<Unseen> launches = FindUnseen(schedule, is_recorded);
  if (launches.empty()) return 0;
  Waits none(schedule.trace);
  const std::vector<int64_t> transfers_ns =
      TransfersNs(schedule, Simulate(schedule, system, {.mode = Mode::kDrained}).passes[0], none);
  // Launches of one price are of one size.
  std::map<int64_t, std::vector<int64_t>> recorded_ns_by_price;
  for (const Unseen& unseen : launches) {
    recorded_ns_by_price[PriceNs(schedule, unseen, transfers_ns)].push_back(unseen.recorded_ns);
  }
  double unexplained_ns = 0;
  for (const auto& [price_ns, recorded_ns] : recorded_ns_by_price) {
    unexplained_ns += static_cast<double>(recorded_ns.size()) *
                      static_cast<double>(std::abs(std::ranges::min(recorded_ns) - price_ns));
  }
  return unexplained_ns;
}

}  // namespace commreplay
