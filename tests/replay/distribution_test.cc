#include "replay/distribution.h"

#include "replay/wire.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/random_trace.h"
#include "tests/support/traces.h"
#include "trace/fill/schedule.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

// A start-up in which rank 0 loads one trace, and the other ranks find a file of another.
class StartUp {
 public:
  StartUp(const Trace& loaded, const Trace& stored, ReplayOptions options = {})
      : schedule_(PrepareToRun(loaded)),
        options_(std::move(options)),
        distributor_(*schedule_, options_, std::identity(), notes_) {
    options_.ctrace_path = folder_.Write("job.ctrace", EncodeCtrace(stored));
  }

  // As the rank receives it.
  PlanInputs InputsFor(int32_t rank) {
    return Unpack<PlanInputs>(Pack(distributor_.For(rank, DigestOf(ReadOwnCalls(options_, rank)))));
  }

  std::vector<int32_t> RanksThatAreSentCalls() {
    std::vector<int32_t> sent;
    for (const RankTrace& rank : schedule_->trace.ranks) {
      const PlanInputs inputs = InputsFor(rank.rank);
      EXPECT_EQ(inputs.calls ? *inputs.calls : *ReadOwnCalls(options_, rank.rank),
                schedule_->trace.programs[rank.program]);
      if (inputs.calls) sent.push_back(rank.rank);
    }
    return sent;
  }

 private:
  TempFolder folder_;
  std::optional<Schedule> schedule_;
  ReplayOptions options_;
  Notes notes_;
  PlanDistributor distributor_;
};

std::vector<int32_t> RanksThatAreSentCalls(const Trace& loaded, const Trace& stored,
                                           const ReplayOptions& options = {}) {
  return StartUp(loaded, stored, options).RanksThatAreSentCalls();
}

Trace AllReduces(int32_t ranks, int64_t bytes) {
  return TraceOf(std::vector(ranks, std::vector(3, Collective(Op::kAllReduce, bytes, ranks))));
}

using Ranks = std::vector<int32_t>;

TEST(PlanInputs, HoldsNoCallsThatARankCanReadItself) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Trace trace = RandomTrace(seed);
    EXPECT_EQ(RanksThatAreSentCalls(trace, trace), Ranks{}) << seed;
  }
}

TEST(PlanInputs, HoldsNoCallsOfAConvertedProfile) {
  for (const char* sample : {"traces/ddp-gloo", "traces/fsdp-nccl"}) {
    const Trace trace = ReadTrace(std::vector{SourcePath(sample)});
    EXPECT_EQ(RanksThatAreSentCalls(trace, trace, {.mode = Mode::kPaced}), Ranks{}) << sample;
  }
}

TEST(PlanInputs, HoldsCallsThatOnlyAnotherMemberCouldComplete) {
  Call root = Collective(Op::kScatter, 8, 2);
  root.peer = 0;
  Call unsized = root;
  unsized.in_bytes = unsized.out_bytes = {};
  const Trace trace = TraceOf({{root}, {unsized}});
  EXPECT_EQ(RanksThatAreSentCalls(trace, trace), Ranks{1});
}

TEST(PlanInputs, HoldsTheCallsOfRanksThatWereFilledIn) {
  Trace trace = AllReduces(4, 8);
  trace.ranks.resize(2);
  EXPECT_EQ(RanksThatAreSentCalls(trace, trace), (Ranks{2, 3}));
}

TEST(PlanInputs, HoldsTheProvedCallsWhereTheFileHasOthers) {
  EXPECT_EQ(RanksThatAreSentCalls(AllReduces(2, 8), AllReduces(2, 16)), (Ranks{0, 1}));
}

TEST(PlanInputs, TellsCallsApartByTheirSplitsAlone) {
  const auto exchange = [](int64_t kept_bytes) {
    const Call call{.op = Op::kAllToAll, .in_bytes = 10, .out_bytes = 10, .splits = 0};
    Trace trace = AllReduces(2, 8);
    trace.programs.clear();
    for (RankTrace& rank : trace.ranks) {
      std::vector<int64_t> shares(2, 10 - kept_bytes);
      shares[rank.rank] = kept_bytes;
      trace.programs.push_back({.calls = {call}, .splits = {{shares, shares}}});
      rank.program = rank.rank;
    }
    return trace;
  };
  EXPECT_EQ(RanksThatAreSentCalls(exchange(3), exchange(3)), Ranks{});
  EXPECT_EQ(RanksThatAreSentCalls(exchange(3), exchange(4)), (Ranks{0, 1}));
}

TEST(PlanInputs, PacesByRank0sTimesWhateverTheRanksFileSays) {
  Trace loaded = AllReduces(2, 8);
  for (RankTrace& rank : loaded.ranks) rank.times = {{10}, {20}, {30}};
  Trace stored = loaded;
  stored.ranks[1].times[2].start_ns = 31;
  EXPECT_FALSE(StartUp(loaded, stored).InputsFor(1).assignment.work);
  const PlanInputs inputs = StartUp(loaded, stored, {.mode = Mode::kPaced}).InputsFor(1);
  EXPECT_FALSE(inputs.calls);
  ASSERT_TRUE(inputs.assignment.work);
  EXPECT_EQ(inputs.assignment.work->pacing.launches, 3);
  EXPECT_EQ(inputs.assignment.work->recorded_starts_ns, (std::vector<Maybe<int64_t>>{0, 10, 20}));
}

TEST(PlanInputs, IsNoLargerInALargerJob) {
  const auto packed_bytes = [](int32_t ranks) {
    const std::vector<Call> calls(10, Collective(Op::kAllToAll, 8, ranks));
    const Trace trace = TraceOf(std::vector(ranks, calls));
    return Pack(StartUp(trace, trace).InputsFor(1)).size();
  };
  EXPECT_LT(packed_bytes(2048), packed_bytes(64) + 16);
}

TEST(OwnCalls, AreReadOnlyFromAPlainCtrace) {
  const TempFolder folder;
  const std::string whole = folder.Write("a.ctrace", EncodeCtrace(AllReduces(2, 8)));
  EXPECT_TRUE(ReadOwnCalls({.ctrace_path = whole}, 1));
  ASSERT_EQ(RunProgram({"gzip", "--keep", whole}).status, 0);
  for (const std::string& path : {whole + ".gz", folder.path(), folder.PathOf("absent.ctrace"),
                                  SourcePath("tests/fixtures/trace_v1.json"), std::string()}) {
    EXPECT_FALSE(ReadOwnCalls({.ctrace_path = path}, 1)) << path;
  }
}

}  // namespace
}  // namespace commreplay
