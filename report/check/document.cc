#include "report/check/document.h"

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/check/timeouts.h"
#include "report/result.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

Table ListTable(std::string name, std::string_view title, const results::Problems& problems) {
  const auto count = static_cast<int64_t>(problems.count());
  Table table{.name = std::move(name),
              .title = fmt::format("{} ({})", title, FormatCount(count)),
              .columns = {{.key = "description"}},
              .rows_left_out = count - problems.listed_size(),
              .brief_rows = 50};
  for (const std::string& problem : problems.listed()) table.rows.push_back({problem});
  return table;
}

results::Problems DescribeTimeouts(const Check& check) {
  results::Problems problems;
  problems.set_count(check.timeouts_size());
  for (const results::TimedOutOperation& operation : check.timeouts())
    problems.add_listed(Describe(operation));
  return problems;
}

// All lists in one, for CSV and TSV.
Table ProblemsTable(const std::vector<Table>& lists) {
  Table table{.name = "problems",
              .title = "Problems",
              .columns = {{"kind", "kind"}, {"description", "description"}},
              .on_request = true};
  for (const Table& list : lists) {
    for (const Row& row : list.rows) table.rows.push_back({list.name, row.front()});
  }
  return table;
}

std::string TitleOf(const Check& check) {
  if (check.ranks_present() == 0) {
    return fmt::format("Time-outs and no calls, from a job of at least {}",
                       Plural(check.world_size(), "rank"));
  }
  return fmt::format("{} on {} of {}", Plural(static_cast<int64_t>(check.total_calls()), "call"),
                     FormatCount(check.ranks_present()), Plural(check.world_size(), "rank"));
}

Tone ToneOf(const Check& check) {
  if (check.is_finding()) return Tone::kBad;
  return check.verdict() == "ok" ? Tone::kGood : Tone::kWarning;
}

}  // namespace

Document DocumentOf(const Check& check) {
  Document document{
      .title = TitleOf(check), .notes = NotesOf(check.notes()), .default_table = "problems"};
  for (const std::string& sentence : check.summary()) {
    document.headlines.push_back(
        {document.headlines.empty() ? ToneOf(check) : Tone::kPlain, sentence});
  }
  document.tables = {
      ListTable("timeouts", "Time-outs", DescribeTimeouts(check)),
      ListTable("waits", "Where ranks stood when the dumps were taken", check.waits()),
      ListTable("mismatches", "Mismatches", check.mismatches()),
      ListTable("deadlock", "The waits that deadlock", check.deadlock()),
      ListTable("ragged_ends", "Ragged ends, which a run leaves out", check.ragged_ends())};
  for (const Table& table : document.tables) {
    if (table.rows_left_out == 0) continue;
    document.headlines.push_back(
        {Tone::kWarning, fmt::format("{}: only the first {} are kept.", table.title,
                                     FormatCount(std::ssize(table.rows)))});
  }
  document.tables.push_back(ProblemsTable(document.tables));
  return document;
}

}  // namespace commreplay
