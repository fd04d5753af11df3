#include "trace/compute/profile/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "trace/base/text.h"
#include "trace/compute/profile/streams.h"

namespace commreplay {
namespace {

using Node = RecordedWork::Node;

Innermost InnermostOn(const std::set<int64_t>& threads, const auto& items) {
  std::vector<Region> regions;
  for (const auto& item : items) {
    if (threads.contains(item.extent.thread)) regions.push_back({item.extent, item.name});
  }
  return Innermost(std::move(regions));
}

class GraphBuilder {
 public:
  GraphBuilder(const ProfileWork& work, std::span<const PlacedCall> calls, bool calls_run_on_cpus)
      : calls_(calls),
        work_(work),
        calls_run_on_cpus_(calls_run_on_cpus),
        threads_(TrainingThreads(work)),
        annotations_(InnermostOn(threads_, work.annotations)),
        operators_(InnermostOn(threads_, OutermostOperators(work, threads_))),
        streams_(work),
        graph_(work.compute_stream ? WorkSource::kGpuProfile : WorkSource::kCpuProfile),
        labels_(work.names.size()),
        device_nodes_(work.device.size()),
        continues_call_(work.device.size()) {}

  RecordedWork::Result Build(std::span<const HostWait> call_waits) && {
    std::vector<HostWait> waits = FindDeviceWaits(work_, streams_, threads_);
    FindLaunchTimes(waits);
    std::vector<int64_t> cuts_ns = CutsNs();
    AddCalls();
    AddDeviceActivities();
    if (!cuts_ns.empty()) AddHost(std::move(cuts_ns), std::move(waits), call_waits);
    RecordedWork::Result result = std::move(graph_).Finish();
    if (work_.compute_stream) result.graph.gpu_model = work_.gpu_model;
    return result;
  }

 private:
  int32_t LabelOf(NameId name) {
    if (!labels_[name]) labels_[name] = graph_.Label(work_.names[name]);
    return *labels_[name];
  }

  int16_t LaneOf(std::string_view kind, int64_t number) {
    const auto [lane, is_new] = lanes_.try_emplace({kind, number});
    if (is_new) lane->second = graph_.Lane(fmt::format("{} {}", kind, number));
    return lane->second;
  }

  // A launch has done its part when it returns or its first kernel starts, unless it goes on to
  // wait.
  void FindLaunchTimes(std::span<const HostWait> waits) {
    launched_ns_.resize(work_.runtime_calls.size());
    std::map<int64_t, int64_t> wait_ends_ns;
    for (const HostWait& wait : waits) wait_ends_ns[wait.from_ns] = wait.until_ns;
    for (const DeviceActivity& activity : work_.device) {
      if (!activity.launch) continue;
      const Extent& launch = work_.runtime_calls[*activity.launch].extent;
      const auto wait = wait_ends_ns.find(launch.start);
      const bool precedes_wait = wait != wait_ends_ns.end() && activity.start_ns < wait->second;
      Maybe<int64_t>& time_ns = launched_ns_[*activity.launch];
      time_ns = precedes_wait
                    ? launch.start
                    : std::clamp(activity.start_ns, launch.start, time_ns.value_or(launch.end));
    }
    for (size_t index = 0; index < launched_ns_.size(); ++index) {
      const int64_t thread = work_.runtime_calls[index].extent.thread;
      if (launched_ns_[index] && threads_.contains(thread))
        turns_.emplace_back(*launched_ns_[index], thread);
    }
    std::ranges::sort(turns_);
  }

  // A call with kernels follows their launches instead.
  [[nodiscard]] Maybe<int64_t> CutAt(const PlacedCall& call) const {
    if (!call.place.activities.empty()) return {};
    return calls_run_on_cpus_ ? HandedOverNs(call.place, call.time) : call.place.issued_ns;
  }

  [[nodiscard]] std::vector<int64_t> CutsNs() const {
    std::vector<int64_t> cuts_ns(operators_.borders_ns().begin(), operators_.borders_ns().end());
    for (const Maybe<int64_t> time_ns : launched_ns_) {
      if (time_ns) cuts_ns.push_back(*time_ns);
    }
    for (const PlacedCall& call : calls_) {
      if (const Maybe<int64_t> time_ns = CutAt(call)) cuts_ns.push_back(*time_ns);
    }
    if (cuts_ns.empty()) return {};
    for (const WholeStep& step : work_.steps)
      cuts_ns.insert(cuts_ns.end(), {step.start_ns, step.end_ns});
    if (!work_.compute_stream) {
      for (const ReadyGradient& gradient : work_.gradients) cuts_ns.push_back(gradient.ready_ns);
    }
    // Annotations may begin long before the recording, or never end.
    const std::ranges::min_max_result<int64_t> range_ns = std::ranges::minmax(cuts_ns);
    std::ranges::copy_if(
        annotations_.borders_ns(), std::back_inserter(cuts_ns),
        [&](int64_t time_ns) { return range_ns.min < time_ns && time_ns < range_ns.max; });
    return cuts_ns;
  }

