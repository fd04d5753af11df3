#include "sim/engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "sim/cautions.h"
#include "sim/link_sharing.h"
#include "sim/parameters.h"
#include "sim/plan.h"
#include "sim/pricer.h"
#include "trace/pacing.h"

namespace commreplay {
namespace {

// An operation that sharing stretches by more than this is said to be limited by it.
constexpr double kNotableStretch = 1.1;

struct Stream {
  int32_t head = 0;  // Its first launch that has not ended.
  int32_t running_calls = 0;
  int64_t free_ns = 0;  // The latest end of its calls so far.
};

struct RankState {
  const Plan* plan = nullptr;
  CallTime* times = nullptr;
  const OperationId* operations = nullptr;
  std::vector<Stream> streams;
  int32_t issued = 0;  // Launches.
  int32_t waited = 0;  // Entries of Plan::waits.
  int64_t clock_ns = 0;
  int64_t compute_ns = 0;
  double slowdown = 1;
  std::vector<Hold> holds;  // Paced only.
};

// Every rank has a clock of its own, and goes as far through its program as it can. Only operations
// that may share a link are put in order of time. The others end as soon as their start is known,
// which keeps the work on a few ranks at a time, and so in the processor's cache.
class Engine {
 public:
  Engine(const Schedule& schedule, const System& system, const SimulationOptions& options)
      : schedule_(schedule),
        mode_(options.mode),
        progress_(options.progress),
        pricer_(system, schedule),
        arrivals_(schedule.operations.size()) {
    const Trace& trace = schedule.trace;
    timings_ = {.source = Source::kSimulated, .mode = mode_, .clock = Clock::kDevice};
    timings_.explanation_of_operation.resize(schedule.operations.size());
    timings_.passes.emplace_back().ranks.resize(trace.ranks.size());
    for (const Program& program : trace.programs) plans_.push_back(PlanOf(program, mode_));
    const Maybe<int64_t> origin_ns = PacingOriginNs(trace);
    for (const RankTrace& rank : trace.ranks) {
      const Plan& plan = plans_[rank.program];
      std::vector<CallTime>& times = TimesOf(rank.rank).calls;
      times.resize(plan.calls.size());
      RankState& state = ranks_.emplace_back(
          RankState{&plan, times.data(), schedule.operation_of[rank.rank].data()});
      for (const int32_t first : plan.first_on_stream) state.streams.push_back({.head = first});
      if (mode_ == Mode::kPaced)
        state.holds = Holds(CallsOf(trace, rank), rank.times, plan.launches, origin_ns);
    }
    for (const auto& [rank, factor] : options.slow_ranks) ranks_.at(rank).slowdown = factor;
  }

  Timings Run() && {
    for (int32_t rank = 0; rank < std::ssize(ranks_); ++rank) Issue(rank);
    RunReadyOperations();
    for (Maybe<int64_t> now_ns = NextEventNs(); now_ns; now_ns = NextEventNs()) {
      for (const LinkSharing::Ended& ended : transfers_.AdvanceTo(*now_ns)) {
        EndSharing(ended, *now_ns);
        RunReadyOperations();
      }
      for (; !starts_.empty() && starts_.top().first == *now_ns; starts_.pop()) {
        StartSharing(starts_.top().second);
      }
    }
    for (const RankTimes& rank : timings_.passes[0].ranks) {
      if (!rank.total_ns) throw std::logic_error("the simulation stalled on a proven schedule");
    }
    return std::move(timings_);
  }

 private:
  RankTimes& TimesOf(int32_t rank) { return timings_.passes[0].ranks[rank]; }

  Maybe<int64_t> NextEventNs() {
    const Maybe<int64_t> end_ns = transfers_.NextEndNs();
    if (starts_.empty()) return end_ns;
    return std::min(starts_.top().first, end_ns.value_or(starts_.top().first));
  }

