#include <fmt/core.h>

#include <algorithm>

#include "sim/calibration/measurement.h"
#include "sim/catalog.h"
#include "sim/system_file.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

struct Edit {
  std::string text;
  std::string place;  // "s.toml: line 12".
};

// The fixture's text with its first `from` replaced.
Edit Edited(std::string_view from, std::string_view to) {
  std::string text = FormatSystem(RoundSystem());
  const size_t at = text.find(from);
  const std::string_view before(text.data(), at);
  const std::string place = fmt::format("s.toml: line {}", std::ranges::count(before, '\n') + 1);
  return {text.replace(at, from.size(), to), place};
}

System Parsed(std::string_view text) {
  Notes notes;
  return ParseSystem(text, "s.toml", BaseSystem, notes);
}

TEST(SystemFile, VersionOneStillGivesItsTimes) {
  Notes notes;
  const System system = LoadSystem(SourcePath("tests/fixtures/system_v1.toml"), notes);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kSystemFileMigrated), 1);
  EXPECT_EQ(system.name, "version-1");
  EXPECT_EQ(WithOverrides(system, {.fabric = Fabric::kEfa}).fabric().hop_us, 25);
  // As the release of that format printed them.
  const std::vector<Measurement> released = {
      {{Op::kAllReduce, 8}, 1 << 12, 16.9},    {{Op::kAllReduce, 8}, 1 << 30, 4124.8},
      {{Op::kAllReduce, 32}, 1 << 30, 6150.9}, {{Op::kAllGather, 16}, 1 << 28, 864.0},
      {{Op::kAllToAll, 16}, 1 << 26, 860.0},   {{Op::kAllReduce, 16}, 1 << 12, 33.2}};
  for (const Measurement& one : released) {
    EXPECT_NEAR(CostOf(system, one.shape, one.bytes).time_us / one.time_us, 1, 0.01)
        << Name(one.shape.op) << " of " << one.bytes << " on " << one.shape.ranks;
  }
  EXPECT_EQ(FormatSystem(Parsed(FormatSystem(system))), FormatSystem(system));
}

TEST(SystemFile, VersionOneWithCalibratedTreesGivesItsTimesAtScale) {
  std::string text = ContentsOf(SourcePath("tests/fixtures/system_v1.toml"));
  for (const auto& [from, to] :
       {std::pair<std::string_view, std::string_view>{"nic_share = 0.7 ", "nic_share = 0.4 "},
        {"available = true", "available = false"}}) {
    text.replace(text.find(from), from.size(), to);
  }
  EXPECT_NEAR(CostOf(Parsed(text), {Op::kAllReduce, 2048}, 128 << 20).time_us / 2951.0, 1, 0.01);
}

TEST(SystemFile, ReadsVersionTwo) {
  const System system = RoundSystem();
  EXPECT_EQ(system.name, "version-2");
  EXPECT_EQ(system.link.gb_per_s, 370);
  EXPECT_EQ(WithOverrides(system, {.fabric = Fabric::kTcp}).fabric().rank_gb_per_s, 1.6);
}

TEST(SystemFile, NeedsOnlyABaseAndWhatDiffers) {
  System expected = LoadSystem("b200");
  expected.name = "s";
  expected.node.gpus = expected.node.gpus_used = 4;
  expected.network.nic_gbps = 100;
  const System system = Parsed("base = 'B200'\n[node]\ngpus = 4\n[network]\nnic_gbps = 100\n");
  EXPECT_EQ(FormatSystem(system), FormatSystem(expected));
  const std::string changes = FormatSystem(system, BaseSystem("b200"));
  EXPECT_FALSE(Mentions(changes, {"launch_us"}));
  EXPECT_EQ(FormatSystem(Parsed(changes)), FormatSystem(system));

  const auto error = [](const char* text) { return ErrorOf([&] { Parsed(text); }); };
  EXPECT_TRUE(Mentions(error("base = 'b100'"), {"line 1", "b100", "b200"}));
  EXPECT_TRUE(Mentions(error("base = 'b200'\nnic_gbps = 100"), {"line 2", "network.nic_gbps"}));
  EXPECT_TRUE(Mentions(error("base = 'b200'\nnode.mesh = true"), {"line 2", "nvls.available"}));
  EXPECT_TRUE(Mentions(error("base = 'b200'\nnccl.algo = 'rign'"), {"line 2", "rign"}));
}

