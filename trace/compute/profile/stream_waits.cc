// A profile states what a cudaStreamWaitEvent was for only if asked to. Otherwise that follows from
// how PyTorch uses streams. Waits that held a stream back show in the times as well, and
// RecordedWork finds those; the ones here matter once a call takes longer than it did.

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "trace/compute/profile/streams.h"

namespace commreplay {
namespace {

// A stream with nothing to run passes its own waits on to those who wait for it.
std::vector<StreamWait> FromStatedWaits(std::vector<StatedWait> stated, const Streams& streams) {
  constexpr size_t kMaxPassedOn = 16;
  std::ranges::sort(stated, {}, &StatedWait::made_ns);
  std::map<int32_t, std::vector<std::pair<int64_t, int32_t>>> awaited_by_stream;  // Since when.
  std::vector<StreamWait> waits;
  for (const StatedWait& wait : stated) {
    const Maybe<int32_t> last =
        streams.LastIssuedBefore(streams.On(wait.awaited_stream), wait.awaited_until_ns);
    std::vector<int32_t> awaited;
    if (last) awaited.push_back(*last);
    const auto& earlier = awaited_by_stream[wait.awaited_stream];
    for (auto passed = std::ranges::lower_bound(earlier, std::pair(wait.awaited_until_ns, 0));
         passed != earlier.begin() && awaited.size() < kMaxPassedOn;) {
      --passed;
      if (last && passed->first < streams.IssuedNs(*last)) break;
      awaited.push_back(passed->second);
    }
    const auto later = streams.IssuedFrom(streams.On(wait.stream), wait.made_ns);
    for (const int32_t before : awaited) {
      awaited_by_stream[*wait.stream].emplace_back(wait.made_ns, before);
      if (!later.empty()) waits.push_back({before, later.front()});
    }
  }
  return waits;
}

class WaitInference {
 public:
  WaitInference(const ProfileWork& work, std::span<const PlacedCall> calls, const Streams& streams)
      : calls_(calls),
        work_(work),
        streams_(streams),
        compute_(streams.On(work.compute_stream)),
        follows_wait_(work.device.size()) {}

  std::vector<StreamWait> Infer() && {
    MarkWhatFollowsWaits();
    AddInputs();
    const std::vector<Maybe<int64_t>> awaited_ns = AwaitedTimesNs();
    for (const int32_t index : streams_.by_issue()) {
      const DeviceActivity& activity = work_.device[index];
      if (Communicates(index) && work_.compute_stream != activity.stream) {
        AddConsumers(index, awaited_ns[index]);
      }
    }
    return std::move(waits_);
  }

 private:
  [[nodiscard]] bool Communicates(int32_t index) const {
    return work_.device[index].kind == WorkKind::kFixedCommunication;
  }

  [[nodiscard]] int64_t ThreadOf(int32_t index) const {
    const Maybe<int32_t> launch = work_.device[index].launch;
    return launch ? work_.runtime_calls[*launch].extent.thread : 0;
  }

  void Add(Maybe<int32_t> before, int32_t after) {
    if (before && work_.device[*before].stream != work_.device[after].stream) {
      waits_.push_back({*before, after});
    }
  }

  // A thread's first launch after a cudaStreamWaitEvent is most likely on the stream that waits.
  void MarkWhatFollowsWaits() {
    std::map<int64_t, std::vector<int32_t>> by_thread;
    for (const int32_t index : streams_.by_issue()) by_thread[ThreadOf(index)].push_back(index);
    for (const RuntimeCall& call : work_.runtime_calls) {
      if (call.kind != RuntimeCall::Kind::kStreamWait) continue;
      records_waits_ = true;
      const auto later = streams_.IssuedFrom(by_thread[call.extent.thread], call.extent.start);
      if (!later.empty()) follows_wait_[later.front()] = true;
    }
    std::ranges::copy_if(compute_, std::back_inserter(waiting_compute_),
                         [&](int32_t index) { return follows_wait_[index] || !records_waits_; });
  }