  void Issue(int32_t rank) {
    RankState& state = ranks_[rank];
    while (Wait(state)) {
      if (state.issued == std::ssize(state.plan->launches)) {
        TimesOf(rank).total_ns = state.clock_ns;
        if (mode_ == Mode::kPaced) TimesOf(rank).exposed_ns = state.clock_ns - state.compute_ns;
        return;
      }
      if (mode_ == Mode::kPaced) HoldBack(state);
      const int32_t index = state.issued++;
      const Launch& launch = state.plan->launches[index];
      state.times[launch.first_call].start_ns = state.clock_ns;  // Its stream may put this off.
      if (Stream& stream = state.streams[launch.stream]; stream.head == index) {
        StartHead(state, stream);
      }
      if (mode_ == Mode::kPaced) Compute(state, state.clock_ns, state.holds[index].overlap_ns);
    }
  }

  // Moves the clock past the launches that the next one waits for. False if one has not ended.
  static bool Wait(RankState& state) {
    for (; state.waited < std::ssize(state.plan->waits); ++state.waited) {
      const int32_t index = state.plan->waits[state.waited];
      const Launch& launch = state.plan->launches[index];
      if (launch.awaited_before > state.issued) break;
      if (state.streams[launch.stream].head <= index) return false;
      for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
        const CallTime& time = state.times[call];
        state.clock_ns = std::max(state.clock_ns, *time.start_ns + *time.duration_ns);
      }
    }
    return true;
  }

  static void HoldBack(RankState& state) {
    const Hold& hold = state.holds[state.issued];
    // Without a known gap the rank keeps to the recorded start, on its own slower clock.
    Compute(state, hold.gap_ns ? state.clock_ns : 0, hold.gap_ns.value_or(hold.due_ns.value_or(0)));
  }

  static void Compute(RankState& state, int64_t from_ns, int64_t time_ns) {
    const int64_t end_ns =
        std::max(state.clock_ns, TimeAfter(from_ns, static_cast<double>(time_ns) * state.slowdown));
    state.compute_ns += end_ns - state.clock_ns;
    state.clock_ns = end_ns;
  }

  void StartHead(RankState& state, Stream& stream) {
    const Launch& launch = state.plan->launches[stream.head];
    const int64_t start_ns = std::max(stream.free_ns, *state.times[launch.first_call].start_ns);
    stream.running_calls = launch.end_call - launch.first_call;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      state.times[call].start_ns = start_ns;
      const OperationId id = state.operations[call];
      if (++arrivals_[id] == schedule_.operations[id].member_count) ready_.push_back(id);
    }
  }

  void CountOperation() {
    constexpr int64_t kBetweenReports = 64;
    const int64_t total = std::ssize(schedule_.operations);
    ++started_operations_;
    if (progress_ && (started_operations_ % kBetweenReports == 0 || started_operations_ == total)) {
      progress_(started_operations_, total);
    }
  }

  void RunReadyOperations() {
    while (!ready_.empty()) {
      const OperationId id = ready_.back();
      ready_.pop_back();
      CountOperation();
      const Operation& operation = schedule_.operations[id];
      int64_t start_ns = 0;
      bool members_do_nothing_else = true;
      for (const CallRef member : MembersOf(schedule_, operation)) {
        const RankState& state = ranks_[member.rank_index];
        start_ns = std::max(start_ns, *state.times[member.call].start_ns);
        members_do_nothing_else &= state.plan->calls[member.call].alone;
      }
      // A GPU's link is its own, but NICs and uplinks also serve other ranks. Drained, those rest.
      if (members_do_nothing_else &&
          (mode_ == Mode::kDrained || !UsesNetwork(pricer_.topology(), schedule_, operation))) {
        End(id, start_ns, TimeAfter(start_ns, PriceAndExplain(id).cost.time_us * 1e3));
      } else {
        starts_.emplace(start_ns, id);
      }
    }
  }

  Price PriceAndExplain(OperationId id) {
    const Operation& operation = schedule_.operations[id];
    Price price = pricer_.PriceOf(id);
    Cost& cost = price.cost;
    timings_.explanation_of_operation[id] = Explain({cost.algorithm, cost.protocol, cost.limit});
    double slowdown = 1;
    for (const CallRef member : MembersOf(schedule_, operation)) {
      slowdown = std::max(slowdown, ranks_[member.rank_index].slowdown);
    }
    cost.time_us = std::max(cost.time_us * slowdown, kLeastTimeUs);
    return price;
  }

