#include "cli/flags/quantities.h"

#include <string>

#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {

std::optional<double> FractionFrom(const Arguments& arguments, std::string_view flag,
                                   double most_percent) {
  const std::optional<std::string> text = arguments.Text(flag);
  if (!text) return std::nullopt;
  std::string_view number = *text;
  if (number.ends_with('%')) number.remove_suffix(1);
  const std::optional<double> percent = ParseReal(Trim(number));
  if (!percent || *percent < 0 || *percent > most_percent) {
    throw Error("--{} takes a percentage from 0 to {}, such as 5, not \"{}\"", flag, most_percent,
                *text);
  }
  return *percent / 100;
}

std::optional<double> SecondsFrom(const Arguments& arguments, std::string_view flag) {
  constexpr double kLongestSeconds = 30 * 24 * 3600;
  const std::optional<std::string> text = arguments.Text(flag);
  if (!text) return std::nullopt;
  std::string_view number = Trim(*text);
  const double unit_seconds = number.ends_with('h') ? 3600 : number.ends_with('m') ? 60 : 1;
  if (unit_seconds > 1 || number.ends_with('s')) number.remove_suffix(1);
  const double seconds = ParseReal(number).value_or(0) * unit_seconds;
  if (seconds <= 0 || seconds > kLongestSeconds) {
    throw Error("--{} takes a time of up to 30 days, such as 90, 30m or 2h, not \"{}\"", flag,
                *text);
  }
  return seconds;
}

}  // namespace commreplay
