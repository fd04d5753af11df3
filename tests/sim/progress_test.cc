#include <algorithm>
#include <cstdint>
#include <vector>

#include "sim/engine.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"

namespace commreplay {
namespace {

TEST(SimulationProgress, RisesToTheNumberOfOperations) {
  constexpr int64_t kOperations = 5000;
  const std::vector<Call> calls(kOperations, Collective(Op::kAllReduce, 4, 2));
  const Schedule schedule = PrepareToRun(TraceOf({calls, calls}));
  for (const Mode mode : {Mode::kChained, Mode::kPaced}) {
    std::vector<int64_t> reported;
    const auto keep = [&](int64_t done, int64_t total) {
      EXPECT_EQ(total, kOperations);
      reported.push_back(done);
    };
    Simulate(schedule, PlainSystem(), {.mode = mode, .progress = keep});
    ASSERT_GT(reported.size(), 1);
    EXPECT_TRUE(std::ranges::is_sorted(reported));
    EXPECT_EQ(reported.back(), kOperations);
  }
}

}  // namespace
}  // namespace commreplay
