// Records a replay through the NCCL plugin, on the stand-in, and compares with what was replayed.

#include <algorithm>
#include <csignal>
#include <tuple>

#include "tests/replay/launched/spans.h"
#include "tests/support/paths.h"
#include "tests/support/stated_work.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/match/join.h"

namespace commreplay {
namespace {

const Words kOnePass = {"--warmup", "0", "--passes", "1"};

class RecordedReplay {
 public:
  RecordedReplay(const Trace& trace, int nccl_version, Words settings = {})
      : launcher("nccl", trace) {
    launcher.environment = std::move(settings);
    launcher.environment.insert(
        launcher.environment.end(),
        {"NCCL_PROFILER_PLUGIN=" + BuildPath("lib/commreplay/libnccl-profiler-commreplay.so"),
         "COMMREPLAY_RECORD_DIR=" + folder(),
         "STAND_IN_NCCL_VERSION=" + std::to_string(nccl_version)});
  }

  [[nodiscard]] std::string folder() const { return launcher.folder().PathOf("run/recorded"); }
  [[nodiscard]] Trace Read() const { return ReadTrace(Words{folder()}, {}); }

  Launcher launcher;
};

Call Rooted(Op op, int64_t bytes) { return With(Collective(op, bytes, 3), &Call::peer, 1); }

Trace EveryOp() {
  const std::vector<Call> shared = {
      With(Collective(Op::kAllReduce, 64, 3), &Call::dtype, Dtype::kBfloat16),
      With(Collective(Op::kAllReduce, 8192, 3), &Call::dtype, Dtype::kUint8),
      Collective(Op::kAllGather, 128, 3),
      Collective(Op::kReduceScatter, 256, 3),
      Rooted(Op::kBroadcast, 512),
      Rooted(Op::kReduce, 32),
      With(Collective(Op::kAllToAll, 16, 3), &Call::even, true),
      Rooted(Op::kGather, 48),
      Rooted(Op::kScatter, 80)};
  std::vector<std::vector<Call>> ranks(3, shared);
  ranks[0].insert(ranks[0].end(), {SendTo(2, 40), Collective(Op::kAllReduce, 24, 2, 1)});
  ranks[2].insert(ranks[2].end(), {RecvFrom(0, 40), Collective(Op::kAllReduce, 24, 2, 1)});
  return TraceOf(ranks, {{{0, 2}, {1}}});
}

// Less the empty messages with which a replay connects its ranks.
std::vector<Call> CallsWithData(const Trace& trace, int32_t rank) {
  std::vector<Call> calls = trace.programs[trace.ranks[rank].program].calls;
  std::erase_if(calls, [](const Call& call) { return Bytes(call) == 0; });
  return calls;
}

auto TrafficOf(const Trace& trace, int32_t rank, int passes = 1) {
  std::vector<std::tuple<std::string_view, int64_t, int32_t, std::vector<int32_t>>> traffic;
  for (int pass = 0; pass < passes; ++pass) {
    for (const Call& call : CallsWithData(trace, rank)) {
      traffic.emplace_back(Name(call.op), *Bytes(call), call.peer.value_or(-1),
                           GroupOf(trace, trace.ranks[rank], call).members);
    }
  }
  return traffic;
}

void ExpectTraffic(const Trace& recorded, const Trace& issued, int passes) {
  ASSERT_EQ(recorded.ranks.size(), issued.ranks.size());
  for (int32_t rank = 0; rank < issued.world_size; ++rank) {
    EXPECT_EQ(TrafficOf(recorded, rank), TrafficOf(issued, rank, passes)) << "rank " << rank;
  }
  EXPECT_EQ(JoinCalls(recorded).mismatches.listed, Words());
}

struct Release {
  int code = 0;
  std::string_view name;
  std::string_view interface;
};

class Releases : public testing::TestWithParam<Release> {};

INSTANTIATE_TEST_SUITE_P(OfNccl, Releases,
                         testing::Values(Release{22707, "2.27.7", "4"},
                                         Release{22809, "2.28.9", "5"},
                                         Release{23007, "2.30.7", "6"},
                                         Release{23203, "2.32.3", "7"}),
                         [](const auto& release) { return std::to_string(release.param.code); });

TEST_P(Releases, GiveThePluginEveryCall) {
  const RecordedReplay job(EveryOp(), GetParam().code);
  job.launcher.Succeed(kOnePass);
  EXPECT_EQ(job.launcher.LogLines(0, "profiler"),
            Words{"profiler version=" + std::string(GetParam().interface)});
  const Trace trace = job.Read();
  ExpectTraffic(trace, EveryOp(), 1);
  EXPECT_EQ(trace.nccl_version, GetParam().name);
  EXPECT_EQ(trace.clock, Clock::kDevice);

  const bool is_version4 = GetParam().interface == "4";
  const std::vector<Call> calls = CallsWithData(trace, 1);
  EXPECT_EQ(calls[0].dtype, Dtype::kBfloat16);
  EXPECT_EQ(calls[0].choice, (Choice{Algorithm::kTree, Protocol::kLl, 1}));
  EXPECT_EQ(calls[0].stream.has_value(), !is_version4);
  EXPECT_EQ(calls[1].dtype, Dtype::kUint8);
  EXPECT_EQ(calls[1].choice, (Choice{Algorithm::kRing, Protocol::kSimple, 4}));
  EXPECT_EQ(calls[2].dtype == Dtype::kUnknown, is_version4);
  EXPECT_EQ(calls[2].buffers, Buffers::kOutOfPlace);
  // NCCL 2.30 does not report the launch of a broadcast.
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedCalls) >= 3, GetParam().interface == "6");

