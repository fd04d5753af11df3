#include "trace/json/repair.h"

#include <algorithm>

#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Where a value stands, which decides what may follow it.
enum class Within : uint8_t { kArray, kObject };

class Repairer {
 public:
  Repairer(std::string_view text, size_t at, std::string& out) : text_(text), at_(at), out_(out) {}

  JsonScan Repair() {
    out_.clear();
    Value(Within::kObject, 0);
    return {at_, fault_, !fault_.empty() && at_ == text_.size()};
  }

 private:
  bool Value(Within within, int depth) {
    if (depth + 1 >= kMaxNesting) return Fail("values are nested too deeply");
    switch (Peek()) {
      case '{':
        return Container(Within::kObject, depth);
      case '[':
        return Container(Within::kArray, depth);
      case '"':
        return String(within);
      default:
        return Word();
    }
  }

  bool Container(Within within, int depth) {
    const char closer = within == Within::kObject ? '}' : ']';
    out_ += text_[at_++];
    for (bool first = true;; first = false) {
      if (!first && Peek() != ',' && Peek() != closer &&
          (within == Within::kArray || !StartsKeyOnNewLine(at_))) {
        return Fail("a comma is missing");
      }
      while (Peek() == ',') ++at_;
      if (Peek() == closer) break;
      if (!first) out_ += ',';
      if (within == Within::kObject && !Key()) return false;
      if (!Value(within, depth + 1)) return false;
    }
    out_ += text_[at_++];
    return true;
  }

  bool Key() {
    if (Peek() != '"') return Fail("a key in double quotes is missing");
    const size_t end = text_.find('"', at_ + 1);
    if (end == std::string_view::npos) return FailAtEnd();
    AppendString(text_.substr(at_ + 1, end - at_ - 1));
    at_ = end + 1;
    if (Peek() != ':') return Fail("a colon is missing");
    out_ += text_[at_++];
    return true;
  }

  // The string ends at the first quote after which the document can go on.
  bool String(Within within) {
    constexpr size_t kMaxStringBytes = 1 << 20;
    for (size_t end = at_; (end = text_.find('"', end + 1)) != std::string_view::npos;) {
      if (CanFollowValue(end + 1, within)) {
        AppendString(text_.substr(at_ + 1, end - at_ - 1));
        at_ = end + 1;
        return true;
      }
      if (end - at_ > kMaxStringBytes) return Fail("a string does not end");
    }
    return FailAtEnd();
  }

  [[nodiscard]] bool CanFollowValue(size_t at, Within within) const {
    at = SkipJsonSpace(text_, at);
    if (at == text_.size()) return true;
    const size_t next = SkipJsonSpace(text_, at + 1);
    const bool closes_next = next == text_.size() || IsAnyOf(next, "}]");
    if (text_[at] == (within == Within::kObject ? '}' : ']')) {
      return closes_next || IsAnyOf(next, ",");
    }
    if (text_[at] != ',') return within == Within::kObject && StartsKeyOnNewLine(at);
    return closes_next || (within == Within::kObject ? StartsKey(next) : StartsValue(next));
  }

  [[nodiscard]] bool StartsKey(size_t at) const {
    if (text_[at] != '"') return false;
    const size_t end = text_.find('"', at + 1);
    return end == std::string_view::npos || IsAnyOf(SkipJsonSpace(text_, end + 1), ":");
  }

  // Where a writer forgot the comma.
  [[nodiscard]] bool StartsKeyOnNewLine(size_t at) const {
    return at < text_.size() && StartsKey(at) &&
           text_[text_.find_last_not_of(" \t", at - 1)] == '\n';
  }

  [[nodiscard]] bool StartsValue(size_t at) const { return IsAnyOf(at, "\"[{-0123456789tfn"); }

  // Numbers and literals stay, nothing becomes null, and anything else a string.
  bool Word() {
    const size_t end = text_.find_first_of(",]}\"\n", at_);
    if (end == std::string_view::npos) return FailAtEnd();
    const std::string_view word = Trim(text_.substr(at_, end - at_));
    const bool is_whole = word.find_first_of(".eE") == std::string_view::npos;
    const bool is_number = is_whole ? ParseInteger(word).has_value() : ParseReal(word).has_value();
    if (word.empty()) {
      out_ += "null";
    } else if (is_number || word == "true" || word == "false" || word == "null") {
      out_ += word;
    } else {
      AppendString(word);
    }
    at_ = end;
    return true;
  }

  // If any backslash is lone, the writer did not escape, and every one stands for itself.
  void AppendString(std::string_view raw) {
    const std::string quoted = '"' + Printable(raw) + '"';
    const JsonScan scan = ScanJsonValue(quoted, 0);
    if (scan.fault.empty() && scan.end == quoted.size() && !Contains(raw, "\\u")) {
      out_ += quoted;
      return;
    }
    out_ += '"';
    for (const char c : quoted.substr(1, quoted.size() - 2)) {
      if (c == '"' || c == '\\') out_ += '\\';
      out_ += c;
    }
    out_ += '"';
  }

  [[nodiscard]] bool IsAnyOf(size_t at, std::string_view characters) const {
    return at < text_.size() && Contains(characters, text_.substr(at, 1));
  }

  char Peek() {
    at_ = SkipJsonSpace(text_, at_);
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool Fail(std::string_view fault) {
    fault_ = at_ == text_.size() ? kJsonEndsEarly : fault;
    return false;
  }

  bool FailAtEnd() {
    at_ = text_.size();
    return Fail(kJsonEndsEarly);
  }

  std::string_view text_;
  size_t at_;
  std::string& out_;
  std::string_view fault_;
};

}  // namespace

JsonScan RepairJsonValue(std::string_view text, size_t at, std::string& repaired) {
  return Repairer(text, at, repaired).Repair();
}

}  // namespace commreplay
