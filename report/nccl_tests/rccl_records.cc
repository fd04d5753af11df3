#include "report/nccl_tests/rccl_records.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "report/nccl_tests/pasted.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/json/scan.h"
#include "trace/json/value.h"
#include "trace/op.h"

namespace commreplay {
namespace {

// By SpellingKey, in which JSON's "algBw" and "wrong" are the CSV's "algbw" and "#wrong".
using Record = std::map<std::string, std::string, std::less<>>;
using OnRecord = std::function<void(const Record&)>;

std::string_view Field(const Record& record, std::string_view key) {
  const auto found = record.find(key);
  return found == record.end() ? std::string_view() : found->second;
}

double Number(const Record& record, std::string_view key, double least, double most) {
  const std::optional<double> number = ParseReal(Field(record, key));
  if (!number || *number < least || *number > most) {
    throw Error("{} is \"{}\", but should be a number from {} to {}; give the file as written", key,
                Printable(Field(record, key)), least, most);
  }
  return *number;
}

int32_t Ranks(const Record& record, std::string_view processes_key) {
  const bool has_mpi = record.contains("ranks");
  const double gpus = Number(record, has_mpi ? "gpusperrank" : "gpus", 1, kMaxRanks);
  const double processes = has_mpi ? Number(record, processes_key, 1, kMaxRanks / gpus) : 1;
  return static_cast<int32_t>(gpus) * static_cast<int32_t>(processes);
}

// Records of one size follow each other, the one out of place first.
class TableBuilder {
 public:
  void Add(const Record& record) {
    const std::string program =
        Printable(Field(record, record.contains("name") ? "name" : "collective"));
    const int32_t world_size = Ranks(record, "ranks");
    const auto bytes = static_cast<int64_t>(Number(record, "size", 0, kMaxMessageBytes));
    const bool in_place = Number(record, "inplace", 0, 1) != 0;
    if (tables_.empty() || SpellingKey(tables_.back().program) != SpellingKey(program) ||
        *tables_.back().world_size != world_size) {
      CloseRow();
      // Despite its name, "ranksPerNode" counts the processes of one communicator.
      tables_.push_back({.program = program,
                         .world_size = world_size,
                         .group_size = std::min(Ranks(record, "rankspernode"), world_size)});
    }
    if (!in_place || !row_ || row_->in_place || row_->bytes != bytes) {
      CloseRow();
      row_ = NcclTestsRow{.bytes = bytes, .reduction = ReductionIn(Field(record, "redop"))};
      type_ = Field(record, "type");
    }
    (in_place ? row_->in_place : row_->out_of_place) =
        NcclTestsFigures{Number(record, "time", 0, kMaxDurationNs / 1e3),
                         ParseReal(Field(record, "algbw")).value_or(0),
                         ParseReal(Field(record, "busbw")).value_or(0)};
    if (ParseReal(Field(record, "wrong")) > 0) row_->has_wrong_values = true;
  }

  std::vector<NcclTestsTable> Build() && {
    CloseRow();
    std::ranges::for_each(tables_, KeepOneReduction);
    return std::move(tables_);
  }

 private:
  void CloseRow() {
    if (row_) AddRow(tables_.back(), *row_, type_);
    row_.reset();
  }

  std::vector<NcclTestsTable> tables_;
  std::optional<NcclTestsRow> row_;
  std::string type_;
};

// No field holds a separator. A spreadsheet may have saved the file with another.
std::vector<std::string> CsvFields(std::string_view line) {
  const char separator = Contains(line, ";") ? ';' : Contains(line, "\t") ? '\t' : ',';
  std::vector<std::string> fields;
  for (const std::string_view field : Split(line, separator)) {
    std::erase(fields.emplace_back(field), '"');
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

std::optional<std::vector<std::string>> KeysOfHeader(std::string_view line) {
  if (!Contains(Lowercase(line), "cycle")) return std::nullopt;
  std::vector<std::string> keys = CsvFields(line);
  for (std::string& key : keys) key = SpellingKey(key);
  const auto has = [&](std::string_view key) { return std::ranges::count(keys, key) > 0; };
  if (!has("numcycle") || !has("inplace") || !has("busbw")) return std::nullopt;
  return keys;
}

void ReadCsv(std::string_view text, const OnRecord& on_record) {
  std::string plain = PlainLine(text);
  if (!Contains(plain, "\n")) std::ranges::replace(plain, '\r', '\n');
  text = plain;
  std::vector<std::string> keys;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = TakeLine(text);
    if (std::optional<std::vector<std::string>> header = KeysOfHeader(line)) {
      keys = std::move(*header);
      continue;
    }
    std::vector<std::string> fields = CsvFields(line);
    if (fields.empty() || keys.empty()) continue;
    // With MPI, the rows have the number of nodes before the ranks, but the header lacks it.
    const auto ranks = std::ranges::find(keys, "ranks");
    if (fields.size() == keys.size() + 1 && ranks != keys.end() &&
        std::ranges::count(keys, "nodes") == 0) {
      fields.erase(fields.begin() + (ranks - keys.begin()));
    }
    try {
      if (fields.size() != keys.size()) {
        throw Error("{} fields stand under {} headings; give the file as written", fields.size(),
                    keys.size());
      }
      Record record;
      for (size_t index = 0; index < keys.size(); ++index) record[keys[index]] = fields[index];
      on_record(record);
    } catch (const Error& error) {
      throw Error("line {}: {}", number, error.what());
    }
  }
}

// A list of records or, from older versions, one record on each line.
void ReadJson(std::string_view text, const OnRecord& on_record) {
  JsonParser parser;
  for (size_t at = 0; (at = text.find_first_not_of("[], \t\r\n", at)) != std::string_view::npos;) {
    const JsonScan scan = ScanJsonValue(text, at);
    if (!scan.fault.empty()) ThrowJsonFault(text, scan.end, scan.fault);
    Record record;
    for (const JsonValue& member : parser.TryParse(text.substr(at, scan.end - at))) {
      record[SpellingKey(member.key())] = member.Text();
    }
    try {
      on_record(record);
    } catch (const Error& error) {
      throw Error("{}: {}", PlaceInText(text, at), error.what());
    }
    at = scan.end;
  }
  if (Trim(text).starts_with('[') && !Trim(text).ends_with(']')) {
    ThrowJsonFault(text, text.size(), kJsonEndsEarly);
  }
}

bool IsJson(std::string_view head) {
  return HasLeadingJsonKey(head, {"inPlace"}) && HasLeadingJsonKey(head, {"busBw"});
}

}  // namespace

bool LooksLikeRcclRecords(std::string_view head) {
  constexpr int kMostTitleLines = 5;
  if (IsJson(head)) return true;
  for (int line = 0; line <= kMostTitleLines; ++line) {
    if (KeysOfHeader(Split(TakeLine(head), '\r').at(0))) return true;
  }
  return false;
}

std::vector<NcclTestsTable> ParseRcclRecords(std::string_view text) {
  TableBuilder builder;
  (IsJson(text) ? ReadJson : ReadCsv)(text, [&](const Record& record) { builder.Add(record); });
  std::vector<NcclTestsTable> tables = std::move(builder).Build();
  if (tables.empty()) {
    tables.push_back({.status = kStatusIncomplete, .failure = "the file ends after its header"});
  }
  return tables;
}

}  // namespace commreplay