  void StartSharing(OperationId id) {
    const auto [cost, footprint] = PriceAndExplain(id);
    PerLinkKind demand = cost.busy_us;
    for (double& share : demand) share /= cost.time_us;
    transfers_.Start(id, TimeAfter(0, cost.time_us * 1e3), footprint, demand);
  }

  void EndSharing(const LinkSharing::Ended& ended, int64_t end_ns) {
    if (static_cast<double>(end_ns - ended.start_ns) >
        kNotableStretch * static_cast<double>(ended.alone_ns)) {
      int32_t& explanation = timings_.explanation_of_operation[ended.id];
      const auto [algorithm, protocol, limit] = reasons_[explanation];
      explanation = Explain({algorithm, protocol, Limit::kSharing});
    }
    End(ended.id, ended.start_ns, end_ns);
  }

  void End(OperationId id, int64_t start_ns, int64_t end_ns) {
    for (const CallRef member : MembersOf(schedule_, schedule_.operations[id])) {
      RankState& state = ranks_[member.rank_index];
      CallTime& time = state.times[member.call];
      if (mode_ == Mode::kDrained) time.start_ns = start_ns;  // Members are aligned first.
      time.duration_ns = end_ns - *time.start_ns;
      Stream& stream = state.streams[state.plan->calls[member.call].stream];
      stream.free_ns = std::max(stream.free_ns, end_ns);
      if (--stream.running_calls > 0) continue;
      stream.head = state.plan->next_on_stream[stream.head];
      if (stream.head < state.issued) StartHead(state, stream);
      Issue(member.rank_index);
    }
  }

  using Reason = std::tuple<Algorithm, Protocol, Limit>;

  // The place of a reason in Timings::explanations, which holds a handful.
  int32_t Explain(Reason reason) {
    const auto index = static_cast<int32_t>(std::ranges::find(reasons_, reason) - reasons_.begin());
    if (index == std::ssize(reasons_)) {
      reasons_.push_back(reason);
      const auto [algorithm, protocol, limit] = reason;
      timings_.explanations.push_back(
          {std::string(Name(algorithm)), std::string(Name(protocol)), std::string(Name(limit))});
    }
    return index;
  }

  const Schedule& schedule_;
  Mode mode_;
  ProgressCallback progress_;
  int64_t started_operations_ = 0;
  Pricer pricer_;
  std::vector<Plan> plans_;
  std::vector<RankState> ranks_;
  std::vector<int32_t> arrivals_;   // By operation.
  std::vector<OperationId> ready_;  // Those whose members have all arrived.
  using Start = std::pair<int64_t, OperationId>;
  std::priority_queue<Start, std::vector<Start>, std::greater<>> starts_;
  LinkSharing transfers_;
  std::vector<Reason> reasons_;
  Timings timings_;
};

Environment EnvironmentOf(const System& system, int32_t world_size) {
  const System::Node& node = system.node;
  const System::Network& network = system.network;
  Environment environment{.system = system.name,
                          .nodes = (world_size + node.gpus_used - 1) / node.gpus_used,
                          .gpus_per_node = std::min(world_size, node.gpus_used),
                          .nvlink_domain_size = node.gpus_used * node.nodes_per_domain};
  if (world_size > *environment.nvlink_domain_size) {
    environment.settings = {{"fabric", std::string(Name(network.fabric))},
                            {"nics-per-node", fmt::format("{}", network.nics_per_node)},
                            {"nic-gbps", fmt::format("{}", network.nic_gbps)},
                            {"oversubscription", fmt::format("{}", network.oversubscription)}};
  }
  // An edited file may keep the name of the system that it came from.
  environment.settings["parameters"] = FingerprintOf(system);
  return environment;
}

}  // namespace

Timings Simulate(const Schedule& schedule, const System& system, const SimulationOptions& options) {
  Timings timings = Engine(schedule, system, options).Run();
  timings.environment = EnvironmentOf(system, schedule.trace.world_size);
  timings.notes = CautionsOn(schedule, system, options.mode);
  return timings;
}

}  // namespace commreplay
