#include "sim/cost.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <random>
#include <utility>

#include "sim/calibration/measurement.h"
#include "sim/catalog.h"
#include "tests/sim/systems.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

constexpr int64_t kBytes = 160'000'000;
constexpr int64_t kLarge = int64_t{8} << 30;

using commreplay::CostOf;
Cost CostOf(const System& system, const Shape& shape) { return CostOf(system, shape, kBytes); }

// Without PlainSystem's launch.
double TransferUs(const System& system, const Shape& shape) {
  return std::round(CostOf(system, shape).time_us - 10);
}

TEST(Cost, EachOpMovesItsBusBytes) {
  const System plain = PlainSystem();  // The whole size takes 1,600 us on a link.
  EXPECT_EQ(TransferUs(plain, {Op::kAllReduce, 8}), 2800);
  for (const Op op :
       {Op::kAllGather, Op::kReduceScatter, Op::kAllToAll, Op::kGather, Op::kScatter}) {
    EXPECT_EQ(TransferUs(plain, {op, 8}), 1400) << Name(op);
  }
  for (const Op op : {Op::kBroadcast, Op::kReduce, Op::kSend, Op::kPermute}) {
    EXPECT_EQ(TransferUs(plain, {op, 8}), 1600) << Name(op);
  }
  EXPECT_EQ(TransferUs(plain, {Op::kBarrier, 8}), 0);
  EXPECT_EQ(CostOf(plain, {Op::kAllReduce, 1}).choice.algorithm, Algorithm::kLocal);
}

TEST(Cost, AGroupGetsOnlyItsOwnGpusNics) {
  const System plain = PlainSystem();  // The whole size takes 16,000 us on a NIC.
  EXPECT_EQ(TransferUs(plain, {Op::kBroadcast, 16}), 16000 / 8);
  EXPECT_EQ(TransferUs(plain, {Op::kBroadcast, 4, /*stride=*/4}), 16000 / 2);
  EXPECT_EQ(TransferUs(plain, {Op::kBroadcast, 4, /*stride=*/8}), 16000);
  EXPECT_EQ(TransferUs(plain, {Op::kBroadcast, 9}), 16000) << "the last node has one rank";
  const auto two_a_node = [&](int32_t nics) {
    return TransferUs(plain, {Op::kBroadcast, 4, 1, {.gpus_per_node = 2, .nics_per_node = nics}});
  };
  EXPECT_EQ(two_a_node(1), 16000);
  EXPECT_EQ(two_a_node(4), 16000 / 2);
  EXPECT_EQ(two_a_node(32), 16000 / 8);
  EXPECT_EQ(CostOf(plain, {Op::kBroadcast, 16}).limit, Limit::kNic);
}

TEST(Cost, RanksShareTheirNodesNicsEvenly) {
  const Shape every_other_gpu{Op::kBroadcast, 8, /*stride=*/2, {.nics_per_node = 4}};
  EXPECT_EQ(TransferUs(PlainSystem(), every_other_gpu), 16000 / 4);
  for (const int32_t nics : {1, 5, 8, 10, 16}) {
    // Half of each of eight buffers leaves the node.
    EXPECT_EQ(TransferUs(PlainSystem(), {Op::kAllToAll, 16, 1, {.nics_per_node = nics}}),
              8 * 8000 / nics);
  }
}

TEST(Cost, ASenderBorrowsTheNicsOfItsNodesMembersAndAReceiverCannot) {
  System system = PlainSystem();  // Half of the size leaves the node.
  EXPECT_EQ(TransferUs(system, {Op::kScatter, 16}), 1400) << "14 shares pass the root's link";
  EXPECT_EQ(TransferUs(system, {Op::kScatter, 4, /*stride=*/4}), 8000 / 2);
  EXPECT_EQ(TransferUs(system, {Op::kGather, 16}), 8000);
  system.node.mesh = true;
  EXPECT_EQ(TransferUs(system, {Op::kScatter, 16}), 8000);
}

