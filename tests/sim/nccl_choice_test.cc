#include <fmt/core.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/calibration/measurement.h"
#include "sim/catalog.h"
#include "sim/fusions.h"
#include "sim/job_nccl.h"
#include "sim/nccl/estimate.h"
#include "sim/predict.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/generate/sweep.h"

namespace commreplay {
namespace {

constexpr double kMiB = 1 << 20;

NcclCommunicator CommunicatorOn(const std::string& name, int32_t ranks,
                                const Overrides& overrides = {}) {
  const System system = WithOverrides(LoadSystem(name), overrides);
  return MakeNcclCommunicator(
      system, LayoutOf(Topology(system).Place(StridedGroup("", 0, 1, ranks).members)));
}

std::string Chosen(const NcclCommunicator& communicator, const CollectiveRequest& request) {
  const Choice choice = ChooseAsNccl(communicator, request);
  return fmt::format("{} {}", Name(choice.algorithm), Name(choice.protocol));
}

Overrides With(std::string algo, std::string proto = {}, std::optional<std::string> version = {}) {
  return {.nccl_version = std::move(version),
          .nccl_variables = {std::move(algo), std::move(proto)}};
}

TEST(NcclRelease, IsReadAsPeopleAndProgramsWriteIt) {
  for (const char* text : {"2.27.3", "v2.27.3-1", "2.27.3+cuda12.9", "22703", " 2.27.3 "}) {
    EXPECT_EQ(ParseNcclRelease(text), (NcclRelease{27, 3})) << text;
  }
  EXPECT_EQ(ParseNcclRelease("2708"), (NcclRelease{7, 8}));
  EXPECT_EQ(Name(ParseNcclRelease("2.21").value()), "2.21");
  for (const char* text : {"", "2", "3.0.0", "2.x", "2.27.3.1", "2.-1"}) {
    EXPECT_FALSE(ParseNcclRelease(text)) << text;
  }
}

TEST(NcclCommunicator, HasTheChannelsThatItsWiringGives) {
  EXPECT_EQ(CommunicatorOn("a100-sxm", 8).channels, 24);
  EXPECT_EQ(CommunicatorOn("h100-sxm", 8).channels, 24);
  EXPECT_EQ(CommunicatorOn("b200", 8).channels, 32);
  EXPECT_EQ(CommunicatorOn("h100-sxm", 64).channels, 16);
  EXPECT_EQ(CommunicatorOn("h100-sxm", 4, {.gpus_per_node = 1}).channels, 4);
  EXPECT_EQ(CommunicatorOn("h100-sxm", 8, {.nccl_variables = {.max_nchannels = 4}}).channels, 4);
  EXPECT_EQ(CommunicatorOn("h100-sxm", 8, {.nccl_variables = {.min_ctas = 32}}).channels, 32);
  EXPECT_EQ(CommunicatorOn("h100-hgx4", 4).nvls.routes, 0) << "a mesh has no switch";
}

// Worked out from NCCL's constants: 12 rings of 30 GB/s.
TEST(NcclEstimate, FollowsNcclsTable) {
  const NcclCommunicator node = CommunicatorOn("h100-sxm", 8);
  EXPECT_NEAR(NcclEstimateUs(node, Op::kAllReduce, 1e6, {Algorithm::kRing, Protocol::kLl}),
              6.6 + 14 * 0.6 + 1e3 / (141.0 * 8 / 14), 1e-9);
  EXPECT_NEAR(NcclEstimateUs(node, Op::kAllGather, 1e6, {Algorithm::kRing, Protocol::kSimple}),
              8.4 + 7 * 3.4 + 1e3 / (360.0 * 8 / 7), 1e-9);
}

TEST(NcclChoice, GoesBySizeAndPlace) {
  const NcclCommunicator node = CommunicatorOn("h100-sxm", 8);
  EXPECT_EQ(Chosen(node, {Op::kAllGather, 1024}), "ring LL");
  EXPECT_EQ(Chosen(node, {Op::kAllGather, 8 * kMiB}), "ring LL128");
  EXPECT_EQ(Chosen(node, {Op::kAllGather, 1024 * kMiB}), "ring Simple");
  EXPECT_EQ(Chosen(node, {Op::kAllReduce, 1024 * kMiB}), "NVLS Simple");
  EXPECT_EQ(Chosen(CommunicatorOn("h100-sxm", 2), {Op::kAllReduce, 1024 * kMiB}), "ring Simple");
  EXPECT_EQ(Chosen(CommunicatorOn("h100-sxm", 16), {Op::kAllReduce, 1024 * kMiB}),
            "NVLS tree Simple");
  EXPECT_EQ(Chosen(CommunicatorOn("h100-sxm", 1024), {Op::kAllReduce, 64}), "tree LL");
  EXPECT_EQ(Chosen(CommunicatorOn("l40s-pcie", 2), {Op::kAllReduce, 4 * kMiB}), "ring Simple");
}

TEST(NcclChoice, FollowsTheRelease) {
  const auto chosen = [](const char* version) {
    return Chosen(CommunicatorOn("h100-sxm", 128, {.gpus_per_node = 1, .nccl_version = version}),
                  {Op::kAllGather, 65536});
  };
  EXPECT_EQ(chosen("2.22.3"), "ring LL");
  EXPECT_EQ(chosen("2.23.4"), "PAT Simple");
  EXPECT_EQ(chosen("2.4.8"), "ring LL");
  EXPECT_EQ(chosen("2.40"), "PAT Simple");
}

TEST(NcclChoice, TheSwitchesDoNotAverage) {
  const NcclCommunicator node = CommunicatorOn("h100-sxm", 8);
  EXPECT_EQ(Chosen(node, {Op::kAllReduce, 1024 * kMiB, Dtype::kBfloat16, Reduction::kAverage}),
            "ring Simple");
  EXPECT_EQ(Chosen(node, {Op::kAllReduce, 1024 * kMiB, Dtype::kInt8, Reduction::kSum}),
            "ring Simple");
}

TEST(NcclChoice, FollowsTheVariables) {
  const auto chosen = [](const Overrides& overrides, Op op = Op::kAllReduce) {
    return Chosen(CommunicatorOn("h100-sxm", 256, overrides), {op, 4096});
  };
  EXPECT_EQ(chosen(With("RING", "simple")), "ring Simple");
  EXPECT_EQ(chosen(With("^Tree,NVLSTree", "^LL")), "ring LL128");
  EXPECT_EQ(chosen(With("ring;allreduce:tree")), "tree LL");
  EXPECT_EQ(chosen(With("ring;allreduce:tree"), Op::kAllGather), "ring LL");
  EXPECT_EQ(chosen(With("tree", "", "2.23.4"), Op::kAllGather), "ring LL");
  EXPECT_TRUE(Mentions(ErrorOf([&] { chosen(With("tree"), Op::kAllGather); }),
                       {"all_gather", "would fail"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { chosen(With("allreduce:tree", "", "2.23.4")); }), {"2.24"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { chosen(With("rign")); }), {"NCCL_ALGO", "rign"}));
  NcclVariables variables;
  EXPECT_FALSE(SetNcclVariable("NCCL_IB_HCA", "mlx5", variables));
  EXPECT_TRUE(Mentions(ErrorOf([&] { SetNcclVariable("NCCL_MAX_CTAS", "many", variables); }),
                       {"NCCL_MAX_CTAS", "many"}));
}

TEST(NcclChoice, TakesLimitsOnChannelsAsNcclDoes) {
  const auto channels = [](const std::map<std::string, std::string>& environment) {
    NcclVariables variables;
    for (const auto& [name, value] : environment) SetNcclVariable(name, value, variables);
    const NcclCommunicator made = CommunicatorOn("h100-sxm", 8, {.nccl_variables = variables});
    return std::pair(made.channels, made.nvls_channels);
  };
  EXPECT_EQ(channels({{"NCCL_MAX_CTAS", "0"}}), std::pair(24, 16));
  EXPECT_EQ(channels({{"NCCL_MAX_NCHANNELS", "-2"}}), std::pair(24, 16));
  EXPECT_EQ(channels({{"NCCL_MAX_NCHANNELS", "0"}}), std::pair(1, 16));
  EXPECT_EQ(channels({{"NCCL_MIN_CTAS", "32"}, {"NCCL_MAX_CTAS", "4"}}), std::pair(4, 4));
  EXPECT_EQ(channels({{"NCCL_MIN_NCHANNELS", "32"}, {"NCCL_MAX_NCHANNELS", "4"}}).first, 32);
}

TEST(NcclChoice, APeerOfALargerGroupGetsFewerChannels) {
  EXPECT_EQ(ChooseForSend(CommunicatorOn("h100-sxm", 16), 1024 * kMiB).channels, 4);
  EXPECT_EQ(ChooseForSend(CommunicatorOn("h100-sxm", 80), 1024 * kMiB).channels, 1);
  EXPECT_EQ(ChooseForSend(CommunicatorOn("h100-sxm", 8), 1024).protocol, Protocol::kLl);
}

TEST(NcclChoice, FusesCallsWithinFourTimesTheirSize) {
  Program program;
  for (const int64_t bytes : {300, 100, 400, 100}) {
    program.calls.push_back(
        {.op = Op::kAllReduce, .in_bytes = bytes, .out_bytes = bytes, .coalesced = 0});
  }
  EXPECT_EQ(FusionsOf(program), (std::vector<Fusion>{{3, 500}, {3, 500}, {1, 400}, {3, 500}}));
}

TEST(NcclChoice, ARecordingKeepsItsOwnOnlyOnItsOwnSystem) {
  Trace trace = GenerateSweep({.ops = {Op::kAllReduce}, .sizes_bytes = {1024}, .ranks = 8});
  trace.nccl_version = "2.21.5";
  for (Call& call : trace.programs[0].calls) call.choice = {Algorithm::kTree, Protocol::kSimple, 2};
  const System own = LoadSystem("h100-sxm");
  const auto timings = [&](const System& target) {
    return Predict(trace, target, {}, &own).timings;
  };
  const Timings kept = timings(own);
  EXPECT_EQ(kept.explanations.at(0).algorithm, "tree");
  EXPECT_EQ(kept.explanations.at(0).channels, 2);
  EXPECT_EQ(kept.environment.versions.at("nccl"), "2.21.5");
  EXPECT_EQ(CountOfNotes(kept.notes, NoteId::kRecordedChoicesKept), 8);
  EXPECT_EQ(timings(LoadSystem("a100-sxm")).explanations.at(0).protocol, "LL");
  EXPECT_EQ(timings(WithOverrides(own, {.nccl_version = "2.27"})).explanations.at(0).protocol,
            "LL");
  EXPECT_EQ(timings(WithOverrides(own, With("", "LL128"))).explanations.at(0).protocol, "LL128");
  EXPECT_EQ(timings(WithOverrides(own, {.gpus_per_node = 4})).explanations.at(0).protocol, "LL");
  System calibrated = own;
  calibrated.link.gb_per_s /= 2;
  EXPECT_EQ(timings(calibrated).explanations.at(0).protocol, "Simple");
}

TEST(NcclChoice, TheRecordedOneIsThatOfTheMemberThatKnowsMost) {
  for (const int32_t ranks : {4, 64}) {
    std::vector<std::vector<Call>> calls(ranks, {Collective(Op::kAllReduce, 1024, ranks)});
    calls[1][0].choice = {Algorithm::kTree};
    calls[3][0].choice = {Algorithm::kTree, Protocol::kSimple, 2};
    const Prediction run = Predict(TraceOf(calls), LoadSystem("h100-sxm"), {});
    const Explanation& why = run.timings.explanations.at(0);
    EXPECT_EQ(fmt::format("{} {} {}", why.algorithm, why.protocol, why.channels), "tree Simple 2");
  }
}

TEST(NcclChoice, AProfileOfAnUnknownGpuDidNotRunOnABuiltInSystem) {
  Trace trace = GenerateSweep({.ops = {Op::kAllReduce}, .sizes_bytes = {1024}, .ranks = 8});
  System system = LoadSystem("h100-sxm");
  EXPECT_TRUE(ChoosesAsRecorded(trace, {}, system));
  trace.work.emplace_back().gpu_model = "Tesla T4";
  EXPECT_FALSE(ChoosesAsRecorded(trace, {}, system));
  EXPECT_TRUE(ChoosesAsRecorded(trace, system, system));
  system.name = "mine";
  EXPECT_TRUE(ChoosesAsRecorded(trace, {}, system));
}

}  // namespace
}  // namespace commreplay
