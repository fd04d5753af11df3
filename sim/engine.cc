#include "sim/engine.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "sim/conditions.h"
#include "sim/explanations.h"
#include "sim/link_sharing.h"
#include "sim/places.h"
#include "sim/pricer.h"
#include "sim/rank_state.h"
#include "sim/slow_ranks.h"
#include "sim/sockets.h"
#include "sim/system.h"
#include "trace/compute/cpu_order.h"
#include "trace/compute/pacing.h"
#include "trace/compute/play.h"

namespace commreplay {
namespace {

// An operation that sharing stretches by more than this is said to be limited by it.
constexpr double kNotableStretch = 1.1;

// NCCL's buffer between two ranks: the default of NCCL_BUFFSIZE.
constexpr int64_t kBufferedBytes = 4 << 20;

// Every rank has a clock of its own, and goes as far through its program as it can. Only operations
// that may share a link are put in order of time. The others end as soon as their start is known,
// which keeps the work on a few ranks at a time, and so in the processor's cache.
//
// Folded, it runs one rank, operation and link of each class.
class Engine {
 public:
  Engine(const Schedule& schedule, const System& system, const SimulationOptions& options,
         const PlacedFolding* folding)
      : schedule_(schedule),
        folding_(folding),
        classes_(RankClasses(folding, schedule.trace.ranks.size())),
        system_(system),
        mode_(options.mode),
        on_cpus_(mode_ == Mode::kPaced && RanOnCpus(schedule.trace)),
        priced_system_(on_cpus_ ? WithSockets(system) : system),
        instant_(options.instant),
        progress_(options.progress),
        graphs_(GraphsOf(schedule.trace, mode_, on_cpus_)),
        pricer_(priced_system_, schedule, graphs_, options.prices, folding),
        arrivals_(schedule.operations.size()) {
    const Trace& trace = schedule.trace;
    timings_ = {.source = Source::kSimulated,
                .mode = mode_,
                .clock = on_cpus_ ? Clock::kHost : Clock::kDevice};
    timings_.explanation_of_operation.resize(schedule.operations.size());
    timings_.passes.push_back(
        {std::vector<RankTimes>(classes_.size()), schedule.operation_of.folding});
    for (const Program& program : trace.programs) {
      runs_alone_.push_back(FindCallsThatRunAlone(program, mode_));
    }
    for (const RankClass& one : classes_) {
      const RankTrace& rank = trace.ranks[one.rank_index];
      const LaunchGraph& graph = graphs_[rank.program];
      std::vector<CallTime>& times = TimesOf(rank.rank).calls;
      times.resize(graph.launch_of_call.size());
      SimulatedRank& state =
          ranks_.emplace_back(SimulatedRank{&graph, &runs_alone_[rank.program], times.data(),
                                            schedule.operation_of[rank.rank].data()});
      state.pending.reserve(graph.launches.size());
      for (int32_t index = 0; index < graph.size(); ++index) {
        const auto predecessors = static_cast<int32_t>(graph.predecessors[index].size());
        state.pending.push_back(graph.launches[index].call_count() + predecessors + 1);
      }
    }
    for (const auto& [rank, factor] : options.slow_ranks) StateOf(rank).slowdown = factor;
  }

  Timings Run() && {
    const std::vector<int64_t> starts_ns = WorkStartsNs(schedule_.trace);
    for (const auto [rank, alike] : classes_) {
      if (mode_ == Mode::kPaced) {
        StartWork(rank, starts_ns[rank]);
      } else {
        Issue(rank);
      }
    }
    RunReadyOperations();
    for (Maybe<int64_t> now_ns = NextEventNs(); now_ns; now_ns = NextEventNs()) {
      now_ns_ = *now_ns;
      for (const LinkSharing::Ended& ended : transfers_.AdvanceTo(*now_ns)) {
        EndSharing(ended, *now_ns);
        RunReadyOperations();
      }
      for (; !starts_.empty() && starts_.top().first == *now_ns; starts_.pop()) {
        StartSharing(starts_.top().second);
      }
      RunReadyOperations();
    }
    for (const RankTimes& rank : timings_.passes[0].ranks) {
      if (!rank.total_ns) throw std::logic_error("the simulation stalled on a proven schedule");
    }
    timings_.explanations = reasons_.Explanations();
    timings_.environment = EnvironmentOf(system_, schedule_.trace);
    timings_.notes = CautionsOn(schedule_, system_, mode_, limited_by_last_node_);
    return std::move(timings_);
  }

