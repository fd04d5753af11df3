#include "replay/mpi/streams.h"

#include <algorithm>
#include <utility>

#include "replay/clock.h"

namespace commreplay {

MpiStreams::MpiStreams(const RankPlan& plan, const MpiCalls& calls, std::byte* memory,
                       std::vector<CallSpan>& intervals)
    : plan_(plan),
      calls_(calls),
      memory_(memory),
      intervals_(intervals),
      is_queued_(plan.transfers.size()),
      next_on_stream_(plan.launches.size()),
      is_unfinished_(plan.launches.size()),
      delays_ns_(plan.launches.size()),
      streams_(plan.streams) {
  std::vector<int32_t> latest(plan.communicators.size(), kNobody);
  for (int32_t call = 0; call < std::ssize(plan.transfers); ++call) {
    previous_on_communicator_.push_back(
        std::exchange(latest[plan.transfers[call].communicator], call));
  }
  std::vector<size_t> most_calls(plan.streams);
  for (const PlannedLaunch& launch : plan.launches) {
    most_calls[launch.stream] =
        std::max(most_calls[launch.stream], TransfersOf(plan, launch).size());
  }
  size_t most_requests = 0;
  for (const size_t count : most_calls) most_requests += count * MpiCalls::kMostRequests;
  requests_.reserve(most_requests);
  owners_.reserve(most_requests);
  ended_.resize(most_requests);
  statuses_.resize(most_requests);
}

void MpiStreams::Queue(int32_t index, int64_t delay_ns) {
  const PlannedLaunch& launch = plan_.launches[index];
  Stream& stream = streams_[launch.stream];
  (stream.head == kNobody ? stream.head : next_on_stream_[stream.tail]) = index;
  stream.tail = index;
  next_on_stream_[index] = kNobody;
  is_unfinished_[index] = true;
  delays_ns_[index] = delay_ns;
  ++unfinished_launches_;
  for (int32_t call = launch.first_call; call < launch.end_call; ++call) is_queued_[call] = true;
  if (stream.head == index) StartHeads();
}

bool MpiStreams::MayStart(const PlannedLaunch& launch) const {
  for (const int32_t other : WaitsOf(plan_, launch)) {
    if (!HasEnded(other)) return false;
  }
  // MPI pairs a communicator's calls in the order in which they start, whatever their streams.
  for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
    const int32_t previous = previous_on_communicator_[call];
    if (previous != kNobody && previous < launch.first_call && is_queued_[previous]) return false;
  }
  return true;
}

bool MpiStreams::IsDelayOver(Stream& stream) {
  if (delays_ns_[stream.head] == 0) return true;
  const int64_t now_ns = NowNs();
  if (!stream.delayed_since_ns) {
    stream.delayed_since_ns = now_ns;
    ++delayed_streams_;
  }
  if (now_ns - *stream.delayed_since_ns < delays_ns_[stream.head]) return false;
  --delayed_streams_;
  return true;
}

void MpiStreams::StartHeads() {
  for (bool started = true; std::exchange(started, false);) {
    for (Stream& stream : streams_) {
      if (stream.head == kNobody || stream.open_requests > 0) continue;
      const PlannedLaunch& launch = plan_.launches[stream.head];
      if (!MayStart(launch) || !IsDelayOver(stream)) continue;
      Maybe<int64_t> start_ns = std::exchange(stream.delayed_since_ns, {});
      if (!start_ns && launch.times_start) start_ns = NowNs();
      const size_t requests_before = requests_.size();
      for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
        intervals_[call].start_ns = start_ns;
        is_queued_[call] = false;
        calls_.Post(call, memory_, requests_);
        owners_.resize(requests_.size(), {call, launch.stream});
      }
      stream.open_requests = requests_.size() - requests_before;
      started = true;
    }
  }
}

bool MpiStreams::Advance() {
  if (is_delaying()) StartHeads();
  if (requests_.empty()) return false;
  int count = 0;
  const int code =
      COMMREPLAY_MPI_CALL(MPI_Testsome)(static_cast<int>(requests_.size()), requests_.data(),
                                        &count, ended_.data(), statuses_.data());
  for (int index = 0; code == MPI_ERR_IN_STATUS && index < count; ++index) {
    CheckMpi(statuses_[index].MPI_ERROR);
  }
  CheckMpi(code);
  if (count == 0) return false;

  const int64_t now_ns = NowNs();
  for (const int request : std::span(ended_).first(count)) {
    const Owner owner = owners_[request];
    owners_[request].call = kNobody;
    intervals_[owner.call].end_ns = now_ns;
    Stream& stream = streams_[owner.stream];
    if (--stream.open_requests > 0) continue;
    is_unfinished_[stream.head] = false;
    --unfinished_launches_;
    stream.head = next_on_stream_[stream.head];
  }
  std::erase(requests_, MPI_REQUEST_NULL);
  std::erase_if(owners_, [](Owner owner) { return owner.call == kNobody; });
  StartHeads();
  return true;
}

int32_t MpiStreams::OldestCall() const {
  int32_t oldest = LaunchCount(plan_) - 1;
  for (const Stream& stream : streams_) {
    if (stream.head != kNobody) oldest = std::min(oldest, stream.head);
  }
  return plan_.launches[oldest].first_call;
}

}  // namespace commreplay
