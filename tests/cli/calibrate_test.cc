#include <fmt/core.h>

#include <string>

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

}  // namespace
}  // namespace commreplay