 private:
  RankTimes& TimesOf(int32_t rank) { return timings_.passes[0].ranks[ClassOfRank(folding_, rank)]; }
  SimulatedRank& StateOf(int32_t rank) { return ranks_[ClassOfRank(folding_, rank)]; }
  [[nodiscard]] const SimulatedRank& StateOf(int32_t rank) const {
    return ranks_[ClassOfRank(folding_, rank)];
  }

  Maybe<int64_t> NextEventNs() {
    const Maybe<int64_t> end_ns = transfers_.NextEndNs();
    if (starts_.empty()) return end_ns;
    return std::min(starts_.top().first, end_ns.value_or(starts_.top().first));
  }

  void Issue(int32_t rank) {
    SimulatedRank& state = StateOf(rank);
    while (Wait(state)) {
      if (state.issued == state.graph->size()) {
        TimesOf(rank).total_ns = state.clock_ns;
        return;
      }
      const int32_t index = state.issued++;
      state.waited = 0;
      Release(state, index, state.clock_ns);
    }
  }

  // Moves the clock past the launches that the next one waits for. False if one has not ended.
  static bool Wait(SimulatedRank& state) {
    const std::span<const int32_t> awaited = state.graph->awaited[state.issued];
    for (; state.waited < std::ssize(awaited); ++state.waited) {
      const int32_t index = awaited[state.waited];
      if (state.pending[index] > 0) return false;
      state.clock_ns = std::max(state.clock_ns, EndNs(state, state.graph->launches[index]));
    }
    return true;
  }

  void StartWork(int32_t rank, int64_t start_ns) {
    SimulatedRank& state = StateOf(rank);
    const RankTrace& traced = schedule_.trace.ranks[rank];
    const WorkGraph& work = schedule_.trace.work[*traced.work];
    const auto [entry, is_new] =
        pacings_.try_emplace({*traced.work, traced.program, state.slowdown});
    if (is_new) entry->second = SlowedPacing(work, *state.graph, state.slowdown);
    // A profile's own waits, not the program's, decide which calls on different streams overlap.
    if (HasTimeline(work.source) && CountStreams(state.graph->launches) > 1) {
      state.runs_alone = nullptr;
    }
    state.pacing = &entry->second;
    TimesOf(rank).slowdown = state.slowdown;
    state.walk.emplace(*state.pacing, start_ns, ready_launches_);
    IssueReady(rank);
  }

  void IssueReady(int32_t rank) {
    SimulatedRank& state = StateOf(rank);
    for (const int32_t launch : ready_launches_)
      Release(state, launch, *state.walk->ReadyNs(launch));
    ready_launches_.clear();
    TimesOf(rank).total_ns = state.walk->EndOfWorkNs();
  }

  // One of the things that hold a launch back is over at `time_ns`. The latest of them starts it.
  void Release(SimulatedRank& state, int32_t index, int64_t time_ns) {
    const Launch& launch = state.graph->launches[index];
    const int64_t start_ns = std::max(time_ns, state.times[launch.first_call].start_ns.value_or(0));
    state.times[launch.first_call].start_ns = start_ns;
    if (--state.pending[index] > launch.call_count()) return;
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
        const SimulatedRank& state = StateOf(member.rank_index);
        start_ns = std::max(start_ns, ArrivalNs(state, member.call));
        members_do_nothing_else &= state.runs_alone != nullptr && (*state.runs_alone)[member.call];
      }
      // A GPU's link is its own, but NICs and uplinks also serve other ranks. Drained, those rest.
      if (instant_) {
        End(id, start_ns, start_ns);
      } else if (const Maybe<int64_t> kept_ns = schedule_.KeptNs(id)) {
        timings_.explanation_of_operation[id] = reasons_.NumberOf({{}, Limit::kRecordedTime});
        End(id, start_ns, TimeAfter(start_ns, static_cast<double>(*kept_ns) * SlowdownOf(id)));
      } else if (members_do_nothing_else &&
                 (mode_ == Mode::kDrained ||
                  !UsesNetwork(pricer_.topology(), schedule_, operation))) {
        const double time_us = PriceAndExplain(id).cost.time_us;
        EndBufferedSend(id, start_ns, time_us);
        End(id, start_ns, TimeAfter(start_ns, time_us * 1e3));
      } else {
        starts_.emplace(std::max(start_ns, now_ns_), id);  // A lag may be negative.
      }
    }
  }

