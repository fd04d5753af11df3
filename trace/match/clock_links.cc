#include "trace/match/clock_links.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>
#include <tuple>
#include <utility>

namespace commreplay {
namespace {

// A smaller send fits the library's buffers, so it may end long before its receive starts.
int64_t BufferedSendBytes(Clock clock) {
  // Across hosts NCCL holds 1 MiB on each channel to a peer, which has up to four by default.
  return clock == Clock::kDevice ? 4 << 20 : 256 << 10;
}

// Fewer operations show nothing of how their ends scatter, and more add nothing to a median.
constexpr size_t kFewestSamples = 5;
constexpr size_t kMostSamples = 255;

// How two members' calls of one operation must lie in time, which bounds their clocks' offset.
enum class Coupling : uint8_t { kNone, kOverlap, kEndTogether };

struct Interval {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;

  [[nodiscard]] int64_t end_ns() const { return start_ns + duration_ns; }
};

// One operation on the two ranks of a link.
struct Sample {
  Interval from;
  Interval to;
  int64_t transfer_ns = 0;  // The shortest call of any member.
};

bool IsTimed(const Trace& trace, CallRef ref) {
  const std::vector<CallTime>& times = trace.ranks[ref.rank_index].times;
  return !times.empty() && times[ref.call].start_ns && times[ref.call].duration_ns;
}

Interval IntervalOf(const Trace& trace, CallRef ref) {
  const CallTime& time = trace.ranks[ref.rank_index].times[ref.call];
  return {*time.start_ns, *time.duration_ns};
}

bool ShareAHost(const Trace& trace, int32_t a, int32_t b) {
  return !trace.ranks[a].host.empty() && trace.ranks[a].host == trace.ranks[b].host;
}

// With a root, and in a permute, a member can finish before another arrives.
Coupling CouplingOfCollective(const Call& call) {
  if (HasRoot(call.op) || call.op == Op::kPermute) return Coupling::kNone;
  if (call.op != Op::kBarrier && Bytes(call) == Maybe<int64_t>(0)) return Coupling::kNone;
  // A coalesced call has its whole launch's time, and in an uneven exchange some have more to do.
  const bool uneven = call.op == Op::kAllToAll && !call.even;
  return call.coalesced || uneven ? Coupling::kOverlap : Coupling::kEndTogether;
}

Coupling CouplingOfTransfer(const Trace& trace, CallRef send_call, CallRef recv_call) {
  const Interval send = IntervalOf(trace, send_call);
  const Interval recv = IntervalOf(trace, recv_call);
  if (recv.end_ns() < send.start_ns) return Coupling::kOverlap;  // No buffer explains that.
  if (ShareAHost(trace, send_call.rank_index, recv_call.rank_index)) return Coupling::kNone;
  const auto [shorter_ns, longer_ns] = std::minmax(send.duration_ns, recv.duration_ns);
  const bool one_waited = longer_ns > 2 * (shorter_ns + kEndJitterNs);
  const bool is_large =
      Bytes(CallAt(trace, send_call)).value_or(0) > BufferedSendBytes(trace.clock);
  return one_waited || is_large ? Coupling::kOverlap : Coupling::kNone;
}

// The lower quartile, the median or the upper quartile, for 1, 2 or 3 quarters.
int64_t Quartile(std::span<const Sample> samples, size_t quarters, const auto& figure) {
  std::vector<int64_t> values;
  values.reserve(samples.size());
  for (const Sample& sample : samples) {
    values.push_back(std::clamp<int64_t>(figure(sample), -kMaxClockOffsetNs, kMaxClockOffsetNs));
  }
  const auto place = values.begin() + static_cast<int64_t>(values.size() * quarters / 4);
  std::ranges::nth_element(values, place);
  return *place;
}

ClockLink Estimate(const Trace& trace, int32_t from, int32_t to, Coupling coupling,
                   std::span<const Sample> samples) {
  const auto end_gap = [](const Sample& of) { return of.to.end_ns() - of.from.end_ns(); };
  const auto start_gap = [](const Sample& of) {
    return std::abs(of.to.start_ns - of.from.start_ns);
  };
  const auto transfer = [](const Sample& of) { return of.transfer_ns; };
  const int64_t offset_ns = Quartile(samples, 2, end_gap);
  // Past this offset, one call would have started after the other had ended.
  const int64_t overlap_ns = Quartile(samples, 2, [&](const Sample& of) {
    return offset_ns > 0 ? of.to.duration_ns : of.from.duration_ns;
  });
  const int64_t scatter_ns = Quartile(samples, 3, end_gap) - Quartile(samples, 1, end_gap);
  // A host's thread may be held up as it returns.
  const double noise_ns =
      kEndJitterNs + static_cast<double>(scatter_ns) * (trace.clock == Clock::kHost ? 4 : 1);

  // Where there is reason to think that the clocks agree, only calls that miss each other count.
  const bool one_host = ShareAHost(trace, from, to);
  const bool needs_proof = one_host || coupling != Coupling::kEndTogether ||
                           samples.size() < kFewestSamples ||
                           Quartile(samples, 2, start_gap) <= kEndJitterNs;
  const bool is_proved =
      coupling == Coupling::kEndTogether && std::ranges::any_of(samples, [&](const Sample& of) {
        const auto [early, late] =
            offset_ns > 0 ? std::pair(of.from, of.to) : std::pair(of.to, of.from);
        return late.start_ns > early.end_ns() + kEndJitterNs;
      });
  const int64_t doubt_ns = needs_proof ? overlap_ns : Quartile(samples, 1, transfer) / 2;
  const double tolerance_ns = noise_ns + static_cast<double>(is_proved ? 0 : doubt_ns);
  if (one_host && static_cast<double>(std::abs(offset_ns)) <= tolerance_ns) return {from, to};
  return {from, to, offset_ns, tolerance_ns,
          coupling == Coupling::kEndTogether ? ClockLink::kEnds : ClockLink::kOverlap};
}

class LinkSampler {
 public:
  explicit LinkSampler(const Trace& trace) : trace_(trace), sampled_(trace.groups.size()) {}

