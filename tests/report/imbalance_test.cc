#include "report/imbalance/imbalance.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <random>

#include "report/imbalance/document.h"
#include "report/render/render.h"
#include "report/result.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/generate/llm.h"

namespace commreplay {
namespace {

using Counts = std::vector<int64_t>;
using Matrix = std::vector<Counts>;

std::string Safetensors(const std::map<std::string, Counts>& tensors) {
  std::vector<std::string> entries;
  std::string data;
  for (const auto& [name, counts] : tensors) {
    const size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof(int64_t));
    entries.push_back(
        fmt::format(R"("{}": {{"dtype": "I64", "shape": [{}], "data_offsets": [{}, {}]}})", name,
                    counts.size(), begin, data.size()));
  }
  const std::string header = "{" + Join(entries, ",") + "}";
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

class TensorRtLlm : public testing::Test {
 protected:
  TensorRtLlm() {
    folder_.Write("meta_info.json", R"({"num_experts": 4, "num_experts_per_token": 2})");
    folder_.Write("rank0.safetensors", Safetensors({{"7_2", {6, 2, 1, 1}}, {"8_2", {0, 0, 5, 5}}}));
    folder_.Write("rank1.safetensors", Safetensors({{"7_2", {4, 3, 2, 1}}, {"8_2", {4, 4, 1, 1}}}));
  }
  ExpertCounts Read() { return ReadExpertCounts({&folder_.path(), 1}); }

  TempFolder folder_;
};

TEST_F(TensorRtLlm, AddsTheFilesAndAveragesStatisticsOverIterations) {
  folder_.Write("rank0_raw.safetensors", "something else");
  const Imbalance both = ImbalanceOf(LoadsOfRanks(Read(), {}));  // Loads 15, 5 and then 8, 12.
  EXPECT_EQ(both.layers(0).layer(), 2);
  EXPECT_DOUBLE_EQ(both.average().mean(), 10);
  EXPECT_DOUBLE_EQ(both.average().std(), (std::sqrt(50) + std::sqrt(8)) / 2);
  EXPECT_DOUBLE_EQ(both.average().imbalance(), (0.5 + 0.2) / 2);
  EXPECT_EQ(both.hottest(0).id(), 0);
  EXPECT_DOUBLE_EQ(both.hottest(0).hottest_share(), 0.5);
  EXPECT_DOUBLE_EQ(ImbalanceOf(LoadsOfExperts(Read()), {.stop = 8}).average().imbalance(), 1);
  EXPECT_EQ(ImbalanceOf(LoadsOfRanks(Read(), {}), {.start = 8}).layers(0).hottest(), 1);
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { ImbalanceOf(LoadsOfExperts(Read()), {.stop = 7}); }), {"7 to 8"}));
}

TEST_F(TensorRtLlm, RefusesAMissingRankOrACutFile) {
  const std::string whole = Safetensors({{"7_2", {1, 1, 1, 1}}});
  folder_.Write("rank3.safetensors", whole);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(); }), {"rank2.safetensors is missing"}));
  for (const size_t length : {size_t{0}, size_t{20}, whole.size() - 1}) {
    folder_.Write("rank2.safetensors", whole.substr(0, length));
    EXPECT_TRUE(Mentions(ErrorOf([&] { Read(); }), {"rank2.safetensors", "cut short"}));
  }
}

ExpertCounts Sglang(std::string_view table) {
  const TempFolder folder;
  const std::string path =
      folder.Write("counts.json", fmt::format(R"({{"logical_count": {}}})", table));
  return ReadExpertCounts({&path, 1});
}

TEST(Sglang, LeavesOutLayersAndIterationsWithoutLoad) {
  const Imbalance imbalance =
      ImbalanceOf(LoadsOfRanks(Sglang("[[[0, 0], [3, 1]], [[0, 0], [0, 0]]]"), 2));
  ASSERT_EQ(imbalance.layers_size(), 1);
  EXPECT_EQ(imbalance.layers(0).layer(), 1);
  EXPECT_DOUBLE_EQ(imbalance.average().imbalance(), 0.5);
  EXPECT_EQ(CountOfNotes(NotesOf(imbalance.notes()), NoteId::kIdleLayers), 1);
  EXPECT_EQ(CountOfNotes(NotesOf(imbalance.notes()), NoteId::kIdleIterations), 1);
}

