#include <algorithm>
#include <utility>

#include "trace/compute/profile/open_regions.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {
namespace {

// Finds the innermost region on a thread, or else on the main thread.
class RegionFinder {
 public:
  RegionFinder(std::span<const Region> regions, Maybe<int64_t> main_thread)
      : main_thread_(main_thread) {
    std::map<int64_t, std::vector<Region>> by_thread;
    for (const Region& region : regions) by_thread[region.extent.thread].push_back(region);
    for (auto& [thread, own] : by_thread) by_thread_.emplace(thread, Innermost(std::move(own)));
  }

  [[nodiscard]] NameId Around(const Extent& call) const {
    for (const int64_t thread : {call.thread, main_thread_.value_or(call.thread)}) {
      const auto regions = by_thread_.find(thread);
      const NameId name = regions == by_thread_.end() ? 0 : regions->second.At(call.start);
      if (name != 0) return name;
    }
    return 0;
  }

 private:
  Maybe<int64_t> main_thread_;
  std::map<int64_t, Innermost> by_thread_;
};

}  // namespace

// The backward pass and gloo's work run on other threads while the main one waits, so a call is in
// the main thread's regions as well as in its own thread's.
void AssignRegions(Timeline& timeline, HostRank& rank) {
  std::vector<Annotation>& annotations = timeline.annotations;
  std::stable_sort(annotations.begin(), annotations.end(), [](const auto& a, const auto& b) {
    return std::pair(a.extent.start, b.extent.end) < std::pair(b.extent.start, a.extent.end);
  });
  const Maybe<int64_t> main_thread = MainThread(timeline);

  std::vector<HostCall*> calls;
  calls.reserve(rank.calls.size());
  for (HostCall& call : rank.calls) calls.push_back(&call);
  std::stable_sort(calls.begin(), calls.end(),
                   [](const auto* a, const auto* b) { return a->extent.start < b->extent.start; });
  OpenRegions<Annotation> open(annotations);
  for (HostCall* call : calls) {
    const auto enter_regions_of = [&](int64_t thread) {
      for (const Annotation* annotation : open.At(thread, call->extent.start)) {
        call->block = rank.blocks.Enter(call->block, annotation->name);
        if (const Maybe<int32_t> step = StepInName(annotation->name)) call->step = step;
      }
    };
    if (main_thread && main_thread != call->extent.thread) enter_regions_of(*main_thread);
    enter_regions_of(call->extent.thread);
  }
}

void PlaceCalls(const Timeline& timeline, HostRank& rank) {
  const Maybe<int64_t> main_thread = timeline.work.main_thread;
  const RegionFinder functions(timeline.sites.functions, main_thread);
  const RegionFinder modules(timeline.sites.modules, main_thread);
  const RegionFinder annotations(timeline.work.annotations, main_thread);
  const RegionFinder hooks(timeline.sites.gradient_hooks, {});
  for (HostCall& call : rank.calls) {
    CallPlace& place = call.place;
    for (const RegionFinder* finder : {&functions, &modules, &annotations, &hooks}) {
      if (place.site == 0) place.site = finder->Around(call.extent);
    }
    if (!call.seen_on_host) continue;
    place.thread = call.extent.thread;
    place.issued_ns = call.extent.start;
    place.returned_ns = call.extent.end;
    place.reduces_gradients = hooks.Around(call.extent) != 0;
  }
}

}  // namespace commreplay
