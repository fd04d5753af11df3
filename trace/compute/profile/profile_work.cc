#include "trace/compute/profile/profile_work.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

namespace commreplay {
namespace {

template <typename Item>
void AppendMoved(std::vector<Item>& items, std::vector<Item>& later, const auto& move) {
  for (Item& item : later) {
    move(item);
    items.push_back(std::move(item));
  }
}

const WholeStep* FindStep(std::span<const WholeStep> steps, int64_t time_ns) {
  const auto after = std::ranges::upper_bound(steps, time_ns, {}, &WholeStep::start_ns);
  return after != steps.begin() && time_ns < std::prev(after)->end_ns ? &*std::prev(after)
                                                                      : nullptr;
}

// By step: how many kernels, copies or operators it issued.
std::vector<int64_t> CountWork(std::span<const WholeStep> steps, const ProfileWork& work) {
  std::vector<int64_t> counts(steps.size());
  const auto count = [&](int64_t time_ns) {
    if (const WholeStep* step = FindStep(steps, time_ns)) ++counts[step - steps.data()];
  };
  for (const DeviceActivity& activity : work.device) {
    count(activity.launch ? work.runtime_calls[*activity.launch].extent.start : activity.start_ns);
  }
  for (const CpuOperator& one : work.operators) count(one.extent.start);
  return counts;
}

// The profiler closes the step that is open when it stops, so only its size gives it away: it is
// both shorter and emptier than all the others.
bool IsLastCut(std::span<const WholeStep> steps, const ProfileWork& work) {
  if (steps.size() < 2) return false;
  const std::vector<int64_t> counts = CountWork(steps, work);
  const auto length_ns = [](const WholeStep& step) { return step.end_ns - step.start_ns; };
  // A lone other step may be a first one, which does more.
  const int64_t tenths = steps.size() == 2 ? 5 : 9;
  for (size_t index = 0; index + 1 < steps.size(); ++index) {
    const bool is_emptier = counts.back() == 0 || counts.back() * 10 < counts[index] * tenths;
    if (!is_emptier || length_ns(steps.back()) >= length_ns(steps[index]) / 10 * tenths)
      return false;
  }
  return true;
}

}  // namespace

Maybe<int64_t> HandedOverNs(const CallPlace& place, const CallTime& time) {
  if (!place.issued_ns) return {};
  return std::clamp(time.start_ns.value_or(*place.issued_ns), *place.issued_ns, *place.returned_ns);
}

std::set<int64_t> TrainingThreads(const ProfileWork& work) {
  std::set<int64_t> threads;
  if (work.main_thread) threads.insert(*work.main_thread);
  for (const DeviceActivity& activity : work.device) {
    if (activity.launch && activity.kind == WorkKind::kCompute &&
        work.compute_stream == activity.stream) {
      threads.insert(work.runtime_calls[*activity.launch].extent.thread);
    }
  }
  for (const CpuOperator& one : work.operators) {
    if (one.kind == CpuOperator::Kind::kBackward) threads.insert(one.extent.thread);
  }
  return threads;
}

CaptureShift Append(ProfileWork& work, ProfileWork later, int64_t shift_ns) {
  const CaptureShift shift = {shift_ns, static_cast<NameId>(work.names.size()) - 1,
                              static_cast<int32_t>(work.device.size())};
  const auto earlier_calls = static_cast<int32_t>(work.runtime_calls.size());
  const auto delay = [&](auto&... times_ns) { ((times_ns += shift_ns), ...); };
  const auto move_region = [&](auto& region) {
    delay(region.extent.start, region.extent.end);
    region.name += region.name == 0 ? 0 : shift.names;
  };
  std::move(later.names.begin() + 1, later.names.end(), std::back_inserter(work.names));
  AppendMoved(work.runtime_calls, later.runtime_calls,
              [&](RuntimeCall& call) { delay(call.extent.start, call.extent.end); });
  AppendMoved(work.device, later.device, [&](DeviceActivity& activity) {
    delay(activity.start_ns, activity.end_ns);
    activity.name += activity.name == 0 ? 0 : shift.names;
    if (activity.launch) activity.launch = *activity.launch + earlier_calls;
  });
  AppendMoved(work.stated_waits, later.stated_waits,
              [&](StatedWait& wait) { delay(wait.made_ns, wait.awaited_until_ns); });
  AppendMoved(work.operators, later.operators, move_region);
  AppendMoved(work.annotations, later.annotations, move_region);
  AppendMoved(work.steps, later.steps, [&](WholeStep& step) { delay(step.start_ns, step.end_ns); });
  AppendMoved(work.gradients, later.gradients, [&](ReadyGradient& one) { delay(one.ready_ns); });
  if (!work.compute_stream) work.compute_stream = later.compute_stream;
  return shift;
}

void Shift(CallPlace& place, const CaptureShift& shift) {
  for (Maybe<int64_t>* time_ns : {&place.issued_ns, &place.returned_ns, &place.awaited_ns}) {
    if (*time_ns) *time_ns = **time_ns + shift.time_ns;
  }
  place.site += place.site == 0 ? 0 : shift.names;
  for (int32_t& activity : place.activities) activity += shift.activities;
}

std::vector<WholeStep> KeepWholeSteps(std::vector<WholeStep> steps, const ProfileWork& work) {
  std::erase_if(steps, [](const WholeStep& step) { return step.end_ns <= step.start_ns; });
  std::ranges::sort(steps, {}, &WholeStep::start_ns);
  std::vector<WholeStep> whole;
  for (const WholeStep& step : steps) {
    // On the device, a step has an annotation on each stream.
    if (!whole.empty() && whole.back().number == step.number) {
      whole.back().end_ns = std::max(whole.back().end_ns, step.end_ns);
      continue;
    }
    if (!whole.empty() && whole.back().number == step.number - 1)
      whole.back().end_ns = step.start_ns;
    whole.push_back(step);
  }
  if (IsLastCut(whole, work)) whole.pop_back();
  return whole;
}

Maybe<int32_t> StepAt(const ProfileWork& work, int64_t time_ns) {
  const WholeStep* step = FindStep(work.steps, time_ns);
  return step == nullptr ? Maybe<int32_t>() : step->number;
}

std::vector<CpuOperator> OutermostOperators(const ProfileWork& work,
                                            const std::set<int64_t>& threads) {
  std::vector<CpuOperator> operators = work.operators;
  std::ranges::stable_sort(operators, {}, [](const CpuOperator& one) {
    return std::pair(one.extent.start, -one.extent.end);
  });
  std::vector<CpuOperator> outermost;
  for (const CpuOperator& one : operators) {
    const bool is_inside = !outermost.empty() && one.extent.end <= outermost.back().extent.end;
    if (!is_inside && threads.contains(one.extent.thread)) outermost.push_back(one);
  }
  return outermost;
}

Innermost::Innermost(std::vector<Region> regions) {
  std::ranges::stable_sort(regions, {}, [](const Region& region) {
    return std::pair(region.extent.start, -region.extent.end);
  });
  std::vector<const Region*> open;
  const auto mark = [&](int64_t time_ns) {
    while (!open.empty() && open.back()->extent.end <= time_ns) open.pop_back();
    borders_ns_.push_back(time_ns);
    names_.push_back(open.empty() ? 0 : open.back()->name);
  };
  const auto close_until = [&](int64_t time_ns) {
    while (!open.empty() && open.back()->extent.end <= time_ns) mark(open.back()->extent.end);
  };
  for (const Region& region : regions) {
    close_until(region.extent.start);
    open.push_back(&region);
    mark(region.extent.start);
  }
  close_until(std::numeric_limits<int64_t>::max());
}

NameId Innermost::At(int64_t time_ns) const {
  const auto after = std::ranges::upper_bound(borders_ns_, time_ns);
  return after == borders_ns_.begin() ? 0 : names_[after - borders_ns_.begin() - 1];
}

}  // namespace commreplay