TEST(Sglang, RefusesWhatItWouldHaveToGuess) {
  const ExpertCounts totals = Sglang("[[1, 2, 3, 4]]");
  EXPECT_TRUE(Mentions(ErrorOf([&] { LoadsOfRanks(totals, {}); }), {"--ep-size"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { LoadsOfRanks(totals, 3); }), {"4 experts", "3 ranks"}));
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { ImbalanceOf(LoadsOfExperts(totals), {.start = 1}); }), {"totals"}));
  EXPECT_TRUE(Mentions(ErrorOf([] { Sglang("[[1, 2], [3]]"); }), {"counts.json", "layer 1"}));
  EXPECT_TRUE(Mentions(ErrorOf([] { Sglang("[[1, -2]]"); }), {"-2"}));
  EXPECT_TRUE(
      Mentions(ErrorOf([] { ImbalanceOf(LoadsOfExperts(Sglang("[[0, 0]]"))); }), {"no layer"}));
}

struct MadeExchange {
  Matrix bytes;  // By source, then by destination.
  int32_t step = 0;
  std::string layer = "moe";
};

Trace TraceOfExchanges(const std::vector<MadeExchange>& exchanges) {
  const size_t ranks = exchanges.front().bytes.size();
  Trace trace = TraceOf(std::vector(ranks, std::vector{Collective(Op::kBarrier, 0, 1)}));
  trace.programs.assign(ranks, {});
  for (size_t rank = 0; rank < ranks; ++rank) {
    trace.ranks[rank].program = static_cast<int32_t>(rank);
    Program& program = trace.programs[rank];
    for (const auto& [bytes, step, layer] : exchanges) {
      Call call{.op = Op::kAllToAll, .in_bytes = 0, .out_bytes = 0, .step = step};
      call.splits = static_cast<int32_t>(program.splits.size());
      call.block = trace.blocks.Enter(
          trace.blocks.Enter(kNoBlock, fmt::format("ProfilerStep#{}", step)), layer);
      Splits& splits = program.splits.emplace_back(Splits{bytes[rank]});
      for (size_t peer = 0; peer < ranks; ++peer) {
        splits.recv_bytes.push_back(bytes[peer][rank]);
        call.in_bytes = *call.in_bytes + bytes[rank][peer];
        call.out_bytes = *call.out_bytes + bytes[peer][rank];
      }
      program.calls.push_back(call);
    }
  }
  return trace;
}

const Matrix kTowardsOne = {{10, 30}, {10, 30}};
const Matrix kEven = {{20, 20}, {20, 20}};

TEST(TraceLoads, BlocksAreLayersAndStepsAreIterations) {
  const Imbalance imbalance = ImbalanceOf(LoadsOfTrace(TraceOfExchanges(
      {{kTowardsOne, 3, "a"}, {kEven, 3, "b"}, {kEven, 4, "a"}, {kEven, 4, "b"}})));
  ASSERT_EQ(imbalance.layers_size(), 2);
  EXPECT_EQ(imbalance.layers(0).name(), "a");
  EXPECT_DOUBLE_EQ(imbalance.layers(0).imbalance(), 0.25);
  EXPECT_EQ(imbalance.layers(0).hottest(), 1);
  EXPECT_FALSE(imbalance.layers(1).has_hottest());
  EXPECT_EQ(imbalance.iterations(1).iteration(), 4);
}

TEST(TraceLoads, TheWayBackDoesNotDiluteTheImbalance) {
  const Matrix back_in_a_wider_type = {{20, 20}, {60, 60}};
  const Imbalance imbalance =
      ImbalanceOf(LoadsOfTrace(TraceOfExchanges({{kTowardsOne}, {back_in_a_wider_type}})));
  EXPECT_DOUBLE_EQ(imbalance.average().imbalance(), 0.5);
  EXPECT_EQ(CountOfNotes(NotesOf(imbalance.notes()), NoteId::kReturnExchangesAssumed), 1);
}

double ImbalanceOfTrace(Trace trace) {
  return ImbalanceOf(LoadsOfTrace(std::move(trace))).average().imbalance();
}

TEST(TraceLoads, AWayBackMayBeRoundedOrPadded) {
  Llm llm;
  llm.dp = 8;
  llm.ep = 8;
  llm.experts = 8;
  llm.layers = 2;
  llm.routing_skew = 0.5;
  llm.dispatch_dtype = Dtype::kFloat8E4m3;
  EXPECT_NEAR(ImbalanceOfTrace(GenerateLlm(llm)), 0.5, 1e-6);

  const Matrix out = {{250, 750}, {250, 750}};
  const Matrix padded_back = {{256, 256}, {768, 752}};
  EXPECT_NEAR(ImbalanceOfTrace(TraceOfExchanges({{out}, {padded_back}})), 0.5, 0.005);
}