TEST(Cost, ADomainMaySpanNodes) {
  System rack = PlainSystem();
  rack.node.nodes_per_domain = 4;
  EXPECT_EQ(TransferUs(rack, {Op::kBroadcast, 32}), 1600);
  EXPECT_EQ(TransferUs(rack, {Op::kBroadcast, 33}), 16000);
}

TEST(Cost, AMeshGivesASmallGroupOnlyItsOwnWires) {
  System mesh = PlainSystem();
  mesh.node.mesh = true;
  EXPECT_EQ(TransferUs(mesh, {Op::kBroadcast, 8}), 1600);
  EXPECT_EQ(TransferUs(mesh, {Op::kBroadcast, 2}), 1600 * 7);
  EXPECT_EQ(TransferUs(mesh, {Op::kSend, 8}), 1600 * 7);
  EXPECT_EQ(TransferUs(mesh, {Op::kAllToAll, 8}), 1400);
}

TEST(Cost, OversubscriptionSlowsWhatLeavesALeaf) {
  System system = PlainSystem();  // Two nodes to a leaf.
  system.network.oversubscription = 4;
  EXPECT_EQ(TransferUs(system, {Op::kBroadcast, 16}), 2000);
  EXPECT_EQ(TransferUs(system, {Op::kBroadcast, 32}), 4000);
  EXPECT_EQ(CostOf(system, {Op::kBroadcast, 32}).limit, Limit::kUplink);
  // Half of each buffer goes to the other node, and seven eighths of that to another rail.
  EXPECT_EQ(TransferUs(system, {Op::kAllToAll, 16}), 8000) << "it changes rails within its node";
  system.node.mesh = true;
  EXPECT_EQ(TransferUs(system, {Op::kAllToAll, 16}), 8000 * 4 * 7 / 8);
  system.network.rails = false;
  EXPECT_EQ(TransferUs(system, {Op::kAllToAll, 16}), 8000);
}

TEST(Cost, GpusOnPcieShareTheirBridge) {
  System pcie = PlainSystem();  // The whole size takes 6,400 us on a bridge.
  pcie.node.gpus_per_bridge = 2;
  EXPECT_EQ(TransferUs(pcie, {Op::kBroadcast, 2}), 1600);
  EXPECT_EQ(TransferUs(pcie, {Op::kBroadcast, 2, /*stride=*/2}), 6400);
  EXPECT_EQ(TransferUs(pcie, {Op::kBroadcast, 8}), 6400) << "a ring passes each bridge once";
  EXPECT_EQ(TransferUs(pcie, {Op::kAllToAll, 8}), 6400 * 2 * 6 / 8);
  EXPECT_EQ(CostOf(pcie, {Op::kAllToAll, 8}).limit, Limit::kBridge);
}

TEST(Cost, OverTcpTheCpuSetsThePace) {
  System system = WithOverrides(PlainSystem(), {.fabric = Fabric::kTcp});
  system.fabric() = {.nic_share = 1, .p2p_share = 1, .rank_gb_per_s = 2};
  EXPECT_EQ(TransferUs(system, {Op::kBroadcast, 16}), 80000 / 8);
  EXPECT_EQ(TransferUs(system, {Op::kBroadcast, 16, 1, {.nic_gbps = 8}}), 160000 / 8);
}

TEST(Cost, OverTcpReceivingTakesTheCpuAsSendingDoes) {
  const Overrides tcp{.fabric = Fabric::kTcp};
  const Cost gather = CostOf(RoundSystem(), {Op::kGather, 16, 1, tcp});
  EXPECT_EQ(gather.limit, Limit::kFeed);
  EXPECT_DOUBLE_EQ(gather.time_us, CostOf(RoundSystem(), {Op::kScatter, 16, 1, tcp}).time_us);
}