  // Gloo's calls run side by side, and each takes the first lane that is free.
  int16_t LaneOf(const PlacedCall& call) {
    const Maybe<int32_t> stream = call.call.stream;
    if (!calls_run_on_cpus_) return stream ? LaneOf("stream", *stream) : int16_t{0};
    constexpr int64_t kMaxLanes = 16;
    const int64_t start_ns = call.time.start_ns.value_or(0);
    int64_t lane =
        std::ranges::find_if(lane_ends_ns_, [&](int64_t end_ns) { return end_ns <= start_ns; }) -
        lane_ends_ns_.begin();
    lane = std::min(lane, kMaxLanes - 1);
    if (lane == std::ssize(lane_ends_ns_)) lane_ends_ns_.emplace_back();
    if (call.time.start_ns) lane_ends_ns_[lane] = start_ns + *call.time.duration_ns;
    return LaneOf("calls", lane);
  }

  void AddCalls() {
    for (size_t index = 0; index < calls_.size(); ++index) {
      const PlacedCall& call = calls_[index];
      const std::vector<int32_t>& kernels = call.place.activities;
      const Maybe<int64_t> issued_ns =
          kernels.empty() ? call.place.issued_ns : streams_.IssuedNs(kernels.front());
      const Activity activity{.lane = LaneOf(call),
                              .label = LabelOf(call.place.site),
                              .step = issued_ns ? StepAt(work_, *issued_ns) : Maybe<int32_t>()};
      // Gloo starts each call as it comes.
      const bool is_coalesced = !calls_run_on_cpus_ && index > 0 && call.call.coalesced &&
                                call.call.coalesced == calls_[index - 1].call.coalesced;
      call_nodes_.push_back(graph_.AddCall(activity, call.time, is_coalesced, issued_ns));
      for (const int32_t kernel : kernels) {
        device_nodes_[kernel] = call_nodes_.back();
        continues_call_[kernel] = work_.device[kernel].start_ns > call.time.start_ns.value_or(0);
      }
    }
  }

  void AddDeviceActivities() {
    for (const auto& [stream, activities] : streams_.by_stream()) {
      Maybe<Node> previous;
      Maybe<Node> previous_work;  // That is no call.
      for (const int32_t index : activities) {
        const DeviceActivity& activity = work_.device[index];
        Maybe<Node>& node = device_nodes_[index];
        const bool is_call = node.has_value();
        if (!is_call) {
          node = graph_.Add({.kind = activity.kind,
                             .lane = LaneOf("stream", stream),
                             .label = LabelOf(activity.name),
                             .step = StepAt(work_, streams_.IssuedNs(index)),
                             .duration_ns = activity.end_ns - activity.start_ns},
                            activity.start_ns, streams_.IssuedNs(index));
        }
        // With programmatic launches, a kernel starts before the one ahead has ended.
        if (previous && !continues_call_[index]) graph_.Order(*previous, *node, kCertain);
        // What ran between a call's kernels keeps its place, however short the call becomes.
        if (!is_call && previous_work && previous_work != previous)
          graph_.Order(*previous_work, *node);
        if (!is_call) previous_work = node;
        previous = node;
      }
    }
    for (const auto& [before, after] : FindStreamWaits(work_, calls_, streams_)) {
      graph_.Order(*device_nodes_[before], *device_nodes_[after]);
    }
  }

  Activity DescribeHost(int64_t start_ns, int64_t end_ns) {
    const auto turn =
        std::ranges::lower_bound(turns_, end_ns, {}, &std::pair<int64_t, int64_t>::first);
    const int64_t thread = turn == turns_.end() ? work_.main_thread.value_or(0) : turn->second;
    const NameId annotation = annotations_.At(start_ns);
    const NameId name = operators_.At(start_ns);
    // A data loader's operators are no compute.
    const bool computes =
        name != 0 && end_ns > start_ns && !Contains(work_.names[annotation], "DataLoader");
    return {.kind = computes ? WorkKind::kCompute : WorkKind::kHost,
            .lane = LaneOf("thread", thread),
            .label = LabelOf(computes ? name : annotation),
            // An empty activity ends what came before it.
            .step = StepAt(work_, start_ns == end_ns ? start_ns - 1 : start_ns)};
  }

