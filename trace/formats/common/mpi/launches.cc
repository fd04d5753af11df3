#include "trace/formats/common/mpi/launches.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace commreplay::mpi_recording {
namespace {

// A launch starts with its last call and is awaited with its first. It may move a send, or a wait,
// by this much.
constexpr int64_t kSlackNs = 100'000;

constexpr int64_t kLatest = std::numeric_limits<int64_t>::max() / 2;

// What decides whether a launch can take another call.
struct Extent {
  int64_t last_post = -1;  // These two are numbers in the history.
  int64_t first_wait = kLatest;
  int64_t first_send_ns = kLatest;
  int64_t last_start_ns = 0;
  int64_t first_completed_ns = kLatest;
  int64_t last_awaited_ns = 0;

  void Add(const MpiCall& call, int32_t post, Maybe<int32_t> wait) {
    last_post = std::max<int64_t>(last_post, post);
    last_start_ns = std::max(last_start_ns, call.start_ns);
    if (IsSend(call.function)) first_send_ns = std::min(first_send_ns, call.posted_ns);
    if (!wait) return;
    first_wait = std::min<int64_t>(first_wait, *wait);
    first_completed_ns = std::min(first_completed_ns, *call.completed_ns);
    last_awaited_ns = std::max(last_awaited_ns, *call.awaited_ns);
  }

  [[nodiscard]] bool IsOneLaunch() const {
    return last_post < first_wait && last_start_ns - first_send_ns <= kSlackNs &&
           last_awaited_ns - first_completed_ns <= kSlackNs;
  }
};

bool MayShareLaunch(const MpiCall& a, const MpiCall& b) {
  return !IsCollective(a.function) && !IsCollective(b.function) &&
         a.communicator == b.communicator && a.thread == b.thread;
}

// Which of a launch's operations met first is chance, so the order of posting is restored, as far
// as the pairing of each peer's messages allows. Receives come first: MPI writes a large message
// only when its peer has answered, so no receive of the launch is held up by the launch's own data.
void SortLaunch(const Process& process, std::span<const int32_t> posts, std::span<int32_t> calls) {
  if (calls.size() < 2) return;
  const auto channel_of = [&](int32_t index) {
    const MpiCall& call = process.calls[index];
    return std::pair(IsSend(call.function), call.peer.value_or(-1));
  };
  std::map<std::pair<bool, int32_t>, int32_t> first_posts;
  for (const int32_t call : calls) {
    int32_t& first = first_posts.try_emplace(channel_of(call), posts[call]).first->second;
    first = std::min(first, posts[call]);
  }
  std::ranges::stable_sort(calls, {}, [&](int32_t call) {
    return std::pair(IsSend(process.calls[call].function), first_posts[channel_of(call)]);
  });
}

}  // namespace

CallOrder OrderCalls(const Process& process, std::span<const Event> history) {
  const size_t count = process.calls.size();
  CallOrder order{.places = std::vector<int32_t>(count), .posts = std::vector<int32_t>(count)};
  std::vector<Maybe<int32_t>> waits(count);
  std::vector<bool> has_met(count);
  for (int32_t number = 0; number < std::ssize(history); ++number) {
    const auto [kind, call] = history[number];
    if (kind == Event::kPost) order.posts[call] = number;
    if (kind == Event::kAwait) waits[call] = number;
    if (kind != Event::kMeet) continue;
    has_met[call] = true;
    order.calls.push_back(call);
  }
  for (int32_t call = 0; call < std::ssize(process.calls); ++call) {
    if (process.calls[call].is_replayed && !has_met[call]) order.calls.push_back(call);
  }

  for (size_t first = 0, end = 0; first < order.calls.size(); first = end) {
    for (Extent extent; end < order.calls.size(); ++end) {
      const int32_t index = order.calls[end];
      const MpiCall& call = process.calls[index];
      extent.Add(call, order.posts[index], waits[index]);
      if (end == first) continue;
      // A rank's message to itself needs both its calls at once.
      const MpiCall& previous = process.calls[order.calls[end - 1]];
      if (previous.operation == call.operation) continue;
      const bool goes_to_itself = call.peer == process.CommunicatorOf(call).position;
      if (goes_to_itself || !MayShareLaunch(previous, call) || !extent.IsOneLaunch()) break;
    }
    SortLaunch(process, order.posts, std::span(order.calls).subspan(first, end - first));
    order.launch_ends.resize(end, static_cast<int32_t>(end));
  }
  for (int32_t place = 0; place < std::ssize(order.calls); ++place) {
    order.places[order.calls[place]] = place;
  }
  return order;
}

}  // namespace commreplay::mpi_recording
