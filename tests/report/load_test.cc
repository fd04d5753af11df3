#include "report/load.h"

#include <fmt/core.h>

#include <filesystem>
#include <string>
#include <vector>

#include "report/load_traces.h"
#include "tests/report/made_results.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

TEST(LoadResults, FollowsLinksAndReadsEachRunOnce) {
  const TempFolder folder;
  for (const std::string name : {"runs/1", "elsewhere", "beside"}) {
    fs::create_directories(folder.PathOf(name));
    folder.Write(name + "/a.json", ToJson(MadeRun({100}).result));
  }
  fs::create_directory_symlink("1", folder.PathOf("runs/0"));
  fs::create_directory_symlink("../elsewhere", folder.PathOf("runs/2"));
  fs::create_directory_symlink("../runs", folder.PathOf("elsewhere/back"));
  fs::create_directory_symlink("..", folder.PathOf("runs/up"));
  fs::create_symlink("1/a.json", folder.PathOf("runs/latest.json"));
  Paths read;
  for (const LoadedResult& run : LoadResults(Paths{folder.PathOf("runs")}).results) {
    read.push_back(run.path);
  }
  EXPECT_EQ(read, (Paths{folder.PathOf("runs/1/a.json"), folder.PathOf("runs/2/a.json")}));
}

TEST(LoadResults, GivesAFaultApartFromItsPath) {
  const TempFolder folder;
  folder.Write("cut.json", ToJson(MadeRun({100}).result).substr(0, 200));
  folder.Write("cut.gz", "\x1F\x8B");
  folder.Write("wide.log", "\xFF\xFE");
  fs::create_symlink("nowhere", folder.PathOf("broken.json"));
  const LoadedResults loaded = LoadResults(Paths{folder.path()});
  ASSERT_EQ(loaded.unreadable.size(), 4);
  for (const UnreadableFile& file : loaded.unreadable) {
    EXPECT_FALSE(file.reason.empty());
    EXPECT_EQ(file.reason.find(folder.path()), std::string::npos) << file.reason;
  }
}

std::string ProfileOf(int rank) {
  return fmt::format(
      R"({{"distributedInfo": {{"rank": {}, "world_size": 2}}, "baseTimeNanoseconds": 1772366400000000000,
          "traceEvents": [{{"ph": "X", "cat": "user_annotation", "name": "gloo:all_reduce", "pid": 1,
          "tid": 1, "ts": 10, "dur": 50, "args": {{"Input Dims": [[8]], "Input type": ["float"]}}}}]}})",
      rank);
}

TEST(LoadResultsOrTraces, ReadsEachRecordingAsARun) {
  const TempFolder folder;
  for (const int rank : {0, 1}) {
    for (const std::string& name :
         {std::string("runs/a"), std::string("runs/b"), fmt::format("by-host/node{}", rank)}) {
      fs::create_directories(folder.PathOf(name));
      folder.Write(fmt::format("{}/rank{}.json", name, rank), ProfileOf(rank));
    }
  }
  const LoadedResults loaded = LoadResultsOrTraces(Paths{folder.path()});
  ASSERT_EQ(loaded.results.size(), 3);
  for (const LoadedResult& run : loaded.results) {
    EXPECT_EQ(run.result.ranks_present(), 2) << run.path;
    EXPECT_EQ(run.result.environment().started_at(), "2026-03-01T12:00:00Z");
  }
  const Paths files = {folder.PathOf("runs/a/rank0.json"), folder.PathOf("runs/a/rank1.json")};
  EXPECT_EQ(LoadResultsOrTraces(files).results.size(), 1);
  folder.Write("result.json", ToJson(MadeRun({100}).result));
  EXPECT_EQ(LoadResultsOrTraces(Paths{folder.path()}).results.size(), 1);
}

}  // namespace
}  // namespace commreplay
