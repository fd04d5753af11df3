#include "report/nccl_tests/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "report/nccl_tests/failure.h"
#include "report/nccl_tests/pasted.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

using Words = std::span<const std::string_view>;

// Time, two bandwidths and an error count, out of place and then in place.
constexpr size_t kFiguresPerHalf = 4;
constexpr size_t kFiguresPerRow = 2 * kFiguresPerHalf;

// The words after the first that is `keyword`, in any letter case.
Words After(Words words, std::string_view keyword) {
  const auto found = std::find_if(words.begin(), words.end(), [&](std::string_view word) {
    return word.size() == keyword.size() && Lowercase(word) == keyword;
  });
  return found == words.end() ? Words() : Words(found + 1, words.end());
}

std::optional<int64_t> IntegerAfter(Words words, std::string_view keyword) {
  const Words rest = After(words, keyword);
  return rest.empty() ? std::nullopt : ParseInteger(rest.front());
}

std::string Phrase(Words words) {
  return Printable(Join(std::vector<std::string>(words.begin(), words.end()), " "));
}

bool IsFigure(std::string_view word) { return ParseReal(word) || Lowercase(word) == "n/a"; }

Words LeadingFigures(Words words) {
  return {words.begin(), std::find_if_not(words.begin(), words.end(), IsFigure)};
}

Words EndingFigures(Words words) {
  return {std::find_if_not(words.rbegin(), words.rend(), IsFigure).base(), words.end()};
}

// The name before "_perf" in "./build/all_reduce_perf".
std::string_view ProgramIn(std::string_view line) {
  const size_t end = line.find("_perf");
  if (end == std::string_view::npos) return {};
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  const std::string_view rest = line.substr(end + std::string_view("_perf").size());
  if (!rest.empty() && is_letter(rest.front())) return {};
  size_t begin = end;
  while (begin > 0 && (is_letter(line[begin - 1]) || line[begin - 1] == '_')) --begin;
  return line.substr(begin, end - begin);
}

// "22902" is 2.29.2, and "12020" is CUDA 12.2.
std::string NcclVersion(int64_t code) {
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}
std::string CudaVersion(int64_t code) { return fmt::format("{}.{}", code / 1000, code / 10 % 100); }

// NCCL's own message may be fused to the word.
std::string_view ReductionIn(std::string_view word) {
  const std::string lower = Lowercase(word);
  for (const std::string_view name : {"sum", "prod", "max", "min", "avg", "mulsum"}) {
    if (lower.starts_with(name)) return name;
  }
  return {};
}

// -o all measures each size with every reduction, and those are no samples of one time.
void KeepOneReduction(NcclTestsTable& table) {
  std::string_view kept;
  for (const NcclTestsRow& row : table.rows) {
    if (kept.empty() || row.reduction == "sum") kept = row.reduction;
  }
  const size_t others = std::erase_if(table.rows, [&](const NcclTestsRow& row) {
    return !row.reduction.empty() && row.reduction != kept;
  });
  table.notes.Add(NoteId::kOtherReductionRows,
                  fmt::format("Rows of reductions other than {} were left out.", kept),
                  static_cast<int64_t>(others));
  if (!kept.empty() && kept != "sum") table.settings["--op"] = kept;
}

class LogParser {
 public:
  std::vector<NcclTestsTable> Parse(std::string_view text) {
    while (!text.empty()) {
      ++line_number_;
      const std::string plain = PlainLine(TakeLine(text));
      // A terminal's capture may start a line with a bare carriage return.
      for (const std::string_view line : Split(plain, '\r')) ReadLine(line);
    }
    EndTable();
    if (!has_table_) return {};
    return std::move(tables_);
  }

 private:
  // The parts of a table, in the order in which they are printed.
  enum class Part { kNone, kVersion, kProgram, kParameters, kDevices, kHeader, kRows, kFooter };

  // The sizes that a program set out to measure, if they grow by a factor.
  struct Sweep {
    double max_bytes = 0;
    double factor = 0;
  };

  void ReadLine(std::string_view line) {
    const std::vector<std::string_view> words = SplitWords(line);
    const bool begins_row = ReadRow(words);
    if (!begins_row) ReadOtherLine(words, Lowercase(line));
    const bool is_read = begins_row && !open_row_;
    if (is_read || (part_ != Part::kHeader && part_ != Part::kRows) || !ResemblesRow(line)) return;
    if (!begins_row) table_.notes.Add(NoteId::kGarbledRows, kGarbledRows);
    if (!first_unread_.empty()) return;
    constexpr size_t kMostQuoted = 120;
    first_unread_ = fmt::format(
        "line {}: no row of this table can be read, the first being \"{}\"; {}", line_number_,
        Printable(Phrase(words).substr(0, kMostQuoted)), WhyUnreadable(line));
  }

