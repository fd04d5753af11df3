#include "report/nccl_tests/rows.h"

#include <algorithm>
#include <string_view>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr size_t kUsualPerPlacement = 4;
constexpr size_t kUsualPerRow = 2 * kUsualPerPlacement;

// rccl-tests once marked an error above its limit with an asterisk.
bool IsFigure(std::string_view word) {
  if (word.ends_with('*')) word.remove_suffix(1);
  const std::string lower = Lowercase(word);
  return ParseReal(word) || lower == "n/a" || lower == "inf" || lower == "nan" || lower == "-nan";
}

Words LeadingFigures(Words words) {
  return {words.begin(), std::find_if_not(words.begin(), words.end(), IsFigure)};
}

Words EndingFigures(Words words) {
  return {std::find_if_not(words.rbegin(), words.rend(), IsFigure).base(), words.end()};
}

Words BeforeMessage(Words words) {
  return {words.begin(), std::find_if(words.begin(), words.end(), [](std::string_view word) {
            return Contains(word, "NCCL") || Contains(word, "RCCL");
          })};
}

bool HasMessage(Words words) { return BeforeMessage(words).size() < words.size(); }

// The figure at the start of "0node:7:7". A host's name may start with digits too, but no figure
// has a leading zero, so 0 is never taken for another number, nor another for 0.
std::string_view FusedFigure(std::string_view word) {
  if (word.starts_with("N/A")) return word.substr(0, 3);
  if (word.starts_with('0') && !word.starts_with("0.")) return word.substr(0, 1);
  const std::string_view figure = word.substr(0, word.find_first_not_of("-0123456789"));
  return ParseInteger(figure) ? figure : std::string_view();
}

// The time or bandwidth at the start of "61.94node:7:7", which has two decimals at most.
std::string_view FusedDecimal(std::string_view word) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t point = word.find_first_not_of(kDigits);
  if (point == 0 || !Contains(word, ":") || word[point] != '.') return {};
  return word.substr(0, std::min(word.find_first_not_of(kDigits, point + 1), point + 3));
}

// The type at the start of a word, which in the oldest tables is the last before the run.
std::string_view TypeIn(std::string_view word, bool may_be_fused) {
  constexpr size_t kLongestName = 24;
  if (ParseDtype(word)) return word;
  if (!may_be_fused || !Contains(word, ":")) return {};
  for (size_t size = std::min(word.size(), kLongestName); size > 0; --size) {
    if (ParseDtype(word.substr(0, size))) return word.substr(0, size);
  }
  return {};
}

size_t FigureCount(const RowColumns& columns) {
  return (columns.has_root ? 1 : 0) + columns.placements * columns.per_placement;
}

// Whether a piece of the row ends with this figure, so that a message may be fused to it.
bool EndsPiece(size_t index, const RowColumns& columns) {
  if (columns.has_root && index == 0) return true;
  const size_t place = (index - (columns.has_root ? 1 : 0)) % columns.per_placement;
  return place == columns.check || place + 1 == columns.per_placement;
}

// Takes the figures at the start of `words`, as far as the row has room.
void TakeFigures(Words words, const std::optional<RowColumns>& columns, PrintedRow& row) {
  const Words figures = LeadingFigures(words);
  row.figures.insert(row.figures.end(), figures.begin(), figures.end());
  if (figures.size() == words.size() || (columns && IsWhole(row, columns))) return;
  if (!columns && !row.interrupted) return;
  const std::string_view word = words[figures.size()];
  const bool ends_piece = EndsPiece(row.figures.size(), columns.value_or(RowColumns()));
  const std::string_view fused = ends_piece ? FusedFigure(word) : FusedDecimal(word);
  if (!fused.empty()) row.figures.emplace_back(fused);
}

// Without a header, the number of figures tells the version.
RowColumns GuessedColumns(const PrintedRow& row) {
  constexpr size_t kWithCopyBandwidth = 5;
  constexpr size_t kWithIterations = 8;
  RowColumns columns;
  if (row.figures.empty()) return columns;
  columns.has_root = row.figures.size() % 2 == 1 || row.figures.front() == "-1";
  const size_t count = row.figures.size() - (columns.has_root ? 1 : 0);
  if (count == 2 * kWithCopyBandwidth) {
    columns.per_placement = kWithCopyBandwidth;
    columns.check = kWithCopyBandwidth - 1;
  } else if (count > kUsualPerRow + 1) {
    columns.per_placement = kWithIterations;
  }
  // #wrong came with the version that prints both of these columns for every op.
  columns.counts_wrong = columns.has_root && !row.reduction.empty();
  return columns;
}

bool TellsOfWrongValues(std::string_view check, const RowColumns& columns) {
  // The largest error is always printed with an exponent, so a plain integer is a count.
  return check.ends_with('*') || ParseInteger(check) > 0 ||
         (columns.counts_wrong && ParseReal(check) >= 1);
}

}  // namespace

