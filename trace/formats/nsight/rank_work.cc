#include "trace/formats/nsight/rank_work.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "trace/base/text.h"
#include "trace/compute/profile/open_regions.h"

namespace commreplay {
namespace {

constexpr int32_t kUnnumbered = -1;

template <typename Key>
Maybe<Key> Commonest(const std::map<Key, int64_t>& counts) {
  const auto most =
      std::ranges::max_element(counts, {}, [](const auto& one) { return one.second; });
  return most == counts.end() ? Maybe<Key>() : most->first;
}

// For names such as "step 7", "ProfilerStep#7", "iter_7" and "train_step". A bare "step" is as
// likely to be the optimizer's.
Maybe<int32_t> StepOfName(std::string_view name) {
  constexpr std::string_view kWords[] = {"step",         "profilerstep", "trainstep",
                                         "trainingstep", "iter",         "iteration"};
  const std::string key = SpellingKey(name);
  const size_t digits = std::min(key.find_first_of("0123456789"), key.size());
  if (std::ranges::count(kWords, key.substr(0, digits)) == 0 || key == "step") return {};
  if (digits == key.size()) return kUnnumbered;
  const int64_t number = ParseInteger(key.substr(digits)).value_or(-1);
  if (number < 0 || number > std::numeric_limits<int32_t>::max()) return {};
  return static_cast<int32_t>(number);
}

// Takes the outermost such ranges of one thread out of the annotations, which are in order.
std::vector<WholeStep> TakeSteps(ProfileWork& work) {
  std::vector<Maybe<int32_t>> numbers;  // By name.
  numbers.reserve(work.names.size());
  for (const std::string& name : work.names) numbers.push_back(StepOfName(name));
  std::map<int64_t, int64_t> by_thread;
  for (const auto& [extent, name] : work.annotations) {
    if (numbers[name]) ++by_thread[extent.thread];
  }
  work.main_thread = Commonest(by_thread);
  std::vector<WholeStep> steps;
  std::vector<Region> others;
  bool numbers_rise = true;
  for (const Region& region : work.annotations) {
    const auto& [extent, name] = region;
    if (!numbers[name] || work.main_thread != extent.thread ||
        (!steps.empty() && extent.start < steps.back().end_ns)) {
      others.push_back(region);
      continue;
    }
    numbers_rise &= *numbers[name] > (steps.empty() ? kUnnumbered : steps.back().number);
    steps.push_back({*numbers[name], extent.start, extent.end});
  }
  work.annotations = std::move(others);
  // Numbers may start again with each epoch.
  for (int32_t index = 0; !numbers_rise && index < std::ssize(steps); ++index) {
    steps[index].number = index;
  }
  return steps;
}

// The process's first thread if it launches or calls, or else the one that does so most.
Maybe<int64_t> BusyThread(int64_t pid, const ProfileWork& work, std::span<const PlacedCall> calls) {
  std::map<int64_t, int64_t> counts;
  for (const DeviceActivity& activity : work.device) {
    if (activity.launch) ++counts[work.runtime_calls[*activity.launch].extent.thread];
  }
  for (const PlacedCall& call : calls) {
    if (call.place.thread) ++counts[*call.place.thread];
  }
  return counts.contains(pid) ? pid : Commonest(counts);
}

}  // namespace

ProfileWork TakeWork(const NsightCapture& capture, CapturedProcess& process, int32_t device) {
  ProfileWork work = process.host;
  work.device = std::move(process.devices[device]);
  // A process that sees only some GPUs numbers them in its own way, but a host's are alike.
  const auto& models = capture.gpu_models;
  if (!models.empty())
    work.gpu_model = (models.contains(device) ? models.find(device) : models.begin())->second;
  std::map<int32_t, int64_t> kernels;  // By stream.
  for (const DeviceActivity& activity : work.device) {
    if (activity.kind == WorkKind::kCompute) ++kernels[activity.stream];
  }
  work.compute_stream = Commonest(kernels);
  return work;
}

// The backward pass runs on another thread while the main one waits, so a call is in the main
// thread's regions as well as in its own thread's.
void PlaceInRegions(int64_t pid, ProfileWork& work, std::span<PlacedCall> calls,
                    BlockTree& blocks) {
  std::ranges::stable_sort(work.annotations, {}, [](const Region& region) {
    return std::pair(region.extent.start, -region.extent.end);
  });
  const std::vector<Region> regions = work.annotations;
  const std::vector<WholeStep> steps = TakeSteps(work);
  work.steps = KeepWholeSteps(steps, work);
  if (!work.main_thread) work.main_thread = BusyThread(pid, work, calls);

  OpenRegions<Region> open(regions);
  for (auto& [call, time, place] : calls) {
    if (!place.issued_ns) continue;
    const int64_t issued_ns = *place.issued_ns;
    // A call between two steps belongs to the first, and one in a cut step keeps its number.
    call.step = StepAt(work, issued_ns);
    if (!steps.empty() && steps.back().start_ns <= issued_ns && issued_ns < steps.back().end_ns) {
      call.step = steps.back().number;
    }
    std::vector<int64_t> threads = {*work.main_thread};
    if (place.thread != work.main_thread) threads.push_back(*place.thread);
    for (const int64_t thread : threads) {
      for (const Region* region : open.At(thread, issued_ns)) {
        call.block = blocks.Enter(call.block, work.names[region->name]);
        if (!StepOfName(work.names[region->name])) place.site = region->name;
      }
    }
  }
}

void RecordCalls(const NsightCapture& capture, std::span<const PlacedCall> calls,
                 std::optional<RecordedWork::Result> graph, RankRecording& recording) {
  recording.path = capture.path;
  recording.host = capture.host;
  for (const PlacedCall& call : calls) {
    recording.program.calls.push_back(call.call);
    CallTime& time = recording.times.emplace_back(call.time);
    if (time.start_ns) time.start_ns = *time.start_ns + capture.origin_ns;
  }
  if (!graph) return;
  recording.work = std::move(graph->graph);
  recording.work_origin_ns = graph->origin_ns + capture.origin_ns;
}

}  // namespace commreplay