TEST(Cost, AGpuFeedsItsNicsNoFasterThanItsPcieLink) {
  System system = WithOverrides(PlainSystem(), {.nic_gbps = 8000});
  system.network.gpu_gb_per_s = 5;
  EXPECT_EQ(TransferUs(system, {Op::kBroadcast, 16}), 32000 / 8);
  EXPECT_EQ(TransferUs(system, {Op::kAllToAll, 16}), 32000 / 2);
  EXPECT_EQ(CostOf(system, {Op::kAllToAll, 16}).limit, Limit::kFeed);
}

TEST(Cost, ALongRingWaitsForTheNetworkAtEveryHopPastItsBuffers) {
  System system = PlainSystem();
  system.network.simple_round_us = 100;
  EXPECT_NEAR(CostOf(system, {Op::kAllGather, 16}, 16).time_us, 10 + (15 - 2) * 100, 0.1);
  EXPECT_NEAR(CostOf(system, {Op::kAllGather, 8}, 8).time_us, 10, 0.1);
}

TEST(Cost, FewerChannelsMoveLess) {
  const System system = RoundSystem();
  const Cost cost =
      CostOf(system, {Op::kAllGather, 8, 1, {.nccl_variables = {.max_nchannels = 2}}}, kLarge);
  EXPECT_EQ(cost.limit, Limit::kChannels);
  EXPECT_NEAR(cost.time_us / (kLarge * 7.0 / 8 / (2 * 1e3 * system.kernel.channel_gb_per_s)), 1,
              0.01);
}

TEST(Cost, FusedCallsOnOneChannelRunInTurn) {
  System system = PlainSystem();
  system.link.simple_hop_us = 1;
  const Placement group = Topology(system).Place(std::array{0, 1, 2, 3, 4, 5, 6, 7});
  const auto time_us = [&](int32_t calls) {
    return CostModel(system)
        .Of(group, {.request = {Op::kAllReduce, 8}, .fusion = {calls, 8.0 * calls}})
        .time_us;
  };
  EXPECT_NEAR(time_us(24), 10 + 14, 0.01);
  EXPECT_NEAR(time_us(240), 10 + 10 * 14, 0.01);
}

TEST(Cost, NcclKeepsItsChoiceWhereAnotherIsFaster) {
  System system = RoundSystem();
  system.link.ll_hop_us = system.link.ll128_hop_us = 50;
  EXPECT_EQ(CostOf(system, {Op::kAllGather, 8}, 1024).choice.protocol, Protocol::kLl);
  system.nccl.chooser = Chooser::kFastest;
  EXPECT_EQ(CostOf(system, {Op::kAllGather, 8}, 1024).choice.protocol, Protocol::kSimple);
}

TEST(Cost, OnePeerGetsFewChannelsUntilItsMessageIsLarge) {
  const System system = RoundSystem();
  EXPECT_EQ(CostOf(system, {Op::kSend, 8}, 32 << 20).limit, Limit::kChannels);
  EXPECT_EQ(CostOf(system, {Op::kSend, 8}, kLarge).limit, Limit::kGpuLink);
}

TEST(Topology, RefusesAMachineWithTooManyLinks) {
  System system = WithOverrides(PlainSystem(), {.gpus_per_node = 1024});
  system.node.mesh = true;
  const Topology topology(system);
  EXPECT_THROW(static_cast<void>(topology.Place(std::array{0, 1'000'000})), Error);
}

TEST(Topology, AnEvenAllToAllIsTheSumOfItsMessages) {
  System system = PlainSystem();
  system.network.nics_per_node = 4;
  system.network.oversubscription = 2;
  const std::vector<int32_t> ranks = {40, 0, 1, 5, 9, 12, 13, 17, 22};
  for (const bool mesh : {false, true}) {
    system.node.mesh = mesh;
    const Topology topology(system);
    const Placement group = topology.Place(ranks);
    ExchangeBuilder builder(topology, group, ranks);
    for (int32_t pair = 0; pair < 81; ++pair) builder.Add(pair / 9, pair % 9, 1);
    const Exchange summed = std::move(builder).Build();
    const Exchange even = topology.EvenAllToAll(group);
    EXPECT_EQ(even.network_peers, summed.network_peers);
    ASSERT_EQ(even.footprint.loads.size(), summed.footprint.loads.size());
    for (size_t index = 0; index < even.footprint.loads.size(); ++index) {
      EXPECT_EQ(even.footprint.loads[index].link, summed.footprint.loads[index].link);
      EXPECT_DOUBLE_EQ(even.footprint.loads[index].weight, summed.footprint.loads[index].weight);
    }
  }
}