  [[nodiscard]] double SlowdownOf(OperationId id) const {
    double slowdown = 1;
    for (const CallRef member : MembersOf(schedule_, schedule_.operations[id])) {
      slowdown = std::max(slowdown, StateOf(member.rank_index).slowdown);
    }
    return slowdown;
  }

  Price PriceAndExplain(OperationId id) {
    Price price = pricer_.PriceOf(id);
    Cost& cost = price.cost;
    timings_.explanation_of_operation[id] =
        reasons_.NumberOf({cost.choice, cost.limit, price.band});
    if (cost.limit == Limit::kLastNode) {
      limited_by_last_node_ += WeightOf(schedule_, schedule_.operations[id]);
    }
    cost.time_us = std::max(cost.time_us * SlowdownOf(id), kLeastTimeUs);
    return price;
  }

  // The transfer behind which this one's receiver has to ask for it, if one is under way.
  [[nodiscard]] Maybe<OperationId> TransferInTheWay(OperationId id) const {
    const auto receive_of = [&](OperationId of) {
      return MembersOf(schedule_, schedule_.operations[of]).back();
    };
    const auto posted_ns = [&](CallRef call) {
      const SimulatedRank& state = StateOf(call.rank_index);
      return *state.walk->ReadyNs(state.graph->launch_of_call[call.call]);
    };
    const CallRef receive = receive_of(id);
    if (!on_cpus_ || CallAt(schedule_.trace, receive).op != Op::kRecv) return {};
    const Maybe<OperationId> before = SendBefore(schedule_, receive);
    if (!before || arrivals_[*before] < schedule_.operations[*before].member_count) return {};
    const CallRef other = receive_of(*before);
    const bool has_ended = StateOf(other.rank_index).times[other.call].duration_ns.has_value();
    return !has_ended && posted_ns(other) < posted_ns(receive) ? before : Maybe<OperationId>();
  }

  // Valid until the next call.
  const Footprint& LinksOf(OperationId id, const Footprint& footprint) {
    if (folding_ == nullptr) return footprint;
    const auto known = folding_->folded_footprints.find(&footprint);
    if (known != folding_->folded_footprints.end()) return known->second;
    return folded_footprint_ =
               FoldLinks(footprint, WeightOf(schedule_, schedule_.operations[id]), folding_->links);
  }

  void StartSharing(OperationId id) {
    if (const Maybe<OperationId> before = TransferInTheWay(id)) {
      held_back_[*before] = id;
      return;
    }
    const auto [cost, footprint, band] = PriceAndExplain(id);
    PerLinkKind demand = cost.busy_us;
    for (double& share : demand) share /= cost.time_us;
    transfers_.Start(id, TimeAfter(0, cost.time_us * 1e3), LinksOf(id, footprint), demand);
    EndBufferedSend(id, now_ns_, cost.time_us);
  }

  void EndBufferedSend(OperationId id, int64_t start_ns, double transfer_us) {
    if (!on_cpus_) return;
    for (const CallRef member : MembersOf(schedule_, schedule_.operations[id])) {
      const Call& call = CallAt(schedule_.trace, member);
      if (call.op != Op::kSend) continue;
      EndCall(member, TimeAfter(start_ns, WritingUs(Bytes(call).value_or(0), transfer_us) * 1e3));
    }
  }

  void EndSharing(const LinkSharing::Ended& ended, int64_t end_ns) {
    if (static_cast<double>(end_ns - ended.start_ns) >
        kNotableStretch * static_cast<double>(ended.alone_ns)) {
      int32_t& explanation = timings_.explanation_of_operation[ended.id];
      Reason reason = reasons_.At(explanation);
      reason.limit = Limit::kSharing;
      explanation = reasons_.NumberOf(reason);
    }
    End(ended.id, ended.start_ns, end_ns);
  }