TEST(TraceLoads, ANearlyBalancedDispatchIsNoWayBack) {
  const Imbalance imbalance = ImbalanceOf(LoadsOfTrace(TraceOfExchanges(
      {{{{1001, 999}, {1001, 999}}, 0, "a"}, {{{999, 1001}, {999, 1001}}, 0, "b"}})));
  EXPECT_NEAR(imbalance.average().imbalance(), 0.001, 1e-12);
  EXPECT_EQ(CountOfNotes(NotesOf(imbalance.notes()), NoteId::kReturnExchangesAssumed), 0);
}

TEST(TraceLoads, TwoRanksDispatchesDoNotMirrorByChance) {
  std::mt19937 random(1);
  const auto bytes = [&] { return static_cast<int64_t>(100'000 + random() % 100'000); };
  std::vector<MadeExchange> dispatches;
  std::vector<MadeExchange> both_ways;
  for (int layer = 0; layer < 1000; ++layer) {
    const Matrix out = {{bytes(), bytes()}, {bytes(), bytes()}};
    dispatches.push_back({out});
    both_ways.push_back({out});
    both_ways.push_back({Matrix{{out[0][0], out[1][0]}, {out[0][1], out[1][1]}}});
  }
  EXPECT_EQ(LoadsOfTrace(TraceOfExchanges(dispatches)).notes.Count(NoteId::kReturnExchangesAssumed),
            0);
  EXPECT_EQ(LoadsOfTrace(TraceOfExchanges(both_ways)).notes.Count(NoteId::kReturnExchangesAssumed),
            1000);
}

TEST(TraceLoads, FindsEachWayBackAmongManyOverlappedExchanges) {
  constexpr int kRanks = 4;
  constexpr int kRounds = 1000;
  constexpr int kInFlight = 4;
  std::mt19937 random(1);
  std::vector<MadeExchange> exchanges;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<MadeExchange> ways_back;
    for (int chunk = 0; chunk < kInFlight; ++chunk) {
      Matrix out(kRanks, Counts(kRanks));
      Matrix back = out;
      for (int from = 0; from < kRanks; ++from) {
        for (int to = 0; to < kRanks; ++to) {
          out[from][to] = static_cast<int64_t>(100'000 + random() % 10'000);
          back[to][from] = out[from][to] * 64 / 33;
        }
      }
      exchanges.push_back({out});
      ways_back.push_back({back});
    }
    exchanges.insert(exchanges.end(), ways_back.begin(), ways_back.end());
  }
  EXPECT_EQ(CountOfNotes(LoadsOfTrace(TraceOfExchanges(exchanges)).notes,
                         NoteId::kReturnExchangesAssumed),
            kRounds * kInFlight);
}

TEST(TraceLoads, OneRanksProfileShowsWhereItsOwnTokensGo) {
  Trace trace = TraceOfExchanges({{{{10, 30}, {40, 0}}}});
  trace.ranks.pop_back();
  const Imbalance imbalance = ImbalanceOf(LoadsOfTrace(trace));
  EXPECT_EQ(imbalance.layers(0).hottest(), 1);
  EXPECT_DOUBLE_EQ(imbalance.average().mean(), 20);
  EXPECT_EQ(CountOfNotes(NotesOf(imbalance.notes()), NoteId::kExchangeMembersMissing), 1);

  trace.programs[0].calls[0].splits = {};
  EXPECT_TRUE(Mentions(ErrorOf([&] { LoadsOfTrace(trace); }), {"splits"}));
  EXPECT_TRUE(Mentions(ErrorOf([] { LoadsOfTrace(TraceOf({{Collective(Op::kAllReduce, 4, 1)}})); }),
                       {"no all_to_all"}));
}

TEST(ImbalancePage, StaysSmallAndKeepsALoneHotRankAt16384Ranks) {
  Loads loads;
  for (int32_t layer = 0; layer < 60; ++layer) {
    LoadSample& sample = loads.samples.emplace_back(LoadSample{layer});
    for (int32_t rank = 0; rank < 16384; ++rank) {
      sample.ids.push_back(rank);
      sample.loads.push_back(rank == 9999 ? 5 : 1);
    }
  }
  const Document document = DocumentOf(ImbalanceOf(loads));
  EXPECT_NEAR(std::get<HeatMap>(document.charts.at(0).plot).values.at(9999 / 128), 5, 0.01);
  const std::string page = Render(document, DocumentFormat::kHtml);
  EXPECT_LT(page.size(), 2'000'000);
  EXPECT_TRUE(Contains(page, "rank 9999"));
}

}  // namespace
}  // namespace commreplay
