// What a replay issues and reports, on both back ends.

#include <fmt/core.h>
#include <unistd.h>

#include "tests/replay/launched/spans.h"
#include "tests/support/random_trace.h"
#include "tests/support/stated_work.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

// Every op in every type and reduction, with odd sizes and the last rank as the root.
std::vector<Call> EveryCollective(int32_t ranks) {
  std::vector<Call> calls = {Collective(Op::kBarrier, 0, ranks), AllReduce(0)};
  for (int type = 1; type < kDtypeCount; ++type) {
    const auto add = [&](Op op, Reduction reduction) {
      const auto dtype = static_cast<Dtype>(type);
      Call& call = calls.emplace_back(Collective(op, 7 * ElementBytes(dtype), ranks));
      call.dtype = dtype;
      call.reduction = reduction;
      if (HasRoot(op)) call.peer = ranks - 1;
    };
    for (const Op op : {Op::kAllGather, Op::kAllToAll, Op::kBroadcast, Op::kGather, Op::kScatter}) {
      add(op, Reduction::kUnknown);
    }
    add(Op::kReduce, Reduction::kSum);
    add(Op::kReduceScatter, Reduction::kAverage);
    for (const Reduction reduction : {Reduction::kSum, Reduction::kProduct, Reduction::kMax,
                                      Reduction::kMin, Reduction::kAverage}) {
      add(Op::kAllReduce, reduction);
    }
  }
  return calls;
}

TEST_P(Backends, ValidatesEveryOpTypeAndReduction) {
  const Result result = For(OnAllRanks(3, EveryCollective(3))).Succeed({"--validate"});
  EXPECT_EQ(CountOf(result, "all_reduce"), 1 + 5 * (kDtypeCount - 1));
  EXPECT_EQ(CountOf(result, "scatter"), kDtypeCount - 1);
  EXPECT_EQ(CountOf(result, "barrier"), 1);
  EXPECT_EQ(CountOfNotes(result, NoteId::kReductionSubstituted, "sum of bool"), 2);
  EXPECT_EQ(CountOfNotes(result, NoteId::kReductionSubstituted, "no average of float32"),
            OnNccl() ? 0 : 2);
  EXPECT_EQ(CountOfNotes(result, NoteId::kReductionSubstituted, "max of int16"), OnNccl() ? 1 : 0);
}

// With a core for each rank, MPI's blocking calls are used.
TEST_P(Backends, ValidatesOnTwoRanksAndBeyondOneChunk) {
  std::vector<Call> calls = EveryCollective(2);
  calls.push_back(Collective(Op::kAllGather, (1 << 20) + 12, 2));
  calls.push_back(Collective(Op::kReduceScatter, (1 << 20) + 12, 2));
  const Result result =
      For(OnAllRanks(2, calls)).Succeed({"--validate", "--warmup", "0", "--passes", "1"});
  EXPECT_EQ(CountOf(result, "reduce_scatter"), kDtypeCount);
}

TEST_P(Backends, ReplaysWhateverCheckAccepts) {
  const std::vector<Words> ways = {{"--mode", "chained"},
                                   {"--mode", "drained"},
                                   {"--mode", "paced"},
                                   {"--coalesce", "--colls-per-batch", "5"},
                                   {"--no-call-timing", "--colls-per-batch", "3"}};
  uint64_t seed = 0;
  for (size_t way = 0; way < ways.size(); ++way) {
    Trace trace;
    while (CountCalls(trace) < 60) {
      const auto ranks = static_cast<int32_t>(2 + way % 3);
      try {
        trace = PrepareToRun(
                    RandomTrace(++seed, {.ranks = ranks, .most_operations = 150, .disorder = true}))
                    .trace;
      } catch (const Finding&) {
        continue;
      }
    }
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, Join(ways[way], " ")));
    Words flags = ways[way];
    flags.emplace_back("--validate");
    EXPECT_EQ(For(trace).Succeed(flags).total_calls(), CountCalls(trace));
  }
}