  // Any part may be missing, so a table ends where an earlier part comes round again.
  void Enter(Part part) {
    const bool repeats = part == Part::kDevices || part >= Part::kRows;
    if (part < part_ || (part == part_ && !repeats)) EndTable();
    if (part_ == Part::kNone) {
      table_.line = line_number_;
      // Several names before one table are a script's text, which does not tell which one ran.
      if (mentioned_programs_.size() == 1) table_.program = *mentioned_programs_.begin();
    }
    mentioned_programs_.clear();
    part_ = part;
  }

  void EndTable() {
    if (part_ == Part::kNone) return;
    DropOpenRow();
    if (table_.rows.empty() && table_.status == kStatusOk && !first_unread_.empty()) {
      throw Error("{}", first_unread_);
    }
    // A header by itself, as in a manual, is no sign of a run.
    const bool ran = !table_.rows.empty() || has_parameters_ || table_.status != kStatusOk ||
                     !table_.devices.empty() || !table_.versions.empty();
    if (part_ != Part::kFooter && table_.status == kStatusOk) {
      if (table_.rows.empty()) {
        Fail(kStatusIncomplete, "the log ends before the table's first row");
      } else if (const double last_bytes = static_cast<double>(table_.rows.back().bytes);
                 sweep_ && last_bytes * sweep_->factor <= sweep_->max_bytes) {
        Fail(kStatusIncomplete,
             fmt::format("the table ends at {} bytes of {}", last_bytes, sweep_->max_bytes));
      } else if (has_parameters_) {
        table_.notes.Add(NoteId::kTableCut,
                         "A table lacks its closing lines: the log or the run was cut short.");
      }
    }
    KeepOneReduction(table_);
    if (ran) tables_.push_back(std::move(table_));
    has_table_ = has_table_ || ran;
    table_ = {};
    part_ = Part::kNone;
    has_parameters_ = false;
    has_root_column_.reset();
    counts_wrong_values_ = false;
    sweep_.reset();
    first_unread_.clear();
  }

  void Fail(std::string_view status, std::string_view reason) {
    if (table_.status != kStatusOk) return;
    table_.status = status;
    table_.failure = fmt::format("line {}: {}", line_number_, reason);
  }

  // "  1048576  262144  float  sum  -1  35.2  29.79  52.13  0  35.1  29.87  52.28  0"
  bool ReadRow(Words words) {
    for (size_t type = 2; type < words.size(); ++type) {
      const std::optional<int64_t> elements = ParseInteger(words[type - 1]);
      if (!elements) continue;
      // A size of twelve digits touches the launcher's prefix.
      const std::string_view size = words[type - 2];
      const std::optional<int64_t> bytes = ParseInteger(size.substr(size.rfind(':') + 1));
      const std::optional<Dtype> dtype = bytes ? ParseDtype(words[type]) : std::nullopt;
      if (dtype) return OpenRow({*bytes, *elements, *dtype}, words.subspan(type + 1));
      if (bytes && part_ >= Part::kHeader && !IsFigure(words[type]) &&
          EndingFigures(words).size() >= kFiguresPerRow) {
        table_.notes.Add(
            NoteId::kUnknownTypeRows,
            fmt::format("Rows of the unknown type \"{}\" were left out.", Printable(words[type])));
        return true;
      }
    }
    return ResumeRow(words);
  }

  bool OpenRow(NcclTestsRow row, Words rest) {
    if (!rest.empty() && !IsFigure(rest.front())) {
      row.reduction = ReductionIn(rest.front());
      rest = rest.subspan(1);
    }
    Words figures = LeadingFigures(rest);
    const bool under_header = has_root_column_ && part_ != Part::kFooter;
    if (!under_header && figures.size() < kFiguresPerRow) return false;
    Enter(Part::kRows);
    DropOpenRow();
    open_row_ = row;
    if (!figures.empty() &&
        has_root_column_.value_or(figures.size() > kFiguresPerRow || figures.front() == "-1")) {
      figures = figures.subspan(1);
    }
    if (figures.size() >= kFiguresPerHalf) CloseRow(figures);
    return true;
  }

