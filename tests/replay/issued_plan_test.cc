// Buffers, windows and kernels, as they are planned.

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <vector>

#include "replay/distribution.h"
#include "replay/plan/memory.h"
#include "replay/plan/windows.h"
#include "tests/replay/paced_graphs.h"
#include "tests/support/harness.h"
#include "tests/support/random_trace.h"
#include "tests/support/traces.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

std::vector<RankPlan> PlansOf(Trace trace, const ReplayOptions& options, Notes& notes) {
  const Schedule schedule = PrepareToRun(std::move(trace));
  PlanDistributor distributor(schedule, options, std::identity(), notes);
  std::vector<RankPlan> plans;
  for (int32_t rank = 0; rank < schedule.trace.world_size; ++rank) {
    plans.push_back(MakePlan(distributor.For(rank, std::nullopt), std::nullopt, options));
  }
  return plans;
}

Call Placed(Op op, Buffers buffers) {
  Call call = Collective(op, 1024, 2);
  call.buffers = buffers;
  return call;
}

TEST(BufferPlan, PutsTheSmallerBufferAtTheMembersShareOfTheLarger) {
  const std::vector calls = {Placed(Op::kAllGather, Buffers::kInPlace),
                             Placed(Op::kReduceScatter, Buffers::kInPlace)};
  for (const BackendKind backend : {BackendKind::kNccl, BackendKind::kMpi}) {
    Notes notes;
    RankPlan plan = PlansOf(TraceOf({calls, calls}), {.backend = backend}, notes)[1];
    BufferLayout layout(plan, 0);
    layout.Rotate(plan);
    EXPECT_EQ(layout.total_bytes(), 2048);
    EXPECT_EQ(plan.transfers[0].in_offset, 1024);
    EXPECT_EQ(plan.transfers[0].out_offset, 0);
    EXPECT_EQ(plan.transfers[1].in_offset, 0);
    EXPECT_EQ(plan.transfers[1].out_offset, backend == BackendKind::kNccl ? 1024 : 0);
  }
}

TEST(BufferPlan, HasAllMembersInPlaceOrNone) {
  const auto all_reduce = [](Buffers buffers) { return Placed(Op::kAllReduce, buffers); };
  Notes notes;
  for (const RankPlan& plan :
       PlansOf(TraceOf({{all_reduce(Buffers::kInPlace), all_reduce(Buffers::kInPlace)},
                        {all_reduce(Buffers::kUnknown), all_reduce(Buffers::kOutOfPlace)}}),
               {}, notes)) {
    EXPECT_TRUE(plan.transfers[0].in_place);
    EXPECT_FALSE(plan.transfers[1].in_place);
  }
  EXPECT_EQ(CountOfNotes(notes, NoteId::kIssuedOutOfPlace), 1);
}

// The pooled buffers of a launch lie in their pools, and apart.
void CheckPooledLaunch(const RankPlan& plan, const BufferLayout& layout,
                       const PlannedLaunch& launch, std::map<OperationId, int64_t>& offsets) {
  std::map<int64_t, int64_t> ends_by_start;
  for (const Transfer& call : TransfersOf(plan, launch)) {
    if (!call.pooled) continue;
    const BufferArea& pool = *std::ranges::find(layout.areas(), Maybe<int32_t>(call.communicator),
                                                &BufferArea::communicator);
    const int64_t start = std::min(call.in_offset, call.out_offset);
    const int64_t end = std::max(call.in_offset + call.in_bytes, call.out_offset + call.out_bytes);
    EXPECT_TRUE(start >= pool.offset && end <= pool.offset + pool.bytes);
    EXPECT_EQ(offsets.emplace(call.operation, start - pool.offset).first->second,
              start - pool.offset);
    for (const auto& [other_start, other_end] : ends_by_start) {
      EXPECT_TRUE(end <= other_start || other_end <= start);
    }
    ends_by_start[start] = end;
  }
}

TEST(BufferPlan, GivesMembersTheSameOffsetsInTheirPoolsInEveryPass) {
  size_t pooled = 0;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Notes notes;
    std::array<std::map<OperationId, int64_t>, 4> offsets_by_pass;
    for (RankPlan& plan : PlansOf(RandomTrace(seed),
                                  {.calls_per_batch = 5,
                                  .coalesce = seed % 2 == 0,
                                  .registered_buffers = RegisteredBuffers::kAll},
                                  notes)) {
      BufferLayout layout(plan, seed % 3 == 0 ? 8192 : 0);
      for (auto& offsets : offsets_by_pass) {
        layout.Rotate(plan);
        for (const PlannedLaunch& launch : plan.launches) {
          CheckPooledLaunch(plan, layout, launch, offsets);
        }
      }
    }
    pooled += offsets_by_pass[0].size();
  }
  EXPECT_GT(pooled, 30);
}

