#include "tests/support/harness.h"
#include "tests/trace/what_if_jobs.h"
#include "trace/base/note_ids.h"
#include "trace/compute/played_pass.h"
#include "trace/generate/llm.h"

namespace commreplay {
namespace {

// A blocking call after each stretch of compute, in one step.
Script Stretches(const Numbers& times_ms) {
  Script script;
  script.EnterStep(0);
  for (const int64_t time_ms : times_ms) {
    script.work.Compute(time_ms * kMs);
    script.Block(1024);
  }
  return script;
}

Trace Twice(const Script& script) { return JobOf({script, script}); }

TEST(Scale, HostsAndKernelsChangeApartAndNothingPassesForRecorded) {
  Trace trace = Twice(Stretches({10, 20}));
  trace.clock = Clock::kHost;
  for (RankTrace& rank : trace.ranks) rank.times = {{10 * kMs, kMs}, {31 * kMs, kMs}};
  for (WorkGraph& graph : trace.work) graph.activities[0].kind = WorkKind::kHost;
  const Trace scaled = Changed(trace, {.scale = {.compute = 0.5, .host = 2}});
  EXPECT_EQ(TimesMs(scaled), (Numbers{20, 31, 32}));
  EXPECT_EQ(CountOfNotes(scaled.notes, NoteId::kWorkScaled), 4);
  EXPECT_TRUE(scaled.ranks[0].times.empty());
  EXPECT_FALSE(PlayedPass(scaled).CanPlay(0));
  EXPECT_EQ(CountOfNotes(NotesOnUnplayedWork(scaled.changes), NoteId::kChangedWorkUnplayed), 2);
}

TEST(Scale, NeedsSuchWork) {
  EXPECT_TRUE(Mentions(ErrorOf([] { Changed(Twice(Stretches({10})), {.scale = {.host = 2}}); }),
                       {"--host-scale", "profiler"}));
  EXPECT_TRUE(Mentions(ErrorOf([] { Changed(Twice(Stretches({0})), {.scale = {.compute = 2}}); }),
                       {"--compute-scale", "profiler"}));
}

Trace WithoutStragglers(const Numbers& first_ms, const Numbers& second_ms) {
  return Changed(JobOf({Stretches(first_ms), Stretches(second_ms)}), {.without_stragglers = true});
}

TEST(Stragglers, AStallTakesTheOtherRanksTime) {
  const Trace trace = WithoutStragglers({50, 50, 52, 50}, {50, 300, 50, 50});
  EXPECT_EQ(TimesMs(trace, 0), (Numbers{50, 101, 154, 205, 206}));
  EXPECT_EQ(TimesMs(trace, 1), (Numbers{50, 101, 152, 203, 204}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kStragglersRemoved), 1);
}

TEST(Stragglers, ARankThatIsSlowThroughoutSpeedsUp) {
  Trace trace = JobOf({Stretches({50, 100, 50}), Stretches({54, 108, 54})});
  EXPECT_EQ(TimesMs(Changed(trace, {.without_stragglers = true}), 1).back(), 219);
  for (WorkGraph& graph : trace.work) graph.source = WorkSource::kGpuProfile;
  EXPECT_EQ(TimesMs(Changed(trace, {.without_stragglers = true}), 1).back(), 203);
}

TEST(Stragglers, StallsThatAllRanksHaveAreSpreadEvenly) {
  const Trace trace = WithoutStragglers({50, 100, 50, 50, 50}, {50, 50, 50, 100, 50});
  EXPECT_EQ(TimesMs(trace, 0), (Numbers{60, 121, 182, 243, 304, 305}));
  EXPECT_EQ(TimesMs(trace, 1), TimesMs(trace, 0));
}

TEST(Stragglers, JitterIsNoGain) {
  const Trace trace = WithoutStragglers({50, 56, 47, 53, 50, 49}, {55, 49, 52, 50, 48, 51});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kStragglersRemoved), 0);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kNothingToChange), 1);
}

TEST(Stragglers, StagesAreNotCompared) {
  Script sender = Stretches({10});
  Script receiver = Stretches({90});
  sender.calls = {SendTo(1, 8)};
  receiver.calls = {RecvFrom(0, 8)};
  EXPECT_EQ(TimesMs(Changed(JobOf({sender, receiver}), {.without_stragglers = true}), 1)[0], 90);
}