  // A row's size is printed before the run and its figures after, so NCCL's messages may part them.
  bool ResumeRow(Words words) {
    if (!open_row_) return false;
    const Words figures = EndingFigures(words);
    if (figures.size() != kFiguresPerRow) return false;
    CloseRow(figures);
    return true;
  }

  void CloseRow(Words figures) {
    NcclTestsRow row = *std::exchange(open_row_, std::nullopt);
    if (row.bytes == 0) {
      table_.notes.Add(NoteId::kEmptyRows, "Rows of 0 bytes, which move nothing, were left out.");
      return;
    }
    row.time_us = ParseReal(figures[0]).value_or(0);
    row.algbw_gbps = ParseReal(figures[1]).value_or(0);
    row.busbw_gbps = ParseReal(figures[2]).value_or(0);
    if (row.bytes < 0 || row.bytes > kMaxMessageBytes || row.elements < 0 ||
        row.time_us < kLeastTimeUs || row.time_us > kMaxDurationNs / 1e3) {
      throw Error("line {}: {} bytes in {} us is not a possible measurement; remove the row",
                  line_number_, row.bytes, Printable(figures[0]));
    }
    table_.rows.push_back(row);
    // The closing line that sums these up is often not pasted.
    if (!counts_wrong_values_ || figures.size() != kFiguresPerRow) return;
    if (ParseReal(figures[kFiguresPerHalf - 1]) > 0 || ParseReal(figures.back()) > 0) {
      Fail(kStatusWrongData, fmt::format("#wrong is not 0 at {} bytes", row.bytes));
    }
  }

  void DropOpenRow() {
    if (!std::exchange(open_row_, std::nullopt)) return;
    table_.notes.Add(NoteId::kGarbledRows, kGarbledRows);
  }

  void ReadOtherLine(Words words, std::string_view lower) {
    if (Contains(lower, "nccl-tests version")) {
      ReadVersionLine(words);
    } else if (Contains(lower, "collective test starting")) {
      Enter(Part::kProgram);
      table_.program = ProgramIn(lower);
    } else if (IntegerAfter(words, "nthread") && IntegerAfter(words, "ngpus")) {
      ReadParameters(words);
    } else if (IntegerAfter(words, "rank") && IntegerAfter(words, "pid")) {
      ReadDevice(words);
    } else if (!After(After(After(words, "count"), "type"), "algbw").empty()) {
      Enter(Part::kHeader);
      has_root_column_ = !After(words, "root").empty();
      table_.cpu_time = Contains(lower, "cputime");
      counts_wrong_values_ = Contains(lower, "#wrong");
    } else if (sweep_ && Contains(lower, "reducing maxbytes")) {
      sweep_->max_bytes = static_cast<double>(IntegerAfter(words, "to").value_or(0));
    } else if (Contains(lower, "blocking enabled")) {
      table_.blocking = true;
    } else if (!ReadEnding(words, lower) && !Contains(lower, "collective test concluded")) {
      if (const std::string_view program = ProgramIn(lower); !program.empty()) {
        mentioned_programs_.emplace(program);
      }
      ReadLibraryMessage(words, lower);
    }
  }

  // "# nccl-tests version 2.17.8 nccl-headers=22902 nccl-library=22902"
  void ReadVersionLine(Words words) {
    Enter(Part::kVersion);
    constexpr std::string_view kKey = "nccl-library=";
    for (const std::string_view word : words) {
      if (!Lowercase(word).starts_with(kKey)) continue;
      if (const std::optional<int64_t> code = ParseInteger(word.substr(kKey.size()))) {
        table_.versions["nccl"] = NcclVersion(*code);
      }
    }
  }

  // "# nThread 1 nGpus 8 minBytes 8 ... agg iters: 1 validation: 1 graph: 0"
  void ReadParameters(Words words) {
    Enter(Part::kParameters);
    has_parameters_ = true;
    if (const Words step = After(words, "step:");
        !step.empty() && Lowercase(step[0]).ends_with("(factor)")) {
      sweep_ = {static_cast<double>(IntegerAfter(words, "maxbytes").value_or(0)),
                std::max(2.0, ParseReal(step[0].substr(0, step[0].find('('))).value_or(0))};
    }
    const auto keep_unusual = [&](const char* flag, std::optional<int64_t> value, int64_t usual) {
      if (value && value != usual) table_.settings[flag] = std::to_string(*value);
    };
    keep_unusual("--nthreads", IntegerAfter(words, "nthread"), 1);
    keep_unusual("--ngpus", IntegerAfter(words, "ngpus"), 1);
    keep_unusual("--agg_iters", IntegerAfter(After(words, "agg"), "iters:"), 1);
    keep_unusual("--cudagraph", IntegerAfter(words, "graph:"), 0);
  }