using WindowEnds = std::vector<std::vector<int32_t>>;

LaunchesByRank LaunchesOf(const Trace& trace) {
  LaunchesByRank launches;
  for (const RankTrace& rank : trace.ranks) {
    launches.push_back(Launches(trace.programs[rank.program]));
  }
  return launches;
}

WindowEnds WindowsOf(Trace trace, int64_t most_calls) {
  const Schedule schedule = PrepareToRun(std::move(trace));
  return CutIntoWindows(schedule, LaunchesOf(schedule.trace), most_calls);
}

TEST(Windows, EndWhereTheBusiestMembersDo) {
  const Call alone = Collective(Op::kAllReduce, 8, 1, 1);
  const Call both = Collective(Op::kAllReduce, 8, 2);
  EXPECT_EQ(WindowsOf(TraceOf({{alone, alone, alone, both, both}, {both, both}}, {{{0}, {1}}}), 2),
            (WindowEnds{{2, 4, 5}, {0, 1, 2}}));
}

TEST(Windows, GrowForLaunchesThatMeetOneOfAPeers) {
  std::vector coalesced = {SendTo(1, 8), RecvFrom(1, 8)};
  for (Call& call : coalesced) call.coalesced = 0;
  EXPECT_EQ(WindowsOf(TraceOf({coalesced, {RecvFrom(0, 8), SendTo(0, 8)}}), 1),
            (WindowEnds{{1}, {2}}));
}

TEST(Windows, HoldEachOperationWhole) {
  int checked = 0;
  for (uint64_t seed = 0; checked < 40; ++seed) {
    std::optional<Schedule> proved;
    try {
      proved = PrepareToRun(RandomTrace(seed, {.disorder = seed % 2 == 0}));
    } catch (const Finding&) {
      continue;
    }
    ++checked;
    const Schedule& schedule = *proved;
    const LaunchesByRank launches = LaunchesOf(schedule.trace);
    const WindowEnds ends = CutIntoWindows(schedule, launches, 3);
    std::map<OperationId, int64_t> windows;
    for (size_t rank = 0; rank < ends.size(); ++rank) {
      ASSERT_EQ(ends[rank].size(), ends[0].size()) << seed;
      ASSERT_EQ(ends[rank].back(), std::ssize(launches[rank])) << seed;
      for (int32_t index = 0; index < ends[rank].back(); ++index) {
        const int64_t window = std::ranges::upper_bound(ends[rank], index) - ends[rank].begin();
        const Launch& launch = launches[rank][index];
        for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
          const OperationId operation = schedule.operation_of[rank][call];
          ASSERT_EQ(windows.emplace(operation, window).first->second, window) << seed;
        }
      }
    }
  }
}

TEST(KernelWalk, IsBusyThroughKernelsButNotThroughHostWorkOrWaits) {
  constexpr int64_t kUs = 1000;
  WorkGraph graph;
  const ActivityId first = AddCompute(graph, 100 * kUs);
  const ActivityId call = AddCall(graph, {{first}});
  const ActivityId second = AddCompute(graph, 50 * kUs, {{first, 2 * kUs}});
  const ActivityId host = AddActivity(graph, {.kind = WorkKind::kHost, .duration_ns = 48 * kUs},
                                      std::array{Dependency{second}});
  AddCompute(graph, 30 * kUs, {{host}});
  AddCompute(graph, 70 * kUs, {{call}});
  const KernelPacing kernels = KernelPacingOf(graph);
  KernelWalk walk(kernels, 10 * kUs);
  EXPECT_EQ(walk.BusyUntilNs(0), 0);
  EXPECT_EQ(walk.BusyUntilNs(10 * kUs), 162 * kUs);
  EXPECT_EQ(walk.BusyUntilNs(170 * kUs), 170 * kUs);
  EXPECT_EQ(walk.BusyUntilNs(215 * kUs), 240 * kUs);
  EXPECT_EQ(walk.BusyUntilNs(510 * kUs), 510 * kUs);
  walk.EndCall(0, 500 * kUs);
  EXPECT_EQ(walk.BusyUntilNs(520 * kUs), 570 * kUs);
}

}  // namespace
}  // namespace commreplay
