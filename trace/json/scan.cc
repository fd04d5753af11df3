#include "trace/json/scan.h"

#include <algorithm>
#include <cctype>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Each function moves past what it names and returns true, or stops at a fault.
class Scanner {
 public:
  Scanner(std::string_view text, size_t at) : text_(text), at_(at) {}

  JsonScan Scan() {
    Value(0);
    return {at_, fault_, !fault_.empty() && at_ == text_.size()};
  }

 private:
  bool Value(int depth) {
    if (depth >= kMaxNesting) return Fail("values are nested too deeply");
    if (Take('"')) return RestOfString();
    if (Take('[')) return RestOfContainer(']', depth);
    if (Take('{')) return RestOfContainer('}', depth);
    return Word();
  }

  bool RestOfContainer(char closer, int depth) {
    if (Take(closer)) return true;
    do {
      if (closer == '}' && !Key()) return false;
      if (!Value(depth + 1)) return false;
    } while (Take(','));
    return Take(closer) || Fail("a comma or a closing bracket is missing");
  }

  bool Key() {
    if (!Take('"')) return Fail("a key in double quotes is missing");
    return RestOfString() && (Take(':') || Fail("a colon is missing"));
  }

  bool RestOfString() {
    for (; at_ < text_.size() && text_[at_] != '"'; ++at_) {
      if (static_cast<unsigned char>(text_[at_]) < ' ') {
        return Fail("a string holds a line break or a control character");
      }
      if (text_[at_] == '\\' && (++at_ == text_.size() || !IsEscape(text_[at_]))) {
        return Fail("a string holds a lone backslash");
      }
    }
    return Take('"') || Fail(kJsonEndsEarly);
  }

  bool Word() {
    size_t end = at_;
    while (end < text_.size() && IsInWord(text_[end])) ++end;
    const std::string_view word = text_.substr(at_, end - at_);
    const bool valid = word == "true" || word == "false" || word == "null" || ParseReal(word);
    if (valid || end == text_.size()) at_ = end;
    return valid || Fail(word.empty() ? "a value is missing" : "a value is not valid");
  }

  static bool IsEscape(char c) { return Contains(R"("\/bfnrtu)", {&c, 1}); }
  static bool IsInWord(unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '+';
  }

  bool Take(char expected) {
    at_ = SkipJsonSpace(text_, at_);
    if (at_ == text_.size() || text_[at_] != expected) return false;
    ++at_;
    return true;
  }

  bool Fail(std::string_view fault) {
    fault_ = at_ == text_.size() ? kJsonEndsEarly : fault;
    return false;
  }

  std::string_view text_;
  size_t at_;
  std::string_view fault_;
};

}  // namespace

size_t SkipJsonSpace(std::string_view text, size_t at) {
  const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; };
  while (at < text.size() && is_space(text[at])) ++at;
  return at;
}

JsonScan ScanJsonValue(std::string_view text, size_t at) { return Scanner(text, at).Scan(); }

std::string PlaceInText(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, offset {}", std::count(before.begin(), before.end(), '\n') + 1,
                     offset);
}

void ThrowJsonFault(std::string_view place, std::string_view fault) {
  throw Error("{}: invalid JSON: {}; correct the file or copy it again", place, fault);
}

void ThrowJsonFault(std::string_view text, size_t offset, std::string_view fault) {
  ThrowJsonFault(PlaceInText(text, offset), fault);
}

std::vector<std::string_view> LeadingJsonKeys(std::string_view head) {
  size_t at = 0;
  const auto take = [&](char expected) {
    at = SkipJsonSpace(head, at);
    return at < head.size() && head[at] == expected && ++at > 0;
  };
  std::vector<std::string_view> keys;
  take('[');
  for (bool more = take('{'); more && take('"'); more = take(',')) {
    const JsonScan key = ScanJsonValue(head, at - 1);
    if (!key.fault.empty()) break;
    keys.push_back(head.substr(at, key.end - 1 - at));
    at = key.end;
    if (!take(':')) break;
    const JsonScan value = ScanJsonValue(head, at);
    if (!value.fault.empty()) break;
    at = value.end;
  }
  return keys;
}

bool HasLeadingJsonKey(std::string_view head, std::initializer_list<std::string_view> any_of) {
  const std::vector<std::string_view> keys = LeadingJsonKeys(head);
  return std::find_first_of(keys.begin(), keys.end(), any_of.begin(), any_of.end()) != keys.end();
}

}  // namespace commreplay
