#include "report/nccl_tests/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "report/nccl_tests/failure.h"
#include "report/nccl_tests/pasted.h"
#include "report/nccl_tests/printed_table.h"
#include "report/timestamp.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Whether two tables may come from copies of one command. A program that was built without MPI
// runs once in each process of the launcher, and all print to one log.
bool MayBeCopies(const PrintedTable& ahead, const PrintedTable& other) {
  const bool same_program = other.table.program == ahead.table.program;
  if (ahead.parameters.empty()) return false;
  if (other.part < TablePart::kParameters) return same_program || other.table.program.empty();
  return same_program && other.parameters == ahead.parameters;
}

// Banners tell when a library was built, or when the user last logged in.
Maybe<int64_t> TimeOfPrinting(std::string_view text, std::string_view lower) {
  const Maybe<int64_t> unix_s = FindTimestamp(text);
  const auto is_in_line = [&](std::string_view word) { return Contains(lower, word); };
  constexpr std::array kOtherDates = {"built", "build ", "compiled", "configured", "login"};
  return unix_s && std::ranges::none_of(kOtherDates, is_in_line) ? unix_s : Maybe<int64_t>();
}

// Unlabelled rows go to copies in order of printing. Where their times differ, that would hide a
// slow host among the others, or blame another.
void RefuseMixedCopiesThatDiffer(std::span<const NcclTestsTable> tables) {
  constexpr double kMostRatio = 1.1;
  std::map<std::tuple<std::string_view, int64_t, Dtype>, std::set<double>> times_us;
  int64_t line = 0;
  for (const NcclTestsTable& table : tables) {
    if (table.notes.Count(NoteId::kCopiesInterleaved) == 0) continue;
    if (line == 0) line = table.line;
    for (const NcclTestsRow& row : table.rows) {
      times_us[{table.program, row.bytes, row.dtype}].insert(row.figures().time_us);
    }
  }
  double fastest_us = 0;
  double slowest_us = 0;
  for (const auto& [size, of_size] : times_us) {
    fastest_us += *of_size.begin();
    slowest_us += *of_size.rbegin();
  }
  if (slowest_us <= kMostRatio * fastest_us) return;
  throw Error(
      "line {}: copies of the program printed their rows in turn, with times up to {:.0f}% apart, "
      "and nothing tells whose a row is; label the lines, as srun -l does, or give each copy a "
      "file",
      line, 100 * (slowest_us / fastest_us - 1));
}

// Decides which table each line belongs to.
class LogParser {
 public:
  std::vector<NcclTestsTable> Parse(std::string_view text) {
    for (int64_t number = 1; !text.empty(); ++number) {
      const std::string plain = PlainLine(TakeLine(text));
      // A terminal's capture may start a line with a bare carriage return.
      for (const std::string_view part : Split(plain, '\r')) {
        const std::vector<std::string_view> words = SplitWords(part);
        const std::string lower = Lowercase(part);
        ReadLine({number, words, lower}, part);
      }
    }
    FinishIf([](const PrintedTable&) { return true; });
    if (!has_table_) return {};
    std::ranges::stable_sort(tables_, {}, &NcclTestsTable::line);
    RefuseMixedCopiesThatDiffer(tables_);
    return std::move(tables_);
  }

 private:
  // Each line looks at every open table.
  static constexpr size_t kMostOpen = 1024;

  void ReadLine(const LogLine& line, std::string_view text) {
    line_unix_s_ = TimeOfPrinting(text, line.lower);
    if (line_unix_s_) latest_unix_s_ = line_unix_s_;
    const bool starts_row = StartRow(line);
    const bool continues_row = !starts_row && ContinueOpenRow(line);
    const TablePart part = starts_row || continues_row ? TablePart::kNone : PartOf(line);
    if (part != TablePart::kNone) {
      ReadHeadingOrEnding(part, line);
    } else if (!ReadFailure(line)) {
      ReadOtherLine(line);
    }
    if (continues_row || current_ == nullptr || (starts_row && !current_->open_row)) return;
    if (current_->part < TablePart::kHeader || current_->part > TablePart::kRows) return;
    if (!ResemblesRow(text)) return;
    NcclTestsTable& table = current_->table;
    if (!starts_row) table.notes.Add(NoteId::kGarbledRows, kGarbledRowsText);
    if (!table.unreadable.empty()) return;
    constexpr size_t kMostQuoted = 120;
    table.unreadable = fmt::format(
        "line {}: no row of this table can be read, the first being \"{}\"; {}", line.number,
        Printable(Phrase(line.words).substr(0, kMostQuoted)), WhyUnreadable(text));
  }

