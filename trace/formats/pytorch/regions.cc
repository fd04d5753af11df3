#include <algorithm>

#include "trace/base/limits.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {
namespace {

// The annotations that are open on each thread, as time goes on.
class Sweep {
 public:
  explicit Sweep(std::span<const Annotation> sorted) : ahead_(sorted) {}

  // Outermost first.
  const std::vector<const Annotation*>& OpenAt(int64_t thread, int64_t time) {
    for (; !ahead_.empty() && ahead_.front().extent.start <= time; ahead_ = ahead_.subspan(1)) {
      const Annotation& next = ahead_.front();
      std::vector<const Annotation*>& open = StillOpen(next.extent.thread, next.extent.start);
      if (std::ssize(open) < kMaxNesting / 2) open.push_back(&next);
    }
    return StillOpen(thread, time);
  }

 private:
  std::vector<const Annotation*>& StillOpen(int64_t thread, int64_t time) {
    std::vector<const Annotation*>& open = open_[thread];
    std::erase_if(open,
                  [&](const Annotation* annotation) { return annotation->extent.end <= time; });
    return open;
  }

  std::span<const Annotation> ahead_;
  std::map<int64_t, std::vector<const Annotation*>> open_;
};

}  // namespace

// The backward pass and gloo's work run on other threads while the main one waits, so a call is in
// the main thread's regions as well as in its own thread's.
void AssignRegions(Timeline& timeline, HostRank& rank) {
  std::vector<Annotation>& annotations = timeline.annotations;
  std::stable_sort(annotations.begin(), annotations.end(), [](const auto& a, const auto& b) {
    return std::pair(a.extent.start, b.extent.end) < std::pair(b.extent.start, a.extent.end);
  });
  const auto first_step = std::find_if(annotations.begin(), annotations.end(), [](const auto& one) {
    return StepInName(one.name).has_value();
  });
  const Maybe<int64_t> main_thread =
      first_step == annotations.end() ? timeline.main_thread : first_step->extent.thread;

  std::vector<HostCall*> calls;
  calls.reserve(rank.calls.size());
  for (HostCall& call : rank.calls) calls.push_back(&call);
  std::stable_sort(calls.begin(), calls.end(),
                   [](const auto* a, const auto* b) { return a->extent.start < b->extent.start; });
  Sweep sweep(annotations);
  for (HostCall* call : calls) {
    const auto enter_regions_of = [&](int64_t thread) {
      for (const Annotation* annotation : sweep.OpenAt(thread, call->extent.start)) {
        call->block = rank.blocks.Enter(call->block, annotation->name);
        if (const Maybe<int32_t> step = StepInName(annotation->name)) call->step = step;
      }
    };
    if (main_thread && main_thread != call->extent.thread) enter_regions_of(*main_thread);
    enter_regions_of(call->extent.thread);
  }
}

}  // namespace commreplay
