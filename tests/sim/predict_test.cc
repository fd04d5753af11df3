#include "sim/predict.h"

#include <array>
#include <cmath>
#include <utility>

#include "sim/catalog.h"
#include "sim/recorded_job.h"
#include "sim/trials.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/compute/played_pass.h"

namespace commreplay {
namespace {

// On PlainSystem this takes 1,000 us on a link and 10,000 us on a NIC, after a launch of 10.
constexpr int64_t kBytes = 100'000'000;

Call Sized(int32_t group_slot = 0) { return Collective(Op::kAllReduce, kBytes, 2, group_slot); }
Call Unsized() { return {.op = Op::kAllReduce}; }

// One step of a rank: a kernel, then calls that all start as it ends, then a kernel of 100 us.
struct Profile {
  int64_t kernel_us = 0;
  std::vector<int64_t> calls_us;
};

void AddWork(const Profile& profile, RankTrace& rank, Trace& trace) {
  WorkGraph graph{.source = WorkSource::kGpuProfile};
  const ActivityId kernel = AddActivity(
      graph, {.kind = WorkKind::kCompute, .step = 0, .duration_ns = profile.kernel_us * 1000}, {});
  std::vector<Dependency> calls;
  for (const int64_t call_us : profile.calls_us) {
    calls.push_back(
        {AddActivity(graph, {.kind = WorkKind::kCall, .step = 0, .duration_ns = call_us * 1000},
                     std::array{Dependency{kernel}})});
    rank.times.push_back({profile.kernel_us * 1000, call_us * 1000});
  }
  AddActivity(graph, {.kind = WorkKind::kCompute, .step = 0, .duration_ns = 100'000}, calls);
  rank.work = static_cast<int32_t>(trace.work.size());
  rank.work_origin_ns = 0;
  trace.work.push_back(std::move(graph));
}

// A job of two ranks, of which as many were recorded as there are profiles.
Trace Job(const std::vector<Call>& calls, const std::vector<Profile>& profiles) {
  Trace trace = TraceOf({calls, calls}, {{{0, 1}}});
  trace.clock = Clock::kDevice;
  trace.ranks.resize(profiles.size());
  for (RankTrace& rank : trace.ranks) AddWork(profiles[rank.rank], rank, trace);
  return trace;
}

System OverNics() { return WithOverrides(PlainSystem(), {.gpus_per_node = 1}); }

Prediction Paced(const Trace& trace, const System& system = PlainSystem(),
                 const WhatIfs& what_ifs = {}) {
  const System recorded_on = PlainSystem();
  return Predict(trace, system, {.simulation = {.mode = Mode::kPaced}, .what_ifs = what_ifs},
                 &recorded_on);
}

double StepUs(const JobTime& time) { return std::round(*time.step_ns / 1e3); }
double StepUs(const Prediction& run) { return StepUs(JobTimeOf(run.schedule, run.timings)); }

TEST(Predict, WithEveryMemberRecordedTheModelPricesTheTransfer) {
  const Prediction run = Paced(Job({Sized()}, {{500, {3000}}, {1500, {2000}}}));
  EXPECT_EQ(StepUs(run), 1500 + 1010 + 100);
  EXPECT_EQ(StepUs(run.assumptions.recorded.value()), 3600);
  EXPECT_FALSE(run.assumptions.without_unseen_waits);
}

TEST(Predict, TheRangeMovesThePricesAndNotTheWork) {
  const Prediction run = Paced(Job({Sized()}, {{500, {3000}}, {1500, {2000}}}));
  const Explanation& why = run.timings.explanations.at(0);
  ASSERT_LT(why.low_factor, why.high_factor);
  EXPECT_NEAR(StepUs(run.assumptions.range.value().low), 1600 + 1010 * why.low_factor, 1.5);
  EXPECT_NEAR(StepUs(run.assumptions.range.value().high), 1600 + 1010 * why.high_factor, 1.5);
}

TEST(Predict, OnlyTheLowEndOfTheRangeDropsUnseenWaits) {
  const Prediction run = Paced(Job({Sized()}, {{500, {3010}}}));
  const Explanation& why = run.timings.explanations.at(0);
  EXPECT_NEAR(StepUs(run.assumptions.range.value().low), 600 + 1010 * why.low_factor, 1.5);
  EXPECT_NEAR(StepUs(run.assumptions.range.value().high), 2600 + 1010 * why.high_factor, 1.5);
}

TEST(Predict, WhatIsNotPricedIsExact) {
  const Prediction run = Paced(Job({Unsized()}, {{500, {300}}, {500, {300}}}));
  EXPECT_EQ(StepUs(run.assumptions.range.value().low), 900);
  EXPECT_EQ(StepUs(run.assumptions.range.value().high), 900);
}

TEST(Predict, TheRootOfASmallBroadcastDoesNotWaitForLateMembers) {
  const auto root_us = [](int64_t bytes) {
    Call call = Collective(Op::kBroadcast, bytes, 2);
    call.peer = 0;
    const Prediction run = Paced(Job({call}, {{500, {20}}, {1500, {20}}}));
    return std::round(static_cast<double>(*run.timings.passes[0].ranks[0].total_ns) / 1e3);
  };
  EXPECT_EQ(root_us(1'000'000), 500 + 20 + 100);
  EXPECT_EQ(root_us(kBytes), 1500 + 1010 + 100);
}

// Rank 0 sends after 500 us, and rank 1 receives after 1,500.
Trace SendToALateRank(int64_t bytes, WorkSource source) {
  Trace trace = TraceOf({{SendTo(1, bytes)}, {RecvFrom(0, bytes)}}, {{{0, 1}}});
  trace.clock = Clock::kHost;
  AddWork({500, {1020}}, trace.ranks[0], trace);
  AddWork({1500, {200}}, trace.ranks[1], trace);
  for (WorkGraph& graph : trace.work) graph.source = source;
  return trace;
}

double RankUs(const Prediction& run, int32_t rank) {
  return static_cast<double>(*run.timings.passes[0].ranks[rank].total_ns) / 1e3;
}

TEST(Predict, ASendOnCpusWaitsForItsReceiveButNotForWhatTheSocketTakes) {
  for (const auto& [system, transfer_us] : {std::pair(PlainSystem(), 20), {OverNics(), 110}}) {
    const Prediction run = Paced(SendToALateRank(1'000'000, WorkSource::kCpuProfile), system);
    EXPECT_NEAR(RankUs(run, 0), 1500 + 100, 0.5);
    EXPECT_NEAR(RankUs(run, 1), 1500 + transfer_us + 100, 0.5);
    EXPECT_EQ(run.timings.clock, Clock::kHost);
  }
  const Prediction large = Paced(SendToALateRank(6 << 20, WorkSource::kCpuProfile), OverNics());
  EXPECT_NEAR(RankUs(large, 0), 1500 + 0.75 * 639.1 + 100, 0.5);
  EXPECT_NEAR(RankUs(large, 1), 1500 + 639.1 + 100, 0.5);
}

TEST(Predict, OneSocketFillsANicThatNcclsChannelsToOnePeerDoNot) {
  System system = OverNics();
  system.fabric().p2p_share = 0.5;
  const auto receiver_us = [&](WorkSource source) {
    return RankUs(Paced(SendToALateRank(1'000'000, source), system), 1);
  };
  EXPECT_NEAR(receiver_us(WorkSource::kCpuProfile), 1500 + 110 + 100, 0.5);
  EXPECT_NEAR(receiver_us(WorkSource::kGpuProfile), 1500 + 210 + 100, 0.5);
}

// Two ranks on CPUs, each of whose coalesced calls is made after the time given for it.
Prediction CoalescedOnCpus(std::vector<std::vector<Call>> calls,
                           const std::vector<std::vector<int64_t>>& made_us) {
  for (std::vector<Call>& of_rank : calls) {
    for (Call& call : of_rank) call.coalesced = 0;
  }
  Trace trace = TraceOf(calls, {{{0, 1}}});
  for (RankTrace& rank : trace.ranks) {
    WorkGraph& graph = trace.work.emplace_back(WorkGraph{.source = WorkSource::kCpuProfile});
    for (const int64_t time_us : made_us[rank.rank]) {
      AddActivity(graph, {.kind = WorkKind::kCall},
                  std::array{Dependency{kStartOfWork, time_us * 1000}});
    }
    rank.work = rank.rank;
  }
  return Paced(trace, OverNics());
}

double EndUs(const Prediction& run, int32_t rank, int32_t call) {
  const CallTime& time = run.timings.passes[0].ranks[rank].calls[call];
  return static_cast<double>(*time.start_ns + *time.duration_ns) / 1e3;
}

TEST(Predict, SendsOnCpusLeaveAsTheyAreMadeAndArriveInTurn) {
  const Prediction run = CoalescedOnCpus(
      {std::vector(3, SendTo(1, 1'000'000)), std::vector(3, RecvFrom(0, 1'000'000))},
      {{100, 150, 900}, {0, 0, 0}});
  EXPECT_NEAR(EndUs(run, 1, 0), 100 + 110, 0.5);
  EXPECT_NEAR(EndUs(run, 1, 1), 100 + 110 + 110, 0.5);
  EXPECT_NEAR(EndUs(run, 1, 2), 900 + 110, 0.5);
}

TEST(Predict, AReceiveOnCpusIsPostedBehindTheDataThatItsRankSends) {
  const auto exchange = [](int64_t late_us) {
    return CoalescedOnCpus({{SendTo(1, 1'000'000), RecvFrom(1, 1'000'000)},
                            {SendTo(0, 1'000'000), RecvFrom(0, 1'000'000)}},
                           {{0, 0}, {late_us, late_us}});
  };
  EXPECT_NEAR(EndUs(exchange(500), 0, 1), 500 + 110, 0.5);
  EXPECT_NEAR(EndUs(exchange(500), 1, 1), 500 + 110 + 110, 0.5);
  EXPECT_NEAR(EndUs(exchange(0), 1, 1), 110, 0.5) << "both ask before either writes";
}

TEST(Predict, ASendOnGpusLastsAsLongAsItsReceive) {
  const Prediction run = Paced(SendToALateRank(1'000'000, WorkSource::kGpuProfile), OverNics());
  EXPECT_NEAR(RankUs(run, 0), 1500 + 110 + 100, 0.5);
  EXPECT_EQ(run.timings.clock, Clock::kDevice);
}

TEST(Predict, AlignsTheClocksBeforeItTimesTheRecording) {
  constexpr int64_t kAheadNs = 5'000'000'000;
  Trace trace = Job({Sized()}, {{500, {3000}}, {1500, {2000}}});
  trace.ranks[1].work_origin_ns = kAheadNs;
  trace.ranks[1].times[0].start_ns = kAheadNs + 1'500'000;
  EXPECT_EQ(Paced(trace).assumptions.recorded.value().total_ns, 3'600'000);
}

TEST(Predict, OneRanksExcessIsWaitingOnAnySystem) {
  const Trace trace = Job({Sized()}, {{500, {4040}}});
  const Prediction own = Paced(trace);
  EXPECT_EQ(StepUs(own), 500 + 4040 + 100);
  EXPECT_NEAR(own.assumptions.unseen_wait_share, 0.75, 1e-3);
  EXPECT_EQ(StepUs(own.assumptions.without_unseen_waits.value()), 500 + 1010 + 100);
  EXPECT_EQ(CountOfNotes(own.schedule.trace.notes, NoteId::kUnseenWaitsKept), 1);
  EXPECT_EQ(CountOfNotes(own.schedule.trace.notes, NoteId::kRanksFilled), 1);
  EXPECT_EQ(StepUs(Paced(trace, OverNics())), 500 + 3030 + 10010 + 100);
}

TEST(Predict, TheExcessIsFoundBeforeTheJobIsFitted) {
  const Prediction run = Paced(Job({Sized()}, {{500, {4040}}}), PlainSystem(), {.ranks = 4});
  EXPECT_EQ(StepUs(run), 500 + 3030 + 1510 + 100);
  EXPECT_EQ(StepUs(run.assumptions.recorded.value()), 4640);
}

TEST(Predict, ACallFasterThanItsPriceHasNoWait) {
  EXPECT_EQ(StepUs(Paced(Job({Sized()}, {{500, {700}}}))), 500 + 1010 + 100);
}

TEST(Predict, QueueingAndSharingInTheRecordingAreNotWaiting) {
  const Prediction queued = Paced(Job({Sized(), Sized()}, {{500, {1010, 2020}}}));
  EXPECT_EQ(StepUs(queued), 500 + 2020 + 100);
  EXPECT_NEAR(queued.assumptions.unseen_wait_share, 0, 1e-3);

  // As gloo's two threads run them.
  EXPECT_EQ(StepUs(Paced(Job({Sized(), Sized()}, {{500, {2010, 2020}}}))), 500 + 2020 + 100);

  std::vector<Call> side_by_side = {Sized(0), Sized(1)};
  side_by_side[0].stream = 1;
  side_by_side[1].stream = 2;
  EXPECT_EQ(StepUs(Paced(Job(side_by_side, {{500, {2500, 2500}}}))), 500 + 2500 + 100);
}

TEST(Predict, TheRecordingsSystemIsItsGpusOrElseTheTarget) {
  EXPECT_EQ(BuiltInSystemOf("NVIDIA A100-SXM4-80GB").value().name, "a100-sxm");
  EXPECT_EQ(BuiltInSystemOf("NVIDIA GH200 120GB").value().name, "gh200");
  EXPECT_EQ(BuiltInSystemOf("AMD Instinct MI300X").value().name, "mi300x");
  EXPECT_EQ(BuiltInSystemOf("Tesla V100-SXM2-32GB").value().name, "v100-sxm");
  EXPECT_FALSE(BuiltInSystemOf("NVIDIA A100-PCIE-40GB"));
  EXPECT_FALSE(BuiltInSystemOf("Tesla T4"));

  Trace trace = Job({Sized()}, {{500, {20'000}}});
  const PredictionOptions paced{.simulation = {.mode = Mode::kPaced}};
  EXPECT_EQ(StepUs(Predict(trace, OverNics(), paced)), 20'600);
  const RecordedJob for_replay = ExamineJob(trace, Mode::kPaced, {}, {});
  EXPECT_EQ(CountOfNotes(for_replay.trace.notes, NoteId::kRecordedOnUnknown), 1);
  trace.work[0].gpu_model = "NVIDIA H100 80GB HBM3";
  EXPECT_EQ(Predict(trace, OverNics(), paced).assumptions.recorded_on, "h100-sxm");
}

// Two H100s with a slow link each, and a system that was calibrated to them.
System SlowCluster() {
  System system = WithOverrides(LoadSystem("h100-sxm"), {.gpus_per_node = 1, .nic_gbps = 80});
  system.name = "ours";
  system.calibrated = {.domains = 2, .gpus_used = 1, .network = NetworkOf(system)};
  return system;
}

Prediction PacedProfileOfAnH100(int64_t call_us, const System& target) {
  Trace trace = Job({Sized()}, {{500, {call_us}}});
  trace.work[0].gpu_model = "NVIDIA H100 80GB HBM3";
  return Predict(trace, target, {.simulation = {.mode = Mode::kPaced}});
}

TEST(Predict, ASlowMachinesSlownessCountsOnce) {
  const Prediction own = PacedProfileOfAnH100(13'000, SlowCluster());
  EXPECT_EQ(own.assumptions.recorded_on, "ours");
  EXPECT_EQ(StepUs(own), 13'600);
  const Prediction faster =
      PacedProfileOfAnH100(13'000, WithOverrides(SlowCluster(), {.nic_gbps = 160}));
  EXPECT_NEAR(StepUs(faster), 13'600 - 5'000, 500);
}

TEST(Predict, ALargerNodeChangesOnlyTheTarget) {
  // With more GPUs than NICs, each would have had one NIC and not two.
  System system = LoadSystem("h100-hgx4");
  system.node.gpus_used = 1;
  system.network.nics_per_node = 8;
  system.network.nic_gbps = 40;
  system.calibrated = {.domains = 2, .gpus_used = 1, .network = NetworkOf(system)};
  Trace trace = Job({Sized()}, {{500, {13'000}}});
  trace.work[0].gpu_model = "NVIDIA H100 80GB HBM3";
  const std::array targets = {WithOverrides(system, {.gpus_per_node = 8})};
  const RecordedJob job = ExamineJob(trace, Mode::kPaced, std::nullopt, targets);
  EXPECT_EQ(job.target, 0);
  EXPECT_EQ(job.system.value().node.gpus, 4);
}

TEST(Predict, AProfileThatIsTooFastForTheTargetKeepsItsWaiting) {
  const Prediction run = PacedProfileOfAnH100(2000, SlowCluster());
  EXPECT_EQ(run.assumptions.recorded_on, "h100-sxm");
  EXPECT_GT(StepUs(run), StepUs(run.assumptions.without_unseen_waits.value()) + 1500);
}

TEST(Predict, ACallWithoutASizeKeepsItsShortestTimeInEveryMode) {
  const Trace trace = Job({Unsized()}, {{500, {3000}}, {1500, {2000}}});
  const Prediction paced = Paced(trace);
  EXPECT_EQ(StepUs(paced), 1500 + 2000 + 100);
  EXPECT_EQ(paced.assumptions.kept_share, 1);
  EXPECT_EQ(CountOfNotes(paced.schedule.trace.notes, NoteId::kUnsizedCallsKeepTime), 1);
  for (const Mode mode : {Mode::kDrained, Mode::kChained}) {
    const System system = PlainSystem();
    const Prediction run = Predict(trace, system, {.simulation = {mode}}, &system);
    EXPECT_EQ(run.timings.passes[0].ranks[0].total_ns, 2'000'000);
  }
}

TEST(Predict, MostlyUnsizedCallsAreRefusedOnAnotherSystem) {
  Trace trace = Job({Sized(), Unsized()}, {{500, {1010, 5000}}});
  trace.notes.Add(NoteId::kSizesNotRecorded, "Use record_shapes.");
  EXPECT_TRUE(Mentions(ErrorOf([&] { Paced(trace, OverNics()); }), {"record_shapes"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Paced(trace, PlainSystem(), {.ranks = 4}); }), {"--ranks"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Predict(trace, PlainSystem(), {}); }), {"--recorded-on"}));
  // One node has no use for its NICs.
  EXPECT_EQ(StepUs(Paced(trace, WithOverrides(PlainSystem(), {.nic_gbps = 1}))), 5600);
  EXPECT_EQ(StepUs(Paced(Job({Unsized(), Sized()}, {{500, {200, 1210}}}), OverNics())),
            500 + 200 + 10010 + 100);
}

TEST(Predict, SaysWhenNcclStandsInForAnotherLibrary) {
  std::vector<Call> calls = {Sized(), Sized(), Sized()};
  calls[0].library = calls[1].library = Library::kVllm;
  calls[2].library = Library::kDirectNccl;
  const Prediction run = Predict(TraceOf({calls, calls}), PlainSystem(), {});
  EXPECT_EQ(CountOfNotes(run.timings.notes, NoteId::kNcclStandsIn), 2);
}

TEST(Predict, ASlowRanksWorkIsPlayedAsItWasSimulated) {
  const Prediction run = Predict(Job({Sized()}, {{500, {1010}}, {500, {1010}}}), PlainSystem(),
                                 {.simulation = {Mode::kPaced, {{1, 2.0}}}});
  const Pass& pass = run.timings.passes[0];
  EXPECT_EQ(PlayedPass(run.schedule.trace, pass).Play(1).back().end_ns, pass.ranks[1].total_ns);
  EXPECT_EQ(StepUs(run), 2 * 1610);
}

TEST(Trials, TheFloorKeepsAPipelinesOrder) {
  Trace trace = TraceOf({{SendTo(1, kBytes)}, {RecvFrom(0, kBytes)}});
  AddWork({500, {1010}}, trace.ranks[0], trace);
  AddWork({0, {1510}}, trace.ranks[1], trace);
  trace.work[1].activities.back().duration_ns = 500'000;
  EXPECT_EQ(TryRemedies(trace, PlainSystem(), {}).trials.without_communication.total_ns, 1e6);
}

TEST(Trials, AFasterNetworkKeepsTheRecordingsSystem) {
  const TriedJob tried =
      TryRemedies(Job({Sized()}, {{500, {12'010}}}), OverNics(), {.system_word = "plain"});
  EXPECT_EQ(StepUs(tried.unchanged), 12'610);
  EXPECT_EQ(StepUs(tried.trials.without_communication), 600);
  const Trial& network = tried.trials.trials.back();
  EXPECT_EQ(StepUs(network.time.value()), 12'610 - 5000);
  EXPECT_EQ(network.candidate.flags.back(), "plain");
}

}  // namespace
}  // namespace commreplay
