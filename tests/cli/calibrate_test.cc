#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "report/result.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

Outcome Calibrated(std::string_view name, std::string_view contents, const std::string& format) {
  const TempFolder folder;
  return RunCommreplay({"calibrate", folder.Write(name, contents), "--system", "b200", "-o",
                        folder.PathOf("mine.toml"), "--format", format});
}

TEST(CalibrateCommand, ReportsInEveryFormat) {
  const std::string csv = "op,bytes,ranks,gpus_per_node,time_us\nall_reduce,4096,2,2,17.5\n";
  EXPECT_TRUE(Mentions(Calibrated("a.csv", csv, "json").out,
                       {"\"calibration\"", "\"measured_us\": 17.5", "\"error_after\""}));
  EXPECT_TRUE(Mentions(Calibrated("a.csv", csv, "html").out, {"<table", "all_reduce"}));
  EXPECT_TRUE(Mentions(Calibrated("a.csv", csv, "tsv").out, {"all_reduce\t2\t"}));
}

TEST(CalibrateCommand, TakesRcclsCsvButNotItsAlltoallv) {
  const auto csv = [](std::string_view program) {
    return fmt::format(
        "numCycle,collective,gpus,size,type,redop,inplace,time,algbw,busbw,#wrong\n"
        "0,{},2,4096,float,none,0,17.5,0.234,0.117,0\n",
        program);
  };
  EXPECT_TRUE(Mentions(Calibrated("a.csv", csv("AlltoAll"), "json").out, {"17.5"}));
  EXPECT_EQ(Calibrated("a.csv", csv("AlltoAllv"), "json").status, 2);
}

TEST(CalibrateCommand, LeavesOutOperationsThatSharedALaunch) {
  const auto status = [](int operations) {
    const std::string log = fmt::format(
        "# Collective test starting: all_gather_perf\n# nThread 1 nGpus 2 agg iters: {}\n"
        "64 8 float none -1 6.4 0.01 0.01 0 6.4 0.01 0.01 0\n",
        operations);
    return Calibrated("run.log", log, "text").status;
  };
  EXPECT_EQ(status(1), 0);
  EXPECT_EQ(status(8), 2);
}

std::string LogWith(std::string_view variable, std::string_view value) {
  return fmt::format(
      "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 2\n"
      "#  Rank  0 Pid 1 on node device  0 [0x01] B200\n"
      "#  Rank  1 Pid 1 on node device  1 [0x02] B200\n"
      "node:1:1 [0] NCCL INFO {} set by environment to {}\n"
      "4096 1024 float sum -1 30 0.137 0.137 0 30 0.137 0.137 0\n",
      variable, value);
}

TEST(CalibrateCommand, LeavesOutOnlyTheLogsWhoseVariablesItCannotFollow) {
  const TempFolder folder;
  const Outcome outcome =
      RunCommreplay({"calibrate", folder.Write("old.log", LogWith("NCCL_ALGO", "Ring,CollNet")),
                     folder.Write("sharp.log", LogWith("NCCL_ALGO", "CollNetDirect")),
                     folder.Write("simple.log", LogWith("NCCL_PROTO", "Simple")), "--system",
                     "b200", "-o", folder.PathOf("mine.toml"), "--format", "json"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(Mentions(outcome.out, {"measured_variables_not_followed", "old.log", "sharp.log",
                                     "variables_unlike_measured", "NCCL_PROTO=Simple"}));
}

// One of four ranks, whose all_reduce of 256 MiB ran as a tree and took so long each time.
std::string OneRank(const std::vector<int>& durations_us) {
  std::vector<std::string> calls;
  calls.reserve(durations_us.size());
  for (const int duration_us : durations_us) {
    calls.push_back(fmt::format(
        R"({{"program": 0, "op": "all_reduce", "group_slot": 0, "dtype": "float32",
             "bytes": 268435456, "algorithm": "tree", "protocol": "Simple", "channels": 8,
             "start_ns": {}00000000, "duration_ns": {}000}})",
        calls.size() + 1, duration_us));
  }
  return fmt::format(R"({{"commreplay_trace": 2, "world_size": 4, "clock": "device",
                          "groups": [{{"name": "all", "members": [0, 1, 2, 3]}}],
                          "ranks": [{{"rank": 0, "program": 0, "groups": [0]}}], "calls": [{}]}})",
                     fmt::join(calls, ","));
}

TEST(CalibrateCommand, FitsOneRanksSteadyTimesWithTheChoiceThatWasRecorded) {
  const TempFolder folder;
  const std::string trace = folder.Write("rank0.json", OneRank({3000, 2950, 9000, 3000, 3020}));
  const std::string fitted = folder.PathOf("mine.toml");
  const Outcome outcome =
      RunCommreplay({"calibrate", trace, "--system", "h100-sxm", "-o", fitted, "--format", "json"});
  EXPECT_TRUE(Mentions(outcome.out, {"steady_times_used", "\"measured_us\": 3000"})) << outcome.err;
  const Result result = ParseResult(
      RunCommreplay({"simulate", trace, "--system", fitted, "--format", "json"}).out, "result");
  EXPECT_NEAR(result.collectives(0).sizes(0).latency_us().p50(), 3000, 150);

  EXPECT_EQ(Calibrated("rank0.json", OneRank({3000, 5000, 9000, 4000, 7000}), "text").status, 2);
}

// A send of 1 MB that takes 5 us, and its receive.
std::string OneSend(int receive_start_us, int receive_us) {
  return fmt::format(
      R"({{"commreplay_trace": 2, "world_size": 2, "clock": "device",
           "groups": [{{"name": "all", "members": [0, 1]}}],
           "ranks": [{{"rank": 0, "program": 0, "groups": [0], "host": "a"}},
                     {{"rank": 1, "program": 1, "groups": [0], "host": "a"}}],
           "calls": [{{"program": 0, "op": "send", "group_slot": 0, "peer": 1, "bytes": 1000000,
                       "start_ns": 100000, "duration_ns": 5000}},
                     {{"program": 1, "op": "recv", "group_slot": 0, "peer": 0, "bytes": 1000000,
                       "start_ns": {}000, "duration_ns": {}000}}]}})",
      receive_start_us, receive_us);
}

TEST(CalibrateCommand, FitsASendsTransferAndNeverItsCopyIntoABuffer) {
  const Outcome awaited = Calibrated("job.json", OneSend(90, 50), "json");
  EXPECT_TRUE(Mentions(awaited.out, {"\"measured_us\": 40"})) << awaited.err;
  EXPECT_EQ(Calibrated("job.json", OneSend(104, 6), "json").status, 2);
}

}  // namespace
}  // namespace commreplay
