#include "trace/fill/exchange.h"

#include <algorithm>
#include <numeric>

#include "trace/fill/matrix.h"

namespace commreplay {
namespace {

using Origin = ExchangeMember::Origin;

int64_t Elements(int64_t bytes, int element_bytes) {
  return (bytes + element_bytes - 1) / element_bytes;
}

// The elements that the members without splits still have to send, or to receive.
struct Remainders {
  std::vector<int64_t> fixed;     // Recorded totals.
  std::vector<int64_t> flexible;  // Those of copies, which only say who takes how much.
  int flexible_members = 0;
  std::vector<bool> is_flexible;

  // False if a recorded total is less than what the others' splits already give it.
  bool Add(int64_t elements, bool may_change) {
    fixed.push_back(may_change ? 0 : elements);
    flexible.push_back(may_change ? std::max<int64_t>(elements, 0) : 0);
    is_flexible.push_back(may_change);
    flexible_members += may_change ? 1 : 0;
    return fixed.back() >= 0;
  }

  [[nodiscard]] int64_t least() const { return Sum(fixed); }
  [[nodiscard]] int64_t wanted() const { return Sum(fixed) + Sum(flexible); }

  // The totals, with the flexible ones scaled so that all add up to `sum`.
  [[nodiscard]] std::vector<int64_t> ScaledTo(int64_t sum) const {
    std::vector<int64_t> weights = flexible;
    if (Sum(weights) == 0) weights.assign(is_flexible.begin(), is_flexible.end());
    std::vector<int64_t> totals = Apportion(sum - least(), weights);
    for (size_t index = 0; index < totals.size(); ++index) totals[index] += fixed[index];
    return totals;
  }

  static int64_t Sum(std::span<const int64_t> values) {
    return std::accumulate(values.begin(), values.end(), int64_t{0});
  }
};

// Writes the rows and columns of the members whose shares are known, and returns the others.
std::vector<size_t> EnterKnownShares(std::span<const ExchangeMember> members, int element_bytes,
                                     TrafficMatrix& elements) {
  const int64_t size = std::ssize(members);
  std::vector<bool> known(size, false);
  for (const Origin origin : {Origin::kRecorded, Origin::kSamePlace}) {
    for (int64_t own = 0; own < size; ++own) {
      const ExchangeMember& member = members[own];
      const int64_t bytes = Bytes(*member.call).value_or(0);
      const bool even = member.call->even && bytes > 0 && bytes % (size * element_bytes) == 0;
      if (member.origin != origin || (member.splits == nullptr && !even)) continue;
      for (int64_t other = 0; other < size; ++other) {
        if (known[other]) continue;
        const Splits* splits = member.splits;
        elements[other][own] =
            Elements(splits ? splits->recv_bytes[other] : bytes / size, element_bytes);
        elements[own][other] =
            Elements(splits ? splits->send_bytes[other] : bytes / size, element_bytes);
      }
      known[own] = true;
    }
  }
  std::vector<size_t> open;
  for (int64_t position = 0; position < size; ++position) {
    if (!known[position]) open.push_back(position);
  }
  return open;
}

// Fills in what the members at `open` send each other.
bool EnterRemainders(std::span<const ExchangeMember> members, std::span<const size_t> open,
                     int element_bytes, TrafficMatrix& elements) {
  Remainders sends;
  Remainders recvs;
  for (const size_t own : open) {
    const Call& call = *members[own].call;
    const bool is_copy = members[own].origin != Origin::kRecorded;
    int64_t to_send = Elements(call.in_bytes.value_or(call.out_bytes.value_or(0)), element_bytes);
    int64_t to_recv = Elements(call.out_bytes.value_or(call.in_bytes.value_or(0)), element_bytes);
    for (size_t other = 0; other < members.size(); ++other) {
      to_send -= elements[own][other];
      to_recv -= elements[other][own];
    }
    if (!sends.Add(to_send, is_copy || !call.in_bytes)) return false;
    if (!recvs.Add(to_recv, is_copy || !call.out_bytes)) return false;
  }
  int64_t sum =
      std::max({std::midpoint(sends.wanted(), recvs.wanted()), sends.least(), recvs.least()});
  if (sends.flexible_members == 0) sum = sends.least();
  if (recvs.flexible_members == 0) sum = recvs.least();
  if (sum < sends.least() || sum < recvs.least()) return false;
  if (sends.flexible_members == 0 && sum != sends.least()) return false;

  const TrafficMatrix inner = MatrixWithTotals(sends.ScaledTo(sum), recvs.ScaledTo(sum));
  for (size_t from = 0; from < open.size(); ++from) {
    for (size_t to = 0; to < open.size(); ++to) elements[open[from]][open[to]] = inner[from][to];
  }
  return true;
}

}  // namespace

TrafficMatrix BuildTraffic(std::span<const ExchangeMember> members, int element_bytes) {
  TrafficMatrix matrix(members.size(), std::vector<int64_t>(members.size(), 0));
  const std::vector<size_t> open = EnterKnownShares(members, element_bytes, matrix);
  if (!open.empty() && !EnterRemainders(members, open, element_bytes, matrix)) return {};
  for (std::vector<int64_t>& row : matrix) {
    for (int64_t& amount : row) amount *= element_bytes;
  }
  return matrix;
}

std::vector<Maybe<int32_t>> BuildDestinations(std::span<const ExchangeMember> members) {
  const auto size = static_cast<int32_t>(members.size());
  std::vector<Maybe<int32_t>> destinations(size);
  std::vector<bool> taken(size, false);
  const auto connect = [&](int32_t from, int32_t to) {
    if (destinations[from] || taken[to]) return;
    destinations[from] = to;
    taken[to] = true;
  };
  for (int32_t own = 0; own < size; ++own) {
    if (members[own].origin != Origin::kRecorded) continue;
    if (members[own].call->peer) connect(own, *members[own].call->peer);
    if (members[own].call->source) connect(*members[own].call->source, own);
  }
  for (int32_t own = 0; own < size; ++own) {
    if (members[own].call->peer) connect(own, *members[own].call->peer);
  }
  int32_t free = 0;
  for (int32_t own = 0; own < size; ++own) {
    if (!members[own].call->peer || destinations[own]) continue;
    while (taken[free]) ++free;
    connect(own, free);
  }
  return destinations;
}

}  // namespace commreplay
