#include "report/summarise/clock_margins.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "report/summarise/view.h"

namespace commreplay {
namespace {

// Clocks that nothing steers drift apart by up to 50 ppm.
constexpr int64_t kNsPerNsOfDrift = 20'000;

// No member can end before every other has started.
bool Synchronises(const Call& call) {
  if (call.op == Op::kBarrier) return true;
  const bool needs_all =
      call.op == Op::kAllToAll ? call.even : !HasRoot(call.op) && !HasPeer(call.op);
  return needs_all && Bytes(call) != 0;
}

}  // namespace

std::vector<Hop> HopsOf(const MatchedTrace& matched, const Operation& operation) {
  const std::span<const CallRef> members = MembersOf(matched, operation);
  const Op op = CallAt(matched.trace, members.front()).op;
  if (!operation.complete || !(HasRoot(op) || HasPeer(op))) return {};
  if (IsPointToPoint(op)) return {{members.front(), members.back()}};
  std::vector<Hop> hops;
  for (int32_t position = 0; position < std::ssize(members); ++position) {
    const Maybe<int32_t> peer = CallAt(matched.trace, members[position]).peer;
    if (op == Op::kPermute && !peer) continue;
    if (!peer || *peer >= std::ssize(members)) return {};
    if (*peer == position) continue;
    const bool leaves_root = op == Op::kBroadcast || op == Op::kScatter;
    hops.push_back(leaves_root ? Hop{members[*peer], members[position]}
                               : Hop{members[position], members[*peer]});
  }
  return hops;
}

int64_t ClockMargins::Sample::MarginAt(int64_t time_ns) const {
  return margin_ns + std::abs(time_ns - at_ns) / kNsPerNsOfDrift;
}

ClockMargins::ClockMargins(const MatchedTrace& matched, const Pass& pass)
    : matched_(matched), pass_(pass), samples_(matched.trace.ranks.size()) {
  bool is_needed = false;
  for (const Operation& operation : matched.operations) {
    for (const Hop& hop : HopsOf(matched, operation)) {
      if (ShareAClock(hop)) continue;
      samples_[hop.from.rank_index].try_emplace(hop.to.rank_index);
      is_needed = true;
    }
  }
  if (!is_needed) return;
  for (const Operation& operation : matched.operations) AddEvidence(operation);
  for (auto& of_sender : samples_) {
    for (auto& [receiver, samples] : of_sender) Tighten(samples);
  }
}

Maybe<int64_t> ClockMargins::MarginNs(const Hop& hop) const {
  if (ShareAClock(hop)) return 0;
  const std::vector<Sample>& samples = samples_[hop.from.rank_index].at(hop.to.rank_index);
  if (samples.empty()) return {};
  const int64_t time_ns = *TimeOf(pass_, hop.from).start_ns;
  const auto later = std::ranges::lower_bound(samples, time_ns, {}, &Sample::at_ns);
  int64_t margin_ns = std::numeric_limits<int64_t>::max();
  if (later != samples.end()) margin_ns = later->MarginAt(time_ns);
  if (later != samples.begin()) margin_ns = std::min(margin_ns, (later - 1)->MarginAt(time_ns));
  return margin_ns;
}

bool ClockMargins::ShareAClock(const Hop& hop) const {
  const RankTrace& from = matched_.trace.ranks[hop.from.rank_index];
  const RankTrace& to = matched_.trace.ranks[hop.to.rank_index];
  return &from == &to || (!from.host.empty() && from.host == to.host);
}

void ClockMargins::AddEvidence(const Operation& operation) {
  const std::span<const CallRef> members = MembersOf(matched_, operation);
  const Call& call = CallAt(matched_.trace, members.front());
  if (!Synchronises(call)) {
    if (HasRoot(call.op) && Bytes(call) == 0) return;
    for (const Hop& back : HopsOf(matched_, operation)) {
      auto& of_sender = samples_[back.to.rank_index];
      const auto found = of_sender.find(back.from.rank_index);
      if (found != of_sender.end()) AddSample(back, found->second);
    }
    return;
  }
  if (!operation.complete) return;
  const Group& group = matched_.trace.groups[operation.group];
  for (const CallRef sender : members) {
    for (auto& [receiver, samples] : samples_[sender.rank_index]) {
      const Maybe<int32_t> position = PositionInGroup(group, matched_.trace.ranks[receiver].rank);
      if (position) AddSample({members[*position], sender}, samples);
    }
  }
}

void ClockMargins::AddSample(const Hop& back, std::vector<Sample>& samples) const {
  const CallTime first = TimeOf(pass_, back.from);
  const CallTime last = TimeOf(pass_, back.to);
  if (!first.start_ns || !last.start_ns || !last.duration_ns) return;
  const int64_t end_ns = *last.start_ns + *last.duration_ns;
  const Sample sample{end_ns, end_ns - *first.start_ns};
  if (samples.empty() || sample.margin_ns < samples.back().MarginAt(end_ns)) {
    samples.push_back(sample);
  }
}

// Afterwards the two samples around a time give the least margin of all.
void ClockMargins::Tighten(std::span<Sample> samples) {
  std::ranges::sort(samples, {}, &Sample::at_ns);
  const auto lower = [](Sample& sample, const Sample& neighbour) {
    sample.margin_ns = std::min(sample.margin_ns, neighbour.MarginAt(sample.at_ns));
  };
  for (size_t index = 1; index < samples.size(); ++index) lower(samples[index], samples[index - 1]);
  for (size_t index = samples.size(); index > 1; --index) {
    lower(samples[index - 2], samples[index - 1]);
  }
}

}  // namespace commreplay