  Words times;
  const RankTrace& rank = trace.ranks[1];
  for (size_t call = 0; call < rank.times.size(); ++call) {
    if (CallsOf(trace, rank)[call].op != Op::kAllReduce) continue;
    times.push_back("ran all_reduce ns=" + std::to_string(*rank.times[call].duration_ns));
  }
  EXPECT_EQ(times, job.launcher.LogLines(1, "ran all_reduce"));
}

TEST_P(Releases, GiveThePluginEachReplayOfAGraph) {
  const RecordedReplay job(EveryOp(), GetParam().code, {"NCCL_ALLGATHERV_ENABLE=0"});
  job.launcher.Succeed({"--cuda-graph", "--warmup", "2", "--passes", "2"});
  const auto replays = static_cast<int>(job.launcher.LogLines(0, "launch_graph").size());
  ASSERT_GE(replays, 2);
  const auto passes = static_cast<int>(job.launcher.LogLines(0, "ran all_gather").size());
  ASSERT_GT(passes, replays);
  ExpectTraffic(job.Read(), EveryOp(), passes);
}

TEST(Recorded, KeepsCoalescedCallsInTheOrderOfTheirIssue) {
  const auto coalesced = [](int64_t bytes) {
    return With(Collective(Op::kAllReduce, bytes, 2), &Call::coalesced, 0);
  };
  const Trace issued = OnAllRanks(
      2, {coalesced(8), coalesced(800), coalesced(80), Collective(Op::kAllReduce, 16, 2)});
  const RecordedReplay job(issued, 22809);
  job.launcher.Succeed(kOnePass);
  const Trace trace = job.Read();
  ExpectTraffic(trace, issued, 1);
  const std::vector<Call> calls = CallsWithData(trace, 0);
  EXPECT_TRUE(calls[0].coalesced && calls[0].coalesced == calls[2].coalesced);
  EXPECT_FALSE(calls[3].coalesced);
}

TEST(Recorded, WithoutGpuTimesHasCallsButNoReplays) {
  const RecordedReplay job(EveryOp(), 22809, {"COMMREPLAY_RECORD_GPU_TIMES=0"});
  job.launcher.Succeed({"--cuda-graph", "--warmup", "2", "--passes", "1"});
  const Trace trace = job.Read();
  ExpectTraffic(trace, EveryOp(), 1);
  EXPECT_TRUE(trace.coverage.enqueue_times);
  EXPECT_GT(CountOfNotes(trace.notes, NoteId::kCapturedCallsNotReplayed), 0);
  EXPECT_EQ(RunCommreplay({"stats", job.folder()}).status, 0);
}