  // The root of a broadcast only sends, so it goes on once its data lies in the buffers, though
  // other members have yet to arrive. Only paced ranks are far enough apart for that to count.
  [[nodiscard]] bool LeavesEarly(OperationId id, CallRef member) const {
    if (mode_ != Mode::kPaced) return false;
    const Call& call = CallAt(schedule_.trace, member);
    if (call.op != Op::kBroadcast) return false;
    const Group& group = schedule_.trace.groups[schedule_.operations[id].group];
    return group.members[*call.peer] == member.rank_index && Bytes(call) &&
           *Bytes(call) <= kBufferedBytes;
  }

  void End(OperationId id, int64_t start_ns, int64_t end_ns) {
    if (const auto next = held_back_.extract(id)) {
      starts_.emplace(std::max(end_ns, now_ns_), next.mapped());
    }
    for (const CallRef member : MembersOf(schedule_, schedule_.operations[id])) {
      SimulatedRank& state = StateOf(member.rank_index);
      CallTime& time = state.times[member.call];
      if (time.duration_ns) continue;                         // A buffered send.
      if (mode_ == Mode::kDrained) time.start_ns = start_ns;  // Members are aligned first.
      const int64_t spared_ns =
          LeavesEarly(id, member) ? start_ns - ArrivalNs(state, member.call) : 0;
      EndCall(member, end_ns - spared_ns);
    }
  }

  void EndCall(CallRef member, int64_t end_ns) {
    SimulatedRank& state = StateOf(member.rank_index);
    CallTime& time = state.times[member.call];
    time.duration_ns = end_ns - *time.start_ns;
    const int32_t index = state.graph->launch_of_call[member.call];
    if (--state.pending[index] > 0) return;
    const int64_t launch_end_ns = EndNs(state, state.graph->launches[index]);
    for (const int32_t next : state.graph->successors[index]) Release(state, next, launch_end_ns);
    if (mode_ == Mode::kPaced) {
      state.walk->End(index, launch_end_ns, ready_launches_);
      IssueReady(member.rank_index);
    } else {
      Issue(member.rank_index);
    }
  }

  const Schedule& schedule_;
  const PlacedFolding* folding_;
  std::vector<RankClass> classes_;
  const System& system_;
  Mode mode_;
  bool on_cpus_;
  System priced_system_;
  bool instant_;
  ProgressCallback progress_;
  int64_t started_operations_ = 0;
  std::vector<LaunchGraph> graphs_;  // These two are by program.
  std::vector<std::vector<bool>> runs_alone_;
  std::map<std::tuple<int32_t, int32_t, double>, Pacing>
      pacings_;  // By work, program and slowdown.
  std::vector<int32_t> ready_launches_;
  int64_t now_ns_ = 0;  // Of the operations that share links.
  Pricer pricer_;
  Footprint folded_footprint_;
  std::vector<SimulatedRank> ranks_;  // By class.
  std::vector<int32_t> arrivals_;     // By operation.
  std::vector<OperationId> ready_;    // Those whose members have all arrived.
  using Start = std::pair<int64_t, OperationId>;
  std::priority_queue<Start, std::vector<Start>, std::greater<>> starts_;
  LinkSharing transfers_;
  std::map<OperationId, OperationId> held_back_;  // By the transfer in its way.
  ReasonTable reasons_;
  int64_t limited_by_last_node_ = 0;  // Operations.
  Timings timings_;
};

}  // namespace

Timings Simulate(const Schedule& schedule, const System& system, const SimulationOptions& options) {
  CheckSlowRanks(options.slow_ranks, schedule.trace.world_size);
  const PlacedFolding* folding = FoldingFor(schedule, system, options.slow_ranks);
  std::optional<Schedule> unfolded;
  if (folding != schedule.folding()) unfolded = Refolded(schedule, nullptr);
  const auto run = [&](const SimulationOptions& with) {
    return Engine(unfolded ? *unfolded : schedule, system, with, folding).Run();
  };
  if (options.slow_ranks.empty() || options.prices != Prices::kExpected) return run(options);
  const int64_t healthy_ns = PassNs(run({.mode = options.mode}));
  Timings timings = run(options);
  NoteSlowRanks(options.slow_ranks, healthy_ns, timings);
  return timings;
}

}  // namespace commreplay
