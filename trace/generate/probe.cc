#include "trace/generate/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

constexpr Dtype kDtype = Dtype::kFloat32;
// With three, a part is slow in all its pairs and each partner in only a third of its own.
constexpr int32_t kGpuPartners = 3;
// On CPUs a host may have a hundred ranks, but not as many NICs.
constexpr int32_t kMostRails = 16;
// Fewer cannot tell which end of a slow pair is to blame.
constexpr size_t kLeastHostsOnARail = 3;

using Round = std::vector<ProbeTest>;

int32_t CountSlots(const ProbedHost& host) { return static_cast<int32_t>(host.ranks.size()); }

std::vector<ProbedHost> HostsOf(std::span<const RankPlace> places) {
  std::vector<ProbedHost> hosts;
  std::map<std::string_view, size_t> numbers;
  for (int32_t rank = 0; rank < std::ssize(places); ++rank) {
    const auto [entry, is_new] = numbers.try_emplace(places[rank].host, hosts.size());
    if (is_new) hosts.push_back({places[rank].host});
    hosts[entry->second].ranks.push_back(rank);
  }
  return hosts;
}

std::vector<Round> RoundsWithinHosts(std::span<const ProbedHost> hosts, bool has_gpus) {
  Round copies;
  Round wholes;
  std::vector<Round> rounds;
  for (int32_t host = 0; host < std::ssize(hosts); ++host) {
    const int32_t slots = CountSlots(hosts[host]);
    // Ranks on CPUs share one memory, which one of them measures.
    for (int32_t slot = 0; slot < (has_gpus ? slots : 1); ++slot) {
      copies.push_back({.kind = ProbeTest::kCopy, .members = {{host, slot}}});
    }
    if (slots == 1) continue;
    ProbeTest& whole = wholes.emplace_back(ProbeTest{.kind = ProbeTest::kHost});
    for (int32_t slot = 0; slot < slots; ++slot) whole.members.push_back({host, slot});
    if (!has_gpus || slots == 2) continue;
    const std::vector<Pairing> pairings = PairOff(slots, kGpuPartners);
    rounds.resize(std::max(rounds.size(), pairings.size()));
    for (size_t round = 0; round < pairings.size(); ++round) {
      for (const auto& [a, b] : pairings[round]) {
        rounds[round].push_back({.kind = ProbeTest::kGpuPair, .members = {{host, a}, {host, b}}});
      }
    }
  }
  rounds.insert(rounds.begin(), {std::move(copies), std::move(wholes)});
  return rounds;
}

std::vector<Round> RoundsOnRail(std::span<const ProbedHost> hosts, int32_t rail, int32_t partners) {
  std::vector<ProbeTest::Member> ends;
  for (int32_t host = 0; host < std::ssize(hosts); ++host) {
    if (rail < CountSlots(hosts[host])) ends.push_back({host, rail});
  }
  for (int32_t host = 0; host < std::ssize(hosts) && ends.size() < kLeastHostsOnARail; ++host) {
    if (rail >= CountSlots(hosts[host])) ends.push_back({host, rail % CountSlots(hosts[host])});
  }
  std::ranges::sort(ends, {}, &ProbeTest::Member::host);
  std::vector<Round> rounds;
  for (const Pairing& pairing : PairOff(static_cast<int32_t>(ends.size()), partners)) {
    Round& round = rounds.emplace_back();
    for (const auto& [a, b] : pairing) {
      ProbeTest test{.kind = ProbeTest::kRail, .members = {ends[a], ends[b]}};
      if (RailOf(test) == rail) round.push_back(std::move(test));
    }
  }
  return rounds;
}

}  // namespace

// The circle method: with an odd number of seats, seats i and j meet in round i + j. The one seat
// that is left over rests, or meets the last of an even number of players.
std::vector<Pairing> PairOff(int32_t players, int32_t partners) {
  constexpr double kGoldenShare = 0.382;  // Its multiples spread most evenly round a circle.
  if (players < 2) return {};
  const int32_t seats = players - 1 + players % 2;
  int64_t stride = std::max<int64_t>(1, static_cast<int64_t>(kGoldenShare * seats));
  while (std::gcd(stride, seats) != 1) ++stride;
  std::vector<Pairing> pairings(std::min(seats, partners + players % 2));
  for (int32_t round = 0; round < std::ssize(pairings); ++round) {
    for (int32_t seat = 0; seat < seats; ++seat) {
      const auto other = static_cast<int32_t>((round * stride + seats - seat) % seats);
      if (seat < other) pairings[round].emplace_back(seat, other);
      if (seat == other && seats < players) pairings[round].emplace_back(seat, seats);
    }
  }
  return pairings;
}

