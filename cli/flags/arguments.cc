#include "cli/flags/arguments.h"

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

namespace po = boost::program_options;

void Declare(po::options_description& description, const Flag& flag, std::string_view name) {
  const std::string spelling = (name.size() == 1 ? "," : "") + std::string(name);
  if (flag.value.empty()) {
    description.add_options()(spelling.c_str(), "");
    return;
  }
  auto* value = po::value<std::vector<std::string>>();
  description.add_options()(spelling.c_str(),
                            flag.count == Flag::kManyWords ? value->multitoken() : value);
}

std::vector<po::option> Tokenize(const po::options_description& description,
                                 const std::vector<std::string>& words) {
  // An abbreviation that works today could become ambiguous with the next new flag.
  constexpr int kStyle =
      po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    return po::command_line_parser(words).options(description).style(kStyle).run().options;
  } catch (const po::invalid_command_line_syntax& error) {
    if (error.kind() != po::invalid_syntax::missing_parameter) throw Error("{}", error.what());
    throw Error("{} needs a value; see --help", words.back());
  } catch (const po::error& error) {
    throw Error("{}; --help lists the flags", error.what());
  }
}

std::string CheckedValue(const Flag& flag, const std::string& value) {
  if (!Contains(flag.value, "|") || flag.value != Lowercase(flag.value)) return value;
  const std::vector<std::string_view> choices = Split(flag.value, '|');
  std::string choice = Lowercase(value);
  if (std::find(choices.begin(), choices.end(), choice) == choices.end()) {
    throw Error("--{} is one of {}, not \"{}\"", flag.name, flag.value, value);
  }
  return choice;
}

}  // namespace

Arguments::Arguments(std::span<const FlagGroup> groups, const std::vector<std::string>& words) {
  po::options_description description;
  std::map<std::string, const Flag*> flags;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      std::vector<std::string_view> names = flag.aliases;
      names.push_back(flag.name);
      for (const std::string_view name : names) {
        Declare(description, flag, name);
        flags[(name.size() == 1 ? "-" : "") + std::string(name)] = &flag;
      }
    }
  }
  for (const po::option& option : Tokenize(description, words)) {
    if (option.string_key.empty()) {
      operands_.push_back(option.value.at(0));
      continue;
    }
    const Flag& flag = *flags.at(option.string_key);
    if (flag.count == Flag::kOnce && Has(flag.name)) throw Error("--{} is given twice", flag.name);
    const std::vector<std::string>& typed = option.original_tokens;
    if (typed.size() > 1 && typed[1].starts_with("--")) {
      throw Error("{} needs a value, but {} follows it", typed[0], typed[1]);
    }
    std::vector<std::string>& values = values_[std::string(flag.name)];
    if (flag.count == Flag::kLastWins) values.clear();
    for (const std::string& value : option.value) values.push_back(CheckedValue(flag, value));
  }
}

bool Arguments::Has(std::string_view flag) const { return values_.contains(flag); }

void Arguments::Require(std::string_view flag) const {
  if (!Has(flag)) throw Error("--{} is needed; see --help", flag);
}

std::optional<std::string> Arguments::Text(std::string_view flag) const {
  const std::vector<std::string> values = All(flag);
  if (values.empty()) return std::nullopt;
  return values.front();
}

std::optional<int64_t> Arguments::Integer(std::string_view flag, int64_t least,
                                          int64_t most) const {
  const std::optional<std::string> text = Text(flag);
  if (!text) return std::nullopt;
  const std::optional<int64_t> number = ParseInteger(Trim(*text));
  if (!number || *number < least || *number > most) {
    throw Error("--{} takes a whole number from {} to {}, not \"{}\"", flag, least, most, *text);
  }
  return number;
}

std::optional<double> Arguments::Real(std::string_view flag, double least, double most) const {
  const std::optional<std::string> text = Text(flag);
  if (!text) return std::nullopt;
  const std::optional<double> number = ParseReal(Trim(*text));
  if (!number || *number < least || *number > most) {
    throw Error("--{} takes a number from {} to {}, not \"{}\"", flag, least, most, *text);
  }
  return number;
}

std::vector<std::string> Arguments::All(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::vector<std::string> Arguments::List(std::string_view flag) const {
  std::vector<std::string> items;
  for (const std::string& value : All(flag)) {
    for (const std::string_view item : Split(value, ',')) items.emplace_back(item);
  }
  return items;
}

}  // namespace commreplay
