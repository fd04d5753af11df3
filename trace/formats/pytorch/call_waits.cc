// A thread that waits for a call is silent until about the time at which the call ends:
//
//   training thread   [ aten::mm ][ c10d:: ][ aten::mm ] . . . . . . . . . . [ aten::copy_ ]
//   worker thread                     [ gloo:all_reduce                     ]

#include "trace/formats/pytorch/call_waits.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

namespace commreplay {
namespace {

// Either thread may be kept from a core for this long, so either may be stamped first.
constexpr int64_t kSchedulingNs = 10'000'000;
// A shorter silence may be Python's own.
constexpr int64_t kShortestWaitNs = 500'000;

struct Silence {
  int64_t from_ns = 0;
  int64_t until_ns = 0;

  [[nodiscard]] int64_t length_ns() const { return until_ns - from_ns; }
};

// In order. Only ATen's operators are sure not to have a wait inside.
std::vector<Silence> FindSilences(const HostRank& rank, const std::set<int64_t>& threads) {
  const ProfileWork& work = rank.work;
  std::vector<std::pair<int64_t, int64_t>> busy;
  const auto add = [&](const Extent& extent, bool is_busy_throughout) {
    if (!threads.contains(extent.thread)) return;
    busy.emplace_back(extent.start, is_busy_throughout ? extent.end : extent.start);
    busy.emplace_back(extent.end, extent.end);
  };
  for (const CpuOperator& one : work.operators)
    add(one.extent, one.kind == CpuOperator::Kind::kAten);
  for (const RuntimeCall& call : work.runtime_calls) add(call.extent, true);
  for (const Region& annotation : work.annotations) add(annotation.extent, false);
  for (const WholeStep& step : work.steps) {
    busy.insert(busy.end(), {{step.start_ns, step.start_ns}, {step.end_ns, step.end_ns}});
  }
  for (const HostCall& call : rank.calls) {
    if (call.place.issued_ns)
      busy.emplace_back(*call.place.issued_ns, *HandedOverNs(call.place, call.time));
  }
  std::ranges::sort(busy);
  std::vector<Silence> silences;
  int64_t now_ns = busy.empty() ? 0 : busy.front().first;
  for (const auto& [start_ns, end_ns] : busy) {
    if (start_ns > now_ns) silences.push_back({now_ns, start_ns});
    now_ns = std::max(now_ns, end_ns);
  }
  return silences;
}

// The end of each run of the autograd engine's operators, in order.
std::vector<int64_t> EndsOfBackwardNs(const ProfileWork& work, const std::set<int64_t>& threads) {
  std::vector<int64_t> ends_ns;
  bool in_backward = false;
  for (const CpuOperator& one : OutermostOperators(work, threads)) {
    const bool is_backward = one.kind == CpuOperator::Kind::kBackward;
    if (is_backward && !in_backward) ends_ns.emplace_back();
    if (is_backward) ends_ns.back() = one.extent.end;
    in_backward = is_backward;
  }
  return ends_ns;
}

// The moments by which every call before them has been waited for, in order.
std::vector<int64_t> DeadlinesNs(const ProfileWork& work) {
  std::vector<int64_t> deadlines_ns;
  for (const Region& annotation : work.annotations) {
    if (!work.names[annotation.name].starts_with("Optimizer.step")) continue;
    deadlines_ns.push_back(annotation.extent.start);
  }
  for (const WholeStep& step : work.steps) deadlines_ns.push_back(step.end_ns);
  std::ranges::sort(deadlines_ns);
  return deadlines_ns;
}

// Of the silences since a call could first be waited for, the one in which it was, or null.
const Silence* SilenceOfWait(std::span<const Silence> silences, const HostCall& call,
                             int64_t end_ns) {
  if (silences.empty()) return nullptr;
  // The annotation of a send or a receive lasts until its wait returns.
  if (IsPointToPoint(*call.fields.op)) {
    const auto silence = std::ranges::lower_bound(silences, end_ns, {}, &Silence::until_ns);
    if (silence != silences.end() && silence->from_ns <= end_ns) return &*silence;
  }
  // A blocking call's comes at once, however long the thread stays silent afterwards.
  const Silence& first = silences.front();
  if (end_ns - first.until_ns <= std::min(first.length_ns(), kSchedulingNs)) return &first;
  const Silence* longest = nullptr;
  for (auto silence =
           std::ranges::lower_bound(silences, end_ns - kSchedulingNs, {}, &Silence::until_ns);
       silence != silences.end() && silence->from_ns <= end_ns; ++silence) {
    const int64_t late_ns = silence->until_ns - end_ns;
    if (late_ns > kSchedulingNs || silence->length_ns() < std::max(kShortestWaitNs, -late_ns))
      continue;
    if (longest == nullptr || silence->length_ns() > longest->length_ns()) longest = &*silence;
  }
  return longest;
}

}  // namespace

std::vector<HostWait> FindCallWaits(const HostRank& rank) {
  const std::set<int64_t> threads = TrainingThreads(rank.work);
  const std::vector<Silence> silences = FindSilences(rank, threads);
  const std::vector<int64_t> ends_of_backward_ns = EndsOfBackwardNs(rank.work, threads);
  const std::vector<int64_t> deadlines_ns = DeadlinesNs(rank.work);
  std::map<int64_t, HostWait> waits;  // By their start.
  const auto add = [&](const Silence& silence, int32_t call, int64_t end_ns) {
    HostWait& wait = waits.try_emplace(silence.from_ns, HostWait{silence.from_ns, silence.from_ns})
                         .first->second;
    wait.until_ns = std::clamp(end_ns, wait.until_ns, silence.until_ns);
    wait.awaited.push_back(call);
  };
  for (int32_t index = 0; index < std::ssize(rank.calls); ++index) {
    const HostCall& call = rank.calls[index];
    if (!call.time.start_ns || !call.place.issued_ns) continue;
    const int64_t end_ns = *call.time.start_ns + *call.time.duration_ns;
    int64_t from_ns = *HandedOverNs(call.place, call.time);
    // DDP waits for its buckets after the backward pass, however early they end.
    const auto backward = std::ranges::lower_bound(ends_of_backward_ns, from_ns);
    if (call.place.reduces_gradients && backward != ends_of_backward_ns.end()) from_ns = *backward;
    const std::span later(std::ranges::upper_bound(silences, from_ns, {}, &Silence::until_ns),
                          silences.end());
    if (const Silence* silence = SilenceOfWait(later, call, end_ns)) {
      add(*silence, index, end_ns);
    } else if (const auto deadline = std::ranges::lower_bound(deadlines_ns, end_ns);
               deadline != deadlines_ns.end()) {
      add({*deadline, *deadline}, index, end_ns);
    }
  }
  std::vector<HostWait> found;
  found.reserve(waits.size());
  for (auto& [from_ns, wait] : waits) found.push_back(std::move(wait));
  return found;
}

}  // namespace commreplay
