#include "trace/json/records.h"

#include <algorithm>
#include <string>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/progress.h"
#include "trace/base/text.h"
#include "trace/base/zeroed.h"
#include "trace/json/chunk_queue.h"
#include "trace/json/repair.h"
#include "trace/json/scan.h"
#include "trace/json/text_window.h"

namespace commreplay {
namespace {

// Small enough for the text and its parsed form to stay in the processor's cache.
constexpr size_t kChunkBytes = 128 << 10;
// The window holds at least so much from the start of each value.
constexpr size_t kBytesInSight = 64 << 10;
// Where a value ends is certain only with so much text in sight after it.
constexpr size_t kLookaheadBytes = 4 << 10;

// Records are parsed in chunks. Scanning for a chunk's end would cost more than parsing it, so the
// end is guessed: it is where the text looks as it did between two earlier records. A chunk that
// parses proves the guess right. Any other is read record by record, which finds the fault.
//
// The window slides only in SkipSpace(), so other places in it hold until then. The parsing
// functions return false once the text has ended early.
class RecordReader {
 public:
  RecordReader(TextWindow& window, const JsonRecords& records)
      : window_(window),
        records_(records),
        chunks_(records.on_record, [&window](size_t offset) { return window.PlaceOf(offset); }) {}

  Notes Read() {
    const bool whole = Take('[') ? RestOfArray() : Object();
    chunks_.Drain();
    if (whole && SkipSpace()) ThrowFault(at_, kTextAfterJson);
    Notes notes;
    RefuseZeros();
    if (window_.is_zeroed()) NoteZeroedStretch(notes);
    if (!whole && !records_.salvage) {
      throw Error(
          "{}: the file ends early; copy it again, or keep its whole records with --salvage",
          Place(text().size()));
    }
    notes.Add(NoteId::kRecordRepaired, "A record was not valid JSON and was repaired.", repairs_);
    notes.Add(NoteId::kInvalidRecord,
              "A record that is no part of a call was not valid JSON, and is left out.", dropped_);
    notes.Add(NoteId::kFileCut, "A file ends early; its whole records were kept.", !whole);
    return notes;
  }

 private:
  [[nodiscard]] std::string_view text() const { return window_.text(); }
  [[nodiscard]] std::string Place(size_t at) const {
    return window_.PlaceOf(window_.offset() + at);
  }

  bool Object() {
    if (!Take('{')) return Fail("an object or a list is missing");
    return RestOfContainer('}', [&] { return Member(); });
  }

  template <typename ReadItem>
  bool RestOfContainer(char closer, const ReadItem& read_item) {
    if (Take(closer)) return true;
    do {
      if (SkipStrayCommas(closer)) return true;
      if (!read_item()) return false;
    } while (Take(','));
    return Take(closer) || Fail("a comma or a closing bracket is missing");
  }

  bool Key(std::string& key) {
    if (!SkipSpace() || text()[at_] != '"') return Fail("a key in double quotes is missing");
    const JsonScan scan = Scan();
    key = text().substr(at_ + 1, scan.end - at_ - 2);
    at_ = scan.end;
    if (!scan.fault.empty()) return Fail(scan.fault);
    return Take(':') || Fail("a colon is missing");
  }

  bool Member() {
    std::string key;
    if (!Key(key)) return false;
    if (key == records_.array_key) {
      return Take('[') ? RestOfArray() : Fail(fmt::format("\"{}\" is not a list", key));
    }
    const bool is_wanted = records_.on_member && (records_.member_keys.empty() ||
                                                  std::ranges::find(records_.member_keys, key) !=
                                                      records_.member_keys.end());
    SkipSpace();
    return is_wanted ? Value(key, records_.on_member) : SkipValue(1);
  }

  // A large list or object is checked item by item, so that it need not be in memory at once.
  bool SkipValue(int depth) {
    SkipSpace();
    if (depth >= kMaxNesting) return Fail("values are nested too deeply");
    if (ScanJsonValue(text().substr(0, at_ + kLookaheadBytes), at_).ends_early) {
      std::string key;
      if (Take('[')) return RestOfContainer(']', [&] { return SkipValue(depth + 1); });
      if (Take('{')) return RestOfContainer('}', [&] { return Key(key) && SkipValue(depth + 1); });
    }
    return Value({}, {});
  }

  bool RestOfArray() {
    return RestOfContainer(']', [&] {
      SkipSpace();
      ParseProgress::Reached(text().data() + at_);
      if (one_by_one_bytes_ <= 0 && !boundary_.empty()) {
        if (Chunk()) return true;
        one_by_one_bytes_ = kChunkBytes;
      }
      const size_t start = at_;
      if (!SkipBrokenRecord()) {
        if (!Value({}, records_.on_record)) return false;
        LearnBoundary();
      }
      one_by_one_bytes_ -= static_cast<int64_t>(at_ - start);
      return true;
    });
  }

  // Bare quotes can hide where a record ends, but the next one begins with the same key.
  bool SkipBrokenRecord() {
    if (records_.is_dispensable == nullptr || EndsRecord(Scan()) || EndsRecord(Repair())) {
      return false;
    }
    const std::string_view ahead = text().substr(at_, kBytesInSight);
    const std::string_view opening = ahead.substr(0, ahead.find(':'));
    const size_t next = ahead.find(opening, 1);
    if (!opening.starts_with('{') || next == std::string_view::npos) return false;
    const std::string_view record = Trim(ahead.substr(0, next));
    if (!record.ends_with(',') || !records_.is_dispensable(record)) return false;
    at_ += record.size() - 1;
    ++dropped_;
    return true;
  }

