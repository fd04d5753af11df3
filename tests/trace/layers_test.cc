#include <filesystem>
#include <map>

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// As in docs/architecture.md. A folder may include itself and those of a lower level.
const std::map<std::string, int, std::less<>> kLevels = {
    {"proto", 0},
    {"record", 0},
    {"trace/base", 1},
    {"trace/json", 2},
    {"trace", 3},
    {"trace/compute", 4},
    {"trace/formats/common", 5},
    {"trace/formats/chakra", 6},
    {"trace/formats/ctrace", 6},
    {"trace/formats/nccl", 6},
    {"trace/formats/nsight", 6},
    {"trace/formats/param", 6},
    {"trace/formats/pytorch", 6},
    {"trace/formats/recorder", 6},
    {"trace/formats/xla", 6},
    {"trace/formats", 7},
    {"trace/match", 8},
    {"trace/fill", 9},
    {"trace/transform", 10},
    {"trace/generate", 10},
    {"trace/export", 10},
    {"record/job", 11},
    {"sim", 11},
    {"replay", 11},
    {"report", 11},
    {"tune", 12},
    {"cli", 13},
};

// The innermost listed folder around a file.
std::string LayerOf(std::filesystem::path file) {
  while (!file.empty() && !kLevels.contains(file.string())) file = file.parent_path();
  return file;
}

bool MayInclude(const std::string& file, const std::string& header) {
  const std::string from = LayerOf(file);
  const std::string to = LayerOf(header);
  return from == to || (!to.empty() && kLevels.at(to) < kLevels.at(from));
}

TEST(Layers, RefuseAnIncludeUpwardsOrSideways) {
  EXPECT_TRUE(MayInclude("trace/fill/ranks.cc", "trace/match/join.h"));
  EXPECT_FALSE(MayInclude("trace/formats/nccl/log/format.cc", "trace/match/join.h"));
  EXPECT_FALSE(MayInclude("trace/formats/xla/calls.cc", "trace/formats/nccl/calls.h"));
  EXPECT_FALSE(MayInclude("report/result.cc", "sim/system.h"));
  EXPECT_FALSE(MayInclude("sim/engine.cc", "tests/support/harness.h"));
}

TEST(Layers, HoldInEverySourceFile) {
  constexpr std::string_view kInclude = "#include \"";
  int includes = 0;
  for (const char* library : {"record", "trace", "sim", "replay", "report", "tune", "cli"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath(library))) {
      if (entry.path().extension() != ".cc" && entry.path().extension() != ".h") continue;
      const std::string file = entry.path().lexically_relative(SourcePath(""));
      const std::string contents = ContentsOf(entry.path());
      for (std::string_view text = contents; !text.empty();) {
        const std::string_view line = TakeLine(text);
        if (!line.starts_with(kInclude) || line.ends_with(".inc\"")) continue;
        const std::string header(Split(line, '"').at(1));
        EXPECT_TRUE(MayInclude(file, header)) << file << " includes " << header;
        ++includes;
      }
    }
  }
  EXPECT_GT(includes, 1000);
}

}  // namespace
}  // namespace commreplay
