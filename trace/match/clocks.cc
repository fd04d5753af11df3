#include "trace/match/clocks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/edit.h"
#include "trace/match/clock_links.h"
#include "trace/match/members.h"

namespace commreplay {
namespace {

// PyTorch's watchdog ends a job in which one rank waits longer for another.
constexpr int64_t kLongestWaitNs = 600'000'000'000;

int64_t Bounded(int64_t offset_ns) {
  return std::clamp(offset_ns, -kMaxClockOffsetNs, kMaxClockOffsetNs);
}

bool HasStarts(const RankTrace& rank) {
  return std::ranges::any_of(rank.times,
                             [](const CallTime& time) { return time.start_ns.has_value(); });
}

bool HasSeveralClocks(const Trace& trace) {
  return std::ranges::count_if(trace.ranks, HasStarts) > 1;
}

// Spreads offsets from rank to rank, always along the best link that reaches a new one.
class OffsetSolver {
 public:
  explicit OffsetSolver(const Joined& joined)
      : trace_(joined.matched.trace),
        links_(trace_.ranks.size()),
        offsets_ns_(trace_.ranks.size()) {
    for (const ClockLink& link : MeasureClockLinks(joined)) AddLink(link);
    // Containers on different hosts may have one name, so a name counts only where nothing else
    // does.
    std::map<std::string_view, int32_t> first_on_host;
    for (int32_t index = 0; index < std::ssize(trace_.ranks); ++index) {
      if (trace_.ranks[index].host.empty()) continue;
      const int32_t first =
          first_on_host.try_emplace(trace_.ranks[index].host, index).first->second;
      if (first != index) AddLink({first, index, 0, 0, ClockLink::kHostName});
    }
  }

  // Gives an offset to every rank that links lead to from `first`, and returns those ranks. None if
  // an earlier call reached it.
  std::vector<int32_t> SpreadFrom(int32_t first) {
    std::vector<int32_t> reached;
    std::set<int64_t> clocks_ns;
    std::multimap<std::pair<ClockLink::Evidence, double>, ClockLink> open;
    const auto add = [&](const ClockLink& link) {
      open.emplace(std::pair(link.evidence, link.tolerance_ns), link);
    };
    add({first, first});
    while (!open.empty()) {
      const ClockLink link = open.extract(open.begin()).mapped();
      if (offsets_ns_[link.to]) continue;
      offsets_ns_[link.to] = OffsetAcross(link, clocks_ns);
      clocks_ns.insert(*offsets_ns_[link.to]);
      reached.push_back(link.to);
      for (const ClockLink& next : links_[link.to]) add(next);
    }
    return reached;
  }

  [[nodiscard]] int64_t offset_ns(int32_t rank_index) const { return *offsets_ns_[rank_index]; }

 private:
  void AddLink(const ClockLink& link) {
    links_[link.from].push_back(link);
    links_[link.to].push_back(
        {link.to, link.from, -link.offset_ns, link.tolerance_ns, link.evidence});
  }

  // A clock that cannot be told from a known one is that one, so the ranks of a host move as one.
  [[nodiscard]] int64_t OffsetAcross(const ClockLink& link,
                                     const std::set<int64_t>& clocks_ns) const {
    const int64_t from_ns = offsets_ns_[link.from].value_or(0);
    if (static_cast<double>(std::abs(link.offset_ns)) <= link.tolerance_ns) return from_ns;
    const int64_t measured_ns = Bounded(from_ns + link.offset_ns);
    const auto known = clocks_ns.lower_bound(measured_ns - kEndJitterNs);
    return known != clocks_ns.end() && *known <= measured_ns + kEndJitterNs ? *known : measured_ns;
  }

