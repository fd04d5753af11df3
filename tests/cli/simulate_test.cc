#include <fmt/core.h>

#include "report/result.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"

namespace commreplay {
namespace {

class SimulateTest : public testing::Test {
 protected:
  static std::string Succeed(const std::vector<std::string>& arguments) {
    const Outcome outcome = RunCommreplay(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  static std::string Refusal(const std::vector<std::string>& arguments) {
    const Outcome outcome = RunCommreplay(arguments);
    EXPECT_EQ(outcome.status, 2) << outcome.out;
    return outcome.err;
  }

  std::string Sweep(const std::string& op, const std::string& ranks, const std::string& bytes) {
    const std::string path = folder_.PathOf(op + ranks + bytes + ".ctrace");
    Succeed({"generate", "sweep", "--op", op, "--ranks", ranks, "--bytes", bytes, "-o", path});
    return path;
  }

  static Result Simulated(const std::string& trace, std::vector<std::string> system) {
    system.insert(system.begin(), {"simulate", trace, "--format", "json", "--system"});
    return ParseResult(Succeed(system), "result");
  }

  // Calibrates a system to its own simulation of a trace, and returns the report.
  std::string CalibratedToItself(const std::string& trace, std::vector<std::string> system,
                                 const std::string& mode = "chained") {
    const std::string result = folder_.PathOf("result.json");
    system.insert(system.begin(), {"simulate", trace, "--mode", mode, "-o", result, "--system"});
    Succeed(system);
    system.erase(system.begin(), system.begin() + 6);
    system.insert(system.begin(), {"calibrate", result, "-o", fitted_});
    const Outcome outcome = RunCommreplay(system);
    return outcome.out + outcome.err;
  }

  static constexpr std::string_view kNoError = "median 0.0%, p90 0.0%";
  TempFolder folder_;
  const std::string fitted_ = folder_.PathOf("mine.toml");
};

TEST_F(SimulateTest, ExplainsEachSizeAndFollowsTheOverrides) {
  const std::string trace = Sweep("all_gather", "16", "8G");
  const Result fast = Simulated(trace, {"a100-sxm"});
  const Cell& cell = fast.collectives(0).sizes(0);
  EXPECT_EQ(cell.algorithm() + " " + cell.protocol() + " " + cell.limiting_link(),
            "ring Simple NIC");
  EXPECT_EQ(fast.environment().topology(), "2x8/d8");
  for (const auto& [flag, value] :
       {std::pair{"--nic-gbps", "100"}, {"--nics-per-node", "4"}, {"--gpus-per-node", "4"}}) {
    const Result slow = Simulated(trace, {"a100-sxm", flag, value});
    EXPECT_NEAR(slow.total_time_us() / fast.total_time_us(), 2, 0.1) << flag;
  }
  EXPECT_EQ(Simulated(trace, {"h100-sxm", "--fabric", "efa"}).environment().settings().at("fabric"),
            "efa");
}

TEST_F(SimulateTest, RunsTheSamplesInEveryMode) {
  for (const auto* sample : {"traces/ddp-gloo", "traces/fsdp-nccl", "traces/pipeline-param"}) {
    for (const std::string mode : {"drained", "chained", "paced"}) {
      const Result result = Simulated(SourcePath(sample), {"a100-sxm", "--mode", mode});
      EXPECT_GT(result.total_time_us(), 0);
      EXPECT_EQ(result.has_exposed_us(), mode == "paced");
    }
  }
}

TEST_F(SimulateTest, SaysWhatAStragglerCosts) {
  const std::string trace = Sweep("all_reduce", "8", "1M");
  EXPECT_TRUE(Mentions(Succeed({"simulate", trace, "--system", "b200", "--slow-rank", "3:1.5"}),
                       {"--slow-rank 3:1.5", "+50.0%"}));
  for (const auto* word : {"3", "3:0.5", "x:2", "8:2", "3:2,3:4"}) {
    EXPECT_TRUE(Mentions(Refusal({"simulate", trace, "--system", "b200", "--slow-rank", word}),
                         {"--slow-rank"}));
  }
  EXPECT_TRUE(Mentions(Refusal({"simulate", trace}), {"--system", "commreplay systems"}));
}

TEST_F(SimulateTest, ShowsALastNodeThatIsPartlyFilled) {
  const std::string trace = Sweep("all_reduce", "17", "1G");
  EXPECT_EQ(Simulated(trace, {"h100-sxm"}).environment().topology(), "2x8+1x1/d8");
  EXPECT_TRUE(Mentions(Succeed({"simulate", trace, "--system", "h100-sxm"}),
                       {"2 nodes of 8 ranks and 1 node of 1 rank"}));
}

TEST_F(SimulateTest, APrintedSystemGivesTheSameResult) {
  EXPECT_TRUE(Mentions(Succeed({"systems"}), {"gb200-nvl72", "slingshot"}));
  const std::string file = folder_.Write("copy.toml", Succeed({"systems", "gh200"}));
  const std::string trace = Sweep("all_to_all", "12", "3K,48M");
  EXPECT_EQ(ToJson(Simulated(trace, {file})), ToJson(Simulated(trace, {"gh200"})));
}

TEST_F(SimulateTest, AnEditedSystemIsAnotherConfiguration) {
  std::string text = Succeed({"systems", "h100-sxm"});
  const std::string_view key = "\ngb_per_s = ";
  text.insert(text.find(key) + key.size(), "100 # ");
  const std::string trace = Sweep("all_reduce", "8", "1G");
  const std::string stock = folder_.Write("stock.json", ToJson(Simulated(trace, {"h100-sxm"})));
  const std::string slow =
      folder_.Write("slow.json", ToJson(Simulated(trace, {folder_.Write("slow.toml", text)})));
  EXPECT_TRUE(Mentions(Succeed({"report", stock, slow}), {"2 configurations"}));
  EXPECT_TRUE(
      Mentions(Succeed({"compare", "--baseline", slow, "--candidate", stock}), {"parameters"}));
  EXPECT_EQ(ToJson(Simulated(trace, {"h100-sxm", "--nic-gbps", "100"})), ContentsOf(stock))
      << "one node uses no NIC";
}

TEST_F(SimulateTest, CalibratesToAResultAndPredictsAnotherTrace) {
  const std::string measured = folder_.PathOf("measured.json");
  Succeed({"simulate", Sweep("all_reduce", "16", "1K..4G"), "--system", "h100-sxm", "--fabric",
           "efa", "--nic-gbps", "100", "-o", measured});
  EXPECT_TRUE(Mentions(
      Succeed({"calibrate", measured, "--system", "h100-sxm", "--fabric", "efa", "-o", fitted_}),
      {"Error before", "Error after", "fabric.efa.nic_share", "could not determine",
       "simulated result"}));
  EXPECT_TRUE(Mentions(ContentsOf(fitted_), {"name = \"mine\"", "fabric = \"efa\""}));
  const std::string other = Sweep("all_to_all", "32", "1G");
  const Result truth = Simulated(other, {"h100-sxm", "--fabric", "efa", "--nic-gbps", "100"});
  EXPECT_NEAR(Simulated(other, {fitted_}).total_time_us() / truth.total_time_us(), 1, 0.05);
}

TEST_F(SimulateTest, CalibrateLeavesOutGroupsThatCrowdALink) {
  const std::string trace = folder_.PathOf("rails.ctrace");
  Succeed({"generate", "sweep", "--op", "all_gather,sendrecv", "--ranks", "32", "--group-size", "4",
           "--group-stride", "8", "--bytes", "1M,1G", "-o", trace});
  EXPECT_TRUE(Mentions(CalibratedToItself(trace, {"a100-sxm", "--nics-per-node", "2"}),
                       {"no measurement", "share a NIC"}));
  EXPECT_TRUE(Mentions(CalibratedToItself(trace, {"a100-sxm"}), {"4 measurements", kNoError}));
  EXPECT_TRUE(Mentions(CalibratedToItself(trace, {"a100-sxm", "--nics-per-node", "2"}, "drained"),
                       {"2 measurements", kNoError}));
}

TEST_F(SimulateTest, CalibrateTakesNeitherWaitingNorOverlapForTransfer) {
  const std::string trace = folder_.PathOf("step.ctrace");
  Succeed({"generate", "llm", "--tp", "8", "--pp", "4", "--dp", "2", "--layers", "8",
           "--microbatches", "8", "-o", trace});
  const std::string report = CalibratedToItself(trace, {"h100-sxm"});
  EXPECT_TRUE(Mentions(report, {"sendrecv", "overlapped", "drained"}));
  EXPECT_NE(report.find(kNoError), report.rfind(kNoError)) << "before and after\n" << report;
}

TEST_F(SimulateTest, CalibrateTakesTheLatencyOfAPlainLoopAndOtherwiseTheShortest) {
  const auto measured = [&](std::string_view trace, std::string_view op, bool lower_bound = false) {
    const std::string result = folder_.Write(
        "result.json",
        fmt::format(R"({{"format_version": 1, "source": "replayed", "status": "ok", {},
          "mode": "chained", "world_size": 8, "collectives": [{{"op": "{}", "sizes": [{{
            "bytes": 64, "group_size": 8, "group_stride": 1, "bandwidth_is_lower_bound": {},
            "latency_us": {{"p50": 77}}, "min_latency_us": {{"p50": 33}}}}]}}]}})",
                    trace, op, lower_bound));
    const Outcome outcome = RunCommreplay({"calibrate", result, "--system", "b200", "-o", fitted_,
                                           "--format", "csv", "--table", "measurements"});
    return outcome.out + outcome.err;
  };
  constexpr std::string_view kSweep = R"("trace_format": "generated")";
  constexpr std::string_view kJob = R"("trace_format": "param")";
  EXPECT_TRUE(Mentions(measured(kSweep, "send"), {",64,77,"}));
  EXPECT_TRUE(Mentions(measured(kSweep, "broadcast", true), {",64,77,"}));
  EXPECT_TRUE(Mentions(measured(kJob, "all_reduce"), {",64,77,"}));
  EXPECT_TRUE(Mentions(measured(kJob, "send"), {",64,33,"}));
  EXPECT_TRUE(Mentions(measured(kJob, "send", true), {"launched together"}));
}

TEST_F(SimulateTest, CalibratesToAFolderOfLogsAndTables) {
  // Both show 100 GB/s: half of an all_gather's size crosses each link.
  std::string log =
      "# Collective test starting: all_gather_perf\n"
      "#  Rank  0 Group  0 Pid 1 on node device  0 [0x07] NVIDIA H100\n"
      "#  Rank  1 Group  0 Pid 2 on node device  1 [0x08] NVIDIA H100\n"
      "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
  std::string table = "op,bytes,ranks,gpus_per_node,time_us\nall_gather,0,2,2,0.1\n";
  for (int64_t bytes = 400'000'000; bytes < 4'000'000'000; bytes *= 2) {
    log += fmt::format("{0} {1} float none -1 {2} 200 100 0 {2} 200 100 0\n", bytes, bytes / 8,
                       bytes / 200'000);
    table += fmt::format("all_gather,{},2,2,{}\n", bytes, bytes / 200'000);
  }
  folder_.Write("run.log", log);
  folder_.Write("times.txt", table);
  EXPECT_TRUE(
      Mentions(Succeed({"calibrate", folder_.path(), "--system", "a100-sxm", "-o", fitted_}),
               {"8 measurements", "zero bytes"}));
  EXPECT_NEAR(Simulated(Sweep("all_gather", "2", "1000000000"), {fitted_}).total_time_us(), 5000,
              150);
}

TEST_F(SimulateTest, CalibrateSaysWhenItsFileDescribesAnotherNetworkThanWasMeasured) {
  const std::string table = folder_.Write(
      "times.csv", "op,bytes,ranks,gpus_per_node,fabric,time_us\nall_reduce,8,8,4,efa,70\n");
  EXPECT_TRUE(Mentions(Succeed({"calibrate", table, "--system", "b200", "-o", fitted_}),
                       {"The file describes nodes with 8 ranks"}));
  EXPECT_FALSE(Mentions(Succeed({"calibrate", table, "--system", "b200", "--fabric", "efa",
                                 "--gpus-per-node", "4", "-o", fitted_}),
                        {"The file describes"}));
}

TEST_F(SimulateTest, CalibrateTakesACutLogButNotOneOfLaunchTimes) {
  const auto log = [&](std::string_view column) {
    return folder_.Write(
        "run.log",
        fmt::format("# Collective test starting: all_gather_perf\n"
                    "# nThread 1 nGpus 1 minBytes 64 maxBytes 4096 step: 2(factor)\n"
                    "# size count type redop root {0} algbw busbw #wrong {0} algbw busbw #wrong\n"
                    "64 8 float none -1 6.4 0.01 0.01 0 6.4 0.01 0.01 0\n",
                    column));
  };
  EXPECT_TRUE(Mentions(Succeed({"calibrate", log("time"), "--system", "b200", "-o", fitted_}),
                       {"1 measurement", "short"}));
  EXPECT_TRUE(Mentions(Refusal({"calibrate", log("cputime"), "--system", "b200", "-o", fitted_}),
                       {"only the launches"}));
}

TEST_F(SimulateTest, CalibrateWritesNothingWithoutGoodMeasurements) {
  const auto refusal = [&](std::string_view name, std::string_view contents) {
    return Refusal({"calibrate", folder_.Write(name, contents), "--system", "b200", "-o", fitted_});
  };
  EXPECT_TRUE(Mentions(refusal("a.csv", "op,bytes,ranks,time_us\n"), {"a.csv", "no measurement"}));
  EXPECT_TRUE(Mentions(refusal("b.csv", "size,time\n8,1\n"), {"b.csv", "op,bytes,ranks"}));
  EXPECT_TRUE(Mentions(refusal("c.txt", "hello\n"), {"c.txt", "nccl-tests log"}));
  EXPECT_TRUE(Mentions(Refusal({"systems", fitted_}), {"neither a file"}));
}

TEST_F(SimulateTest, ADryRunChecksAndNamesTheFlagsThatItIgnores) {
  const std::string trace = Sweep("all_reduce", "2", "1M");
  const auto dry_run = [&](const std::string& passes) {
    return RunCommreplay(
        {"replay", trace, "--dry-run", "--system", "b200", "--validate", "--passes", passes});
  };
  EXPECT_EQ(dry_run("3").status, 0);
  EXPECT_TRUE(Mentions(dry_run("3").err, {"ignores --passes, --validate"}));
  EXPECT_EQ(dry_run("x").status, 2);
}

TEST_F(SimulateTest, CalibrateGivesItsNotesBesideACsv) {
  const Outcome outcome =
      RunCommreplay({"calibrate", SourcePath("traces/mpi-sweep.csv"), "--system", "a100-sxm",
                     "--format", "csv", "-o", folder_.PathOf("mine.toml")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(Mentions(outcome.err, {"keep their base values"}));
}

TEST_F(SimulateTest, EveryKindOfTextInputNamesUtf16) {
  const std::string utf16("\xFF\xFEo\0p\0", 6);
  const std::string output = folder_.PathOf("mine.toml");
  for (const char* name : {"times.csv", "nccl-tests.log"}) {
    const std::string path = folder_.Write(name, utf16);
    EXPECT_TRUE(
        Mentions(Refusal({"calibrate", path, "--system", "b200", "-o", output}), {name, "UTF-16"}));
  }
  EXPECT_TRUE(Mentions(Refusal({"systems", folder_.Write("system.toml", utf16)}), {"UTF-16"}));
}

TEST_F(SimulateTest, WhatIfsNeedPacingAndSurviveConverting) {
  const std::string job = folder_.PathOf("job.ctrace");
  Succeed({"generate", "llm", "--tp", "2", "--layers", "2", "-o", job});
  const Result direct = Simulated(job, {"h100-sxm", "--compute-scale", "0.5", "--ranks", "4"});
  EXPECT_EQ(direct.mode(), "paced");
  EXPECT_EQ(direct.environment().settings().at("compute-scale"), "0.5");
  EXPECT_TRUE(Mentions(
      Refusal({"simulate", job, "--system", "h100-sxm", "--mode", "chained", "--host-scale", "2"}),
      {"--mode paced"}));
  for (const char* name : {"changed.ctrace", "changed.json"}) {
    const std::string changed = folder_.PathOf(name);
    Succeed({"convert", job, "--compute-scale", "0.5", "--ranks", "4", "-o", changed});
    const Result later = Simulated(changed, {"h100-sxm", "--mode", "paced"});
    EXPECT_EQ(later.total_time_us(), direct.total_time_us());
    EXPECT_EQ(later.environment().settings().at("compute-scale"), "0.5");
    EXPECT_TRUE(
        Mentions(Succeed({"stats", changed, "--format", "json"}), {"changed_work_unplayed"}));
    EXPECT_TRUE(Mentions(Refusal({"stats", changed, "--ranks", "5"}), {"4 or 6"}));
  }
}

TEST_F(SimulateTest, CallsWithoutComputeGetNoVerdictOnTheirStep) {
  const std::string sweep = Sweep("all_reduce", "16", "1M");
  const std::string text = Succeed({"simulate", sweep, "--mode", "paced", "--system", "b200"});
  EXPECT_TRUE(Mentions(text, {"holds no compute times"}));
  EXPECT_FALSE(Mentions(text, {"bound by"}));
  EXPECT_FALSE(Simulated(sweep, {"b200", "--mode", "paced"}).has_critical_path());
}

}  // namespace
}  // namespace commreplay
