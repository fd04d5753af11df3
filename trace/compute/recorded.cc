#include "trace/compute/recorded.h"

#include <algorithm>
#include <queue>
#include <span>
#include <tuple>
#include <utility>

#include "trace/base/limits.h"

namespace commreplay {
namespace {

using Node = RecordedWork::Node;

// A longer gap is no latency of a launch or of a wait.
constexpr int64_t kLongestLatencyNs = 10'000;
constexpr int64_t kNever = std::numeric_limits<int64_t>::min();

int32_t Intern(std::string_view name, std::map<std::string, int32_t, std::less<>>& indexes,
               std::vector<std::string>& names) {
  if (const auto known = indexes.find(name); known != indexes.end()) return known->second;
  names.emplace_back(name);
  return indexes[names.back()] = static_cast<int32_t>(names.size()) - 1;
}

int64_t Bounded(int64_t lag_ns) { return std::clamp(lag_ns, -kMaxDurationNs, kMaxDurationNs); }

// A topological order that follows the starts as far as it can. On a cycle, the earliest node that
// is left goes first, or what `stand_in` names for it.
std::vector<Node> SortByStart(std::span<const int64_t> starts_ns,
                              std::vector<std::pair<Node, Node>> edges, const auto& stand_in) {
  std::ranges::sort(edges);
  std::vector<int32_t> open_inputs(starts_ns.size());
  for (const auto& [before, after] : edges) ++open_inputs[after];
  using Key = std::pair<int64_t, Node>;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
  std::vector<Key> by_start;
  for (Node node = 0; node < std::ssize(starts_ns); ++node) {
    by_start.emplace_back(starts_ns[node], node);
    if (open_inputs[node] == 0) ready.push(by_start.back());
  }
  std::ranges::sort(by_start);
  std::vector<Node> order;
  auto earliest = by_start.begin();
  while (order.size() < starts_ns.size()) {
    if (ready.empty()) {
      while (open_inputs[earliest->second] <= 0) ++earliest;
      const Node forced = stand_in(earliest->second, open_inputs);
      open_inputs[forced] = 0;
      ready.emplace(starts_ns[forced], forced);
    }
    const Node node = order.emplace_back(ready.top().second);
    ready.pop();
    for (auto edge = std::ranges::lower_bound(edges, std::pair(node, 0));
         edge != edges.end() && edge->first == node; ++edge) {
      if (--open_inputs[edge->second] == 0) ready.emplace(starts_ns[edge->second], edge->second);
    }
  }
  return order;
}

}  // namespace

RecordedWork::RecordedWork(WorkSource source) : graph_{.source = source} {}

int16_t RecordedWork::Lane(std::string_view name) {
  // Lanes only show the work, so those past the last number can share the unnamed one.
  if (std::ssize(lanes_) > std::numeric_limits<int16_t>::max() && !lanes_.contains(name)) return 0;
  return static_cast<int16_t>(Intern(name, lanes_, graph_.lanes));
}

int32_t RecordedWork::Label(std::string_view name) { return Intern(name, labels_, graph_.labels); }

Node RecordedWork::Add(const Activity& activity, int64_t start_ns, Maybe<int64_t> issued_ns) {
  const auto node = static_cast<Node>(entries_.size());
  entries_.push_back({activity, start_ns, issued_ns, node});
  entries_.back().activity.duration_ns =
      std::clamp<int64_t>(activity.duration_ns, 0, kMaxDurationNs);
  return node;
}

Node RecordedWork::AddCall(Activity activity, const CallTime& time, bool is_coalesced_with_previous,
                           Maybe<int64_t> issued_ns) {
  activity.kind = WorkKind::kCall;
  activity.duration_ns = time.duration_ns.value_or(0);
  const Node node = Add(activity, 0, issued_ns);
  entries_[node].start_ns = time.start_ns;
  if (is_coalesced_with_previous && !calls_.empty()) {
    entries_[node].leader = entries_[calls_.back()].leader;
  }
  calls_.push_back(node);
  return node;
}

void RecordedWork::Order(Node before, Node after, int64_t tolerance_ns) {
  after = entries_[after].leader;
  if (entries_[before].leader != after) edges_.push_back({before, after, tolerance_ns});
}

RecordedWork::Result RecordedWork::Finish() && {
  AlignCoalesced();
  std::erase_if(edges_, [&](const Edge& edge) { return IsContradicted(edge); });
  ExplainIdleTime();
  const auto ends_of = [](const Edge& edge) { return std::pair(edge.after, edge.before); };
  std::ranges::sort(edges_, {}, ends_of);
  const auto same_ends = [&](const Edge& a, const Edge& b) { return ends_of(a) == ends_of(b); };
  edges_.erase(std::unique(edges_.begin(), edges_.end(), same_ends), edges_.end());

  Maybe<int64_t> origin_ns;
  for (const Entry& entry : entries_) {
    if (entry.start_ns) origin_ns = std::min(*entry.start_ns, origin_ns.value_or(*entry.start_ns));
  }
  Emit(Sort(), origin_ns.value_or(0));
  return {std::move(graph_), origin_ns.value_or(0)};
}

int64_t RecordedWork::EndNs(Node node) const {
  return *entries_[node].start_ns + entries_[node].activity.duration_ns;
}

int64_t RecordedWork::GapNs(const Edge& edge) const {
  return *entries_[edge.after].start_ns - EndNs(edge.before);
}

bool RecordedWork::IsContradicted(const Edge& edge) const {
  const Entry& before = entries_[edge.before];
  const Entry& after = entries_[edge.after];
  if (!before.start_ns || !after.start_ns) return false;
  // Nothing can wait for coalesced calls before the last of them is made.
  if (before.activity.kind == WorkKind::kCall && *before.start_ns > *after.start_ns) return true;
  return -GapNs(edge) > edge.tolerance_ns;
}

// Latencies differ within a lane, from the host to a device, back, and between streams.
size_t RecordedWork::ClassOf(const Edge& edge) const {
  const Activity& before = entries_[edge.before].activity;
  const Activity& after = entries_[edge.after].activity;
  if (before.lane == after.lane) return 0;
  return 1 + (before.kind == WorkKind::kHost ? 1 : 0) + (after.kind == WorkKind::kHost ? 2 : 0);
}

void RecordedWork::AlignCoalesced() {
  std::map<Node, int64_t> last_starts_ns;  // By leader.
  for (const Node call : calls_) {
    const Entry& entry = entries_[call];
    if (entry.leader == call) continue;
    const int64_t first_ns = entries_[entry.leader].start_ns.value_or(kNever);
    int64_t& last_ns = last_starts_ns.try_emplace(entry.leader, first_ns).first->second;
    last_ns = std::max(last_ns, entry.start_ns.value_or(kNever));
  }
  for (const Node call : calls_) {
    Entry& entry = entries_[call];
    const auto last = last_starts_ns.find(entry.leader);
    if (last == last_starts_ns.end() || last->second == kNever) continue;
    if (entry.start_ns)
      entry.activity.duration_ns = std::max<int64_t>(0, EndNs(call) - last->second);
    entry.start_ns = last->second;
  }
}

void RecordedWork::ExplainIdleTime() {
  constexpr int kMaxCandidates = 64;
  std::vector<int64_t> ready_ns(entries_.size(), kNever);
  for (const Edge& edge : edges_) {
    if (!entries_[edge.before].start_ns) continue;
    ready_ns[edge.after] = std::max(ready_ns[edge.after], EndNs(edge.before));
  }
  std::vector<std::pair<int64_t, Node>> by_end;
  for (Node node = 0; node < std::ssize(entries_); ++node) {
    const Entry& entry = entries_[node];
    if (entry.start_ns && entry.activity.kind != WorkKind::kHost)
      by_end.emplace_back(EndNs(node), node);
  }
  std::ranges::sort(by_end);
  for (const auto& [end_ns, node] : by_end) {
    const Entry& idle = entries_[node];
    if (idle.leader != node || ready_ns[node] >= *idle.start_ns - kLongestLatencyNs) continue;
    auto cause = std::ranges::upper_bound(by_end, *idle.start_ns + kStampErrorNs, {},
                                          &std::pair<int64_t, Node>::first);
    for (int tried = 0; tried < kMaxCandidates && cause != by_end.begin(); ++tried) {
      if ((--cause)->first <= ready_ns[node]) break;
      const Entry& other = entries_[cause->second];
      const bool is_issued_later =
          other.issued_ns && idle.issued_ns && *other.issued_ns > *idle.issued_ns;
      if (is_issued_later || *other.start_ns >= *idle.start_ns) continue;
      edges_.push_back({cause->second, node, kStampErrorNs});
      // One that ends by chance must not hide the cause that ended just before it.
      ready_ns[node] = std::max(ready_ns[node], cause->first - kLongestLatencyNs);
    }
  }
}

// By class. Most gaps include waiting for something else, so the short ones show the latency.
std::vector<int64_t> RecordedWork::TypicalLatenciesNs() const {
  std::vector<std::vector<int64_t>> gaps_ns(5);
  for (const Edge& edge : edges_) {
    if (!entries_[edge.before].start_ns || !entries_[edge.after].start_ns) continue;
    gaps_ns[ClassOf(edge)].push_back(GapNs(edge));
  }
  std::vector<int64_t> latencies_ns;
  for (std::vector<int64_t>& of_class : gaps_ns) {
    const auto low = of_class.begin() + std::ssize(of_class) / 10;
    std::ranges::nth_element(of_class, low);
    latencies_ns.push_back(of_class.empty() ? 0 : std::clamp<int64_t>(*low, 0, kLongestLatencyNs));
  }
  return latencies_ns;
}

// Only the places of leaders count: the other coalesced calls are emitted with them.
std::vector<Node> RecordedWork::Sort() const {
  std::vector<std::pair<Node, Node>> orders;
  orders.reserve(edges_.size() + calls_.size());
  for (const Edge& edge : edges_) orders.emplace_back(entries_[edge.before].leader, edge.after);
  for (size_t index = 1; index < calls_.size(); ++index) {
    orders.emplace_back(calls_[index - 1], calls_[index]);
  }
  std::vector<int64_t> starts_ns;
  starts_ns.reserve(entries_.size());
  for (const Entry& entry : entries_) starts_ns.push_back(entry.start_ns.value_or(kNever));
  auto next_call = calls_.begin();
  return SortByStart(starts_ns, std::move(orders),
                     [&](Node earliest, std::span<const int32_t> open_inputs) {
                       if (entries_[earliest].activity.kind != WorkKind::kCall) return earliest;
                       while (open_inputs[*next_call] <= 0) ++next_call;
                       return *next_call;
                     });
}

void RecordedWork::Emit(const std::vector<Node>& order, int64_t origin_ns) {
  const std::vector<int64_t> latencies_ns = TypicalLatenciesNs();
  std::vector<Maybe<ActivityId>> ids(entries_.size());
  std::vector<Dependency> after;
  auto next_call = calls_.begin();
  graph_.activities.reserve(entries_.size());
  for (const Node node : order) {
    Entry& entry = entries_[node];
    if (entry.leader != node) continue;
    after.clear();
    int64_t ready_ns = origin_ns;
    std::tuple<int64_t, size_t, int64_t> binding = {kCertain, 0, 0};  // Slack, place and gap.
    for (const Edge& edge : std::span(std::ranges::lower_bound(edges_, node, {}, &Edge::after),
                                      std::ranges::upper_bound(edges_, node, {}, &Edge::after))) {
      if (!ids[edge.before] || IsContradicted(edge)) continue;
      ready_ns = std::max(ready_ns, EndNs(edge.before));
      const int64_t gap_ns = entry.start_ns ? Bounded(GapNs(edge)) : 0;
      const int64_t latency_ns = latencies_ns[ClassOf(edge)];
      binding = std::min(binding, {gap_ns - latency_ns, after.size(), gap_ns});
      after.push_back({*ids[edge.before], std::min(gap_ns, latency_ns)});
    }
    if (!after.empty()) {
      after[std::get<1>(binding)].lag_ns = std::get<2>(binding);
    } else if (entry.start_ns.value_or(origin_ns) > origin_ns) {
      after.push_back({kStartOfWork, Bounded(*entry.start_ns - origin_ns)});
    }
    if (entry.activity.kind != WorkKind::kCall)
      ids[node] = AddActivity(graph_, entry.activity, after);
    for (; next_call != calls_.end() && entries_[*next_call].leader == node; ++next_call) {
      Entry& call = entries_[*next_call];
      call.start_ns = call.start_ns.value_or(ready_ns);
      ids[*next_call] = AddActivity(graph_, call.activity, after);
    }
  }
  for (Gradient& gradient : graph_.gradients) gradient.after = *ids[gradient.after];
}

}  // namespace commreplay