  // Communication waits for the stream that its thread was using, and for the compute stream. Other
  // work that follows a wait does so for the stream that was used before its own.
  void AddInputs() {
    std::map<int64_t, Maybe<int32_t>> last_by_thread;
    Maybe<int32_t> last_compute;
    Maybe<int32_t> last;
    Maybe<int32_t> last_elsewhere;  // On another stream than `last`.
    for (const int32_t index : streams_.by_issue()) {
      const int32_t stream = work_.device[index].stream;
      Maybe<int32_t>& last_of_thread = last_by_thread[ThreadOf(index)];
      if (Communicates(index) && work_.compute_stream != stream) {
        Add(last_of_thread, index);
        Add(last_compute, index);
        continue;
      }
      if (last && work_.device[*last].stream != stream) last_elsewhere = last;
      if (follows_wait_[index]) Add(last_elsewhere, index);
      if (work_.compute_stream == stream) last_compute = index;
      last = last_of_thread = index;
    }
  }

  // By device activity. DDP waits through futures, which leave no event, once the autograd thread
  // has made its last call of the backward pass.
  [[nodiscard]] std::vector<Maybe<int64_t>> AwaitedTimesNs() const {
    std::vector<int64_t> handovers_ns;
    for (size_t place = 1; place < compute_.size(); ++place) {
      if (ThreadOf(compute_[place]) == ThreadOf(compute_[place - 1])) continue;
      handovers_ns.push_back(streams_.IssuedNs(compute_[place]));
    }
    std::vector<Maybe<int64_t>> awaited_ns(work_.device.size());
    std::map<std::pair<int64_t, int32_t>, int64_t> last_calls_ns;  // By turn and step.
    for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
      const CallPlace& place = call->place;
      Maybe<int64_t> time_ns = place.awaited_ns;
      if (!time_ns && place.issued_ns && call->call.library == Library::kBackend &&
          (place.reduces_gradients || place.thread != work_.main_thread)) {
        const int64_t turn =
            std::ranges::upper_bound(handovers_ns, *place.issued_ns) - handovers_ns.begin();
        time_ns =
            last_calls_ns.try_emplace({turn, call->call.step.value_or(-1)}, *place.returned_ns)
                .first->second;
      }
      for (const int32_t activity : place.activities) awaited_ns[activity] = time_ns;
    }
    return awaited_ns;
  }

  // What is launched next after a wait needs the result. If that had begun already, another stream
  // waited, and the compute stream does so at its first wait that the times allow.
  void AddConsumers(int32_t index, Maybe<int64_t> awaited_ns) {
    const int64_t from_ns = std::max(awaited_ns.value_or(std::numeric_limits<int64_t>::min()),
                                     streams_.IssuedNs(index) + 1);
    const auto is_too_early = [&](int32_t other) {
      return work_.device[other].start_ns < work_.device[index].end_ns - kStampErrorNs;
    };
    if (awaited_ns) {
      const auto next = streams_.IssuedFrom(streams_.by_issue(), from_ns);
      if (!next.empty()) Add(index, next.front());
      const auto next_compute = streams_.IssuedFrom(compute_, from_ns);
      if (!next_compute.empty() && !is_too_early(next_compute.front())) {
        Add(index, next_compute.front());
        return;
      }
    }
    const auto later = streams_.IssuedFrom(waiting_compute_, from_ns);
    const auto first = std::ranges::partition_point(later, is_too_early);
    if (first != later.end()) Add(index, *first);
  }

  std::span<const PlacedCall> calls_;
  const ProfileWork& work_;
  const Streams& streams_;
  std::span<const int32_t> compute_;
  bool records_waits_ = false;
  std::vector<bool> follows_wait_;
  std::vector<int32_t> waiting_compute_;  // Those of the compute stream that may have waited.
  std::vector<StreamWait> waits_;
};

}  // namespace

std::vector<StreamWait> FindStreamWaits(const ProfileWork& work, std::span<const PlacedCall> calls,
                                        const Streams& streams) {
  std::vector<StatedWait> stated;
  std::ranges::copy_if(work.stated_waits, std::back_inserter(stated),
                       [](const StatedWait& wait) { return wait.stream.has_value(); });
  if (stated.empty()) return WaitInference(work, calls, streams).Infer();
  return FromStatedWaits(std::move(stated), streams);
}

}  // namespace commreplay
