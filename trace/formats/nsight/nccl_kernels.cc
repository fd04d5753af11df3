// A kernel belongs to the launch in whose range it was launched. In a CUDA graph, it belongs to the
// one in whose range its node was made, and each run of the graph repeats that launch's calls.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/formats/nsight/nccl_launches.h"

namespace commreplay {
namespace {

class KernelJoiner {
 public:
  KernelJoiner(const CapturedProcess& process, std::vector<IssuedLaunch> launches, Notes& notes)
      : process_(process),
        notes_(notes),
        launches_(std::move(launches)),
        replayed_(launches_.size()) {
    for (int32_t index = 0; index < std::ssize(launches_); ++index) {
      by_thread_[launches_[index].extent->thread].push_back(index);
      all_.push_back(index);
    }
  }

  std::vector<IssuedLaunch> Join() && {
    std::vector<int32_t> by_start(process_.kernels.size());
    for (int32_t kernel = 0; kernel < std::ssize(by_start); ++kernel) by_start[kernel] = kernel;
    std::ranges::stable_sort(by_start, {}, [&](int32_t kernel) { return On(kernel).start_ns; });
    for (const int32_t kernel : by_start) {
      if (!Attach(kernel)) loose_.emplace(On(kernel).start_ns, kernel);
    }
    MarkCaptured();
    for (const int32_t index : all_) {
      if (launches_[index].is_captured && !replayed_[index]) AddPluginReplays(launches_[index]);
    }
    for (const auto& [start_ns, kernel] : loose_) AddCallOfKernel(kernel);
    std::erase_if(launches_, [](const IssuedLaunch& launch) { return launch.is_captured; });
    std::ranges::move(more_, std::back_inserter(launches_));
    std::ranges::stable_sort(launches_, {}, [&](const IssuedLaunch& one) { return OrderOf(one); });
    return std::move(launches_);
  }

 private:
  [[nodiscard]] const DeviceActivity& On(int32_t kernel) const {
    return ActivityOf(process_, process_.kernels[kernel]);
  }

  [[nodiscard]] std::optional<Extent> LaunchOf(int32_t kernel) const {
    const Maybe<int32_t> launch = On(kernel).launch;
    return launch ? std::optional(process_.host.runtime_calls[*launch].extent) : std::nullopt;
  }

  // The kernels of a graph have one launch.
  [[nodiscard]] std::pair<int64_t, int64_t> OrderOf(const IssuedLaunch& launch) const {
    const int64_t start_ns = launch.kernels.empty() ? launch.calls[0].on_gpu.start_ns.value_or(0)
                                                    : On(launch.kernels[0]).start_ns;
    return {launch.extent ? launch.extent->start : start_ns, start_ns};
  }

  // A non-blocking communicator launches from a thread of its own, after the call has returned.
  [[nodiscard]] Maybe<int32_t> LaunchAround(const Extent& moment) const {
    const auto thread = by_thread_.find(moment.thread);
    const std::vector<int32_t>& indexes = thread == by_thread_.end() ? all_ : thread->second;
    const auto after = std::ranges::upper_bound(
        indexes, moment.start, {}, [&](int32_t index) { return launches_[index].extent->start; });
    if (after == indexes.begin()) return {};
    const int32_t index = *std::prev(after);
    const IssuedLaunch& launch = launches_[index];
    if (thread != by_thread_.end() && moment.start <= launch.extent->end) return index;
    const bool comes_later = thread == by_thread_.end() || launch.may_launch_later;
    if (!comes_later) return {};
    const bool is_free =
        launch.kernels.empty() || LaunchOf(launch.kernels[0])->thread != launch.extent->thread;
    return is_free ? index : Maybe<int32_t>();
  }

  [[nodiscard]] Maybe<int32_t> CapturedLaunchOf(int64_t graph_node) const {
    constexpr int kMostCopies = 16;
    auto node = process_.graph_nodes.find(graph_node);
    for (int copies = 0; node != process_.graph_nodes.end() && copies < kMostCopies; ++copies) {
      if (!node->second.original) return LaunchAround(node->second.made);
      node = process_.graph_nodes.find(*node->second.original);
    }
    return {};
  }

  // False if no range is the kernel's.
  bool Attach(int32_t kernel) {
    const std::optional<Extent> launch = LaunchOf(kernel);
    const int64_t graph_node = process_.kernels[kernel].graph_node;
    if (!launch || process_.kernels[kernel].traffic.library != Library::kBackend) return false;
    const Maybe<int32_t> index =
        graph_node == 0 ? LaunchAround(*launch) : CapturedLaunchOf(graph_node);
    if (!index) return false;
    IssuedLaunch& owner = launches_[*index];
    if (graph_node == 0) {
      owner.kernels.push_back(kernel);
      return true;
    }
    owner.is_captured = replayed_[*index] = true;
    const auto [replay, is_new] = replays_.try_emplace({*On(kernel).launch, *index}, more_.size());
    if (is_new) more_.push_back({.calls = owner.calls, .extent = launch});
    more_[replay->second].kernels.push_back(kernel);
    return true;
  }

