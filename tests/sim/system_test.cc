#include <fmt/core.h>

#include <algorithm>

#include "sim/catalog.h"
#include "sim/system_file.h"
#include "tests/sim/systems.h"
#include "tests/support/harness.h"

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

TEST(SystemFile, ReadsVersionOne) {
  const System system = RoundSystem();
  EXPECT_EQ(system.name, "version-1");
  EXPECT_EQ(system.node.gpus, 8);
  EXPECT_EQ(system.link.gb_per_s, 370);
  EXPECT_TRUE(system.nvls.available);
  EXPECT_EQ(system.network.fabric, Fabric::kInfiniBand);
  EXPECT_EQ(WithOverrides(system, {.fabric = Fabric::kEfa}).fabric().hop_us, 25);
}

TEST(SystemFile, BuiltInSystemsAreAsTheyArePrinted) {
  EXPECT_EQ(BuiltInSystems().size(), 7);
  for (const auto& [name, text] : BuiltInSystems()) {
    const System system = LoadSystem(std::string(name));
    EXPECT_EQ(system.name, name);
    EXPECT_EQ(FormatSystem(system), text);
  }
  EXPECT_EQ(System(LoadSystem("H100-SXM")).name, "h100-sxm");
  EXPECT_TRUE(Mentions(ErrorOf([] { LoadSystem("h100"); }), {"h100:", "h100-sxm", "mi300x"}));
}

TEST(SystemFile, KeepsAnyTextAndEveryDigit) {
  System system = RoundSystem();
  system.description = R"(Ann's "rack" \ 7 # é)";
  system.link.gb_per_s = 1.0 / 3;
  system.link.ramp_us = 1e-7;
  const System read = ParseSystem(FormatSystem(system), "s.toml");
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
      {"format_version = 1", "format_version = 2", "newer"}};
  for (const auto& [from, to, cause] : faults) {
    const Edit edit = Edited(from, to);
    EXPECT_TRUE(Mentions(ErrorOf([&] { ParseSystem(edit.text, "s.toml"); }), {edit.place, cause}));
  }
}

TEST(SystemFile, RefusesAPartialOrForeignFile) {
  const auto error = [](const std::string& text) {
    return ErrorOf([&] { ParseSystem(text, "s.toml"); });
  };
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
