#include "cli/flags/combinations.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

constexpr int64_t kMostCombinations = 10'000;

const ListFlag* Find(std::span<const ListFlag> lists, std::string_view name) {
  const auto found = std::ranges::find(lists, name, &ListFlag::name);
  return found == lists.end() ? nullptr : &*found;
}

// Without repeats. A value is a list, unless a file has that very name, commas and all.
Words ItemsOf(const Arguments& arguments, std::string_view flag) {
  Words items;
  for (const std::string& value : arguments.All(flag)) {
    std::error_code unreadable;
    const bool is_file = std::filesystem::exists(value, unreadable);
    for (const std::string_view item :
         is_file ? std::vector<std::string_view>{value} : Split(value, ',')) {
      if (item.empty())
        throw Error("--{} has an empty item in \"{}\"; delete a comma", flag, value);
      if (std::ranges::find(items, item) == items.end()) items.emplace_back(item);
    }
  }
  return items;
}

Words OtherWords(const Arguments& arguments, std::span<const FlagGroup> groups,
                 std::span<const ListFlag> lists) {
  Words words;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      if (!arguments.Has(flag.name) || Find(lists, flag.name) != nullptr) continue;
      const std::string word = fmt::format("--{}", flag.name);
      if (flag.value.empty()) words.push_back(word);
      for (const std::string& value : arguments.All(flag.name))
        words.insert(words.end(), {word, value});
    }
  }
  return words;
}

}  // namespace

std::vector<FlagGroup> WithLists(std::vector<FlagGroup> groups, std::span<const ListFlag> lists) {
  for (FlagGroup& group : groups) {
    for (Flag& flag : group.flags) {
      const ListFlag* list = Find(lists, flag.name);
      if (list == nullptr) continue;
      flag.value = list->value;
      flag.count = Flag::kRepeatable;
    }
  }
  return groups;
}

std::vector<Combination> CombinationsOf(const Arguments& arguments,
                                        std::span<const FlagGroup> groups,
                                        std::span<const ListFlag> lists) {
  std::vector<Words> choices(1);
  for (const ListFlag& list : lists) {
    const Words items = ItemsOf(arguments, list.name);
    if (items.empty()) continue;
    if (std::ssize(choices) * std::ssize(items) > kMostCombinations) {
      throw Error("the lists make more than {} combinations, the limit; shorten them",
                  FormatCount(kMostCombinations));
    }
    for (const Words& before : std::exchange(choices, {})) {
      for (const std::string& item : items) {
        Words& words = choices.emplace_back(before);
        words.insert(words.end(), {fmt::format("--{}", list.name), item});
      }
    }
  }
  const Words others = OtherWords(arguments, groups, lists);
  std::vector<Combination> combinations;
  for (Words& words : choices) {
    Words all = others;
    all.insert(all.end(), words.begin(), words.end());
    combinations.push_back({std::move(words), Arguments(groups, all)});
  }
  return combinations;
}

}  // namespace commreplay
