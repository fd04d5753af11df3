#include "sim/calibration/csv.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>

#include "sim/nccl/version.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

enum Column : uint8_t { kOp, kBytes, kRanks, kTime, kGpus, kFabric, kNics, kNicRate, kNccl };
constexpr std::array<std::string_view, 9> kColumnNames = {
    "op",     "bytes",         "ranks",    "time_us",     "gpus_per_node",
    "fabric", "nics_per_node", "nic_gbps", "nccl_version"};
constexpr size_t kRequiredColumns = 4;
constexpr double kMostTimeUs = 1e12;

using Fields = std::vector<std::string>;

// Quotes only protect separators: no column that is read may hold one.
Fields SplitFields(std::string_view line, char separator) {
  Fields fields(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  for (std::string& field : fields) field = std::string(Trim(field));
  return fields;
}

bool Names(std::string_view heading, size_t column) {
  return SpellingKey(heading) == SpellingKey(kColumnNames.at(column));
}

// "1.250", which is also how much of Europe writes 1250.
bool MayHaveThousandsPoint(std::string_view number) {
  const size_t point = number.find('.');
  return point >= 1 && point <= 3 && number.size() == point + 4 && !number.starts_with('0') &&
         std::ranges::count_if(number, [](char letter) { return letter < '0' || letter > '9'; }) ==
             1;
}

struct Header {
  int64_t line = 0;
  char separator = ',';
  Fields headings;
  std::string_view rest;  // The text below it.
};

// It may stand under a title.
std::optional<Header> FindHeader(std::string_view text) {
  constexpr int kMostLinesAbove = 50;
  for (int line = 1; line <= kMostLinesAbove && !text.empty(); ++line) {
    const std::string_view candidate = TakeLine(text);
    for (const char separator : {',', ';', '\t'}) {
      Fields fields = SplitFields(candidate, separator);
      const auto has = [&](Column column) {
        return std::ranges::any_of(fields, [&](const auto& field) { return Names(field, column); });
      };
      if (has(kOp) && has(kTime)) return Header{line, separator, std::move(fields), text};
    }
  }
  return std::nullopt;
}

class CsvReader {
 public:
  CsvReader(const Header& header, std::string_view path, Notes& notes)
      : header_(header), path_(path), decimal_point_(header.separator == ','), line_(header.line) {
    for (size_t place = 0; place < header.headings.size(); ++place) {
      const std::string& heading = header.headings[place];
      size_t column = 0;
      while (column < places_.size() && !Names(heading, column)) ++column;
      if (column < places_.size()) {
        if (places_.at(column)) Refuse(fmt::format("two columns are named {}", heading));
        places_.at(column) = place;
      } else if (!heading.empty()) {
        notes.Add(NoteId::kColumnUnused,
                  fmt::format("The column \"{}\" was not used.", Printable(heading)));
      }
    }
    for (size_t column = 0; column < kRequiredColumns; ++column) {
      if (!places_.at(column))
        Refuse(fmt::format("the column {} is missing", kColumnNames.at(column)));
    }
  }

  std::vector<Measurement> Read() && {
    std::vector<std::pair<int64_t, Fields>> rows;
    for (std::string_view text = header_.rest; !text.empty();) {
      ++line_;
      Fields fields = SplitFields(TakeLine(text), header_.separator);
      while (!fields.empty() && fields.back().empty()) fields.pop_back();
      if (fields.empty() || fields[0].starts_with('#')) continue;
      if (fields.size() > header_.headings.size()) {
        Refuse(fmt::format("{} fields under {}; write numbers without commas", fields.size(),
                           Plural(std::ssize(header_.headings), "heading")));
      }
      fields.resize(header_.headings.size());
      if (fields == header_.headings) continue;  // Files that were joined.
      // "12,5" can only be a decimal comma, and so explains the file's "1,250" too.
      const std::string& time = fields[*places_[kTime]];
      if (Contains(time, ",") && !Contains(time, ".") && time.size() - time.rfind(',') != 4) {
        decimal_comma_ = true;
      }
      if (Contains(time, ".") && ParseReal(time) && !MayHaveThousandsPoint(time)) {
        decimal_point_ = true;
      }
      rows.emplace_back(line_, std::move(fields));
    }
    std::vector<Measurement> measurements;
    for (auto& [line, fields] : rows) {
      line_ = line;
      fields_ = std::move(fields);
      measurements.push_back(ReadRow());
    }
    return measurements;
  }

 private:
  [[noreturn]] void Refuse(std::string_view fault) const {
    throw Error("{}: line {}: {}", path_, line_, fault);
  }
  [[noreturn]] void Refuse(Column column, std::string_view need) const {
    Refuse(fmt::format("{} is \"{}\"; it must be {}", kColumnNames.at(column),
                       Printable(Field(column).substr(0, 40)), need));
  }

  [[nodiscard]] std::string Field(Column column) const {
    return places_.at(column) ? fields_[*places_.at(column)] : std::string();
  }

  [[nodiscard]] double Real(Column column, double least, double most) const {
    std::string text = Field(column);
    if (!decimal_point_ && !decimal_comma_ && MayHaveThousandsPoint(text)) {
      Refuse(column, "written without a thousands separator, or with another number of decimals");
    }
    const bool has_other_mark = Contains(text, decimal_comma_ ? "." : ",");
    std::ranges::replace(text, ',', '.');
    const std::optional<double> number = ParseReal(text);
    if (has_other_mark || !number || *number < least || *number > most) {
      Refuse(column,
             fmt::format("a number from {} to {}, with a decimal {} and no thousands separator",
                         least, most, decimal_comma_ ? "comma" : "point"));
    }
    return *number;
  }

  // Spreadsheets write "8.0" and "1.05E+06". "1.000" could be a thousand.
  [[nodiscard]] int64_t Whole(Column column, int64_t least, int64_t most) const {
    const std::string text = Field(column);
    double number = text.ends_with(".000") ? -1 : ParseReal(text).value_or(-1);
    if (column == kBytes && text.find_first_of("kKmMgGtTbB") != std::string::npos) {
      number = static_cast<double>(ParseBytes(text).value_or(-1));
    }
    if (number != std::floor(number) || number < static_cast<double>(least) ||
        number > static_cast<double>(most)) {
      Refuse(column,
             fmt::format("a whole number from {} to {}, with no thousands separator", least, most));
    }
    return static_cast<int64_t>(number);
  }

  [[nodiscard]] Measurement ReadRow() const {
    const std::optional<Op> op = ParseOpOrSendrecv(Field(kOp));
    if (!op) Refuse(kOp, "an op such as all_reduce, all_to_all or sendrecv");
    Shape shape{.op = *op == Op::kRecv ? Op::kSend : *op,
                .ranks = static_cast<int32_t>(Whole(kRanks, 1, kMaxRanks))};
    Overrides& machine = shape.machine;
    if (!Field(kGpus).empty()) machine.gpus_per_node = Whole(kGpus, 1, kMaxGpusPerNode);
    if (!Field(kNics).empty()) machine.nics_per_node = Whole(kNics, 1, kMaxNicsPerNode);
    if (!Field(kNicRate).empty()) machine.nic_gbps = Real(kNicRate, kMinNicGbps, kMaxNicGbps);
    machine.fabric = ParseFabric(Field(kFabric));
    if (!machine.fabric && !Field(kFabric).empty())
      Refuse(kFabric, "ib, roce, efa, slingshot or tcp");
    if (!Field(kNccl).empty()) {
      const std::optional<NcclRelease> release = ParseNcclRelease(Field(kNccl));
      if (!release) Refuse(kNccl, "a release of NCCL 2, such as 2.27.3");
      machine.nccl_version = Name(*release);
    }
    return {shape, Whole(kBytes, 0, kMaxMessageBytes), Real(kTime, kLeastTimeUs, kMostTimeUs)};
  }

  const Header& header_;
  std::string_view path_;
  std::array<std::optional<size_t>, kColumnNames.size()> places_;
  bool decimal_comma_ = false;
  bool decimal_point_;  // Known to be one. Where commas part the columns, it must be.
  int64_t line_;
  Fields fields_;
};

}  // namespace

bool LooksLikeMeasurementCsv(std::string_view head) { return FindHeader(head).has_value(); }

std::vector<Measurement> ParseMeasurementCsv(std::string_view text, std::string_view path,
                                             Notes& notes) {
  const std::optional<Header> header = FindHeader(text);
  if (!header) {
    throw Error(
        "{}: no header was found; it must be UTF-8 text, in lines that end in LF or CRLF, with the "
        "columns "
        "op,bytes,ranks,gpus_per_node,time_us",
        path);
  }
  return CsvReader(*header, path, notes).Read();
}

}  // namespace commreplay
