#include "report/timestamp.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <iterator>
#include <vector>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::string_view kClock = "00:00:00";

// A 0 in `shape` stands for any digit.
bool StartsLike(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text.substr(0, shape.size()), shape, [](char c, char wanted) {
    return wanted == '0' ? c >= '0' && c <= '9' : c == wanted;
  });
}

int NumberAt(std::string_view text, size_t at, size_t digits) {
  return static_cast<int>(ParseInteger(text.substr(at, digits)).value_or(0));
}

Maybe<int64_t> MidnightOf(int year, int month, int day) {
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok() || year < 2000) return {};
  return std::chrono::sys_seconds{std::chrono::sys_days{date}}.time_since_epoch().count();
}

// Of ".123+02:00" or "-0700".
int ZoneOffsetSeconds(std::string_view after) {
  if (after.starts_with('.') || after.starts_with(',')) {
    after.remove_prefix(std::min(after.find_first_not_of("0123456789", 1), after.size()));
  }
  if (after.starts_with(' ')) after.remove_prefix(1);
  if (!after.starts_with('+') && !after.starts_with('-')) return 0;
  const bool has_colon = StartsLike(after.substr(1), "00:00");
  if (!has_colon && !StartsLike(after.substr(1), "0000")) return 0;
  const int minutes = NumberAt(after, 1, 2) * 60 + NumberAt(after, has_colon ? 4 : 3, 2);
  return after.starts_with('-') ? -60 * minutes : 60 * minutes;
}

// These two give the time at which the clock between `before` and `after` showed 00:00:00.
Maybe<int64_t> NumericDate(std::string_view before, std::string_view after) {
  constexpr size_t kLength = std::string_view("2026-03-01T").size();
  if (before.size() < kLength || (!before.ends_with(' ') && !before.ends_with('T'))) return {};
  const std::string_view date = before.substr(before.size() - kLength);
  if (!StartsLike(date, "0000-00-00") && !StartsLike(date, "0000/00/00")) return {};
  const Maybe<int64_t> midnight =
      MidnightOf(NumberAt(date, 0, 4), NumberAt(date, 5, 2), NumberAt(date, 8, 2));
  return midnight ? *midnight - ZoneOffsetSeconds(after) : midnight;
}

Maybe<int64_t> DateInWords(std::string_view before, std::string_view after, int hour) {
  constexpr std::string_view kMonths = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
  constexpr size_t kReach = 16;
  const auto words_of = [](std::string_view text) {
    std::vector<std::string_view> words = Split(text, ' ');
    std::erase(words, "");
    return words;
  };
  std::vector<std::string_view> words =
      words_of(before.substr(before.size() - std::min(before.size(), kReach)));
  int month = 0;
  int day = 0;
  int year = 0;
  int shift_hours = 0;
  for (const std::string_view word : words) {
    if (word.size() == 3 && Contains(kMonths, word))
      month = static_cast<int>(kMonths.find(word) / 4) + 1;
    if (word.size() <= 2) day = NumberAt(word, 0, 2);
  }
  std::ranges::copy(words_of(after.substr(0, kReach)), std::back_inserter(words));
  for (const std::string_view word : words) {
    if (word.size() == 4 && StartsLike(word, "2000")) year = NumberAt(word, 0, 4);
    if (word == "PM" && hour < 12) shift_hours = 12;
    if (word == "AM" && hour == 12) shift_hours = -12;
  }
  const Maybe<int64_t> midnight = MidnightOf(year, month, day);
  return midnight ? *midnight + int64_t{3600} * shift_hours : midnight;
}

}  // namespace

std::string FormatTimestamp(int64_t unix_s) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(unix_s)));
}

Maybe<int64_t> FindTimestamp(std::string_view text) {
  for (size_t colon = text.find(':', 2); colon != text.npos; colon = text.find(':', colon + 1)) {
    const std::string_view clock = text.substr(colon - 2);
    if (!StartsLike(clock, kClock)) continue;
    const int hour = NumberAt(clock, 0, 2);
    const int minute = NumberAt(clock, 3, 2);
    const int second = NumberAt(clock, 6, 2);
    if (hour > 23 || minute > 59 || second > 60) continue;
    const std::string_view before = text.substr(0, colon - 2);
    const std::string_view after = clock.substr(kClock.size());
    Maybe<int64_t> midnight = NumericDate(before, after);
    if (!midnight) midnight = DateInWords(before, after, hour);
    if (midnight) return *midnight + (int64_t{hour} * 60 + minute) * 60 + second;
  }
  return {};
}

}  // namespace commreplay
