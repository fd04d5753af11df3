#include "report/summarise/traffic.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace commreplay {
namespace {

constexpr int32_t kMaxBins = 64;

// The bytes that a program sends on one of its groups. Members go by their position.
struct Sends {
  double to_each = 0;
  std::map<int32_t, double> to_member;
  std::map<int32_t, double> to_each_if_root;
  std::vector<double> by_splits;
  int64_t calls = 0;
  int64_t calls_left_out = 0;
};

// Returns false if the call does not tell where how much goes.
bool AddCall(const Program& program, const Call& call, int32_t group_size, Sends& sends) {
  if (call.splits) {
    const std::vector<int64_t>& split_bytes = program.splits[*call.splits].send_bytes;
    sends.by_splits.resize(std::max(sends.by_splits.size(), split_bytes.size()));
    for (size_t to = 0; to < split_bytes.size(); ++to) {
      sends.by_splits[to] += static_cast<double>(split_bytes[to]);
    }
    return true;
  }
  const Maybe<int64_t> share = ShareBytes(call, group_size);
  if (!share || (call.op == Op::kAllToAll && !call.even)) return false;
  const auto share_bytes = static_cast<double>(*share);
  switch (call.op) {
    case Op::kAllReduce:  // A reduce_scatter and an all_gather.
      sends.to_each += 2 * share_bytes / group_size;
      return true;
    case Op::kAllGather:
    case Op::kReduceScatter:
    case Op::kAllToAll:
      sends.to_each += share_bytes;
      return true;
    case Op::kBroadcast:
    case Op::kScatter:
      if (call.peer) sends.to_each_if_root[*call.peer] += share_bytes;
      return call.peer.has_value();
    default:
      if (call.peer) sends.to_member[*call.peer] += share_bytes;
      return call.peer || (call.op == Op::kPermute && call.source);
  }
}

class TrafficMap {
 public:
  explicit TrafficMap(const Trace& trace)
      : trace_(trace),
        ranks_per_bin_(std::max(1, (trace.world_size + kMaxBins - 1) / kMaxBins)),
        bins_((trace.world_size + ranks_per_bin_ - 1) / ranks_per_bin_),
        bytes_(static_cast<size_t>(bins_) * bins_),
        to_each_(trace.groups.size()) {}

  void AddRank(const RankTrace& rank) {
    const std::vector<Sends>& sends = SendsOf(rank);
    for (size_t slot = 0; slot < sends.size(); ++slot) {
      const bool members_known = !trace_.groups[rank.groups[slot]].members.empty();
      calls_left_out_ += members_known ? sends[slot].calls_left_out : sends[slot].calls;
      if (members_known) Spread(rank.rank, rank.groups[slot], sends[slot]);
    }
  }

  results::Traffic Finish() {
    for (GroupId group = 0; group < std::ssize(to_each_); ++group) SpreadToEach(group);
    results::Traffic traffic;
    if (std::all_of(bytes_.begin(), bytes_.end(), [](double bytes) { return bytes == 0; })) {
      return traffic;
    }
    traffic.set_ranks_per_bin(ranks_per_bin_);
    traffic.set_bins(bins_);
    traffic.mutable_bytes()->Add(bytes_.begin(), bytes_.end());
    traffic.set_calls_left_out(static_cast<double>(calls_left_out_));
    return traffic;
  }

 private:
  // What a group's members in one bin send to each of the others, until the next bin begins.
  struct ToEach {
    int32_t bin = 0;
    double bytes = 0;
    std::vector<std::pair<int32_t, int32_t>> members_by_bin;  // Each run of members in one bin.
  };

  // By group slot. Ranks that share a program are worked out once, if their groups are as large.
  const std::vector<Sends>& SendsOf(const RankTrace& rank) {
    auto& [program_index, sizes] = key_;
    program_index = rank.program;
    sizes.clear();
    for (const GroupId group : rank.groups) sizes.push_back(trace_.groups[group].size.value_or(1));
    const auto [entry, is_new] = sends_.try_emplace(key_, sizes.size());
    if (!is_new) return entry->second;
    const Program& program = trace_.programs[rank.program];
    for (const Call& call : program.calls) {
      if (call.op == Op::kRecv || call.op == Op::kBarrier) continue;
      Sends& sends = entry->second[call.group_slot];
      ++sends.calls;
      if (!AddCall(program, call, sizes[call.group_slot], sends)) ++sends.calls_left_out;
    }
    return entry->second;
  }

  void SpreadToEach(GroupId group) {
    auto& [own_bin, bytes, runs] = to_each_[group];
    if (bytes == 0) return;
    if (runs.empty()) {
      for (const int32_t rank : trace_.groups[group].members) {
        const int32_t bin = rank / ranks_per_bin_;
        if (runs.empty() || runs.back().first != bin) runs.emplace_back(bin, 0);
        ++runs.back().second;
      }
    }
    int32_t own_part = 1;
    for (const auto& [bin, members] : runs) {
      const int32_t others = members - (bin == own_bin ? std::exchange(own_part, 0) : 0);
      bytes_[static_cast<size_t>(own_bin) * bins_ + bin] += bytes * others;
    }
    bytes = 0;
  }

  void Spread(int32_t rank, GroupId group_id, const Sends& sends) {
    const Group& group = trace_.groups[group_id];
    const int32_t own_bin = rank / ranks_per_bin_;
    const std::span row = std::span(bytes_).subspan(static_cast<size_t>(own_bin) * bins_, bins_);
    double to_each = sends.to_each;
    for (const auto& [root, bytes] : sends.to_each_if_root) {
      if (group.members[root] == rank) to_each += bytes;
    }
    if (to_each_[group_id].bin != own_bin) SpreadToEach(group_id);
    to_each_[group_id].bin = own_bin;
    to_each_[group_id].bytes += to_each;
    const auto send = [&](size_t position, double bytes) {
      if (group.members[position] != rank) row[group.members[position] / ranks_per_bin_] += bytes;
    };
    for (const auto& [position, bytes] : sends.to_member) send(position, bytes);
    for (size_t position = 0; position < sends.by_splits.size(); ++position) {
      send(position, sends.by_splits[position]);
    }
  }

  const Trace& trace_;
  int32_t ranks_per_bin_;
  int32_t bins_;
  std::vector<double> bytes_;
  int64_t calls_left_out_ = 0;
  std::pair<int32_t, std::vector<int32_t>> key_;  // A program, and the sizes of its groups.
  std::map<decltype(key_), std::vector<Sends>> sends_;
  std::vector<ToEach> to_each_;  // By group.
};

}  // namespace

results::Traffic SummariseTraffic(const Trace& trace, RankRange ranks) {
  TrafficMap map(trace);
  for (int32_t index = ranks.begin; index < ranks.end; ++index) map.AddRank(trace.ranks[index]);
  return map.Finish();
}

}  // namespace commreplay
