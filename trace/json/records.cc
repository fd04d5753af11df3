#include "trace/json/records.h"

#include <string>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/progress.h"
#include "trace/base/text.h"
#include "trace/base/zeroed.h"
#include "trace/json/repair.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

// Small enough for the text and its parsed form to stay in the processor's cache.
constexpr size_t kChunkBytes = 128 << 10;

// Records are parsed in chunks. Scanning for a chunk's end would cost more than parsing it, so the
// end is guessed: it is where the text looks as it did between two earlier records. A chunk that
// parses proves the guess right. Any other is read record by record, which finds the fault.
//
// The parsing functions return false once the text has ended early.
class RecordReader {
 public:
  RecordReader(std::string_view text, const JsonRecords& records)
      : text_(text), records_(records) {}

  Notes Read() {
    const bool whole = Take('[') ? RestOfArray() : Object();
    if (whole && SkipJsonSpace(text_, at_) < text_.size()) {
      ThrowJsonFault(text_, SkipJsonSpace(text_, at_), kTextAfterJson);
    }
    if (!whole && !records_.salvage) {
      throw Error(
          "{}: the file ends early; copy it again, or keep its whole records with --salvage",
          PlaceInText(text_, text_.size()));
    }
    Notes notes;
    notes.Add(NoteId::kRecordRepaired, "A record was not valid JSON and was repaired.", repairs_);
    notes.Add(NoteId::kInvalidRecord,
              "A record that is no part of a call was not valid JSON, and is left out.", dropped_);
    notes.Add(NoteId::kFileCut, "A file ends early; its whole records were kept.", !whole);
    return notes;
  }

 private:
  bool Object() {
    if (!Take('{')) return Fail("an object or a list is missing");
    if (Take('}')) return true;
    do {
      if (SkipStrayCommas('}')) return true;
      if (!Member()) return false;
    } while (Take(','));
    return Take('}') || Fail("a comma or a closing bracket is missing");
  }

  bool Member() {
    if (!Take('"')) return Fail("a key in double quotes is missing");
    const JsonScan scan = ScanJsonValue(text_, at_ - 1);
    const std::string_view key = text_.substr(at_, scan.end - 1 - at_);
    at_ = scan.end;
    if (!scan.fault.empty()) return Fail(scan.fault);
    if (!Take(':')) return Fail("a colon is missing");
    if (key != records_.array_key) return Value(key, records_.on_member);
    return Take('[') ? RestOfArray() : Fail(fmt::format("\"{}\" is not a list", key));
  }

  bool RestOfArray() {
    if (Take(']')) return true;
    size_t one_by_one_until = 0;
    do {
      ParseProgress::Reached(text_.data() + at_);
      if (SkipStrayCommas(']')) return true;
      if (at_ >= one_by_one_until && !boundary_.empty()) {
        if (Chunk()) continue;
        one_by_one_until = at_ + kChunkBytes;
      }
      if (SkipBrokenRecord()) continue;
      if (!Value({}, records_.on_record)) return false;
      LearnBoundary();
    } while (Take(','));
    return Take(']') || Fail("a comma or a closing bracket is missing");
  }

  // Bare quotes can hide where a record ends, but the next one begins with the same key.
  bool SkipBrokenRecord() {
    constexpr size_t kMaxRecordBytes = 1 << 16;
    const size_t start = SkipJsonSpace(text_, at_);
    if (records_.is_dispensable == nullptr || EndsRecord(ScanJsonValue(text_, start)) ||
        EndsRecord(RepairJsonValue(text_, start, buffer_))) {
      return false;
    }
    const std::string_view ahead = text_.substr(start, kMaxRecordBytes);
    const std::string_view opening = ahead.substr(0, ahead.find(':'));
    const size_t next = ahead.find(opening, 1);
    if (!opening.starts_with('{') || next == std::string_view::npos) return false;
    const std::string_view record = Trim(ahead.substr(0, next));
    if (!record.ends_with(',') || !records_.is_dispensable(record)) return false;
    at_ = start + record.size() - 1;
    ++dropped_;
    return true;
  }