  // Whether a value is whole, and another record or the end of the array comes after it.
  [[nodiscard]] bool EndsRecord(const JsonScan& scan) const {
    const size_t next = text().find_first_not_of(", \t\r\n", scan.end);
    return scan.fault.empty() &&
           (next == std::string_view::npos || text()[next] == '{' || text()[next] == ']');
  }

  // From the last character of this record to the end of the next one's first key.
  void LearnBoundary() {
    constexpr size_t kMaxBoundaryBytes = 128;
    const std::string_view ahead = text().substr(at_ - 1, kMaxBoundaryBytes);
    const size_t colon = ahead.find(':');
    if (ahead.starts_with('}') && colon != std::string_view::npos)
      boundary_ = ahead.substr(0, colon);
  }

  bool Chunk() {
    const size_t boundary_at = text().substr(at_, kChunkBytes).rfind(boundary_);
    if (boundary_at == std::string_view::npos) return false;
    if (!chunks_.Add(text().substr(at_, boundary_at + 1), window_.offset() + at_)) return false;
    at_ += boundary_at + 1;
    return true;
  }

  bool Value(std::string_view key, const std::function<void(JsonValue)>& visit) {
    chunks_.Drain();
    const size_t start = at_;
    JsonScan scan = Scan();
    JsonValue value;
    if (scan.fault.empty() && (!records_.repair || IsFollowedBySeparator(scan.end))) {
      value = parser_.TryParse(text().substr(start, scan.end - start), key);
    }
    const auto parsed = [&] { return value.type() != JsonValue::Type::kAbsent; };
    if (!parsed() && records_.repair) {
      const JsonScan repair = Repair();
      if (repair.fault.empty()) value = parser_.TryParse(buffer_, key);
      if (parsed() || repair.ends_early) scan = repair;
      repairs_ += parsed() ? 1 : 0;
    }
    at_ = scan.end;
    if (!scan.fault.empty()) return Fail(scan.fault);
    // A number at the very end may have lost digits.
    if (at_ == text().size() && value.is_number()) return false;
    if (!parsed()) value = parser_.TryParse(text().substr(start, at_ - start), key);
    if (!parsed()) ThrowFault(start, parser_.fault());
    try {
      if (visit) visit(value);
    } catch (const Error& error) {
      ThrowAt(start, error);
    }
    return true;
  }

  JsonScan Scan() {
    return InSight([&] { return ScanJsonValue(text(), at_); });
  }
  JsonScan Repair() {
    return InSight([&] { return RepairJsonValue(text(), at_, buffer_); });
  }

  // Widens the window until its end has no say in where the value ends.
  template <typename FindEnd>
  JsonScan InSight(const FindEnd& find_end) {
    for (;; window_.Grow(std::max(text().size() - at_, kChunkBytes))) {
      const JsonScan scan = find_end();
      if (window_.reaches_end() ||
          SkipJsonSpace(text(), scan.end) + kLookaheadBytes <= text().size()) {
        return scan;
      }
    }
  }

  // A string with a bare quote in it looks whole, up to that quote.
  [[nodiscard]] bool IsFollowedBySeparator(size_t end) const {
    const size_t next = SkipJsonSpace(text(), end);
    return next == text().size() || text().substr(next, 1).find_first_of(",]}") == 0;
  }

  // Only with `repair`. True if the container then closes.
  bool SkipStrayCommas(char closer) {
    if (!records_.repair) return false;
    while (Take(',')) ++repairs_;
    if (!Take(closer)) return false;
    ++repairs_;
    return true;
  }

  // False at the end of the text.
  bool SkipSpace() {
    for (;; at_ = 0) {
      at_ = SkipJsonSpace(text(), at_);
      if (window_.reaches_end() || at_ + kBytesInSight <= text().size()) break;
      window_.Slide(at_);
    }
    return at_ < text().size();
  }

  bool Take(char expected) {
    if (!SkipSpace() || text()[at_] != expected) return false;
    ++at_;
    return true;
  }

  [[nodiscard]] bool Fail(std::string_view fault) {
    if (at_ < text().size()) ThrowFault(at_, fault);
    return false;
  }

  void RefuseZeros() const {
    if (window_.is_zeroed() && !records_.salvage) ThrowZeroedStretch(window_.DescribeZeros());
  }

  [[noreturn]] void ThrowFault(size_t at, std::string_view fault) {
    chunks_.Drain();
    RefuseZeros();
    ThrowJsonFault(Place(at), fault);
  }

  [[noreturn]] void ThrowAt(size_t start, const Error& error) const {
    throw Error("{}: {}", Place(SkipJsonSpace(text(), start)), error.what());
  }

  TextWindow& window_;
  const JsonRecords& records_;
  ChunkQueue chunks_;  // Drained before any other visit or Error, so that those keep their order.
  size_t at_ = 0;
  int64_t one_by_one_bytes_ = 0;  // Still to be read record by record.
  std::string boundary_;
  std::string buffer_;
  JsonParser parser_;
  int64_t repairs_ = 0;
  int64_t dropped_ = 0;
};

}  // namespace

Notes ReadJsonRecords(std::string_view text, const JsonRecords& records) {
  TextWindow window(text);
  return RecordReader(window, records).Read();
}

Notes ReadJsonRecords(const InputFile& file, const JsonRecords& records) {
  TextWindow window(file);
  return RecordReader(window, records).Read();
}

}  // namespace commreplay