std::optional<RowColumns> ColumnsOfHeader(Words words) {
  // The first version has "bytes  N  type", and its times are milliseconds.
  const bool is_first_version = !After(After(After(words, "bytes"), "n"), "type").empty();
  const Words names =
      is_first_version ? After(words, "type") : After(After(words, "count"), "type");
  if (After(names, "algbw").empty()) return std::nullopt;
  RowColumns columns{.has_root = !After(names, "root").empty(),
                     .counts_wrong = false,
                     .time_unit_us = is_first_version ? 1e3 : 1};
  std::vector<size_t> times;
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string name = Lowercase(names[index]);
    if (name == "time" || name == "cputime") times.push_back(index);
    if (times.size() != 1) continue;
    if (name == "#wrong" || name == "error") columns.check = index - times.front();
    columns.counts_wrong = columns.counts_wrong || name == "#wrong";
  }
  if (times.size() > 1) {
    columns.per_placement = times[1] - times[0];
  } else if (times.size() == 1) {
    columns.placements = 1;
    columns.per_placement = columns.check + 1;
  }
  columns.per_placement = std::max(columns.per_placement, kUsualPerPlacement);
  return columns;
}

std::optional<PrintedRow> RowStartingIn(Words words, const std::optional<RowColumns>& columns) {
  for (size_t type = 2; type < words.size(); ++type) {
    const std::optional<int64_t> elements = ParseInteger(words[type - 1]);
    if (!elements || IsFigure(words[type])) continue;
    // A size of twelve digits touches the launcher's prefix.
    const std::string_view size = words[type - 2];
    const std::optional<int64_t> bytes = ParseInteger(size.substr(size.rfind(':') + 1));
    if (!bytes) continue;
    Words rest = words.subspan(type + 1);
    PrintedRow row{.bytes = *bytes, .elements = *elements, .interrupted = HasMessage(rest)};
    row.type = TypeIn(words[type], row.interrupted);
    const bool is_known_type = !row.type.empty();
    if (is_known_type && row.type != words[type])
      return columns ? std::optional(row) : std::nullopt;
    row.type = words[type];
    if (!rest.empty() && !IsFigure(rest.front())) {
      row.reduction = rest.front();
      rest = rest.subspan(1);
    }
    TakeFigures(rest, columns, row);
    const bool names_reduction = row.reduction == "none" || !ReductionIn(row.reduction).empty();
    const bool is_plainly_a_row = row.figures.size() >= kUsualPerRow ||
                                  (names_reduction && row.interrupted && !row.figures.empty());
    if (is_known_type ? columns || is_plainly_a_row
                      : columns && (is_plainly_a_row || IsWhole(row, columns))) {
      return row;
    }
  }
  return std::nullopt;
}

bool ContinueRow(Words words, const std::optional<RowColumns>& columns, PrintedRow& row) {
  // A piece starts with three figures, which have decimals. A launcher's prefix may stand before.
  const auto starts_piece = [](Words rest) {
    return LeadingFigures(rest).size() >= 3 &&
           std::ranges::any_of(rest.first(3), [](auto word) { return Contains(word, "."); });
  };
  const size_t message = BeforeMessage(words).size();
  size_t start = 0;
  while (start < message && !starts_piece(words.subspan(start))) ++start;
  // Pasting may have joined the message's line and the next.
  if (start == message) {
    const Words ending = EndingFigures(words);
    if (ending.size() != kUsualPerRow || !starts_piece(ending)) return false;
    start = words.size() - ending.size();
  }
  const Words rest = words.subspan(start);
  // If the line ends inside a piece, a figure was lost and the others would be in the wrong
  // columns.
  if (const size_t count = row.figures.size() + LeadingFigures(rest).size();
      columns &&
      (count > FigureCount(*columns) || (!HasMessage(rest) && !EndsPiece(count - 1, *columns)))) {
    return false;
  }
  row.interrupted = HasMessage(rest);
  TakeFigures(rest, columns, row);
  return true;
}

bool IsWhole(const PrintedRow& row, const std::optional<RowColumns>& columns) {
  return columns ? row.figures.size() >= FigureCount(*columns) : !row.interrupted;
}

std::optional<NcclTestsRow> RowOf(const PrintedRow& printed,
                                  const std::optional<RowColumns>& columns) {
  const RowColumns layout = columns ? *columns : GuessedColumns(printed);
  NcclTestsRow row{.bytes = printed.bytes,
                   .elements = printed.elements,
                   .reduction = ReductionIn(printed.reduction)};
  for (size_t placement = 0; placement < layout.placements; ++placement) {
    const size_t first = (layout.has_root ? 1 : 0) + placement * layout.per_placement;
    if (first + std::max(layout.check + 1, kUsualPerPlacement) > printed.figures.size()) break;
    row.has_wrong_values =
        row.has_wrong_values || TellsOfWrongValues(printed.figures[first + layout.check], layout);
    const auto figure = [&](size_t place) { return ParseReal(printed.figures[first + place]); };
    if (!figure(0)) continue;
    (placement > 0 || layout.starts_in_place ? row.in_place : row.out_of_place) = NcclTestsFigures{
        *figure(0) * layout.time_unit_us, figure(1).value_or(0), figure(2).value_or(0)};
  }
  if (!row.out_of_place && !row.in_place) return std::nullopt;
  return row;
}

}  // namespace commreplay
