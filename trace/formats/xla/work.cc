#include "trace/formats/xla/work.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/compute/recorded.h"

namespace commreplay::xla {
namespace {

using Node = RecordedWork::Node;

// An activity and when it ran, counted from the profile's origin.
struct Ran {
  Node node = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

// Leaves out loops and calls, whose bodies are there too, and collectives. What is left is cut to
// one thing at a time: the threads of a CPU device share its instructions among them.
std::vector<Executed> InnermostCompute(std::vector<Executed> all) {
  std::ranges::sort(all, {}, [](const Executed& one) {
    return std::tuple(one.thread, one.start_ns, -one.end_ns);
  });
  std::vector<Executed> innermost;
  for (size_t index = 0; index < all.size(); ++index) {
    const Executed& one = all[index];
    const Executed* next = index + 1 < all.size() ? &all[index + 1] : nullptr;
    const bool has_body = next != nullptr && next->thread == one.thread &&
                          next->end_ns <= one.end_ns && next->start_ns < next->end_ns;
    if (!has_body && one.kind != WorkKind::kCall) innermost.push_back(one);
  }
  std::ranges::stable_sort(innermost, {}, &Executed::start_ns);
  int64_t free_ns = std::numeric_limits<int64_t>::min();
  for (Executed& one : innermost) {
    one.start_ns = std::max(one.start_ns, free_ns);
    free_ns = std::max(free_ns, one.end_ns);
  }
  std::erase_if(innermost, [](const Executed& one) { return one.start_ns >= one.end_ns; });
  return innermost;
}

std::vector<Executed> ComputeOn(const Device& device, TrackKind kind) {
  const auto found = device.executed.find(kind);
  if (found == device.executed.end()) return {};
  if (kind != TrackKind::kStream) return InnermostCompute(found->second);
  std::vector<Executed> kernels = found->second;
  std::erase_if(kernels, [](const Executed& one) { return one.kind == WorkKind::kCall; });
  return kernels;
}

// A profile may begin or end within a step, which then has fewer calls than its neighbour.
std::set<int32_t> PartialSteps(std::span<const Call> calls, std::span<const Span<int32_t>> steps) {
  if (steps.size() < 2) return {};
  std::map<int32_t, int64_t> counts;
  for (const Call& call : calls) {
    if (call.step) ++counts[*call.step];
  }
  std::set<int32_t> partial;
  for (const auto& [outer, inner] :
       {std::pair<size_t, size_t>(0, 1), std::pair(steps.size() - 1, steps.size() - 2)}) {
    if (counts[steps[outer].label] < counts[steps[inner].label]) partial.insert(steps[outer].label);
  }
  return partial;
}

class WorkReader {
 public:
  WorkReader(const Profile& profile, std::span<const Span<int32_t>> steps,
             const RankRecording& rank)
      : profile_(profile),
        steps_(steps),
        rank_(rank),
        partial_steps_(PartialSteps(rank.program.calls, steps)),
        work_(rank.clock == Clock::kHost ? WorkSource::kCpuProfile : WorkSource::kGpuProfile) {}

  RecordedWork::Result Read(std::span<const Executed> compute, const Collectives& collectives) && {
    for (const Executed& one : compute) {
      const Activity activity = ActivityOf(one.kind, one.stream, profile_.names[one.name],
                                           one.start_ns, one.end_ns - one.start_ns);
      Keep(work_.Add(activity, one.start_ns, Issued(one.launch)), activity, one.start_ns,
           one.stream);
    }
    for (const Run& run : collectives.others) {
      const Activity activity = ActivityOf(WorkKind::kFixedCommunication, run, run.duration_ns);
      Keep(work_.Add(activity, run.start_ns, Issued(run.launch)), activity, run.start_ns,
           run.stream);
    }
    const std::vector<Call>& calls = rank_.program.calls;
    for (size_t index = 0; index < calls.size(); ++index) {
      const Run& run = collectives.calls[index];
      const Activity activity =
          ActivityOf(WorkKind::kCall, run, rank_.times[index].duration_ns.value_or(0));
      const bool is_coalesced = index > 0 && calls[index].coalesced &&
                                calls[index].coalesced == calls[index - 1].coalesced;
      const Node node = work_.AddCall(activity, {run.start_ns, activity.duration_ns}, is_coalesced,
                                      Issued(run.launch));
      Keep(node, activity, run.start_ns, run.stream);
    }
    for (auto& [stream, ran] : streams_) Chain(ran);
    Chain(compute_);
    OrderAroundCompute();
    return std::move(work_).Finish();
  }

