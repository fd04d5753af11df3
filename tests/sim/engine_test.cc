#include "sim/engine.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/random_trace.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/compute/serial_work.h"
#include "trace/fill/schedule.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

// On PlainSystem this takes 1,000 us on a link and 10,000 us on a NIC, after a launch of 10.
constexpr int64_t kBytes = 100'000'000;

Timings Simulated(const Trace& trace, const SimulationOptions& options = {},
                  const System& system = PlainSystem()) {
  return Simulate(PrepareToRun(trace), system, options);
}

double Microseconds(Maybe<int64_t> time_ns) {
  return std::round(static_cast<double>(*time_ns) / 1e3);
}

double LatencyUs(const Timings& timings, int32_t rank, int32_t call) {
  return Microseconds(timings.passes[0].ranks[rank].calls[call].duration_ns);
}

double TotalUs(const Timings& timings, int32_t rank) {
  return Microseconds(timings.passes[0].ranks[rank].total_ns);
}

std::string LimitOf(const Timings& timings, OperationId operation) {
  return timings.explanations[timings.explanation_of_operation[operation]].limiting_link;
}

Call AllReduceOfTwo(int32_t group_slot = 0, Maybe<int32_t> stream = {}, int64_t bytes = kBytes) {
  Call call = Collective(Op::kAllReduce, bytes, 2, group_slot);
  call.stream = stream;
  return call;
}

Call Coalesced(Call call) {
  call.coalesced = 0;
  return call;
}

TEST(Engine, AGroupOfOneCostsNothingInPlace) {
  std::vector calls(3, Collective(Op::kAllReduce, kBytes, 1));
  calls[1].buffers = calls[2].buffers = Buffers::kInPlace;
  calls[2].reduction = Reduction::kAverage;
  const Timings timings = Simulated(TraceOf({calls}));
  EXPECT_GE(LatencyUs(timings, 0, 0), 10);
  EXPECT_EQ(LatencyUs(timings, 0, 1), 0);
  EXPECT_EQ(LatencyUs(timings, 0, 2), LatencyUs(timings, 0, 0));
}

TEST(Engine, AnOperationStartsWhenItsLastMemberArrives) {
  const Trace trace = TraceOf(
      {{SendTo(1, kBytes)}, {RecvFrom(0, kBytes), SendTo(2, kBytes)}, {RecvFrom(1, kBytes)}});
  const Timings chained = Simulated(trace);
  EXPECT_EQ(LatencyUs(chained, 1, 1), 1010);
  EXPECT_EQ(LatencyUs(chained, 2, 0), 2020) << "a call's time includes its wait";
  EXPECT_EQ(LatencyUs(Simulated(trace, {Mode::kDrained}), 2, 0), 1010);
}

TEST(Engine, AStreamRunsItsCallsInTurn) {
  const std::vector<Call> calls = {AllReduceOfTwo(0, 5), AllReduceOfTwo(0, 5)};
  const Timings timings = Simulated(TraceOf({calls, calls}));
  EXPECT_EQ(LatencyUs(timings, 0, 1), 1010);
  EXPECT_EQ(TotalUs(timings, 0), 2020);
  EXPECT_EQ(LimitOf(timings, 1), "GPU link");
}

TEST(Engine, ACommunicatorRunsItsCallsInTurnWhateverTheirStreams) {
  const std::vector<Call> calls = {AllReduceOfTwo(0, 1, 4), AllReduceOfTwo(0, 2, 4),
                                   AllReduceOfTwo(1, 3, 4), AllReduceOfTwo(0, 4, 4)};
  const Timings timings = Simulated(TraceOf({calls, calls}, {{{0, 1}}}));
  EXPECT_EQ(TotalUs(timings, 0), 30);
  EXPECT_EQ(LatencyUs(timings, 0, 3), 10) << "its time in the queue is not its own";
  EXPECT_EQ(timings.passes[0].ranks[0].calls[2].start_ns, 0) << "another group does not wait";
}

