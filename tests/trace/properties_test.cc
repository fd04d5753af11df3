#include <rapidcheck.h>

#include <algorithm>
#include <cstdlib>

#include "tests/support/harness.h"
#include "tests/support/random_trace.h"
#include "tests/support/seeds.h"
#include "trace/compute/infer.h"
#include "trace/edit.h"
#include "trace/export/param.h"
#include "trace/fill/schedule.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/read.h"
#include "trace/launch.h"
#include "trace/transform/fit.h"
#include "trace/transform/rebalance.h"

namespace commreplay {
namespace {

// The same cases on every run. To try others: RC_PARAMS="max_success=10000" trace_test
bool IsAlwaysTrue(const std::function<void()>& property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", /*overwrite=*/0);
  return rc::check([&] { property(); });
}

int32_t AnyFrom(int32_t least, int32_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

// A failing case shrinks to fewer ranks and operations.
Trace AnyTrace() {
  return RandomTrace(AnyFrom(0, 1 << 30),
                     {.ranks = AnyFrom(1, 12), .most_operations = AnyFrom(1, 24)});
}

TEST(Property, AnyTraceSurvivesCtrace) {
  EXPECT_TRUE(IsAlwaysTrue([] {
    const Trace trace = RandomRecording(AnyFrom(0, 1 << 30));
    const std::string bytes = EncodeCtrace(trace);
    KeepAsSeed(bytes);
    RC_ASSERT(DecodeCtrace(bytes) == trace);
    const RankTrace& last = trace.ranks.back();
    const Trace alone = DecodeCtraceRank(bytes, last.rank);
    RC_ASSERT(alone.programs.at(0) == trace.programs[last.program]);
    RC_ASSERT(alone.ranks.at(0).times == last.times);
  }));
}

TEST(Property, AnyTraceSurvivesJson) {
  EXPECT_TRUE(IsAlwaysTrue([] {
    const Trace trace = RandomRecording(AnyFrom(0, 1 << 30));
    const std::string json = EncodeCtraceJson(trace);
    KeepAsSeed(json);
    Trace back = DecodeCtraceJson(json);
    // Blocks are numbered as they are met, and those without calls are not kept.
    BlockTree blocks = trace.blocks;
    const std::vector<BlockId> ids = blocks.Merge(back.blocks);
    for (Program& program : back.programs) {
      for (Call& call : program.calls) call.block = ids[call.block];
    }
    back.blocks = blocks;
    RC_ASSERT(back == trace);
  }));
}

// What PARAM's format can say about a rank: its calls, in their groups, and where it waits.
std::string AsParamKnowsIt(const Trace& trace, const RankTrace& rank) {
  const Program& program = trace.programs[rank.program];
  std::vector<int64_t> facts;
  std::string blocks;
  for (const Call& call : program.calls) {
    facts.insert(facts.end(), {static_cast<int>(call.op), static_cast<int>(call.dtype),
                               static_cast<int>(call.reduction), call.even, call.peer.value_or(-1),
                               call.in_bytes.value_or(-1), call.out_bytes.value_or(-1)});
    const std::vector<int32_t>& members = GroupOf(trace, rank, call).members;
    facts.insert(facts.end(), members.begin(), members.end());
    const Splits splits = call.splits ? program.splits[*call.splits] : Splits();
    facts.insert(facts.end(), splits.send_bytes.begin(), splits.send_bytes.end());
    facts.insert(facts.end(), splits.recv_bytes.begin(), splits.recv_bytes.end());
    blocks += rc::toString(trace.blocks.Path(call.block));
  }
  for (const Launch& launch : Launches(program)) {
    facts.insert(facts.end(), {launch.end_call, launch.awaited_before});
  }
  return rc::toString(facts) + blocks;
}

TEST(Property, CallsAndWaitsSurviveParam) {
  EXPECT_TRUE(IsAlwaysTrue([] {
    Trace trace = RandomTrace(AnyFrom(0, 1 << 30), {.ranks = AnyFrom(1, 4)});
    // A permute comes back as a send and a receive.
    KeepCalls(trace, [&](int32_t rank, int32_t call) {
      return CallAt(trace, {rank, call}).op != Op::kPermute;
    });
    RC_PRE(CountCalls(trace) > 0);
    const TempFolder folder;
    Notes notes;
    WriteParam(trace, folder.path(), notes);
    const Trace back = ReadTrace(std::vector{folder.path()});
    RC_ASSERT(back.world_size == trace.world_size);
    for (const RankTrace& rank : trace.ranks) {
      RC_ASSERT(AsParamKnowsIt(back, back.ranks.at(rank.rank)) == AsParamKnowsIt(trace, rank));
    }
  }));
}

// PrepareToRun proves that sends equal receives and that nothing deadlocks.
TEST(Property, AFittedTraceRuns) {
  EXPECT_TRUE(IsAlwaysTrue([] {
    const Trace trace = AnyTrace();
    const bool grows = trace.world_size < 3 || AnyFrom(0, 1) == 1;
    const int32_t ranks = grows ? trace.world_size * AnyFrom(2, 3) : AnyFrom(2, trace.world_size);
    const auto is_collective = [](const Call& call) { return !IsPointToPoint(call.op); };
    RC_PRE(grows || std::ranges::any_of(trace.programs[0].calls, is_collective));
    Trace fitted = FitToRanks(trace, ranks);
    RC_ASSERT(std::ssize(fitted.ranks) == ranks);
    const Trace prepared = PrepareToRun(fitted).trace;
    InferMissingWork(fitted);
    RC_ASSERT(EncodeCtraceJson(prepared) == EncodeCtraceJson(fitted));
  }));
}

TEST(Property, ARebalancedTraceRunsAndIsEven) {
  EXPECT_TRUE(IsAlwaysTrue([] {
    const Schedule schedule = PrepareToRun(RebalanceEqually(AnyTrace()));
    for (const Program& program : schedule.trace.programs) {
      for (const Call& call : program.calls) RC_ASSERT(call.even == (call.op == Op::kAllToAll));
    }
  }));
}

}  // namespace
}  // namespace commreplay