TEST(SystemFile, PrintedWholeItKeepsItsTimesWithOtherNics) {
  const System system = Parsed("base = 'h100-sxm'\n[network]\nnics_per_node = 7\n");
  const Shape shape{Op::kBroadcast, 512};
  EXPECT_EQ(CostOf(Parsed(FormatSystem(system)), shape, 8 << 20).time_us,
            CostOf(system, shape, 8 << 20).time_us);
}

TEST(SystemFile, BuiltInSystemsReadBackAsTheyArePrinted) {
  EXPECT_EQ(BuiltInSystems().size(), 15);
  for (const auto& [name, text] : BuiltInSystems()) {
    const System system = LoadSystem(std::string(name));
    EXPECT_EQ(system.name, name);
    EXPECT_EQ(FormatSystem(Parsed(FormatSystem(system))), FormatSystem(system));
  }
  EXPECT_EQ(System(LoadSystem("H100-SXM")).name, "h100-sxm");
  EXPECT_TRUE(Mentions(ErrorOf([] { LoadSystem("h100"); }), {"h100:", "h100-sxm", "mi300x"}));
}

TEST(SystemFile, KeepsAnyTextAndEveryDigit) {
  System system = RoundSystem();
  system.description = R"(Ann's "rack" \ 7 # é)";
  system.link.gb_per_s = 1.0 / 3;
  system.link.ramp_us = 1e-7;
  const System read = Parsed(FormatSystem(system));
  EXPECT_EQ(read.description, system.description);
  EXPECT_EQ(read.link.gb_per_s, system.link.gb_per_s);
  EXPECT_EQ(read.link.ramp_us, system.link.ramp_us);
}

TEST(SystemFile, NamesTheLineOfAFault) {
  const std::vector<std::array<std::string_view, 3>> faults = {
      {"launch_us", "lunch_us", "kernel.lunch_us is an unknown key"},
      {"[tree]", "[trees]", "trees is an unknown key"},
      {"gb_per_s = 370", "gb_per_s = 0", "link.gb_per_s must be a number from"},
      {"gb_per_s = 370", "gb_per_s = nan", "link.gb_per_s must be a number"},
      {"gb_per_s = 370", "gb_per_s = \"370\"", "link.gb_per_s must be a number"},
      {"gb_per_s = 370", "gb_per_s = 370,5", "not valid TOML"},
      {"ll_share = 0.4", "ll_share = 1.5", "link.ll_share must be"},
      {"gpus = 8", "gpus = 2.5", "node.gpus must be a whole number"},
      {"gpus = 8", "gpus = 99999999999", "node.gpus must be a whole number"},
      {"gpus = 8", "gpus = 1e308", "node.gpus must be a whole number"},
      {"gpus_used = 8", "gpus_used = 9", "more than node.gpus"},
      {"mesh = false", "mesh = 0", "true or false"},
      {"\"ib\"", "\"myrinet\"", "\"slingshot\""},
      {"format_version = 2", "format_version = 3", "newer"}};
  for (const auto& [from, to, cause] : faults) {
    const Edit edit = Edited(from, to);
    EXPECT_TRUE(Mentions(ErrorOf([&] { Parsed(edit.text); }), {edit.place, cause}));
  }
}

TEST(SystemFile, RefusesAPartialOrForeignFile) {
  const auto error = [](const std::string& text) { return ErrorOf([&] { Parsed(text); }); };
  EXPECT_TRUE(Mentions(error(Edited("launch_us", "#").text), {"kernel.launch_us is missing"}));
  EXPECT_TRUE(Mentions(error("[project]\nname = 'x'\n"), {"not a system file"}));
  std::string deep_key;
  for (int depth = 0; depth < 20000; ++depth) deep_key += "a.";
  EXPECT_TRUE(Mentions(error(deep_key + "a = 1"), {"line 1", "too long"}));
}

TEST(SystemFile, ReadsWhatWindowsSaves) {
  std::string text = "\xEF\xBB\xBF";
  for (const char letter : Edited("\"ib\"", "\"IB\"").text) {
    text += letter == '\n' ? "\r\n\r\n" : std::string(1, letter);
  }
  const TempFolder folder;
  EXPECT_EQ(FormatSystem(LoadSystem(folder.Write("s.toml", text))), FormatSystem(RoundSystem()));
}

}  // namespace
}  // namespace commreplay
