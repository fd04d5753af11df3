
#include "replay/gpu_health.h"
#include "replay/numbers.h"
#include "replay/pattern.h"
#include "replay/watch/diagnosis.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Bytes = std::vector<std::byte>;

unsigned BitsOf(Dtype dtype, double number) {
  unsigned bits = 0;
  WriteNumber(dtype, number, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

TEST(Numbers, EncodeNarrowReals) {
  EXPECT_EQ(BitsOf(Dtype::kFloat16, -1.5), 0xBE00);
  EXPECT_EQ(BitsOf(Dtype::kFloat16, 2049), 0x6800);  // Ties go to the even neighbour.
  EXPECT_EQ(BitsOf(Dtype::kFloat16, 2051), 0x6802);
  EXPECT_EQ(BitsOf(Dtype::kFloat16, 0x1p-24), 0x0001);
  EXPECT_EQ(BitsOf(Dtype::kBfloat16, 3), 0x4040);
  EXPECT_EQ(BitsOf(Dtype::kFloat8E4m3, 448), 0x7E);
  EXPECT_EQ(BitsOf(Dtype::kFloat8E4m3, 1000), 0x7E);
  EXPECT_EQ(BitsOf(Dtype::kFloat8E5m2, 57344), 0x7B);
  EXPECT_EQ(SmallestStep(Dtype::kFloat8E4m3), 0x1p-9);
  for (unsigned bits = 0; bits <= 0x7BFF; ++bits) {
    const double number = ReadNumber(Dtype::kFloat16, reinterpret_cast<const std::byte*>(&bits));
    ASSERT_EQ(BitsOf(Dtype::kFloat16, number), bits);
  }
}

// One member's side of an operation.
struct Member {
  Member(const Transfer& call, int32_t members, int32_t position)
      : plan{.communicators = {{.size = members, .position = position}}, .transfers = {call}},
        pattern(plan, plan.transfers[0]) {}

  [[nodiscard]] Bytes Input(size_t piece = 0) const {
    Bytes bytes(pattern.inputs()[piece].part.bytes);
    pattern.Input(pattern.inputs()[piece], 0, bytes);
    return bytes;
  }
  [[nodiscard]] Bytes Output(size_t piece = 0) const {
    Bytes bytes(pattern.outputs()[piece].part.bytes);
    pattern.Output(pattern.outputs()[piece], 0, bytes);
    return bytes;
  }

  RankPlan plan;
  Pattern pattern;
};

TEST(Pattern, StaysExactInFloat8OnManyRanksAndMissesNone) {
  constexpr int32_t kMembers = 24;
  constexpr int64_t kCount = 2000;
  for (const Reduction reduction :
       {Reduction::kSum, Reduction::kProduct, Reduction::kMax, Reduction::kMin}) {
    const Transfer call{.op = Op::kAllReduce,
                        .arithmetic = {Dtype::kFloat8E5m2, reduction},
                        .share_bytes = kCount,
                        .in_bytes = kCount,
                        .out_bytes = kCount};
    std::vector<Bytes> inputs;
    for (int32_t position = 0; position < kMembers; ++position) {
      inputs.push_back(Member(call, kMembers, position).Input());
    }
    const Member first(call, kMembers, 0);
    for (int32_t left_out = 0; left_out < kMembers; ++left_out) {
      Bytes result = first.Input();
      for (int32_t position = kMembers - 1; position > 0; --position) {
        if (position == left_out) continue;
        ReduceNarrowReals(call.arithmetic, inputs[position].data(), result.data(), kCount);
      }
      EXPECT_EQ(first.pattern.Compare(result, first.Output(), 0).has_value(), left_out != 0)
          << Name(reduction) << " without " << left_out;
    }
  }
}

TEST(Pattern, TellsSendersReceiversAndPlacesApart) {
  const Transfer call{.op = Op::kAllToAll, .share_bytes = 21, .in_bytes = 63, .out_bytes = 63};
  const Member sender(call, 3, 1);
  const Member receiver(call, 3, 2);
  EXPECT_EQ(sender.Input(2), receiver.Output(1));
  EXPECT_NE(sender.Input(0), receiver.Output(1));
  EXPECT_NE(sender.Input(2), receiver.Output(0));
  Bytes found = sender.Input(2);
  found[20] ^= std::byte{0x80};
  EXPECT_TRUE(Mentions(receiver.pattern.Compare(found, receiver.Output(1), 21).value_or(""),
                       {"byte 41 of the output"}));
}

TEST(GpuHealth, FlagsLowClocksFaultsAndLastingThrottling) {
  constexpr int64_t kPowerCap = 0x4;
  constexpr int64_t kSyncBoost = 0x10;
  constexpr int64_t kPowerBrake = 0x80;
  std::vector samples(7, std::vector<GpuSample>(40, {2000, 2600, kSyncBoost}));
  for (GpuSample& sample : samples[1]) sample.sm_clock_mhz = 1900;
  for (GpuSample& sample : samples[2]) sample.sm_clock_mhz = 1899;
  samples[3][0].throttle_reasons = kPowerCap;
  samples[4][0].throttle_reasons = samples[4][1].throttle_reasons = kPowerCap;
  samples[5][0].throttle_reasons = kPowerBrake;
  samples[6].assign(40, {});
  std::vector<bool> slow;
  for (const GpuHealth& gpu : JudgeGpus(samples)) slow.push_back(gpu.slow);
  EXPECT_EQ(slow, (std::vector{false, false, true, false, true, true}));
}

TEST(Diagnosis, GroupsRanksByPlaceAndPutsTheOddOnesFirst) {
  std::vector<std::optional<Datagram>> statuses(6, Datagram{.whereabouts = {"in call 7"}});
  statuses[2].reset();
  statuses[5]->whereabouts = {"in call 6"};
  const Failure failure = Diagnose({.trouble = Trouble::kStalled, .rank = 3}, statuses, 30);
  EXPECT_EQ(failure.status, "timed out");
  EXPECT_EQ(failure.message,
            "timed out: rank 3 made no progress for 30 s (--timeout)\n"
            "  rank 2: no answer; frozen, killed or cut off\n"
            "  rank 5: in call 6\n"
            "  ranks 0-1, 3-4: in call 7");
}

}  // namespace
}  // namespace commreplay