ProbePlan PlanProbe(std::span<const RankPlace> places, ProbeOptions options) {
  const int64_t element_bytes = ElementBytes(kDtype);
  options.bytes = (options.bytes + element_bytes - 1) / element_bytes * element_bytes;
  ProbePlan plan{
      .options = options, .ranks = static_cast<int32_t>(places.size()), .hosts = HostsOf(places)};
  std::vector<int32_t> tests_of_rank(places.size());
  const auto add = [&](std::vector<Round> rounds) {
    std::erase_if(rounds, [](const Round& round) { return round.empty(); });
    for (Round& round : rounds) {
      for (ProbeTest& test : round) {
        test.round = plan.rounds;
        for (ProbeTest::Member& member : test.members) {
          member.rank = plan.hosts[member.host].ranks[member.slot];
          member.call = plan.rounds + tests_of_rank[member.rank]++;
        }
        plan.tests.push_back(std::move(test));
      }
      ++plan.rounds;
    }
  };
  add(RoundsWithinHosts(plan.hosts, options.has_gpus));
  const int32_t slots = CountSlots(*std::ranges::max_element(plan.hosts, {}, CountSlots));
  for (int32_t rail = 0; rail < std::min(slots, kMostRails); ++rail) {
    add(RoundsOnRail(plan.hosts, rail, options.partners));
  }
  return plan;
}

Trace GenerateProbe(const ProbePlan& plan) {
  if (int64_t{2} * plan.rounds > std::min<int64_t>(kMaxCallsPerRank, kMaxJobCalls / plan.ranks)) {
    throw Error("{} on {} are past the limit; give fewer --partners", Plural(plan.rounds, "round"),
                Plural(plan.ranks, "rank"));
  }
  const Call barrier{.op = Op::kBarrier, .stream = 0, .wait_after = 0};
  Trace trace{.world_size = plan.ranks, .format = "generated", .coverage = {.generated = true}};
  trace.groups.push_back(StridedGroup("between rounds", 0, 1, plan.ranks));
  trace.programs.resize(plan.ranks);
  for (int32_t rank = 0; rank < plan.ranks; ++rank) {
    trace.ranks.push_back({.rank = rank, .program = rank, .groups = {0}});
  }
  for (const ProbeTest& test : plan.tests) {
    const auto size = static_cast<int32_t>(test.members.size());
    Group group{.name = Describe(plan, test), .size = size};
    Call call{.op = OpOf(test.kind),
              .dtype = kDtype,
              .buffers = Buffers::kOutOfPlace,
              .stream = 0,
              .wait_after = 0};
    if (Reduces(call.op)) call.reduction = Reduction::kSum;
    SetBuffers(call, plan.options.bytes, size);
    for (const ProbeTest::Member& member : test.members) {
      std::vector<GroupId>& groups = trace.ranks[member.rank].groups;
      call.group_slot = static_cast<int32_t>(groups.size());
      groups.push_back(static_cast<GroupId>(trace.groups.size()));
      group.members.push_back(member.rank);
      trace.programs[member.rank].calls.resize(member.call, barrier);
      trace.programs[member.rank].calls.push_back(call);
    }
    trace.groups.push_back(std::move(group));
  }
  for (const RankTrace& rank : trace.ranks) {
    const size_t tests = rank.groups.size() - 1;
    trace.programs[rank.program].calls.resize(tests + plan.rounds - 1, barrier);
  }
  Compact(trace);
  Validate(trace);
  return trace;
}

Op OpOf(ProbeTest::Kind kind) { return kind == ProbeTest::kCopy ? Op::kAllGather : Op::kAllReduce; }

int32_t RailOf(const ProbeTest& test) {
  return std::max(test.members.front().slot, test.members.back().slot);
}

std::string_view Name(ProbeTest::Kind kind) {
  return std::array{"copy", "gpu pair", "host", "rail"}.at(kind);
}

std::string Describe(const ProbePlan& plan, const ProbeTest& test) {
  const ProbeTest::Member& first = test.members.front();
  const ProbeTest::Member& last = test.members.back();
  const std::string& host = plan.hosts[first.host].name;
  switch (test.kind) {
    case ProbeTest::kCopy:
      return plan.options.has_gpus ? fmt::format("copy on GPU {} of {}", first.slot, host)
                                   : "copy on " + host;
    case ProbeTest::kGpuPair:
      return fmt::format("GPUs {} and {} of {}", first.slot, last.slot, host);
    case ProbeTest::kHost:
      return "all of " + host;
    case ProbeTest::kRail:
      break;
  }
  return fmt::format("rail {} between {} and {}", RailOf(test), host, plan.hosts[last.host].name);
}

}  // namespace commreplay