  void AddHost(std::vector<int64_t> cuts_ns, std::vector<HostWait> waits,
               std::span<const HostWait> call_waits) {
    for (HostWait& wait : waits) {
      for (int32_t& awaited : wait.awaited) awaited = *device_nodes_[awaited];
    }
    for (HostWait wait : call_waits) {
      for (int32_t& awaited : wait.awaited) awaited = call_nodes_[awaited];
      waits.push_back(std::move(wait));
    }
    // The profiler synchronises as it starts and stops.
    const std::ranges::min_max_result<int64_t> range_ns = std::ranges::minmax(cuts_ns);
    std::erase_if(waits, [&](const HostWait& wait) {
      return wait.from_ns < range_ns.min || wait.from_ns > range_ns.max;
    });
    const HostThread host(
        std::move(cuts_ns), waits,
        [&](int64_t start_ns, int64_t end_ns) { return DescribeHost(start_ns, end_ns); }, graph_);
    for (const HostWait& wait : waits) {
      for (const Node node : wait.awaited)
        graph_.Order(node, host.StartingFrom(wait.until_ns), kCertain);
    }
    AddIssues(host);
    AddGradients(host);
  }

  void AddIssues(const HostThread& host) {
    for (const auto& [stream, activities] : streams_.by_stream()) {
      Maybe<int32_t> previous;  // The kernels of a graph have one launch.
      for (const int32_t index : activities) {
        const Maybe<int32_t> launch = work_.device[index].launch;
        if (!launch || continues_call_[index] || std::exchange(previous, launch) == launch)
          continue;
        graph_.Order(host.EndingBy(*launched_ns_[*launch]), *device_nodes_[index], kCertain);
      }
    }
    for (size_t index = 0; index < call_nodes_.size(); ++index) {
      const Maybe<int64_t> time_ns = CutAt(calls_[index]);
      if (!time_ns) continue;
      graph_.Order(host.EndingBy(*time_ns), call_nodes_[index], kCertain);
      if (const Maybe<Node> input = ComputeBefore(*time_ns))
        graph_.Order(*input, call_nodes_[index]);
    }
  }

  [[nodiscard]] Maybe<Node> ComputeBefore(int64_t time_ns) const {
    const Maybe<int32_t> last =
        streams_.LastIssuedBefore(streams_.On(work_.compute_stream), time_ns);
    return last ? device_nodes_[*last] : Maybe<Node>();
  }

  void AddGradients(const HostThread& host) {
    for (const auto& [ready_ns, bytes] : work_.gradients) {
      graph_.AddGradient(ComputeBefore(ready_ns).value_or(host.EndingBy(ready_ns)), bytes);
    }
  }

  std::span<const PlacedCall> calls_;
  const ProfileWork& work_;
  bool calls_run_on_cpus_;
  std::set<int64_t> threads_;
  Innermost annotations_;
  Innermost operators_;
  Streams streams_;
  RecordedWork graph_;

  std::vector<Maybe<int32_t>> labels_;  // By NameId.
  std::map<std::pair<std::string_view, int64_t>, int16_t> lanes_;
  std::vector<int64_t> lane_ends_ns_;
  std::vector<Maybe<int64_t>> launched_ns_;         // By runtime call.
  std::vector<std::pair<int64_t, int64_t>> turns_;  // Each launch's time and thread.
  std::vector<Maybe<Node>> device_nodes_;
  std::vector<bool> continues_call_;  // By device activity: it is not its call's first.
  std::vector<Node> call_nodes_;
};

}  // namespace

RecordedWork::Result GraphOfDeviceCalls(const ProfileWork& work,
                                        std::span<const PlacedCall> calls) {
  return GraphBuilder(work, calls, /*calls_run_on_cpus=*/false).Build({});
}

RecordedWork::Result GraphOfCpuCalls(const ProfileWork& work, std::span<const PlacedCall> calls,
                                     std::span<const HostWait> waits) {
  return GraphBuilder(work, calls, /*calls_run_on_cpus=*/true).Build(waits);
}

}  // namespace commreplay