TEST(Stragglers, OneRankStopsWaitingForTheUnseen) {
  Trace trace = Twice(Stretches({10}));
  trace.ranks.pop_back();
  trace.work[0].activities[1].unseen_wait_ns = kMs;
  const Trace changed = Changed(trace, {.without_stragglers = true});
  EXPECT_EQ(changed.work[0].activities[1].unseen_wait_ns, 0);
  EXPECT_EQ(CountOfNotes(changed.notes, NoteId::kUnseenWaitsDropped), 1);
}

TEST(Cast, OnlyFloatingPointCallsOfTheOpChange) {
  Script script = Stretches({1, 1});
  script.calls[1].dtype = Dtype::kInt32;
  script.Block(512, Op::kAllGather);
  const Trace cast = Changed(Twice(script), {.casts = {{Op::kAllReduce, Dtype::kBfloat16}}});
  EXPECT_EQ(SizesOf(cast), (Numbers{512, 1024, 1024}));
  EXPECT_EQ(CountOfNotes(cast.notes, NoteId::kCast), 2);
  script.calls[0].dtype = Dtype::kUnknown;
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         Changed(Twice(script), {.casts = {{Op::kAllReduce, Dtype::kFloat16}}});
                       }),
                       {"--cast", "record"}));
}

TEST(Cast, SplitsAndBothEndsOfATransferFollow) {
  Trace trace = TraceOf({{SendTo(1, 8)}, {RecvFrom(0, 8)}});
  const std::vector<Splits> splits = {{{4, 8}, {4, 12}}, {{12, 16}, {8, 16}}};
  for (const RankTrace& rank : trace.ranks) {
    Program& program = trace.programs[rank.program];
    program.calls.push_back({.op = Op::kAllToAll, .dtype = Dtype::kFloat32});
    SetSplits(splits[rank.rank], program.calls.back(), program);
  }
  const Trace cast = Changed(
      trace, {.casts = {{Op::kAllToAll, Dtype::kFloat8E4m3}, {Op::kSend, Dtype::kFloat16}}});
  EXPECT_EQ(SizesOf(cast, 1), (Numbers{4, 7}));
  EXPECT_EQ(cast.programs[1].splits, (std::vector<Splits>{{{3, 4}, {2, 4}}}));
}

TEST(Fuse, NeighboursJoinUntilWorkNeedsAResult) {
  const Trace fused = Changed(Twice(Stretches({10, 0, 0, 5, 0})), {.fuse_below_bytes = 2048});
  EXPECT_EQ(SizesOf(fused), (Numbers{3072, 2048}));
  EXPECT_EQ(TimesMs(fused), (Numbers{10, 18, 20}));
  EXPECT_EQ(CountOfNotes(fused.notes, NoteId::kCallsFused), 5);
}

TEST(Fuse, AllMembersMustAllowIt) {
  const Trace job = JobOf({Stretches({1, 0, 0}), Stretches({1, 0, 1})});
  EXPECT_EQ(SizesOf(Changed(job, {.fuse_below_bytes = 2048})), (Numbers{2048, 1024}));
  EXPECT_EQ(CountOfNotes(Changed(job, {.fuse_below_bytes = 1024}).notes, NoteId::kNothingToChange),
            1);
}

TEST(Overlap, GainsNoMoreThanIfTheCallTookNoTime) {
  Trace trace = Twice(Stretches({10, 20}));
  for (WorkGraph& graph : trace.work) {
    for (Dependency& wait : graph.dependencies) {
      if (wait.on == CallActivities(graph).front()) wait.lag_ns = 3 * kMs;
    }
  }
  EXPECT_EQ(TimesMs(Changed(trace, {.overlap = {Op::kAllReduce}})).at(1), 33);
}

TEST(Overlap, ACallIsAwaitedAtTheNextCallOrStep) {
  Script script = Stretches({10, 20, 0});
  script.EnterStep(1);
  script.work.Compute(5 * kMs);
  const Trace trace = Changed(Twice(script), {.overlap = {Op::kAllReduce}});
  EXPECT_EQ(TimesMs(trace), (Numbers{10, 30, 31, 37}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kCallsOverlapped), 2);
  EXPECT_EQ(TimesMs(Changed(Twice(script), {.overlap = {Op::kAllGather}})).back(), 38);
}