TEST(Engine, OverlappingOperationsShareALinkUntilOneEnds) {
  System system = PlainSystem();
  system.kernel.launch_us = 0;
  const std::vector<Call> calls = {AllReduceOfTwo(0, 1), AllReduceOfTwo(1, 2, 3 * kBytes)};
  const Trace trace = TraceOf({calls, calls}, {{{0, 1}}});
  const Timings chained = Simulated(trace, {}, system);
  EXPECT_EQ(LatencyUs(chained, 0, 0), 2000);
  EXPECT_EQ(LatencyUs(chained, 0, 1), 4000);
  EXPECT_EQ(LimitOf(chained, 0), "shared link");
  const Timings drained = Simulated(trace, {Mode::kDrained}, system);
  EXPECT_EQ(LatencyUs(drained, 0, 0), 1000);
  EXPECT_EQ(LatencyUs(drained, 0, 1), 3000);
}

TEST(Engine, CoalescedCollectivesShareALinkAndEndInOrderOfSize) {
  System system = PlainSystem();
  system.kernel.launch_us = 0;
  std::vector<Call> calls;
  for (const int64_t size : {25, 1, 5})
    calls.push_back(Coalesced(AllReduceOfTwo(0, {}, size * kBytes)));
  const Timings timings = Simulated(TraceOf({calls, calls}), {}, system);
  EXPECT_EQ(LatencyUs(timings, 0, 1), 3000);
  EXPECT_EQ(LatencyUs(timings, 0, 2), 3000 + 2 * 4000);
  EXPECT_EQ(LatencyUs(timings, 0, 0), 3000 + 2 * 4000 + 20000);
}

TEST(Engine, CoalescedCollectivesOfLikeSizeAreOne) {
  std::vector<Call> calls;
  for (const int64_t size : {3, 1, 2})
    calls.push_back(Coalesced(AllReduceOfTwo(0, {}, size * kBytes)));
  const Timings timings = Simulated(TraceOf({calls, calls}));
  for (const int32_t call : {0, 1, 2}) EXPECT_EQ(LatencyUs(timings, 0, call), 10 + 6000);
}