TEST_P(Backends, OverlapsStreamsAndTimesAnAsynchronousCallToItsEnd) {
  Trace trace = TwoGroupsAndALateRank(/*first_waits_after=*/1);
  const std::vector<Span> spans = SpansOfRank0(For(trace), {"--mode", "paced"});
  ASSERT_EQ(spans.size(), 2);
  EXPECT_GT(spans[0].end_us - spans[0].start_us, kHoldUs / 2);
  EXPECT_LT(spans[1].start_us, spans[0].end_us);
}

TEST_P(Backends, StartsACallWhenTheOneBeforeItOnItsStreamHasEnded) {
  const Call blocking = With(AllReduce(64), &Call::wait_after, 0);
  const Trace trace =
      WithCompute(TraceOf({{With(blocking, &Call::wait_after, 1), blocking}, {blocking, blocking}}),
                  {{0, kHoldNs}}, 1);
  const std::vector<Span> spans = SpansOfRank0(For(trace), {"--mode", "paced", "--warmup", "0"});
  ASSERT_EQ(spans.size(), 2);
  EXPECT_GE(spans[1].start_us + 1, spans[0].end_us);
}

TEST_P(Backends, WaitsWhereTheTraceDid) {
  // The second call is on another stream, and still comes after the first.
  for (const char* mode : {"paced", "chained"}) {
    const std::vector<Span> spans =
        SpansOfRank0(For(TwoGroupsAndALateRank(/*first_waits_after=*/0)), {"--mode", mode});
    ASSERT_EQ(spans.size(), 2);
    EXPECT_GE(spans[1].start_us + 1, spans[0].end_us) << mode;
  }
}

TEST_P(Backends, PacesFromTheTracesOwnStartAndNamesTheStraggler) {
  constexpr int64_t kEpochNs = 1'700'000'000'000'000'000;
  Trace trace = OnAllRanks(2, {AllReduce(8), AllReduce(8), AllReduce(8)});
  trace.ranks[0].times = {{kEpochNs}, {kEpochNs + 1}, {kEpochNs + 2}};
  trace.ranks[1].times = {{kEpochNs}, {kEpochNs + kHoldNs}, {kEpochNs + kHoldNs}};
  const Result result = For(trace).Succeed({"--use-timestamp", "--passes", "1"});
  EXPECT_EQ(result.mode(), "paced");
  EXPECT_GE(result.total_time_us(), kHoldUs / 2);
  // Rank 0's third call was due at once, and could not be issued before rank 1 came to the second.
  EXPECT_GT(result.lateness_us().max(), kHoldUs / 2);
  ASSERT_GT(result.stragglers_size(), 0);
  EXPECT_EQ(result.stragglers(0).rank(), 1);
}

TEST_P(Backends, KeepsParamsComputeOnItsSideOfAWait) {
  const Launcher launcher = For(OnAllRanks(2, {AllReduce(8)}));
  const std::string call =
      R"({"comms": "all_reduce", "in_msg_size": 2, "out_msg_size": 2, "dtype": "float", "req": 1,
          "world_size": 2})";
  const std::string compute = fmt::format(R"({{"compute": "gemm", "latency_us": {}}})", kHoldUs);
  const std::string wait = R"({"comms": "wait", "req": 1})";
  // Rank 0 computes while it waits for rank 1, and so has nothing left to do after its wait.
  launcher.folder().Write("job/0.json",
                          fmt::format("[{0},{1},{2},{0},{1},{2}]", call, compute, wait));
  launcher.folder().Write("job/1.json", fmt::format("[{1},{0},{2},{0},{2}]", call, compute, wait));
  const Words flags = {"--trace-path", launcher.folder().PathOf("job"), "--use-timestamp",
                       "--warmup", "0"};
  const std::vector<Span> spans = SpansOfRank0(launcher, flags);
  ASSERT_EQ(spans.size(), 2);
  EXPECT_GT(spans[0].end_us, kHoldUs / 2);
  EXPECT_LT(spans[1].start_us - spans[0].end_us, kHoldUs * 0.9);
  EXPECT_GE(launcher.Succeed(flags).total_time_us(), 2 * kHoldUs);
}