  // The open tables that a line may belong to, the newest first: those of its process, if it tells.
  std::vector<PrintedTable*> Candidates(const LogLine& line) {
    const std::string_view tag = LauncherTag(line.words);
    const bool is_known = std::ranges::any_of(
        open_, [&](const PrintedTable& printed) { return printed.launcher_tag == tag; });
    std::vector<PrintedTable*> candidates;
    for (PrintedTable& printed : open_) {
      if (!is_known || printed.launcher_tag == tag) candidates.push_back(&printed);
    }
    return candidates;
  }

  static PrintedTable* Furthest(const std::vector<PrintedTable*>& tables) {
    const auto furthest = std::ranges::max_element(tables, {}, [](const PrintedTable* printed) {
      return std::pair(printed->part, printed->last_bytes);
    });
    return furthest == tables.end() ? nullptr : *furthest;
  }

  void ReadHeadingOrEnding(TablePart part, const LogLine& line) {
    std::vector<PrintedTable*> tables = Candidates(line);
    std::erase_if(tables, [&](const PrintedTable* table) { return !Awaits(*table, part, line); });
    if (tables.empty() && part >= TablePart::kWrongTotal) return;
    // A rank that is listed twice starts no table.
    if (tables.empty() && part == TablePart::kDevices && current_ != nullptr &&
        current_->part == part) {
      tables.push_back(current_);
    }
    PrintedTable& printed = tables.empty()                   ? Open(line)
                            : part >= TablePart::kWrongTotal ? *Furthest(tables)
                                                             : *tables.front();
    ReadPart(part, line, printed);
    Enter(part, line, printed);
    if (part == TablePart::kAverage) Finish(printed);
  }

  bool StartRow(const LogLine& line) {
    std::vector<PrintedTable*> tables = Candidates(line);
    std::erase_if(tables, [](const PrintedTable* table) { return table->part > TablePart::kRows; });
    PrintedTable* printed = Furthest(tables);
    std::optional<PrintedRow> row =
        RowStartingIn(line.words, printed != nullptr ? printed->columns : std::nullopt);
    if (!row) return false;
    const auto next = std::ranges::find_if(
        tables, [&](const PrintedTable* table) { return AwaitsRow(*table, row->bytes); });
    if (next != tables.end()) {
      printed = *next;
    } else if (!tables.empty() && tables.front()->last_bytes < row->bytes) {
      printed = tables.front();  // People leave rows out.
    }
    if (printed == nullptr) printed = &Open(line);
    const auto shares_the_log = [&](const PrintedTable* other) {
      return other != printed && other->last_bytes >= 0 && other->last_line > printed->last_line;
    };
    if (printed->last_bytes >= 0 && printed->table.notes.Count(NoteId::kCopiesInterleaved) == 0 &&
        std::ranges::any_of(tables, shares_the_log)) {
      printed->table.notes.Add(NoteId::kCopiesInterleaved,
                               "Copies of the program printed their rows in turn, so a row may be "
                               "another copy's; label the lines, as srun -l does.");
    }
    CloseRow(*printed);
    row->line = line.number;
    printed->last_bytes = row->bytes;
    printed->open_row = std::move(row);
    if (IsWhole(*printed->open_row, printed->columns)) CloseRow(*printed);
    Enter(TablePart::kRows, line, *printed);
    return true;
  }

  bool ContinueOpenRow(const LogLine& line) {
    PrintedTable* printed = nullptr;
    for (PrintedTable* table : Candidates(line)) {
      if (table->open_row && (printed == nullptr || table->last_line > printed->last_line)) {
        printed = table;
      }
    }
    if (printed == nullptr || !ContinueRow(line.words, printed->columns, *printed->open_row)) {
      return false;
    }
    if (IsWhole(*printed->open_row, printed->columns)) CloseRow(*printed);
    return true;
  }

