#include "tune/tried_values.h"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay::tune {
namespace {

// Others could not be exported.
bool IsVariableName(std::string_view name) {
  const auto is_allowed = [](unsigned char one) { return std::isalnum(one) != 0 || one == '_'; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, is_allowed);
}

std::vector<std::string> ValuesIn(std::string_view list) {
  std::vector<std::string> values(1);
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',') {
      values.emplace_back();
      continue;
    }
    if (list.substr(at, 2) == "\\," || list.substr(at, 2) == "\\\\") ++at;
    values.back() += list[at];
  }
  return values;
}

}  // namespace

std::vector<Option> ParseTriedValues(std::span<const std::string> words) {
  std::vector<Option> options;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals == std::string::npos || !IsVariableName(name)) {
      throw Error("--try takes a variable and its values, such as NCCL_PROTO=LL,Simple, not \"{}\"",
                  word);
    }
    if (Printable(word) != word) {
      throw Error("--try {}: a value must be UTF-8 without control characters", name);
    }
    for (const std::string& value : ValuesIn(std::string_view{word}.substr(equals + 1))) {
      const Settings settings = {{name, value}};
      if (std::ranges::count(options, settings, &Option::settings) == 0) {
        options.push_back({settings});
      }
    }
  }
  return options;
}

}  // namespace commreplay::tune