TEST_P(Backends, KeepsTheRecordedTimeOfACallWithoutASize) {
  Call unsized = AllReduce(8);
  unsized.in_bytes = unsized.out_bytes = {};
  constexpr int64_t kKeptNs = 20'000'000;
  Trace trace = OnAllRanks(2, {unsized, AllReduce(8), AllReduce(8), unsized, AllReduce(8)});
  trace.clock = Clock::kDevice;
  for (RankTrace& rank : trace.ranks) {
    for (int64_t call = 0; call < 5; ++call) rank.times.push_back({call * kKeptNs, kKeptNs});
  }
  const Launcher launcher = For(trace);
  for (const char* mode : {"drained", "chained", "paced"}) {
    const std::vector<Span> spans = SpansOfRank0(launcher, {"--mode", mode, "--validate"});
    ASSERT_EQ(spans.size(), 5);
    EXPECT_GE(spans[3].end_us - spans[3].start_us + 1, kKeptNs / 1e3) << mode;
    EXPECT_GE(spans[3].start_us + 1, spans[2].end_us) << mode;
    EXPECT_GE(spans[4].start_us + 1, spans[3].end_us) << mode;
  }
}

TEST_P(Backends, KeepsRecordedGroups) {
  const auto in_group = [](int32_t group, const Call& call) {
    return With(call, &Call::coalesced, group);
  };
  // Both ranks send first, which ends only as a group.
  const auto calls_with = [&](int32_t peer) {
    return std::vector{in_group(0, AllReduce(8)), in_group(0, AllReduce(16)),
                       in_group(1, SendTo(peer, 1 << 20)), in_group(1, RecvFrom(peer, 1 << 20))};
  };
  const Launcher launcher = For(TraceOf({calls_with(1), calls_with(0)}));
  const std::vector<Span> spans = SpansOfRank0(launcher, {});
  ASSERT_EQ(spans.size(), 4);
  EXPECT_EQ(spans[1].start_us, spans[0].start_us);
  EXPECT_GT(spans[2].start_us, spans[1].start_us);
  EXPECT_EQ(spans[3].start_us, spans[2].start_us);
  if (!OnNccl()) return;
  const Words launches = launcher.LogLines(0, "launch");
  EXPECT_EQ(launches.size(), 1 + 2 * 2);  // The first connects the peers.
  for (const std::string& launch : launches) EXPECT_TRUE(Mentions(launch, {"calls=2"}));
}

TEST_P(Backends, DrainsCallsThatPeersGroupDifferently) {
  const auto grouped = [](const Call& call) { return With(call, &Call::coalesced, 0); };
  const Trace trace =
      TraceOf({{grouped(SendTo(1, 8)), grouped(RecvFrom(1, 8))}, {RecvFrom(0, 8), SendTo(0, 8)}});
  const Result result = For(trace).Succeed({"--blocking", "--validate"});
  EXPECT_EQ(result.mode(), "drained");
  EXPECT_EQ(CountOfNotes(result, NoteId::kMembersNotAligned), 1);
}

TEST_P(Backends, TimesBatchesWithAndWithoutCalls) {
  const Launcher launcher = For(OnAllRanks(2, std::vector(10, AllReduce(256))));
  for (const bool times_calls : {true, false}) {
    Words flags = {"--colls-per-batch", "4"};
    if (!times_calls) flags.emplace_back("--no-call-timing");
    const Result result = launcher.Succeed(flags);
    EXPECT_EQ(result.batches().count(), 3);
    EXPECT_GT(result.batches().latency_us().min(), 0);
    EXPECT_GT(result.total_time_us(), 0);
    EXPECT_EQ(result.collectives(0).has_latency_us(), times_calls);
    EXPECT_EQ(launcher.LogLines(1, "launch all_reduce").size(), 3 * 10);
  }
}