  bool ReadFailure(const LogLine& line) {
    const std::optional<std::string_view> status = FailureToldBy(line.lower);
    if (!status) return false;
    if (current_ != nullptr && current_->part > TablePart::kRows) Finish(*current_);
    std::string reason = fmt::format("line {}: {}", line.number, Phrase(line.words));
    if (const std::vector<PrintedTable*> tables = Candidates(line); !tables.empty()) {
      Fail(tables.front()->table, *status, std::move(reason));
    } else if (tables_.empty() || tables_.back().status == kStatusOk) {
      // Of several runs in one log, one may have died before it printed anything.
      tables_.push_back(
          {.line = line.number, .status = std::string(*status), .failure = std::move(reason)});
    }
    return true;
  }

  void ReadOtherLine(const LogLine& line) {
    if (Contains(line.lower, "collective test concluded")) return;
    if (const std::string_view program = ProgramIn(line.lower); !program.empty()) {
      mentioned_programs_.emplace(program);
    }
    if (open_.empty()) ReadRemark(line, next_);
    for (PrintedTable* printed : Candidates(line)) {
      if (printed == current_ || printed->last_bytes < 0) ReadRemark(line, *printed);
    }
  }

  PrintedTable& Open(const LogLine& line) {
    FinishIf([](const PrintedTable& printed) { return printed.table.status != kStatusOk; });
    if (open_.size() == kMostOpen) Finish(open_.back());
    PrintedTable printed = std::exchange(next_, {});
    printed.table.line = line.number;
    printed.table.started_unix_s = latest_unix_s_;
    printed.launcher_tag = LauncherTag(line.words);
    // Several names before one table are a script's text, which does not tell which one ran.
    if (mentioned_programs_.size() == 1) {
      printed.table.program = *mentioned_programs_.begin();
    } else if (mentioned_programs_.empty() && !open_.empty() && open_.front().last_bytes < 0) {
      printed.table.program = open_.front().table.program;
    }
    return open_.emplace_front(std::move(printed));
  }

  void Enter(TablePart part, const LogLine& line, PrintedTable& printed) {
    const bool is_new_part = printed.part != part;
    printed.part = part;
    printed.last_line = line.number;
    if (line_unix_s_ && !std::exchange(printed.has_own_timestamp, true)) {
      printed.table.started_unix_s = line_unix_s_;
    }
    current_ = &printed;
    mentioned_programs_.clear();
    if (!is_new_part || part < TablePart::kParameters) return;
    FinishIf([&](const PrintedTable& other) {
      return &other != &printed && !MayBeCopies(printed, other);
    });
  }

  void Finish(const PrintedTable& printed) {
    FinishIf([address = &printed](const PrintedTable& other) { return &other == address; });
  }

  template <typename Predicate>
  void FinishIf(const Predicate& is_over) {
    open_.remove_if([&](PrintedTable& printed) {
      if (!is_over(printed)) return false;
      if (current_ == &printed) current_ = nullptr;
      if (std::optional<NcclTestsTable> table = FinishTable(std::move(printed))) {
        tables_.push_back(std::move(*table));
        has_table_ = true;
      }
      return true;
    });
  }

  std::list<PrintedTable> open_;              // The newest first.
  PrintedTable* current_ = nullptr;           // The one that took the latest line of a table.
  PrintedTable next_;                         // Holds what was remarked while none was open.
  std::set<std::string> mentioned_programs_;  // Since the latest line of a table.
  Maybe<int64_t> line_unix_s_;                // When the line at hand was printed, if it tells,
  Maybe<int64_t> latest_unix_s_;              // and the latest line that did.
  std::vector<NcclTestsTable> tables_;
  bool has_table_ = false;  // Failures alone do not make a text an nccl-tests log.
};

}  // namespace

std::vector<NcclTestsTable> ParseNcclTestsLog(std::string_view text) {
  return LogParser().Parse(text);
}

}  // namespace commreplay
