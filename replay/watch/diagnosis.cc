#include "replay/watch/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "trace/base/units.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

constexpr std::string_view kSilent = "no answer; frozen, killed or cut off";
constexpr size_t kMostPlacesListed = 20;

std::string Cause(const Datagram& first, double timeout_seconds) {
  if (first.trouble == Trouble::kStalled) {
    return fmt::format("timed out: rank {} made no progress for {} s (--timeout)", first.rank,
                       timeout_seconds);
  }
  if (first.trouble == Trouble::kDied) {
    return fmt::format("rank {} died: it crashed or was killed, perhaps for want of memory",
                       first.rank);
  }
  return fmt::format(
      "rank {} {} {}", first.rank,
      first.trouble == Trouble::kSignalled ? "was sent" : "failed:", first.detail.data());
}

std::string_view StatusName(Trouble trouble, bool some_rank_is_silent) {
  if (trouble == Trouble::kStalled) return kStatusTimedOut;
  if (trouble == Trouble::kDied || some_rank_is_silent) return kStatusLostRank;
  return trouble == Trouble::kSignalled ? kStatusInterrupted : kStatusFailed;
}

std::vector<RankFault> FaultsOf(Trouble first, std::span<const std::optional<Datagram>> statuses) {
  std::vector<RankFault> faults;
  for (int32_t rank = 0; rank < std::ssize(statuses); ++rank) {
    const std::optional<Datagram>& status = statuses[rank];
    if (!status) {
      faults.push_back({RankFault::kSilent, rank});
    } else if (status->trouble == Trouble::kDied) {
      faults.push_back({RankFault::kDied, rank, status->call});
    } else if (status->trouble == Trouble::kFailed) {
      faults.push_back({RankFault::kFailed, rank, status->call});
    } else if (first == Trouble::kStalled) {
      faults.push_back({RankFault::kStuck, rank, status->call});
    }
  }
  return faults;
}

}  // namespace

std::string Whereabouts(const Progress& progress, const RankPlan& plan) {
  const Phase phase = progress.phase();
  // The rank may have moved on since, so the item is checked before it is used.
  const auto item = static_cast<size_t>(progress.item());
  const auto in_pass = [&](const std::string& pass) {
    if (const int32_t call = progress.computes_around(); call != Progress::kNowhere) {
      return fmt::format("in {}, standing still for compute at {}", pass,
                         DescribeTransfer(plan, call));
    }
    return item < plan.transfers.size()
               ? fmt::format("in {}, {}", pass, DescribeTransfer(plan, static_cast<int32_t>(item)))
               : fmt::format("waiting for other ranks at the start or end of {}", pass);
  };
  switch (phase) {
    case Phase::kStarting:
      return "starting up";
    case Phase::kReading:
      return "reading the trace";
    case Phase::kReadingOwnCalls:
      return "reading its own calls";
    case Phase::kConnecting:
      return item < plan.communicators.size()
                 ? "making the communicator of " + plan.communicators[item].description
                 : "making communicators";
    case Phase::kAllocating:
      return "allocating buffers";
    case Phase::kValidating:
      return in_pass("the validating pass");
    case Phase::kWarmingUp:
      return in_pass(fmt::format("warm-up pass {}", progress.pass() + 1));
    case Phase::kTiming:
      return in_pass(fmt::format("timed pass {}", progress.pass() + 1));
    case Phase::kSaving:
      return "saving the result so far";
    case Phase::kFinishing:
      break;
  }
  return "shutting down";
}

Failure Diagnose(const Datagram& first, std::span<const std::optional<Datagram>> statuses,
                 double timeout_seconds) {
  std::vector<int32_t> silent;
  std::map<std::string_view, std::vector<int32_t>> ranks_by_place;
  for (int32_t rank = 0; rank < std::ssize(statuses); ++rank) {
    (statuses[rank] ? ranks_by_place[statuses[rank]->whereabouts.data()] : silent).push_back(rank);
  }
  // The few who are somewhere else are the ones to look at.
  std::vector<std::pair<std::string_view, std::vector<int32_t>>> places(ranks_by_place.begin(),
                                                                        ranks_by_place.end());
  std::ranges::stable_sort(places, {}, [](const auto& place) { return place.second.size(); });
  if (!silent.empty()) places.emplace(places.begin(), kSilent, silent);

  Failure failure{std::string(StatusName(first.trouble, !silent.empty())),
                  Cause(first, timeout_seconds), FaultsOf(first.trouble, statuses)};
  for (size_t index = 0; index < std::min(places.size(), kMostPlacesListed); ++index) {
    failure.message +=
        fmt::format("\n  {}: {}", FormatRanks(places[index].second), places[index].first);
  }
  if (places.size() > kMostPlacesListed) {
    failure.message += fmt::format("\n  the rest: in {}",
                                   Plural(places.size() - kMostPlacesListed, "other place"));
  }
  return failure;
}

std::string DescribeDeath(const Datagram& last_status) {
  return fmt::format("{}\n  rank {}: {}", Cause(last_status, 0), last_status.rank,
                     last_status.whereabouts.data());
}

std::string DiagnoseWithoutLeader(const Datagram& own, double timeout_seconds) {
  return fmt::format("{}\n  rank 0: {}\n  rank {}: {}", Cause(own, timeout_seconds), kSilent,
                     own.rank, own.whereabouts.data());
}

}  // namespace commreplay
