#include "trace/launch.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "tests/support/traces.h"

namespace commreplay {
namespace {

using Lists = std::vector<std::vector<int32_t>>;

Lists AsVectors(const LaunchLists& lists, int32_t count) {
  Lists vectors;
  for (int32_t list = 0; list < count; ++list) {
    vectors.emplace_back(lists[list].begin(), lists[list].end());
  }
  return vectors;
}

// Each call is put on a stream of its own.
LaunchGraph OnOwnStreams(std::vector<Call> calls) {
  int32_t stream = 0;
  for (Call& call : calls) call.stream = stream++;
  return GraphOf({.calls = std::move(calls)});
}

Lists Predecessors(const LaunchGraph& graph) { return AsVectors(graph.predecessors, graph.size()); }

Call InGroup(int32_t slot) { return Collective(Op::kAllReduce, 8, 4, slot); }

Call Coalesced(Call call) {
  call.coalesced = 0;
  return call;
}

TEST(LaunchGraph, ChainsEachCommunicatorAcrossStreams) {
  const LaunchGraph graph = OnOwnStreams({InGroup(0), InGroup(1), InGroup(0), InGroup(0)});
  EXPECT_EQ(Predecessors(graph), (Lists{{}, {}, {0}, {2}}));
  EXPECT_EQ(AsVectors(graph.successors, 4), (Lists{{2}, {}, {3}, {}}));
  EXPECT_EQ(AsVectors(graph.awaited, 5), (Lists{{}, {}, {}, {}, {0, 1, 2, 3}}));
}

TEST(LaunchGraph, LoneMessagesUseTheirPairsCommunicatorAndCoalescedOnesTheGroups) {
  EXPECT_EQ(Predecessors(OnOwnStreams({InGroup(0), SendTo(1, 8), SendTo(2, 8), RecvFrom(1, 8),
                                       Coalesced(SendTo(1, 8)), Coalesced(RecvFrom(2, 8))})),
            (Lists{{}, {}, {}, {1}, {0}}));
}

TEST(LaunchGraph, CoalescedCallsHoldEveryCommunicatorThatTheyUse) {
  EXPECT_EQ(Predecessors(OnOwnStreams({InGroup(0), InGroup(1), Coalesced(InGroup(0)),
                                       Coalesced(InGroup(1)), InGroup(1), InGroup(2)})),
            (Lists{{}, {}, {0, 1}, {2}, {}}));
}

TEST(LaunchGraph, LeavesOutAnEdgeThatAWaitImplies) {
  std::vector<Call> calls = {InGroup(0), InGroup(0)};
  calls[0].wait_after = 0;
  const LaunchGraph graph = OnOwnStreams(calls);
  EXPECT_EQ(Predecessors(graph), (Lists{{}, {}}));
  EXPECT_EQ(AsVectors(graph.awaited, 3), (Lists{{}, {0}, {1}}));
}

}  // namespace
}  // namespace commreplay
