#include "report/summarise/launch_shares.h"

#include <algorithm>
#include <span>

#include "report/summarise/view.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

std::vector<Launch> LaunchesOfSeveral(const Program& program) {
  if (std::ranges::none_of(program.calls, [](auto& call) { return call.coalesced.has_value(); })) {
    return {};
  }
  std::vector<Launch> launches = Launches(program);
  std::erase_if(launches, [](const Launch& of) { return of.end_call - of.first_call == 1; });
  return launches;
}

// Links carry both directions at once, so the larger half of a send and a receive has them to
// itself. That is how nccl-tests measures sendrecv.
bool SharesLinks(std::span<const Call> calls, size_t index) {
  const bool is_exchange = calls.size() == 2 && IsPointToPoint(calls[0].op) &&
                           IsPointToPoint(calls[1].op) && calls[0].op != calls[1].op;
  const Maybe<int64_t> other_bytes = is_exchange ? Bytes(calls[1 - index]) : Maybe<int64_t>();
  return !other_bytes || *other_bytes > Bytes(calls[index]).value_or(0);
}

// A call's start or end.
struct Edge {
  int64_t time_ns = 0;
  double weight = 0;  // Negative at the end.
  size_t call = 0;
};

// Calls count alike if a size is unknown, and start together if a start is.
std::vector<Edge> EdgesInOrder(std::span<const Call> calls, std::span<const CallTime> times) {
  const bool sized = std::ranges::all_of(calls, [](auto& call) { return Bytes(call).has_value(); });
  const bool placed = std::ranges::all_of(
      times, [](const CallTime& time) { return time.start_ns || !time.duration_ns; });
  std::vector<Edge> edges;
  edges.reserve(2 * calls.size());
  for (size_t call = 0; call < calls.size(); ++call) {
    if (!times[call].duration_ns) continue;
    const double weight = sized ? std::max(1.0, static_cast<double>(*Bytes(calls[call]))) : 1;
    const int64_t start_ns = placed ? *times[call].start_ns : 0;
    edges.push_back({start_ns, weight, call});
    edges.push_back({start_ns + *times[call].duration_ns, -weight, call});
  }
  std::ranges::sort(edges, {}, &Edge::time_ns);
  return edges;
}

void AppendShares(std::span<const Call> calls, std::span<const CallTime> times,
                  std::vector<LaunchShare>& shares) {
  const size_t first = shares.size();
  for (size_t call = 0; call < calls.size(); ++call) {
    shares.push_back({.shares_links = SharesLinks(calls, call)});
  }
  // A call's share is its weight times the growth of `us_per_weight` while it runs.
  double us_per_weight = 0;
  double running_weight = 0;
  int64_t now_ns = 0;
  for (const Edge& edge : EdgesInOrder(calls, times)) {
    if (running_weight > 0) us_per_weight += Microseconds(edge.time_ns - now_ns) / running_weight;
    now_ns = edge.time_ns;
    running_weight += edge.weight;
    shares[first + edge.call].time_us -= edge.weight * us_per_weight;
  }
}

}  // namespace

LaunchShares::LaunchShares(const Trace& trace, const Pass& pass)
    : trace_(trace), folding_(pass.folding.get()) {
  std::vector<std::vector<Launch>> launches;
  for (const Program& program : trace.programs) {
    launches.push_back(LaunchesOfSeveral(program));
    auto& places = places_.emplace_back(launches.back().empty() ? 0 : program.calls.size());
    int32_t next = 0;
    for (const Launch& launch : launches.back()) {
      for (int32_t call = launch.first_call; call < launch.end_call; ++call) places[call] = next++;
    }
  }
  const std::vector<RankClass> classes = RankClasses(folding_, trace.ranks.size());
  shares_.resize(classes.size());
  for (size_t index = 0; index < pass.ranks.size(); ++index) {
    const RankTrace& rank = trace.ranks[classes[index].rank_index];
    const std::span<const CallTime> times = pass.ranks[index].calls;
    if (times.empty()) continue;
    for (const Launch& launch : launches[rank.program]) {
      const int32_t count = launch.end_call - launch.first_call;
      AppendShares(CallsOf(trace, rank).subspan(launch.first_call, count),
                   times.subspan(launch.first_call, count), shares_[index]);
    }
  }
}

const LaunchShare* LaunchShares::Find(CallRef ref) const {
  const std::vector<LaunchShare>& shares = shares_[ClassOfRank(folding_, ref.rank_index)];
  if (shares.empty()) return nullptr;
  const Maybe<int32_t> place = places_[trace_.ranks[ref.rank_index].program][ref.call];
  return place ? &shares[*place] : nullptr;
}

}  // namespace commreplay