  // A launch without a kernel may have been captured into a graph that never ran, or ran unseen.
  void MarkCaptured() {
    for (const auto& [id, node] : process_.graph_nodes) {
      const Maybe<int32_t> index = node.original ? Maybe<int32_t>() : LaunchAround(node.made);
      if (!index || node.made.start > launches_[*index].extent->end) continue;
      launches_[*index].is_captured = true;
    }
    const std::vector<Extent>& captures = process_.graph_captures;
    for (IssuedLaunch& launch : launches_) {
      const auto capture =
          std::ranges::lower_bound(captures, launch.extent->start, {}, &Extent::end);
      launch.is_captured |= capture != captures.end() && capture->start <= launch.extent->start;
      if (!launch.kernels.empty()) launch.is_captured = false;
    }
  }

  // The plugin sees each run of a graph, with or without its kernels.
  void AddPluginReplays(const IssuedLaunch& captured) {
    std::map<int64_t, IssuedLaunch> replays;  // By run.
    for (const IssuedCall& call : captured.calls) {
      const auto runs = process_.plugin_runs.find(PluginCallIdOf(call.payload));
      if (runs == process_.plugin_runs.end()) continue;
      for (const auto& [id, run] : runs->second) {
        IssuedLaunch& replay = replays[id];
        ApplyRun(run, replay.calls.emplace_back(call));
        if (run.launched_ns) {
          replay.extent = Extent{captured.extent->thread, *run.launched_ns, *run.launched_ns};
        }
        TakeKernelAround(run.on_gpu, replay);
      }
    }
    notes_.Add(NoteId::kCapturedCallsNotRun,
               "Skipped calls that were captured into a CUDA graph and not seen to run; a graph's "
               "calls show only with --cuda-graph-trace=node.",
               replays.empty() ? std::ssize(captured.calls) : 0);
    for (auto& [id, replay] : replays) more_.push_back(std::move(replay));
  }

  void TakeKernelAround(const CallTime& time, IssuedLaunch& replay) {
    if (!time.start_ns) return;
    const int64_t middle_ns = *time.start_ns + *time.duration_ns / 2;
    auto loose = loose_.upper_bound(middle_ns);
    if (loose == loose_.begin() || On((--loose)->second).end_ns < middle_ns) return;
    replay.kernels.push_back(loose->second);
    replay.extent = LaunchOf(loose->second);
    loose_.erase(loose);
  }

  // Other ranks' captures need not hold what was issued before this one began.
  [[nodiscard]] bool PrecedesCapture(int32_t kernel) const {
    const std::optional<Extent> launch = LaunchOf(kernel);
    const TrafficKernel& facts = process_.kernels[kernel];
    const bool has_ranges = !launches_.empty() && facts.traffic.library == Library::kBackend;
    if (!launch) return has_ranges || !process_.host.runtime_calls.empty();
    return has_ranges && facts.graph_node == 0 && launch->start < launches_[0].extent->start;
  }

  void AddCallOfKernel(int32_t kernel) {
    const KernelTraffic& traffic = process_.kernels[kernel].traffic;
    const bool is_nccl = traffic.library == Library::kBackend;
    if (PrecedesCapture(kernel)) {
      notes_.Add(NoteId::kKernelsBeforeRecording,
                 "Communication kernels launched before the recording began are no calls.");
    } else if (is_nccl && !traffic.op) {
      notes_.Add(NoteId::kUnnamedKernels,
                 "NCCL kernels that have no recorded call and no op in their name are no calls; "
                 "capture with -t cuda,nvtx, from before any CUDA graph is made.");
    } else if (!traffic.op || IsPointToPoint(*traffic.op)) {
      notes_.Add(NoteId::kTrafficBypassedNccl,
                 fmt::format("Some traffic through {} bypassed NCCL and is no call, since no "
                             "kernel shows its op and its peers.",
                             Describe(traffic.library)));
    } else {
      notes_.Add(NoteId::kCallsFromKernelNames,
                 "No call was recorded for some kernels, as without -t nvtx, or for a CUDA graph "
                 "made before the capture; each counts as one call of the op in its name.",
                 is_nccl ? 1 : 0);
      const IssuedCall call{*traffic.op, traffic.library, {.size = traffic.group_size}};
      more_.push_back({.calls = {call}, .extent = LaunchOf(kernel), .kernels = {kernel}});
    }
  }

  const CapturedProcess& process_;
  Notes& notes_;
  std::vector<IssuedLaunch> launches_;  // Of the ranges. The next three are about these.
  std::vector<bool> replayed_;
  std::vector<int32_t> all_;
  std::map<int64_t, std::vector<int32_t>> by_thread_;
  std::vector<IssuedLaunch> more_;  // Replays, and the calls that only kernels show.
  // Into `more_`, by the graph's launch and the captured one.
  std::map<std::pair<int32_t, int32_t>, size_t> replays_;
  std::multimap<int64_t, int32_t> loose_;  // Kernels of no range, by their start.
};

}  // namespace

std::vector<IssuedLaunch> JoinKernels(const CapturedProcess& process,
                                      std::vector<IssuedLaunch> launches, Notes& notes) {
  return KernelJoiner(process, std::move(launches), notes).Join();
}

}  // namespace commreplay