TEST_P(Backends, CoalescesBatches) {
  const Launcher launcher = For(OnAllRanks(2, std::vector(6, AllReduce(256))));
  const std::vector<Span> spans = SpansOfRank0(launcher, {"--coalesce", "--colls-per-batch", "4"});
  ASSERT_EQ(spans.size(), 6);
  EXPECT_EQ(spans[3].start_us, spans[0].start_us);
  EXPECT_GT(spans[4].start_us, spans[3].start_us);
  if (OnNccl()) {
    EXPECT_EQ(launcher.LogLines(0, "launch all_reduce calls=4").size(), 2);
  }
}

TEST_P(Backends, SendsTrueSplitsOrEqualOnes) {
  Trace trace = TraceOf({{Collective(Op::kAllToAll, 0, 2)}, {Collective(Op::kAllToAll, 4, 2)}});
  const Splits splits[] = {{{0, 400}, {0, 40}}, {{40, 200}, {400, 200}}};
  for (const RankTrace& rank : trace.ranks) {
    Program& program = trace.programs[rank.program];
    const Splits& own = program.splits.emplace_back(splits[rank.rank]);
    program.calls[0].even = false;
    program.calls[0].splits = 0;
    program.calls[0].in_bytes = own.send_bytes[0] + own.send_bytes[1];
    program.calls[0].out_bytes = own.recv_bytes[0] + own.recv_bytes[1];
  }
  const Launcher launcher = For(trace);
  EXPECT_EQ(launcher.Succeed({"--validate"}).collectives(0).out_bytes().max(), 600);
  const Result equal = launcher.Succeed({"--validate", "--rebalance-policy", "equal"});
  EXPECT_EQ(equal.collectives(0).out_bytes().max(), 320);
}

TEST_P(Backends, MakesSplitsFromEachRanksTotals) {
  const auto totals = [](int64_t in_bytes, int64_t out_bytes) {
    Call call = With(Collective(Op::kAllToAll, 0, 2), &Call::even, false);
    call.in_bytes = in_bytes;
    call.out_bytes = out_bytes;
    return call;
  };
  const Result result =
      For(TraceOf({{totals(400, 40)}, {totals(240, 600)}})).Succeed({"--validate"});
  EXPECT_EQ(result.collectives(0).in_bytes().max(), 400);
  EXPECT_EQ(result.collectives(0).out_bytes().max(), 600);
}

TEST_P(Backends, ShrinksAndSelectsAndTakesParamsFlags) {
  Launcher launcher = For(OnAllRanks(
      8, {AllReduce(16), Collective(Op::kBroadcast, 8, 8), AllReduce(32), AllReduce(64)}));
  launcher.ranks = 2;
  const std::string output = launcher.folder().PathOf("new/output");
  const Result result = launcher.Succeed(
      {"--trace-path", launcher.folder().PathOf("trace.ctrace"), "--auto-shrink", "--allow-ops",
       "all_reduce", "--max-msg-cnt", "2", "--warmup-iter", "0", "--num-replays", "3",
       "--colls-per-batch", "-1", "--output-path", output, "--output-ranks", "1:1"});
  EXPECT_EQ(result.world_size(), 2);
  EXPECT_EQ(result.passes(), 3);
  EXPECT_EQ(result.collectives(0).in_bytes().total(), 16 + 32);
  const Words issued = launcher.LogLines(1, "launch");
  ASSERT_EQ(issued.size(), 3 * 2);
  EXPECT_TRUE(Mentions(issued[0], {"all_reduce", "bytes=16 "}));

  const std::string path = output + "/replayedCommsPerf.rank1.json";
  EXPECT_TRUE(Mentions(ContentsOf(path), {"marker_stack", "global_latency_us", "in_msg_size",
                                          "\"dtype_size\": 4", "quant_us", "dequant_us"}));
  const Trace saved = ReadTrace(Words{path}, {});
  ASSERT_EQ(saved.ranks.at(0).times.size(), 3 * 2);
  EXPECT_GT(saved.ranks[0].times[5].duration_ns.value_or(0), 0);
  EXPECT_NE(access((output + "/replayedCommsPerf.rank0.json").c_str(), F_OK), 0);

  const Outcome mixed =
      launcher.Run({"--auto-shrink", "--output-path", output, "--output-ranks", "0"});
  EXPECT_TRUE(Mentions(mixed.err, {"rank1.json of another run"}));
}

