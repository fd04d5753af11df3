// The table by size, from a race's times to what the plugin does with NCCL's costs.

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "record/tuner/table.h"
#include "record/tuner/tuner_api.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/text.h"
#include "tune/size_table.h"

namespace commreplay::tune {
namespace {

using namespace record::tuner;

const std::string kPlugin = BuildPath(std::string("lib/commreplay/") + kTunerPluginFile);

// NCCL's numbers. A pair's is three times its algorithm's, plus its protocol's.
constexpr int kAllGather = 2;
constexpr int kAllReduce = 4;
constexpr int kTreeLl = 0;
constexpr int kTreeSimple = 2;
constexpr int kRingLl = 3;
constexpr int kRingSimple = 5;
constexpr int kUntouched = -1;
constexpr int kRefused = -2;

// Asks the plugin as NCCL does, by each version, and gives the pair that it made free. Tree and
// ring have LL and Simple, of which Simple is the cheaper.
int ChosenBy(const std::string& table, int function, size_t ranks, size_t bytes) {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(kPlugin.c_str(), RTLD_NOW), dlclose);
  const auto& v3 = *static_cast<TunerV3*>(dlsym(library.get(), "ncclTunerPlugin_v3"));
  const auto& v4 = *static_cast<TunerV4*>(dlsym(library.get(), "ncclTunerPlugin_v4"));
  const auto& v5 = *static_cast<TunerV5*>(dlsym(library.get(), "ncclTunerPlugin_v5"));
  std::array<void*, 3> contexts{};
  setenv(kTableVariable, table.c_str(), 1);
  const int failure = v3.init(ranks, 1, nullptr, contexts.data()) +
                      v4.init(ranks, 1, nullptr, &contexts[1]) +
                      v5.init(&contexts[2], 7, ranks, 1, nullptr, nullptr, nullptr);
  unsetenv(kTableVariable);
  if (failure != 0) return kRefused;

  std::vector<float> before = {9, kBarred, 8, 7, kBarred, 6};
  before.resize(21, kBarred);
  std::array<std::vector<float>, 3> costs = {before, before, before};
  const auto flat = [&](size_t index) { return reinterpret_cast<float**>(costs[index].data()); };
  int channels = 0;
  EXPECT_EQ(v3.choose(contexts[0], function, bytes, 1, flat(0), 7, 3, &channels) +
                v4.choose(contexts[1], function, bytes, 1, flat(1), 7, 3, 0, &channels) +
                v5.choose(contexts[2], function, bytes, 1, flat(2), 7, 3, 0, &channels),
            0);
  EXPECT_EQ(v3.finalize(contexts[0]) + v4.finalize(contexts[1]) + v5.finalize(contexts[2]), 0);
  EXPECT_EQ(channels, 0);
  EXPECT_TRUE(costs[0] == costs[1] && costs[0] == costs[2]);
  if (costs[0] == before) return kUntouched;
  const auto chosen = std::ranges::find(costs[0], 0.0F) - costs[0].begin();
  before.at(chosen) = 0;
  EXPECT_EQ(costs[0], before);
  return static_cast<int>(chosen);
}

TEST(TunerPlugin, SteersOnlyTheCallsInItsTable) {
  const std::string table = "all_reduce:8:100-200:tree:ll,all_reduce:*:200-300:ring:*";
  EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 100), kTreeLl);
  EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 200), kTreeLl);
  EXPECT_EQ(ChosenBy(table, kAllReduce, 4, 200), kRingSimple);
  EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 99), kUntouched);
  EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 301), kUntouched);
  EXPECT_EQ(ChosenBy(table, kAllReduce, 4, 100), kUntouched);
  EXPECT_EQ(ChosenBy(table, kAllGather, 8, 100), kUntouched);
  EXPECT_EQ(ChosenBy("", kAllReduce, 8, 100), kUntouched);
}

TEST(TunerPlugin, NeverChoosesWhatNcclHasBarred) {
  const auto table_for = [](Choice choice) {
    return TunerOption(kPlugin, choice).settings.at(kTableVariable);
  };
  EXPECT_EQ(ChosenBy(table_for({Algorithm::kRing, Protocol::kLl128}), kAllReduce, 8, 1),
            kUntouched);
  EXPECT_EQ(ChosenBy(table_for({Algorithm::kRing, Protocol::kLl}), kAllGather, 2, 1), kRingLl);
}

TEST(TunerPlugin, RefusesADamagedTable) {
  for (const char* table : {"allreduce:8:1-2:tree:ll", "all_reduce:8:2-1:tree:ll", "all_reduce:8",
                            "all_reduce:-1:1-2:tree:ll", "all_reduce:8:1-2:tree:ll:4", "/a/file"}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 1), kRefused) << table;
    EXPECT_TRUE(Mentions(testing::internal::GetCapturedStderr(), {kTableVariable, table}));
  }
}

TEST(TunerPlugin, ExportsOnlyItsEntryPoints) {
  const std::string symbols = RunProgram({"nm", "-D", "--defined-only", kPlugin}).out;
  EXPECT_EQ(std::ranges::count(symbols, '\n'), 3) << symbols;
}

// Its all_reduce calls of 1, 2, 3, ... KiB on 8 ranks take these times, in each of four rounds.
Entrant Taking(const Settings& settings, const std::vector<double>& times_us) {
  Measurement run;
  for (int64_t index = 0; index < std::ssize(times_us); ++index) {
    run.time_per_rank_us[{Op::kAllReduce, 8, 1024 * (index + 1)}] = times_us[index];
  }
  return {.settings = settings, .runs = std::vector(4, run)};
}

TEST(SizeTable, GivesEachSizeItsBestAndLeavesTheRestToNccl) {
  const Option ring_ll = TunerOption(kPlugin, {Algorithm::kRing, Protocol::kLl});
  const Heat race{.entrants = {Taking({}, {10, 10, 10, 10}),
                               Taking({{"NCCL_ALGO", "allreduce:tree"}}, {5, 5, 9.9, 9}),
                               Taking(ring_ll.settings, {8, 20, 20, 6}),
                               Taking({{"NCCL_BUFFSIZE", "1"}}, {1, 1, 1, 1})}};
  const std::string table =
      TunerOption(kPlugin, BestBySize(race, 0.02)).settings.at(kTableVariable);
  EXPECT_EQ(table, "all_reduce:8:1024-2048:tree:*,all_reduce:8:4096-4096:ring:ll");
  EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 2048), kTreeSimple);
  EXPECT_EQ(ChosenBy(table, kAllReduce, 8, 3072), kUntouched);
}

TEST(SizeTable, IsEmptyWhereOneSettingWillDo) {
  for (const double time_us : {5.0, 20.0}) {
    const Heat race{
        .entrants = {Taking({}, {10, 10}), Taking({{"NCCL_PROTO", "LL"}}, {time_us, time_us})}};
    EXPECT_TRUE(BestBySize(race, 0.02).empty());
  }
}

}  // namespace
}  // namespace commreplay::tune
