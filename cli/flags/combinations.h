#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/arguments.h"

// Flags that take one value in other commands, and a comma list in `plan`.
namespace commreplay {

// A flag's name, and what its help calls the list.
struct ListFlag {
  std::string_view name;
  std::string_view value;
};

std::vector<FlagGroup> WithLists(std::vector<FlagGroup> groups, std::span<const ListFlag> lists);

struct Combination {
  std::vector<std::string> words;  // Each list's flag, with one of its values.
  Arguments arguments;             // Those and all the other flags.
};

// One for each way to take a value from every list; the last list changes fastest. `groups` are the
// flags without lists. An Error if there are too many.
std::vector<Combination> CombinationsOf(const Arguments& arguments,
                                        std::span<const FlagGroup> groups,
                                        std::span<const ListFlag> lists);

}  // namespace commreplay