TEST(Recorded, IsSimulatedAndReplayed) {
  const RecordedReplay job(EveryOp(), 22809);
  job.launcher.Succeed(kOnePass);
  const Outcome simulated =
      RunCommreplay({"simulate", job.folder(), "--system", "h100-sxm", "--mode", "paced"});
  EXPECT_EQ(simulated.status, 0) << simulated.err;
  Launcher("nccl", job.Read()).Succeed({"--mode", "paced", "--validate"});
}

TEST(Recorded, StopsAtTheCapAndTheJobGoesOn) {
  const RecordedReplay job(EveryOp(), 22809, {"COMMREPLAY_RECORD_MAX_BYTES=4096"});
  job.launcher.Succeed({"--validate", "--passes", "4"});
  const Trace trace = job.Read();
  EXPECT_GT(CountOfNotes(trace.notes, NoteId::kRecorderCapReached), 0);
  EXPECT_EQ(JoinCalls(trace).mismatches.listed, Words());
}

TEST(Recorded, LeavesTheJobAloneIfItCannotWrite) {
  RecordedReplay job(EveryOp(), 22809);
  job.launcher.environment.push_back("COMMREPLAY_RECORD_DIR=" +
                                     job.launcher.folder().PathOf("trace.ctrace"));
  const Outcome outcome = job.launcher.Run({"--validate"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(Mentions(outcome.err, {"is not recorded"}));
}

TEST(Recorded, SaysThatNcclIsTooOld) {
  const RecordedReplay job(EveryOp(), 22606);
  const Outcome outcome = job.launcher.Run(kOnePass);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(Mentions(outcome.err, {"2.26.6", "2.27"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { static_cast<void>(job.Read()); }), {"2.26.6", "2.27"}));
}

// Each rank gets its signals at another call.
TEST(Recorded, MatchesWindowsThatDiffer) {
  const RecordedReplay job(EveryOp(), 22809,
                           {"COMMREPLAY_RECORD_SIGNAL=" + std::to_string(SIGUSR2)});
  std::future<Outcome> running = job.launcher.StartEndless();
  const auto run_a_pass = [&] {
    const size_t before = job.launcher.LogLines(0, "ran all_gather").size();
    RunsUntil(running,
              [&] { return job.launcher.LogLines(0, "ran all_gather").size() > before + 2; });
  };
  for (const int32_t rank : {0, 1, 2}) {
    job.launcher.Signal(rank, SIGUSR2);
    run_a_pass();
  }
  for (const int32_t rank : {0, 1, 2}) job.launcher.Signal(rank, SIGUSR2);
  run_a_pass();
  job.launcher.Signal(0, SIGTERM);
  running.wait();
  const Trace trace = job.Read();
  const Joined joined = JoinCalls(trace);
  EXPECT_EQ(joined.mismatches.listed, Words());
  EXPECT_GT(joined.ragged_ends.count, 0);
  EXPECT_GT(CountOfNotes(trace.notes, NoteId::kTransfersOutsideWindow), 0);
  EXPECT_GT(CountOfNotes(trace.notes, NoteId::kExchangesRebuilt), 0);
}

// Rank 1 is held up before its second call, for far longer than the test lasts.
TEST(Recorded, ShowsWhoWaitsForWhom) {
  const Trace issued = WithCompute(
      OnAllRanks(3, {Collective(Op::kAllReduce, 8, 3), Collective(Op::kAllGather, 8, 3)}),
      {{1, 50'000'000'000}}, 1);
  const RecordedReplay job(issued, 22809);
  std::future<Outcome> running = std::async(std::launch::async, [&] {
    return job.launcher.Run({"--mode", "paced", "--warmup", "0", "--passes", "1"});
  });
  Outcome checked;
  const bool has_hung = RunsUntil(running, [&] {
    checked = RunCommreplay({"check", job.folder()});
    return Contains(checked.out, "ranks 0, 2 wait for rank 1");
  });
  ASSERT_TRUE(has_hung) << checked.out << checked.err;
  job.launcher.Signal(1, SIGKILL);
  running.wait();
  EXPECT_EQ(checked.status, 1);
  EXPECT_EQ(CallsWithData(job.Read(), 1).front().op, Op::kAllReduce);
}

}  // namespace
}  // namespace commreplay