  const Trace& trace_;
  std::vector<std::vector<ClockLink>> links_;  // By the rank that they lead from.
  std::vector<Maybe<int64_t>> offsets_ns_;
};

struct StartRange {
  int64_t first_ns = kMaxClockOffsetNs;
  int64_t last_ns = -kMaxClockOffsetNs;
};

StartRange AlignedStarts(const Trace& trace, std::span<const int32_t> ranks,
                         const OffsetSolver& solver) {
  StartRange range;
  for (const int32_t index : ranks) {
    for (const CallTime& time : trace.ranks[index].times) {
      if (!time.start_ns) continue;
      const int64_t start_ns = Bounded(*time.start_ns - solver.offset_ns(index));
      range = {std::min(range.first_ns, start_ns), std::max(range.last_ns, start_ns)};
    }
  }
  return range;
}

// By rank index: how far the rank's clock is ahead of the lowest timed rank's.
std::vector<int64_t> ClockOffsetsNs(const Joined& joined) {
  const Trace& trace = joined.matched.trace;
  // A rank of a hung job may really have stopped long before the others.
  const bool ran_together =
      trace.coverage.end != RecordingEnd::kSnapshot && joined.unshared_steps.empty();
  OffsetSolver solver(joined);
  std::vector<int64_t> offsets_ns(trace.ranks.size());
  std::vector<StartRange> ranges;
  for (int32_t first = 0; first < std::ssize(trace.ranks); ++first) {
    if (!HasStarts(trace.ranks[first])) continue;
    const std::vector<int32_t> linked = solver.SpreadFrom(first);
    if (linked.empty()) continue;
    // Nothing links these ranks to the first. If they cannot have run beside it, they start with
    // it.
    const StartRange own = ranges.emplace_back(AlignedStarts(trace, linked, solver));
    const int64_t apart_ns =
        std::max(own.first_ns - ranges.front().last_ns, ranges.front().first_ns - own.last_ns);
    const int64_t lead_ns = ran_together && apart_ns > kLongestWaitNs
                                ? Bounded(own.first_ns - ranges.front().first_ns)
                                : 0;
    for (const int32_t index : linked) {
      offsets_ns[index] = Bounded(solver.offset_ns(index) + lead_ns);
    }
  }
  return offsets_ns;
}

// Returns whether any rank moved.
bool RemoveOffsets(std::span<const int64_t> offsets_ns, Trace& trace) {
  std::vector<int32_t> moved;
  int64_t largest_ns = 0;
  for (size_t index = 0; index < offsets_ns.size(); ++index) {
    RankTrace& rank = trace.ranks[index];
    if (offsets_ns[index] == 0 || !HasStarts(rank)) continue;
    ShiftClock(rank, -offsets_ns[index]);
    moved.push_back(rank.rank);
    largest_ns = std::max(largest_ns, std::abs(offsets_ns[index]));
  }
  if (moved.empty()) return false;
  trace.notes.Add(
      NoteId::kClocksAligned,
      fmt::format("Clocks differ by up to {}, so the times of {} were moved into line.",
                  FormatMicroseconds(static_cast<double>(largest_ns) / 1e3), FormatRanks(moved)));
  return true;
}

// Groups without members link no ranks, so this guesses the members as a run would.
std::vector<int64_t> OffsetsAssumingMembersNs(Trace trace) {
  try {
    AssumeMembers(trace);
  } catch (const Error&) {
    return {};
  }
  const Joined joined = JoinCalls(std::move(trace), /*check_exchanges=*/false);
  return joined.mismatches.count == 0 ? ClockOffsetsNs(joined) : std::vector<int64_t>();
}

bool AlignJoined(Joined& joined) {
  Trace& trace = joined.matched.trace;
  if (!HasSeveralClocks(trace)) return false;
  std::vector<int64_t> offsets_ns;
  if (std::ranges::any_of(trace.groups, [](const Group& group) { return group.members.empty(); })) {
    offsets_ns = OffsetsAssumingMembersNs(trace);
  }
  if (offsets_ns.empty()) offsets_ns = ClockOffsetsNs(joined);
  return RemoveOffsets(offsets_ns, trace);
}

}  // namespace

Trace AlignClocks(Trace trace) {
  if (!HasSeveralClocks(trace)) return trace;
  return JoinOnOneClock(std::move(trace), /*check_exchanges=*/false).matched.trace;
}

Joined JoinOnOneClock(Trace trace, bool check_exchanges) {
  Joined joined = JoinCalls(std::move(trace), check_exchanges);
  // Where recording windows differ, the times decide which calls pair up.
  if (AlignJoined(joined)) joined = JoinCalls(std::move(joined.matched.trace), check_exchanges);
  return joined;
}

}  // namespace commreplay