  // "#  Rank  0 Group  0 Pid  1444 on node-0 device  0 [0000:8f:00] NVIDIA B200"
  void ReadDevice(Words words) {
    const int64_t rank = *IntegerAfter(words, "rank");
    const int64_t group = IntegerAfter(words, "group").value_or(0);
    const Words host = After(words, "on");
    const Words device = After(words, "device");
    if (host.empty() || device.size() < 2 || !device[1].starts_with('[')) return;
    if (rank < 0 || rank >= kMaxRanks) {
      throw Error("line {}: rank {} is past the limit of {} ranks", line_number_, rank, kMaxRanks);
    }
    Enter(Part::kDevices);
    table_.devices[static_cast<int32_t>(rank)] = {
        static_cast<int32_t>(group), Printable(host.front()), Phrase(device.subspan(2))};
  }

  bool ReadEnding(Words words, std::string_view lower) {
    if (part_ != Part::kNone &&
        (Contains(lower, "out of bounds values") || Contains(lower, "avg bus bandwidth"))) {
      Enter(Part::kFooter);
      if (Contains(lower, "failed")) Fail(kStatusWrongData, Phrase(words));
      if (Contains(lower, "avg bus bandwidth")) EndTable();
      return true;
    }
    const std::optional<std::string_view> status = FailureToldBy(lower);
    if (!status) return false;
    if (part_ == Part::kFooter) EndTable();
    if (part_ != Part::kNone) {
      Fail(*status, Phrase(words));
    } else if (tables_.empty() || tables_.back().status == kStatusOk) {
      // Of several runs in one log, one may have died before it printed anything.
      tables_.push_back({.line = line_number_,
                         .status = std::string(*status),
                         .failure = fmt::format("line {}: {}", line_number_, Phrase(words))});
    }
    return true;
  }

  // What NCCL itself prints with NCCL_DEBUG=VERSION or INFO.
  void ReadLibraryMessage(Words words, std::string_view lower) {
    if (Contains(lower, "nccl version 2") || Contains(lower, "rccl version 2")) {
      const Words version = After(words, "version");  // "2.26.6+cuda12.8"
      if (version.empty()) return;
      const std::string text = Printable(Lowercase(version.front()));
      table_.versions["nccl"] = text.substr(0, text.find('+'));
      if (const size_t cuda = text.find("+cuda"); cuda != std::string::npos) {
        table_.versions["cuda"] = text.substr(cuda + std::string_view("+cuda").size());
      }
    } else if (const std::optional<int64_t> code = IntegerAfter(words, "cudadriverversion")) {
      table_.versions["driver"] = "CUDA " + CudaVersion(*code);
    } else if (Contains(lower, " set by environment to ")) {
      const Words name = After(words, "info");
      std::string value = Phrase(After(words, "to"));
      if (value.ends_with('.')) value.pop_back();
      if (!name.empty()) table_.settings[Printable(name.front())] = value;
    }
  }

  static constexpr double kLeastTimeUs = 1e-3;
  static constexpr std::string_view kGarbledRows =
      "Rows whose figures are cut or garbled were left out.";

  std::vector<NcclTestsTable> tables_;
  bool has_table_ = false;  // Failures alone do not make a text an nccl-tests log.
  NcclTestsTable table_;
  Part part_ = Part::kNone;
  int64_t line_number_ = 0;
  std::set<std::string> mentioned_programs_;  // Since the last line of a table.
  bool has_parameters_ = false;
  std::optional<bool> has_root_column_;  // Unknown without a header.
  bool counts_wrong_values_ = false;     // Older versions print the largest error instead.
  std::optional<Sweep> sweep_;
  std::optional<NcclTestsRow> open_row_;
  std::string first_unread_;  // The error to give if the table gets no row.
};

}  // namespace

std::vector<NcclTestsTable> ParseNcclTestsLog(std::string_view text) {
  return LogParser().Parse(text);
}

}  // namespace commreplay
