#include "report/load.h"

#include <filesystem>
#include <string>
#include <vector>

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

}  // namespace
}  // namespace commreplay
