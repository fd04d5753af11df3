#include "trace/formats/pytorch/kineto/pickers.h"

#include <algorithm>
#include <utility>

namespace commreplay {

void RuntimeCallPicker::NoteCorrelation(Maybe<int64_t> correlation) {
  if (correlation) correlations_.push_back(*correlation);
}

void RuntimeCallPicker::Sort() {
  std::ranges::sort(correlations_);
  std::ranges::sort(records_);
  std::ranges::sort(launches_);
  std::ranges::stable_sort(active_, {}, &RuntimeCall::correlation);
  after_record_.resize(records_.size() + 1);
  after_launch_.resize(launches_.size());
}

bool RuntimeCallPicker::PickActive(const RuntimeCall& call) {
  const bool is_noted = IsNoted(call);
  if (!is_noted && call.kind == RuntimeCall::Kind::kOther) return false;
  active_.push_back(call);
  if (is_noted) launches_.push_back(PlaceOf(call));
  return true;
}

void RuntimeCallPicker::PickIdle(const RuntimeCall& call, bool is_wanted_anyway) {
  if (call.kind != RuntimeCall::Kind::kOther || IsNoted(call)) return;
  if (is_wanted_anyway) {
    idle_.push_back(call);
    return;
  }
  std::optional<RuntimeCall>& first =
      after_record_[std::ranges::upper_bound(records_, call.correlation) - records_.begin()];
  if (!first || call.correlation < first->correlation) first = call;

  const int64_t launch = std::ranges::upper_bound(launches_, PlaceOf(call)) - launches_.begin() - 1;
  if (launch < 0 || std::get<0>(launches_[launch]) != call.extent.thread) return;
  std::optional<RuntimeCall>& next = after_launch_[launch];
  if (!next || PlaceOf(call) < PlaceOf(*next)) next = call;
}

Maybe<int64_t> RuntimeCallPicker::StartNs(Maybe<int64_t> correlation) const {
  if (!correlation) return {};
  const auto call = std::ranges::lower_bound(active_, *correlation, {}, &RuntimeCall::correlation);
  if (call == active_.end() || call->correlation != *correlation) return {};
  return call->extent.start;
}

std::vector<RuntimeCall> RuntimeCallPicker::Finish() && {
  for (const auto* picked : {&after_record_, &after_launch_}) {
    for (const std::optional<RuntimeCall>& call : *picked) {
      if (call) idle_.push_back(*call);
    }
  }
  std::ranges::stable_sort(idle_, {}, &RuntimeCall::correlation);
  std::vector<RuntimeCall> all(active_.size() + idle_.size());
  std::ranges::merge(active_, idle_, all.begin(), {}, &RuntimeCall::correlation,
                     &RuntimeCall::correlation);
  return all;
}

RuntimeCallPicker::Place RuntimeCallPicker::PlaceOf(const RuntimeCall& call) {
  return {call.extent.thread, call.extent.start, call.correlation};
}

bool RuntimeCallPicker::IsNoted(const RuntimeCall& call) const {
  return std::ranges::binary_search(correlations_, call.correlation);
}

void RegionPicker::NoteMoment(Maybe<int64_t> time_ns) {
  if (time_ns) moments_ns_.push_back(*time_ns);
}

void RegionPicker::Sort() { std::ranges::sort(moments_ns_); }

bool RegionPicker::MayHoldCall(const Extent& region) const {
  const auto moment = std::ranges::lower_bound(moments_ns_, region.start);
  return moment != moments_ns_.end() && *moment <= region.end;
}

bool RegionPicker::MayHoldWork(const Extent& region, const Window& work) const {
  // What follows the last work shows that a wait had ended.
  constexpr int64_t kMarginNs = 1'000'000'000;
  return MayRunJob(region.thread) && work.start_ns && *work.start_ns - kMarginNs <= region.end &&
         region.start - kMarginNs <= *work.end_ns;
}

}  // namespace commreplay