// Calls `check` with 150 seeded operations on each built-in system.
void ForRandomOperations(const std::function<void(const System&, const Shape&, int64_t)>& check) {
  std::mt19937 random(7);
  const auto draw = [&](uint32_t count) { return static_cast<int32_t>(random() % count); };
  for (const BuiltInSystem& built_in : BuiltInSystems()) {
    System system = LoadSystem(std::string(built_in.name));
    system.network.nodes_per_leaf = 4;
    for (int round = 0; round < 150; ++round) {
      system.network.oversubscription = 1 + draw(8);
      const Shape shape{static_cast<Op>(draw(kOpCount)),
                        1 + draw(1 << draw(8)),
                        1 << draw(4),
                        {.gpus_per_node = 1 + draw(8),
                         .fabric = static_cast<Fabric>(draw(kFabricNames.size())),
                         .nics_per_node = 1 + draw(16)}};
      SCOPED_TRACE(testing::Message() << built_in.name << " round " << round);
      check(system, shape, int64_t{1 + draw(7)} << draw(33));
    }
  }
}

TEST(CostProperty, AFasterLinkNeverSlowsALoneOperation) {
  ForRandomOperations([](const System& any, const Shape& shape, int64_t bytes) {
    const System system = WithOneChoice(any);
    std::array faster{system, system, system};
    faster[0].link.gb_per_s *= 1.3;
    faster[1].network.nic_gbps *= 1.3;
    faster[2].network.oversubscription = 1;
    for (const System& other : faster) {
      EXPECT_LE(CostOf(other, shape, bytes).time_us, CostOf(system, shape, bytes).time_us);
    }
  });
}

TEST(CostProperty, AnotherNicNeverSlowsALoneOperation) {
  constexpr double kRounding = 1 + 1e-5;
  ForRandomOperations([](const System& system, Shape shape, int64_t bytes) {
    double time_us = std::numeric_limits<double>::infinity();
    for (int32_t nics = 1; nics <= 17; ++nics) {
      shape.machine.nics_per_node = nics;
      const double with_fewer_us = std::exchange(time_us, CostOf(system, shape, bytes).time_us);
      EXPECT_LE(time_us, with_fewer_us * kRounding) << nics;
    }
  });
}

// With eight NICs NCCL's estimate prefers Simple here, and with fewer LL128, which is faster.
TEST(Cost, TheFittedCountOfNicsKeepsItsBump) {
  const System system = LoadSystem("h100-sxm");
  System unbounded = system;
  unbounded.network.fitted_nics_per_node = 0;
  const auto time_us = [](const System& of, int32_t nics) {
    return CostOf(of, {Op::kBroadcast, 512, 1, {.nics_per_node = nics}}, 8 << 20).time_us;
  };
  ASSERT_LT(1.5 * time_us(unbounded, 7), time_us(unbounded, 8));
  EXPECT_EQ(time_us(system, 8), time_us(unbounded, 8));
  EXPECT_EQ(time_us(system, 7), time_us(system, 8));
}

TEST(CostProperty, NoLinkPassesItsRate) {
  ForRandomOperations([](const System& system, const Shape& shape, int64_t bytes) {
    const Cost cost = CostOf(system, shape, bytes);
    EXPECT_TRUE(std::isfinite(cost.time_us));
    for (const double busy_us : cost.busy_us) EXPECT_LT(busy_us, cost.time_us);
  });
}

}  // namespace
}  // namespace commreplay
