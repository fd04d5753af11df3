#include <gtest/gtest.h>

#include "trace/compute/play.h"
#include "trace/compute/recorded.h"

namespace commreplay {
namespace {

using Node = RecordedWork::Node;
using Times = std::vector<ActivityTime>;
constexpr int64_t kUs = 1000;

class Recorded : public testing::Test {
 protected:
  Node Kernel(int64_t start_us, int64_t end_us) {
    return work_.Add({.kind = WorkKind::kCompute,
                      .lane = work_.Lane("compute"),
                      .duration_ns = (end_us - start_us) * kUs},
                     start_us * kUs);
  }
  Node Call(int64_t start_us, int64_t end_us, bool is_coalesced = false) {
    return work_.AddCall({.lane = work_.Lane("nccl")}, {start_us * kUs, (end_us - start_us) * kUs},
                         is_coalesced);
  }
  // In microseconds from the origin.
  Times Play(int64_t calls, std::span<const CallTime> call_times = {}) {
    if (graph_.activities.empty()) graph_ = std::move(work_).Finish().graph;
    Validate(graph_, calls);
    Times times = PlayWork(graph_, 0, call_times);
    for (ActivityTime& time : times) time = {time.start_ns / kUs, time.end_ns / kUs};
    return times;
  }

  RecordedWork work_{WorkSource::kGpuProfile};
  WorkGraph graph_;
};

TEST_F(Recorded, AStreamThatIdledUntilACallEndedFollowsThatCall) {
  const Node last = Kernel(1507, 1600);
  const Node first = Kernel(1000, 1100);
  work_.Order(first, last);
  work_.Order(first, Call(1102, 1500));
  EXPECT_EQ(Play(1), (Times{{0, 100}, {102, 500}, {507, 600}}));
  EXPECT_EQ(Play(1, {{CallTime{{}, 98 * kUs}}}).back().start_ns, 207);
}

TEST_F(Recorded, AWaitThatHeldNothingBackCountsOnceTheCallIsSlower) {
  const Node first = Kernel(0, 400);
  const Node last = Kernel(401, 500);
  work_.Order(first, last);
  work_.Order(Call(0, 100), last);
  EXPECT_EQ(Play(1).back().start_ns, 401);
  EXPECT_EQ(Play(1, {{CallTime{{}, 900 * kUs}}}).back().start_ns, 910);
}

TEST_F(Recorded, OnlyACertainOrderOutlastsTimesThatContradictIt) {
  const Node call = Call(0, 100);
  work_.Order(call, Kernel(50, 60));
  work_.Order(call, Kernel(70, 80), kCertain);
  work_.Order(call, Kernel(98, 110));
  EXPECT_EQ(Play(1, {{CallTime{{}, 200 * kUs}}}),
            (Times{{0, 200}, {50, 60}, {170, 180}, {198, 210}}));
}

TEST_F(Recorded, CallsKeepTheProgramsOrderAgainstTimesAndCycles) {
  const Node late = Call(300, 400);
  const Node early = Call(0, 100);
  const Node between = Kernel(101, 299);
  work_.Order(early, between);
  work_.Order(between, late);
  EXPECT_EQ(Play(2), (Times{{300, 400}, {0, 100}, {101, 299}}));
}

TEST_F(Recorded, CoalescedCallsStartTogetherAndAnUntimedOneWhenItIsReady) {
  const Node kernel = Kernel(0, 50);
  Call(10, 100);
  const Node second = Call(52, 120, true);
  work_.Order(kernel, second);
  work_.Order(second, work_.AddCall({}, {}, false));
  work_.AddGradient(kernel, 64);
  EXPECT_EQ(Play(3), (Times{{0, 50}, {52, 100}, {52, 120}, {120, 120}}));
  EXPECT_EQ(graph_.gradients, (std::vector<Gradient>{{0, 64}}));
}

}  // namespace
}  // namespace commreplay