Trace TensorParallel(GroupRole role) {
  Trace trace = TraceOf(std::vector(4, std::vector{Collective(Op::kAllReduce, 64, 4)}));
  trace.groups[0].name = "7";
  trace.groups[0].role = role;
  return trace;
}

TEST(Grow, ReplicasKeepTheirGroups) {
  const Growth replicas{Growth::kReplicas, 1, 3, GroupRole::kUnknown, false};
  for (const Trace& grown :
       {Changed(TensorParallel(GroupRole::kUnknown), {.ranks = 12, .grow = kGrowReplicas}),
        Changed(TensorParallel(GroupRole::kTensor), {.ranks = 12})}) {
    EXPECT_EQ(grown.groups.back().members, (std::vector{8, 9, 10, 11}));
    EXPECT_EQ(grown.changes.growth, replicas);
    EXPECT_EQ(CountOfNotes(grown.notes, NoteId::kReplicasSilent), 1);
  }
}

TEST(Grow, AModelsGroupChangesOnRequestOrToShrink) {
  for (const WhatIfs& what_ifs :
       {WhatIfs{.ranks = 6, .grow = "tensor"}, {.ranks = 6, .grow = "7"}, {.ranks = 3}}) {
    const Trace fitted = Changed(TensorParallel(GroupRole::kTensor), what_ifs);
    EXPECT_EQ(fitted.groups[0].size, what_ifs.ranks);
    EXPECT_EQ(CountOfNotes(fitted.notes, NoteId::kModelGroupsResized), 1);
  }
  EXPECT_TRUE(Mentions(
      ErrorOf([] { Changed(TensorParallel(GroupRole::kTensor), {.ranks = 8, .grow = "x"}); }),
      {"replicas", "tensor"}));
}

TEST(Grow, ExpertGroupsStayWhileDataGroupsGrow) {
  Llm llm{.tp = 2, .dp = 4, .ep = 4, .layers = 1};
  llm.experts = 8;
  const Trace grown = Changed(GenerateLlm(llm), {.ranks = 16});
  for (const Group& group : grown.groups) {
    const int32_t size = group.role == GroupRole::kTensor   ? 2
                         : group.role == GroupRole::kExpert ? 4
                         : group.role == GroupRole::kData   ? 8
                                                            : 16;
    EXPECT_EQ(group.size, size) << group.name;
  }
}

TEST(Grow, FrameworksDescribeTheirGroups) {
  using enum GroupRole;
  for (const auto& [description, role] : {std::pair("TENSOR_MODEL_PARALLEL_GROUP", kTensor),
                                          {"EXPERT_MODEL_PARALLEL_GROUP", kExpert},
                                          {"EXPERT_DATA_PARALLEL_GROUP", kData},
                                          {"PIPELINE_MODEL_PARALLEL_GROUP", kPipeline},
                                          {"mesh_dp_shard", kData},
                                          {"mesh_tp", kTensor},
                                          {"ep:0", kExpert},
                                          {"default_pg", kUnknown}}) {
    EXPECT_EQ(RoleDescribedBy(description), role) << description;
  }
}

TEST(Grow, AProfilesDescriptionReachesTheFilledRanks) {
  const Trace read = ReadFiles({{"rank0.json", R"({"schemaVersion": 1, "distributedInfo": {
      "backend": "nccl", "rank": 0, "world_size": 4, "pg_config": [
        {"pg_name": "1", "pg_desc": "mesh_tp", "pg_size": 2, "ranks": [0, 1]}]},
    "traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "record_param_comms", "pid": 1, "tid": 1,
      "ts": 10, "dur": 5, "args": {"Collective name": "allreduce", "In msg nelems": 4,
      "Out msg nelems": 4, "dtype": "Float", "Group size": 2, "Process Group Name": "1"}}]})"}});
  const Trace filled = PrepareToRun(read).trace;
  EXPECT_EQ(filled.groups[filled.ranks[3].groups[0]].role, GroupRole::kTensor);
}

}  // namespace
}  // namespace commreplay
