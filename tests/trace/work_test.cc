#include "trace/work.h"

#include <algorithm>
#include <array>
#include <random>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/compute/infer.h"
#include "trace/compute/pacing.h"
#include "trace/compute/play.h"
#include "trace/compute/serial_work.h"

namespace commreplay {
namespace {

std::vector<Launch> OneLaunchForEach(int32_t calls) {
  std::vector<Launch> launches;
  launches.reserve(calls);
  for (int32_t call = 0; call < calls; ++call) launches.push_back({call, call + 1});
  return launches;
}

// 10 ns of compute, a call of 50 beside 20 more, a wait, and 5 more.
WorkGraph PartlyHiddenCall() {
  SerialWork work(WorkSource::kStated);
  work.Compute(10);
  work.Issue(50);
  work.Compute(20);
  work.Await(0);
  work.Compute(5);
  return std::move(work).Finish();
}

WorkGraph RandomWork(uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto below = [&](int32_t limit) { return static_cast<int32_t>(random() % limit); };
  WorkGraph graph;
  for (ActivityId id = 0; id < 200; ++id) {
    std::vector<Dependency> after(below(4));
    for (Dependency& dependency : after)
      dependency = {std::max(kStartOfWork, id - 1 - below(30)), below(9)};
    AddActivity(
        graph,
        {.kind = below(4) == 0 ? WorkKind::kCall : WorkKind::kCompute, .duration_ns = below(100)},
        after);
  }
  return graph;
}

TEST(Work, PlaysAsRecordedOrWithOtherTimesForItsCalls) {
  const WorkGraph graph = PartlyHiddenCall();
  EXPECT_EQ(PlayWork(graph, 100),
            (std::vector<ActivityTime>{{100, 110}, {110, 160}, {110, 130}, {160, 165}}));
  EXPECT_EQ(PlayWork(graph, 0, std::array{CallTime{10, 5}}).back(), (ActivityTime{30, 35}));
}

TEST(Work, AnImpossibleGraphIsRefused) {
  WorkGraph graph = PartlyHiddenCall();
  Validate(graph, 1);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Validate(graph, 2); }), {"1 calls", "makes 2"}));
  graph.dependencies.front().on = 3;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Validate(graph, 1); }), {"activity 1", "depends on 3"}));
}

TEST(Work, IsInferredFromTheTimesBetweenCalls) {
  const Call call = Collective(Op::kAllReduce, 4, 1);
  Trace trace = TraceOf({{call, call}});
  trace.ranks[0].times = {{1000, 30}, {1100, 40}};
  InferMissingWork(trace);
  EXPECT_EQ(trace.work.at(0).source, WorkSource::kInferred);
  EXPECT_EQ(PlayWork(trace.work[0], *trace.ranks[0].work_origin_ns),
            (std::vector<ActivityTime>{{1000, 1030}, {1030, 1100}, {1100, 1140}}));
}

TEST(PacingWalk, GivesTheTimesOfTheWholeGraph) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    const WorkGraph graph = RandomWork(seed);
    const std::vector<ActivityTime> times = PlayWork(graph, 7);
    const std::vector<ActivityId> calls = CallActivities(graph);
    const Pacing pacing = PacingOf(graph, OneLaunchForEach(static_cast<int32_t>(calls.size())));
    std::vector<int32_t> ready;
    PacingWalk walk(pacing, 7, ready);
    for (size_t next = 0; next < ready.size(); ++next) {
      const int32_t launch = ready[next];
      EXPECT_EQ(walk.ReadyNs(launch), times[calls[launch]].start_ns);
      walk.End(launch, times[calls[launch]].end_ns, ready);
    }
    EXPECT_EQ(ready.size(), calls.size());
    EXPECT_EQ(walk.EndOfWorkNs(), std::ranges::max(times, {}, &ActivityTime::end_ns).end_ns);
  }
}

TEST(PacingWalk, ALaunchDoesNotWaitForItsOwnCalls) {
  SerialWork work(WorkSource::kStated);
  work.Issue(50);
  work.Await(0);
  work.Compute(20);
  work.Issue(50);
  const Pacing pacing = PacingOf(std::move(work).Finish(), std::array{Launch{0, 2}});
  std::vector<int32_t> ready;
  EXPECT_EQ(PacingWalk(pacing, 0, ready).ReadyNs(0), 20);
}

}  // namespace
}  // namespace commreplay