TEST(Mpi, KeepsParamsFilesOutOfTheTracesFolder) {
  if (!Launcher::HasMpi()) GTEST_SKIP() << "needs MPI";
  const TempFolder folder;
  folder.Write("0.json", R"([{"comms": "barrier", "world_size": 1}])");
  const Outcome outcome = RunCommreplay(
      {"replay", folder.path(), "--backend", "mpi", "--output-path", folder.PathOf(".")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"give another folder"}));
}

TEST_P(Backends, IssuesOnlyTheChosenBlocksAndSteps) {
  Trace trace = OnAllRanks(2, {AllReduce(8), AllReduce(16), AllReduce(32)});
  const BlockId backward = trace.blocks.Enter(kNoBlock, "backward");
  for (Program& program : trace.programs) {
    for (const int32_t call : {0, 1, 2}) program.calls[call].step = call == 0 ? 1 : 2;
    program.calls[0].block = program.calls[2].block = backward;
  }
  const Launcher launcher = For(trace);
  EXPECT_EQ(launcher.Succeed({"--blocks", "backward", "--steps", "2"}).total_calls(), 2);
  const Words issued = launcher.LogLines(1, "launch");
  ASSERT_EQ(issued.size(), 3);
  EXPECT_TRUE(Mentions(issued[0], {"bytes=32 "}));
}

TEST_P(Backends, RecordsWhereItRan) {
  const Trace trace = OnAllRanks(2, {AllReduce(8)});
  Launcher launcher = For(trace);
  launcher.environment = {"NCCL_ALGO=Ring", "COMMREPLAY_TUNER_TABLE=*:*:*:tree:ll",
                          "STAND_IN_SLOW_RANK=1"};
  const Result result = launcher.Succeed({"--label", "before"});
  const results::Environment& environment = result.environment();
  EXPECT_EQ(result.source(), "replayed");
  EXPECT_EQ(result.label(), "before");
  EXPECT_EQ(result.fingerprint(), Fingerprint(trace));
  EXPECT_EQ(result.clock(), OnNccl() ? "device" : "host");
  EXPECT_EQ(environment.backend(), OnNccl() ? "nccl" : "mpi");
  EXPECT_EQ(environment.hosts_size(), 1);
  EXPECT_EQ(environment.topology(), OnNccl() ? "1x2/d2" : "1x2");
  EXPECT_TRUE(
      Mentions(RunCommreplay({"--version"}).out, {environment.versions().at("commreplay")}));
  ASSERT_EQ(environment.versions().count("mpi"), UnderMpiexec() ? 1 : 0);
  if (UnderMpiexec()) {
    EXPECT_TRUE(Mentions(environment.versions().at("mpi"), {"MPI", "."}));
  }
  EXPECT_TRUE(environment.started_at().starts_with("20") &&
              environment.started_at().ends_with("Z"));
  ASSERT_EQ(environment.places_size(), 2);
  EXPECT_EQ(environment.places(1).host(), environment.hosts(0));
  EXPECT_EQ(environment.places(0).gpu() != environment.places(1).gpu(), OnNccl());
  if (!OnNccl()) return;
  EXPECT_EQ(environment.gpu_model(), "stand-in (not a GPU)");
  EXPECT_EQ(environment.versions().at("nccl"), "2.28.9");
  EXPECT_EQ(environment.versions().at("cuda"), "12.9");
  EXPECT_EQ(environment.versions().at("driver"), "stand-in");
  EXPECT_EQ(environment.settings().at("NCCL_ALGO"), "Ring");
  EXPECT_EQ(environment.settings().at("COMMREPLAY_TUNER_TABLE"), "*:*:*:tree:ll");
  ASSERT_EQ(environment.gpus_size(), 2);
  EXPECT_FALSE(environment.gpus(0).slow());
  EXPECT_TRUE(environment.gpus(1).slow());
  EXPECT_EQ(environment.gpus(1).median_sm_clock_mhz(), 1400);
}

}  // namespace
}  // namespace commreplay