 private:
  // Only the order of these matters.
  static Maybe<int64_t> Issued(int64_t launch) { return launch > 0 ? launch : Maybe<int64_t>(); }

  Activity ActivityOf(WorkKind kind, Maybe<int32_t> stream, std::string_view name, int64_t start_ns,
                      int64_t duration_ns) {
    const bool communicates = kind == WorkKind::kCall || kind == WorkKind::kFixedCommunication;
    const int32_t* step = LabelAt(steps_, start_ns);
    return {.kind = kind,
            .lane = stream ? work_.Lane(fmt::format("stream {}", *stream))
                           : work_.Lane(communicates ? "calls" : "compute"),
            .label = work_.Label(name),
            .step = step == nullptr || partial_steps_.contains(*step) ? Maybe<int32_t>() : *step,
            .duration_ns = std::clamp<int64_t>(duration_ns, 0, kMaxDurationNs)};
  }

  Activity ActivityOf(WorkKind kind, const Run& run, int64_t duration_ns) {
    return ActivityOf(kind, run.stream, Printable(profile_.sites[run.site].instruction.name),
                      run.start_ns, duration_ns);
  }

  void Keep(Node node, const Activity& activity, int64_t start_ns, Maybe<int32_t> stream) {
    std::vector<Ran>& list = stream                                ? streams_[*stream]
                             : activity.kind == WorkKind::kCompute ? compute_
                                                                   : communication_;
    list.push_back({node, start_ns, start_ns + activity.duration_ns});
  }

  void Chain(std::vector<Ran>& lane) {
    std::ranges::stable_sort(lane, {}, &Ran::start_ns);
    for (size_t index = 1; index < lane.size(); ++index) {
      work_.Order(lane[index - 1].node, lane[index].node);
    }
  }

  // Without streams, a device runs its instructions in turn. A collective follows the compute
  // before it, and whatever starts next after its end has waited for it.
  void OrderAroundCompute() {
    std::ranges::stable_sort(communication_, {}, &Ran::start_ns);
    for (auto own = communication_.begin(); own != communication_.end(); ++own) {
      const auto running = std::ranges::upper_bound(compute_, own->start_ns, {}, &Ran::start_ns);
      auto before = running;
      while (before != compute_.begin() && before[-1].end_ns > own->start_ns + kStampErrorNs)
        --before;
      if (before != compute_.begin()) work_.Order(before[-1].node, own->node);
      // A duration on the device's own clock may reach a little past the next start.
      const int64_t end_ns = own->end_ns - std::min(kRoundingNs, (own->end_ns - own->start_ns) / 2);
      const auto kernel =
          std::ranges::lower_bound(running, compute_.end(), end_ns, {}, &Ran::start_ns);
      if (kernel != compute_.end()) work_.Order(own->node, kernel->node);
      const auto next =
          std::ranges::lower_bound(own + 1, communication_.end(), end_ns, {}, &Ran::start_ns);
      if (next != communication_.end()) work_.Order(own->node, next->node);
    }
  }

  static constexpr int64_t kRoundingNs = 10;

  const Profile& profile_;
  std::span<const Span<int32_t>> steps_;
  const RankRecording& rank_;
  std::set<int32_t> partial_steps_;
  RecordedWork work_;
  std::map<int32_t, std::vector<Ran>> streams_;
  std::vector<Ran> compute_;  // These two are on no stream.
  std::vector<Ran> communication_;
};

}  // namespace

void AddWork(const Profile& profile, const Device& device, const Collectives& collectives,
             std::span<const Span<int32_t>> steps, RankRecording& rank) {
  if (collectives.calls.empty()) return;
  const TrackKind kind = rank.clock == Clock::kHost         ? TrackKind::kHost
                         : collectives.calls.front().stream ? TrackKind::kStream
                                                            : TrackKind::kOps;
  const std::vector<Executed> compute = ComputeOn(device, kind);
  if (compute.empty()) return;
  RecordedWork::Result result = WorkReader(profile, steps, rank).Read(compute, collectives);
  rank.work = std::move(result.graph);
  rank.work_origin_ns = profile.origin_ns + result.origin_ns;
}

}  // namespace commreplay::xla
