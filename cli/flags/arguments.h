#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace commreplay {

struct Flag {
  std::string_view name;   // Without dashes.
  std::string_view value;  // "N", "NAME|FILE" or lower-case choices, "a|b"; empty for a switch.
  std::string_view help;
  // Other names. One of a single letter takes a single dash.
  std::vector<std::string_view> aliases;
  enum Count { kOnce, kRepeatable, kManyWords, kLastWins } count = kOnce;
};

struct FlagGroup {
  std::string_view title;
  std::vector<Flag> flags;
};

// A parsed command line. Flags are asked for by their main name; a bad value is an Error that names
// the flag.
class Arguments {
 public:
  // An unknown flag is an Error, and so is a value that is not among a flag's choices.
  Arguments(std::span<const FlagGroup> groups, const std::vector<std::string>& words);

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }

  [[nodiscard]] bool Has(std::string_view flag) const;
  void Require(std::string_view flag) const;

  [[nodiscard]] std::optional<std::string> Text(std::string_view flag) const;
  [[nodiscard]] std::optional<int64_t> Integer(std::string_view flag, int64_t least,
                                               int64_t most) const;
  [[nodiscard]] std::optional<double> Real(std::string_view flag, double least, double most) const;

  // Every value of a flag that may have several.
  [[nodiscard]] std::vector<std::string> All(std::string_view flag) const;
  // The same, each cut at its commas.
  [[nodiscard]] std::vector<std::string> List(std::string_view flag) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

}  // namespace commreplay
