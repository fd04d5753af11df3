#include "trace/json/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "trace/base/text.h"

namespace commreplay {
namespace {

void AppendQuoted(std::string_view text, std::string& json) {
  const auto needs_escape = [](char character) { return character == '"' || character == '\\'; };
  const auto is_plain = [&](char character) {
    return character >= ' ' && character <= '~' && !needs_escape(character);
  };
  json += '"';
  if (std::ranges::all_of(text, is_plain)) {
    json += text;
  } else {
    for (const char character : Printable(text)) {
      if (needs_escape(character)) json += '\\';
      json += character;
    }
  }
  json += '"';
}

}  // namespace

std::string QuoteJson(std::string_view text) {
  std::string quoted;
  AppendQuoted(text, quoted);
  return quoted;
}

JsonWriter& JsonWriter::Begin(std::string_view brackets, JsonLayout layout) {
  Literal(brackets.substr(0, 1));
  open_.push_back({.closing = brackets.back(), .layout = layout});
  return *this;
}

JsonWriter& JsonWriter::End() {
  const Level level = open_.back();
  open_.pop_back();
  if (level.has_items && level.layout == JsonLayout::kItemPerLine) NewLine();
  text_ += level.closing;
  if (open_.empty()) text_ += '\n';
  return *this;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  StartItem();
  AppendQuoted(key, text_);
  text_ += ": ";
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::Literal(std::string_view json) {
  if (!std::exchange(after_key_, false)) StartItem();
  text_ += json;
  return *this;
}

JsonWriter& JsonWriter::Real(double number) {
  return Literal(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

void JsonWriter::StartItem() {
  if (open_.empty()) return;
  Level& level = open_.back();
  const bool one_line = level.layout == JsonLayout::kOneLine;
  if (std::exchange(level.has_items, true)) text_ += one_line ? ", " : ",";
  if (!one_line) NewLine();
}

void JsonWriter::NewLine() { text_.append(1, '\n').append(2 * open_.size(), ' '); }

}  // namespace commreplay