  void AddTransfer(CallRef send, CallRef recv) {
    if (!IsTimed(trace_, send) || !IsTimed(trace_, recv)) return;
    Add(send, recv, CouplingOfTransfer(trace_, send, recv), /*transfer_ns=*/0);
  }

  // Links each member to the first, so that errors do not add up, and to its neighbour on a host.
  void AddCollective(GroupId group, std::span<const CallRef> members) {
    const Coupling coupling = CouplingOfCollective(CallAt(trace_, members.front()));
    if (coupling == Coupling::kNone || sampled_[group] == kMostSamples) return;
    std::vector<CallRef> timed;
    int64_t transfer_ns = kMaxClockOffsetNs;
    for (const CallRef member : members) {
      if (!IsTimed(trace_, member)) continue;
      timed.push_back(member);
      transfer_ns = std::min(transfer_ns, IntervalOf(trace_, member).duration_ns);
    }
    if (timed.size() > 1) ++sampled_[group];
    for (size_t index = 1; index < timed.size(); ++index) {
      Add(timed.front(), timed[index], coupling, transfer_ns);
      if (index > 1 && ShareAHost(trace_, timed[index - 1].rank_index, timed[index].rank_index)) {
        Add(timed[index - 1], timed[index], coupling, transfer_ns);
      }
    }
  }

  [[nodiscard]] std::vector<ClockLink> Links() const {
    std::vector<ClockLink> links;
    links.reserve(samples_.size());
    for (const auto& [key, samples] : samples_) {
      const auto [from, to, coupling] = key;
      links.push_back(Estimate(trace_, from, to, coupling, samples));
    }
    return links;
  }

 private:
  void Add(CallRef a, CallRef b, Coupling coupling, int64_t transfer_ns) {
    if (coupling == Coupling::kNone || a.rank_index == b.rank_index) return;
    if (a.rank_index > b.rank_index) std::swap(a, b);
    std::vector<Sample>& samples = samples_[{a.rank_index, b.rank_index, coupling}];
    if (samples.size() == kMostSamples) return;
    samples.push_back({IntervalOf(trace_, a), IntervalOf(trace_, b), transfer_ns});
  }

  const Trace& trace_;
  std::vector<size_t> sampled_;  // Collectives, by group.
  std::map<std::tuple<int32_t, int32_t, Coupling>, std::vector<Sample>> samples_;
};

}  // namespace

std::vector<ClockLink> MeasureClockLinks(const Joined& joined) {
  const MatchedTrace& matched = joined.matched;
  const Trace& trace = matched.trace;
  // Queueing a call waits for no other rank.
  if (trace.coverage.enqueue_times) return {};
  const bool positions_hold = joined.mismatches.count == 0 && joined.ragged_ends.count == 0;
  LinkSampler sampler(trace);
  for (const Operation& operation : matched.operations) {
    const std::span<const CallRef> members = MembersOf(matched, operation);
    if (members.size() < 2) continue;
    const Call& call = CallAt(trace, members.front());
    if (IsPointToPoint(call.op)) {
      // Transfers pair in order, which sampling upsets.
      if (operation.complete && !trace.coverage.sampled)
        sampler.AddTransfer(members[0], members[1]);
    } else if (operation.complete || call.sequence || positions_hold) {
      sampler.AddCollective(operation.group, members);
    }
  }
  return sampler.Links();
}

}  // namespace commreplay