TEST(Engine, ALateOperationSlowsOneThatIsUnderWay) {
  System system = PlainSystem();
  system.kernel.launch_us = 0;
  std::vector<Call> calls = {AllReduceOfTwo(0, 1), AllReduceOfTwo(1, 2)};
  const Timings timings = Simulated(
      WithCompute(TraceOf({calls, calls}, {{{0, 1}}}), {{1, 600'000}}), {Mode::kPaced}, system);
  EXPECT_EQ(LatencyUs(timings, 0, 0), 600 + 2 * 400);
  EXPECT_EQ(TotalUs(timings, 0), 2000);
}

TEST(Engine, DifferentLinksAndDirectionsDoNotInterfere) {
  // Rank 1 sends within its node, receives within it, and sends along its rail to the next node.
  const Trace trace = TraceOf(
      {{Coalesced(RecvFrom(1, kBytes)), Coalesced(SendTo(1, kBytes))},
       {Coalesced(SendTo(0, kBytes)), Coalesced(RecvFrom(0, kBytes)), Coalesced(SendTo(3, kBytes))},
       {},
       {RecvFrom(1, kBytes)}});
  const Timings timings = Simulated(trace, {}, WithOverrides(PlainSystem(), {.gpus_per_node = 2}));
  EXPECT_EQ(LatencyUs(timings, 1, 0), 1010);
  EXPECT_EQ(LatencyUs(timings, 1, 1), 1010);
  EXPECT_EQ(LatencyUs(timings, 1, 2), 10010);
}

TEST(Engine, CoalescedSendsShareTheSendersLinkEvenWhenDrained) {
  const Trace trace = TraceOf({{Coalesced(SendTo(1, kBytes)), Coalesced(SendTo(2, kBytes))},
                               {RecvFrom(0, kBytes)},
                               {RecvFrom(0, kBytes)}});
  EXPECT_EQ(TotalUs(Simulated(trace, {Mode::kDrained}), 0), 2010);
}

double SlowestUs(const Timings& timings) {
  return Microseconds(std::ranges::max(timings.passes[0].ranks, {}, [](auto& rank) {
                        return *rank.total_ns;
                      }).total_ns);
}

TEST(Engine, CoalescedSendsToOnePeerCostAsMuchAsOneSendOfTheirSum) {
  for (const int32_t peer : {1, 8}) {
    const auto total_us = [&](int32_t chunks) {
      std::vector<std::vector<Call>> ranks(16);
      ranks[0].assign(chunks, Coalesced(SendTo(peer, kBytes / chunks)));
      ranks[peer].assign(chunks, Coalesced(RecvFrom(0, kBytes / chunks)));
      return SlowestUs(Simulated(TraceOf(ranks), {}, RoundSystem()));
    };
    EXPECT_EQ(total_us(8), total_us(1)) << peer;
  }
}

TEST(Engine, CoalescedSendsAndReceivesCostAsMuchAsTheirAllToAll) {
  constexpr int32_t kRanks = 32;
  for (const int64_t bytes : {1 << 10, 1 << 18, 1 << 24}) {
    std::vector<std::vector<Call>> ranks(kRanks);
    for (std::vector<Call>& calls : ranks) {
      for (int32_t peer = 0; peer < kRanks; ++peer) {
        calls.push_back(Coalesced(SendTo(peer, bytes)));
        calls.push_back(Coalesced(RecvFrom(peer, bytes)));
      }
    }
    const Trace whole = TraceOf({kRanks, {Collective(Op::kAllToAll, bytes, kRanks)}});
    for (const Overrides& machine :
         {Overrides{}, Overrides{.nics_per_node = 2}, Overrides{.gpus_per_node = kRanks}}) {
      const System system = WithOverrides(RoundSystem(), machine);
      EXPECT_EQ(SlowestUs(Simulated(TraceOf(ranks), {}, system)),
                SlowestUs(Simulated(whole, {}, system)))
          << bytes;
    }
  }
}

TEST(Engine, LoneSendsJoinTheExchangeOfTheirReceives) {
  const Trace trace = TraceOf({{Coalesced(RecvFrom(1, kBytes)), Coalesced(RecvFrom(2, kBytes))},
                               {SendTo(0, kBytes)},
                               {SendTo(0, kBytes)}});
  EXPECT_EQ(TotalUs(Simulated(trace), 1), 2010);
}

TEST(Engine, CoalescedSendsThatAreReceivedInTurnAreNoExchange) {
  const Trace trace =
      TraceOf({std::vector(3, Coalesced(SendTo(1, kBytes))), std::vector(3, RecvFrom(0, kBytes))});
  EXPECT_EQ(TotalUs(Simulated(trace), 0), 3 * 1010);
}

TEST(Engine, ARingExchangeMovesAtThePaceOfItsSlowestHopAndAChainDoesNot) {
  const auto send = [](int32_t peer) { return Coalesced(SendTo(peer, kBytes)); };
  const auto receive = [](int32_t peer) { return Coalesced(RecvFrom(peer, kBytes)); };
  const System system = WithOverrides(PlainSystem(), {.gpus_per_node = 3});
  const Timings ring = Simulated(TraceOf({{send(1), receive(3)},
                                          {receive(0), send(2)},
                                          {send(3), receive(1)},
                                          {send(0), receive(2)}}),
                                 {}, system);
  EXPECT_EQ(TotalUs(ring, 1), 10010) << "though both of its neighbours are on its node";
  EXPECT_EQ(LimitOf(ring, 0), "NIC");
  const Timings chain = Simulated(
      TraceOf({{send(1)}, {receive(0), send(2)}, {send(3), receive(1)}, {receive(2)}}), {}, system);
  EXPECT_EQ(TotalUs(chain, 1), 1010);
}

TEST(Engine, GroupsSideBySideShareANic) {
  const std::vector<Call> calls = {AllReduceOfTwo(1)};
  const Trace trace = TraceOf({calls, calls, calls, calls}, {{{0, 2}, {1, 3}}});
  const auto total_us = [&](int32_t nics, Mode mode) {
    const System system = WithOverrides(PlainSystem(), {.gpus_per_node = 2, .nics_per_node = nics});
    return TotalUs(Simulated(trace, {mode}, system), 0);
  };
  EXPECT_EQ(total_us(2, Mode::kChained), 10010);
  EXPECT_EQ(total_us(1, Mode::kChained), 20000);
  EXPECT_EQ(total_us(1, Mode::kDrained), 10010);
}

TEST(Engine, CautionsWhereGroupsSideBySideCrowdANic) {
  const std::vector<Call> calls = {AllReduceOfTwo(1)};
  const Trace trace = TraceOf(std::vector(6, calls), {{{0, 3}, {1, 4}, {2, 5}}});
  const auto notes = [&](int32_t nics, Mode mode) {
    const System system = WithOverrides(PlainSystem(), {.gpus_per_node = 3, .nics_per_node = nics});
    return Simulated(trace, {mode}, system).notes;
  };
  EXPECT_EQ(CountOfNotes(notes(1, Mode::kDrained), NoteId::kDrainedLinksNotShared), 1);
  EXPECT_TRUE(notes(2, Mode::kChained).entries().empty());
  EXPECT_TRUE(notes(3, Mode::kDrained).entries().empty());
  EXPECT_TRUE(notes(1, Mode::kChained).entries().empty());
}

TEST(Engine, GroupsSideBySideGainFromEveryNic) {
  const std::vector<Call> calls = {AllReduceOfTwo(1)};
  const Trace trace = TraceOf(std::vector(8, calls), {{{0, 4}, {1, 5}, {2, 6}, {3, 7}}});
  for (const int32_t nics : {1, 2, 3, 4, 5, 8}) {
    System system = WithOverrides(PlainSystem(), {.nics_per_node = nics});
    system.node = {.gpus = 4, .gpus_used = 4};
    EXPECT_NEAR(TotalUs(Simulated(trace, {}, system), 0), 4 * 10000.0 / nics, 10) << nics;
  }
}

TEST(Engine, NamesALastNodeThatSetsThePace) {
  const auto all_reduce = [](size_t ranks, int64_t bytes, const System& system = PlainSystem()) {
    const Call call = Collective(Op::kAllReduce, bytes, static_cast<int32_t>(ranks));
    return Simulated(TraceOf({ranks, {call}}), {}, system);
  };
  const Timings ragged = all_reduce(17, kBytes);
  EXPECT_EQ(ragged.environment.ranks_per_node, (std::vector<int32_t>{8, 8, 1}));
  EXPECT_EQ(LimitOf(ragged, 0), "last node");
  EXPECT_EQ(CountOfNotes(ragged.notes, NoteId::kLastNodeSetsPace), 1);
  for (const Timings& other :
       {all_reduce(16, kBytes), all_reduce(7, kBytes), all_reduce(17, 4),
        all_reduce(17, kBytes, WithOverrides(PlainSystem(), {.nics_per_node = 1}))}) {
    EXPECT_TRUE(other.notes.entries().empty());
  }
}

TEST(Engine, AnUnevenAllToAllTakesAsLongAsItsBusiestLink) {
  // Three ranks send to rank 0, whose own share crosses no link.
  const auto call = [](int64_t out_bytes) {
    return Call{.op = Op::kAllToAll, .in_bytes = kBytes, .out_bytes = out_bytes};
  };
  Trace trace = TraceOf({{call(4 * kBytes)}, {call(0)}, {call(0)}, {call(0)}});
  for (Program& program : trace.programs) {
    program.calls[0].splits = 0;
    program.splits = {
        {{kBytes, 0, 0, 0}, std::vector<int64_t>(4, *program.calls[0].out_bytes / 4)}};
  }
  EXPECT_EQ(TotalUs(Simulated(trace), 1), 3010);
}

TEST(Engine, RootedOpsAndPermutesLoadTheRightLinks) {
  for (const Op op : {Op::kGather, Op::kScatter}) {
    Call call = Collective(op, kBytes, 3);
    call.peer = 2;  // Alone on the second node.
    const System system = WithOverrides(PlainSystem(), {.gpus_per_node = 2});
    EXPECT_EQ(TotalUs(Simulated(TraceOf({{call}, {call}, {call}}), {}, system), 0), 20010);
  }
  Call out = Collective(Op::kPermute, kBytes, 2);
  Call in = out;
  out.peer = 1;
  in.source = 0;
  EXPECT_EQ(TotalUs(Simulated(TraceOf({{out}, {in}})), 0), 1010);
}

TEST(Engine, PacedComputeHidesCommunicationUntilTheWait) {
  std::vector<Call> calls = {AllReduceOfTwo(0, 1), AllReduceOfTwo(0, 1, 4)};
  calls[0].wait_after = 1;
  calls[1].wait_after = 0;
  const Trace trace = WithCompute(TraceOf({calls, calls}), {{0, 300'000}, {1, 700'000}});
  const Timings paced = Simulated(trace, {Mode::kPaced});
  EXPECT_EQ(TotalUs(paced, 0), 300 + 1010 + 10);
  EXPECT_TRUE(paced.notes.entries().empty());
  EXPECT_EQ(TotalUs(Simulated(trace), 0), 1020);
}

TEST(Engine, PacedComputeBeforeAWaitHidesTheCallThatItWaitsFor) {
  const auto total_us = [](int64_t overlap_ns) {
    const std::vector<Call> calls(2, AllReduceOfTwo());
    const Trace trace = WithCompute(TraceOf({calls, calls}),
                                    {Overlap(0, overlap_ns), {1, 50'000}, Overlap(1, overlap_ns)});
    return TotalUs(Simulated(trace, {Mode::kPaced}), 0);
  };
  EXPECT_EQ(total_us(3'000'000), 3000 + 50 + 3000);
  EXPECT_EQ(total_us(400'000), 1010 + 50 + 1010);
}

TEST(Engine, PacedKeepsRecordedGapsButNotRecordedDurations) {
  const std::vector<Call> calls = {AllReduceOfTwo(), AllReduceOfTwo()};
  Trace trace = TraceOf({calls, calls});
  EXPECT_EQ(CountOfNotes(Simulated(trace, {Mode::kPaced}).notes, NoteId::kNothingToPace), 1);
  trace.clock = Clock::kHost;
  for (RankTrace& rank : trace.ranks) rank.times = {{50'000, 9'000'000}, {9'250'000, 9'000'000}};
  EXPECT_EQ(TotalUs(Simulated(trace, {Mode::kPaced}), 0), 1010 + 200 + 1010);
}

TEST(Engine, PacedKeepsTheStartsOfCallsWithoutDurationsAndSaysSo) {
  const std::vector<Call> calls(3, AllReduceOfTwo());
  Trace trace = TraceOf({calls, calls});
  trace.clock = Clock::kHost;
  for (RankTrace& rank : trace.ranks) rank.times = {{0}, {5'000'000}, {10'000'000}};
  const Timings timings = Simulated(trace, {Mode::kPaced});
  EXPECT_EQ(TotalUs(timings, 0), 11010);
  EXPECT_EQ(CountOfNotes(timings.notes, NoteId::kEndsUnknown), 4);
  EXPECT_EQ(TotalUs(Simulated(trace, {Mode::kPaced, {{1, 2.0}}}), 0), 2 * 11010);
}

TEST(Engine, ASlowRankHoldsBackOnlyItsGroups) {
  std::vector<Call> calls = {AllReduceOfTwo(1)};
  const Trace trace =
      WithCompute(TraceOf({calls, calls, calls, calls}, {{{0, 1}, {2, 3}}}), {{0, 100'000}});
  const Timings timings = Simulated(trace, {Mode::kPaced, {{1, 3.0}}});
  EXPECT_EQ(TotalUs(timings, 0), 3 * 1110);
  EXPECT_EQ(LatencyUs(timings, 0, 0), 200 + 3 * 1010);
  EXPECT_EQ(TotalUs(timings, 2), 1110);
  EXPECT_EQ(CountOfNotes(timings.notes, NoteId::kSlowRankEffect), 1);
  EXPECT_EQ(timings.environment.settings.at("slow-rank"), "1:3");
  EXPECT_THROW(Simulated(trace, {Mode::kPaced, {{4, 3.0}}}), Error);
  EXPECT_THROW(Simulated(trace, {Mode::kPaced, {{1, 0.5}}}), Error);
}

TEST(Engine, RefusesATimePastTheLimit) {
  System system = PlainSystem();
  system.link.gb_per_s = 1e-3;
  const std::vector<Call> calls = {AllReduceOfTwo(0, {}, int64_t{1} << 44)};
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         Simulated(TraceOf({calls, calls}), {}, system);
                       }),
                       {"52 days"}));
}

// Every operation ends at once on all members but a paced broadcast's root, and each rank keeps to
// its streams, its waits and the order of each group's collectives.
void ExpectCausal(const Schedule& schedule, const Timings& timings) {
  const std::vector<RankTimes>& ranks = timings.passes[0].ranks;
  const auto end_ns = [&](CallRef ref) {
    const CallTime& time = ranks[ref.rank_index].calls[ref.call];
    EXPECT_GT(time.duration_ns.value_or(0), 0);
    return *time.start_ns + *time.duration_ns;
  };
  for (const Operation& operation : schedule.operations) {
    const std::span<const CallRef> members = MembersOf(schedule, operation);
    int64_t last_ns = 0;
    for (const CallRef member : members) last_ns = std::max(last_ns, end_ns(member));
    const Call& call = CallAt(schedule.trace, members[0]);
    const bool root_may_leave = call.op == Op::kBroadcast && timings.mode == Mode::kPaced;
    for (int32_t position = 0; position < operation.member_count; ++position) {
      if (root_may_leave && call.peer == position) continue;
      EXPECT_EQ(end_ns(members[position]), last_ns);
    }
  }
  // Reordering can only make a program's waits earlier. A graph keeps them where they were.
  const bool keeps_waits =
      timings.mode != Mode::kPaced || schedule.trace.notes.Count(NoteId::kCallsReordered) == 0;
  for (const RankTrace& rank : schedule.trace.ranks) {
    const std::vector<Launch> launches = Launches(schedule.trace.programs[rank.program]);
    for (int32_t later = 0; later < std::ssize(launches); ++later) {
      const int64_t start_ns = *ranks[rank.rank].calls[launches[later].first_call].start_ns;
      EXPECT_LT(start_ns, *ranks[rank.rank].total_ns);
      for (const Launch& earlier : std::span(launches).first(later)) {
        const Call& first = CallAt(schedule.trace, {rank.rank, earlier.first_call});
        const Call& second = CallAt(schedule.trace, {rank.rank, launches[later].first_call});
        const bool one_communicator = first.group_slot == second.group_slot &&
                                      !IsPointToPoint(first.op) && !IsPointToPoint(second.op);
        if (!one_communicator && earlier.stream != launches[later].stream &&
            (earlier.awaited_before > later || !keeps_waits)) {
          continue;
        }
        EXPECT_LE(end_ns({rank.rank, earlier.end_call - 1}), start_ns);
      }
    }
  }
}

TEST(Engine, PacedKeepsACommunicatorsOrderWhereOnlyTheProgramWaits) {
  Call first = AllReduceOfTwo(0, 0);
  first.wait_after = 0;
  const std::vector<Call> calls = {first, AllReduceOfTwo(0, 1)};
  Trace trace = TraceOf({calls, calls});
  SerialWork work(WorkSource::kStated);
  work.Issue();
  work.Issue();
  trace.work = {std::move(work).Finish()};
  for (RankTrace& rank : trace.ranks) rank.work = 0;
  const std::vector<CallTime> times = Simulated(trace, {Mode::kPaced}).passes[0].ranks[0].calls;
  EXPECT_EQ(times[1].start_ns, *times[0].start_ns + *times[0].duration_ns);
}

TEST(EngineProperty, FinishesWhateverCheckAccepts) {
  System system =
      WithOverrides(RoundSystem(), {.gpus_per_node = 3, .nics_per_node = 2, .oversubscription = 3});
  system.network.nodes_per_leaf = 2;
  int accepted = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::optional<Schedule> prepared;
    try {
      prepared =
          PrepareToRun(RandomTrace(seed, {.most_elements = 1 << 20, .disorder = seed % 2 == 1}));
    } catch (const Finding&) {
      continue;
    }
    ++accepted;
    const Schedule& schedule = *prepared;
    const SimulationOptions options{static_cast<Mode>(seed % 3)};
    const Timings timings = Simulate(schedule, system, options);
    ExpectCausal(schedule, timings);
    EXPECT_EQ(Simulate(schedule, system, options).passes[0].ranks.back().calls,
              timings.passes[0].ranks.back().calls);
  }
  EXPECT_GT(accepted, 200);
}

// One operation at a time, in all rows or all columns of a grid side by side.
TEST(EngineProperty, AnotherNicNeverSlowsAnOperationOfAllGroups) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const Schedule schedule =
        PrepareToRun(RandomTrace(seed, {.most_operations = 1, .most_elements = 1 << (seed % 25)}));
    System system = RoundSystem();
    system.node.gpus = system.node.gpus_used = static_cast<int32_t>(2 + seed % 4);
    double time_us = std::numeric_limits<double>::infinity();
    for (int32_t nics = 1; nics <= 12; ++nics) {
      system.network.nics_per_node = nics;
      const double with_fewer_us =
          std::exchange(time_us, SlowestUs(Simulate(schedule, system, {})));
      EXPECT_LE(time_us, with_fewer_us) << nics;
    }
  }
}

// An idle second stream makes every operation go through the sharing of links, in order of time.
TEST(EngineProperty, RunningAheadChangesNoTime) {
  const System system = WithOverrides(RoundSystem(), {.gpus_per_node = 4, .nics_per_node = 1});
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Trace trace = RandomTrace(seed, {.most_elements = 1 << 20});
    for (Program& program : trace.programs) {
      for (Call& call : program.calls) {
        call.stream = 1;
        call.wait_after = {};
      }
    }
    const Timings ahead = Simulated(trace, {}, system);
    for (RankTrace& rank : trace.ranks) {
      rank.groups.insert(rank.groups.begin(), static_cast<GroupId>(trace.groups.size()));
      trace.groups.push_back(StridedGroup("", rank.rank, 1, 1));
    }
    for (Program& program : trace.programs) {
      for (Call& call : program.calls) ++call.group_slot;
      program.calls.push_back({.op = Op::kBarrier, .stream = 2});
    }
    const Timings in_order = Simulated(trace, {}, system);
    for (size_t rank = 0; rank < trace.ranks.size(); ++rank) {
      const std::vector<CallTime>& calls = in_order.passes[0].ranks[rank].calls;
      EXPECT_EQ(std::vector(calls.begin(), calls.end() - 1), ahead.passes[0].ranks[rank].calls);
    }
  }
}

}  // namespace
}  // namespace commreplay
