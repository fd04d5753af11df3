#include "tune/proposals.h"

#include <algorithm>

#include "sim/catalog.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/text.h"

namespace commreplay::tune {
namespace {

Result RunOn(const char* gpu, const char* nccl, const Settings& settings = {}) {
  Result run;
  results::Environment& environment = *run.mutable_environment();
  environment.set_gpu_model(gpu);
  environment.set_gpus_per_node(8);
  (*environment.mutable_versions())["nccl"] = nccl;
  environment.mutable_settings()->insert(settings.begin(), settings.end());
  return run;
}

std::vector<Option> Proposed(const std::vector<Call>& calls, const Result& run) {
  Notes notes;
  return ProposeOptions(TraceOf(std::vector(64, calls)), {}, SystemOfRun(run, {}, {}), 0.02,
                        "/plugin.so", notes);
}

bool Offers(const std::vector<Option>& options, const Settings& settings) {
  return std::ranges::count(options, settings, &Option::settings) > 0;
}

constexpr const char* kH100 = "NVIDIA H100 80GB HBM3";

TEST(Proposals, UndoASettingThatHurtsInTheSyntaxOfTheRunsNccl) {
  const std::vector<Call> small = {Collective(Op::kAllReduce, 1024, 64)};
  const Settings ring = {{"NCCL_ALGO", "Ring"}};
  const std::vector<Option> options = Proposed(small, RunOn(kH100, "2.27.3", ring));
  EXPECT_TRUE(Offers(options, {{"NCCL_ALGO", "allreduce:Tree"}}));
  EXPECT_FALSE(Offers(options, ring));
  EXPECT_FALSE(Offers(options, {{"NCCL_PROTO", "Simple"}}));
  EXPECT_TRUE(Offers(Proposed(small, RunOn(kH100, "2.21.5", ring)), {{"NCCL_ALGO", "Tree"}}));
}

TEST(Proposals, NeverForceLl128) {
  const std::vector<Option> options =
      Proposed({Collective(Op::kAllReduce, 8 << 20, 64), Collective(Op::kAllGather, 1 << 20, 64)},
               RunOn(kH100, "2.27.3", {{"NCCL_PROTO", "LL"}}));
  EXPECT_FALSE(options.empty());
  for (const Option& option : options) {
    if (!option.settings.contains("NCCL_PROTO")) continue;
    const std::string& protocols = option.settings.at("NCCL_PROTO");
    EXPECT_FALSE(Contains(protocols, "128") || Contains(protocols, "^")) << protocols;
  }
}

TEST(Proposals, NeedASystem) {
  const Result run = RunOn("Abacus", "2.27.3");
  EXPECT_TRUE(Mentions(ErrorOf([&] { SystemOfRun(run, {}, {}); }), {"Abacus", "--system"}));
  EXPECT_EQ(SystemOfRun(run, {}, BuiltInSystemOf(kH100)).name, "h100-sxm");
}

}  // namespace
}  // namespace commreplay::tune