  // Whether a value is whole, and another record or the end of the array comes after it.
  [[nodiscard]] bool EndsRecord(const JsonScan& scan) const {
    const size_t next = text_.find_first_not_of(", \t\r\n", scan.end);
    return scan.fault.empty() &&
           (next == std::string_view::npos || text_[next] == '{' || text_[next] == ']');
  }

  // From the last character of this record to the end of the next one's first key.
  void LearnBoundary() {
    constexpr size_t kMaxBoundaryBytes = 64;
    const std::string_view ahead = text_.substr(at_ - 1, kMaxBoundaryBytes);
    const size_t colon = ahead.find(':');
    if (ahead.starts_with('}') && colon != std::string_view::npos)
      boundary_ = ahead.substr(0, colon);
  }

  bool Chunk() {
    const size_t boundary_at = text_.substr(at_, kChunkBytes).rfind(boundary_);
    if (boundary_at == std::string_view::npos) return false;
    buffer_.assign("[").append(text_.substr(at_, boundary_at + 1)).append("]");
    const JsonValue chunk = parser_.TryParse(buffer_);
    if (!chunk) return false;
    size_t done = 0;
    try {
      for (const JsonValue& record : chunk) {
        records_.on_record(record);
        ++done;
      }
    } catch (const Error& error) {
      for (; done > 0; --done) at_ = SkipJsonSpace(text_, ScanJsonValue(text_, at_).end) + 1;
      ThrowAt(at_, error);
    }
    at_ += boundary_at + 1;
    return true;
  }

  bool Value(std::string_view key, const std::function<void(JsonValue)>& visit) {
    const size_t start = at_;
    JsonScan scan = ScanJsonValue(text_, start);
    JsonValue value;
    if (scan.fault.empty() && (!records_.repair || IsFollowedBySeparator(scan.end))) {
      value = parser_.TryParse(text_.substr(start, scan.end - start), key);
    }
    const auto parsed = [&] { return value.type() != JsonValue::Type::kAbsent; };
    if (!parsed() && records_.repair) {
      const JsonScan repair = RepairJsonValue(text_, start, buffer_);
      if (repair.fault.empty()) value = parser_.TryParse(buffer_, key);
      if (parsed() || repair.ends_early) scan = repair;
      repairs_ += parsed() ? 1 : 0;
    }
    at_ = scan.end;
    if (!scan.fault.empty()) return Fail(scan.fault);
    // A number at the very end may have lost digits.
    if (at_ == text_.size() && value.is_number()) return false;
    if (!parsed()) value = parser_.Parse(text_.substr(start, at_ - start), text_, key);
    try {
      if (visit) visit(value);
    } catch (const Error& error) {
      ThrowAt(start, error);
    }
    return true;
  }

  // A string with a bare quote in it looks whole, up to that quote.
  [[nodiscard]] bool IsFollowedBySeparator(size_t end) const {
    const size_t next = SkipJsonSpace(text_, end);
    return next == text_.size() || text_.substr(next, 1).find_first_of(",]}") == 0;
  }

  // Only with `repair`. True if the container then closes.
  bool SkipStrayCommas(char closer) {
    if (!records_.repair) return false;
    while (Take(',')) ++repairs_;
    if (!Take(closer)) return false;
    ++repairs_;
    return true;
  }

  bool Take(char expected) {
    at_ = SkipJsonSpace(text_, at_);
    if (at_ == text_.size() || text_[at_] != expected) return false;
    ++at_;
    return true;
  }

  [[nodiscard]] bool Fail(std::string_view fault) const {
    if (at_ < text_.size()) ThrowJsonFault(text_, at_, fault);
    return false;
  }

  [[noreturn]] void ThrowAt(size_t start, const Error& error) const {
    throw Error("{}: {}", PlaceInText(text_, SkipJsonSpace(text_, start)), error.what());
  }

  std::string_view text_;
  const JsonRecords& records_;
  size_t at_ = 0;
  std::string_view boundary_;
  std::string buffer_;
  JsonParser parser_;
  int64_t repairs_ = 0;
  int64_t dropped_ = 0;
};

}  // namespace

Notes ReadJsonRecords(std::string_view text, const JsonRecords& records) {
  Notes notes;
  text = BeforeZeroedStretch(text, kLeastZerosInJson, records.salvage, notes);
  notes.Merge(RecordReader(text, records).Read());
  return notes;
}

}  // namespace commreplay
