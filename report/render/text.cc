#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/render/formats.h"
#include "report/render/render.h"
#include "report/render/shown.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr size_t kPageWidth = 100;
constexpr size_t kBarWidth = 12;
constexpr size_t kLeastNameWidth = 14;
constexpr std::string_view kIndent = "  ";
constexpr std::string_view kAlarmingMark = "! ";
constexpr std::string_view kPlainMark = "* ";

// In terminal columns, which fmt knows for wide characters too.
size_t WidthOf(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) return text.size();
  const size_t roomy = 2 * text.size();
  return roomy - (fmt::formatted_size("{:{}}", text, roomy) - text.size());
}

// The longest start of `text` that fits, in whole characters.
std::string_view Head(std::string_view text, size_t width) {
  const auto continues = [&](size_t at) { return at < text.size() && (text[at] & 0xC0) == 0x80; };
  size_t end = 0;
  for (size_t used = 0; end < text.size();) {
    size_t next = end + 1;
    while (continues(next)) ++next;
    used += WidthOf(text.substr(end, next - end));
    if (used > width) break;
    end = next;
  }
  return text.substr(0, end);
}

std::string Shorten(std::string_view text, size_t width) {
  return WidthOf(text) <= width ? std::string(text) : fmt::format("{}...", Head(text, width - 3));
}

// Later lines line up under the start of the text.
void AppendWrapped(std::string_view lead, std::string_view raw, std::string& out) {
  const std::string printable = Printable(raw);
  const size_t lead_width = WidthOf(lead);
  for (std::string_view text = Trim(printable); !text.empty(); lead = "") {
    std::string_view line = Head(text, kPageWidth - lead_width);
    if (line.size() < text.size()) {
      if (text[line.size()] != ' ') line = line.substr(0, line.rfind(' '));
      // A number stays with its unit.
      if (line.back() >= '0' && line.back() <= '9') line = line.substr(0, line.rfind(' '));
    }
    out += fmt::format("{:{}}{}\n", lead, lead_width, Trim(line));
    text = Trim(text.substr(line.size()));
  }
}

struct TextColumn {
  ShownColumn shown;
  size_t width = 0;
};

struct Layout {
  std::vector<TextColumn> columns;
  size_t gap = 2;

  [[nodiscard]] size_t Excess() const {
    size_t width = kIndent.size();
    for (const TextColumn& column : columns) width += column.width + gap;
    return std::max(width - gap, kPageWidth) - kPageWidth;
  }
};

ShownColumn BarColumn(const std::vector<double>& bars) {
  ShownColumn column{.is_text = true, .if_room = true};
  for (const double bar : bars) {
    column.cells.emplace_back(static_cast<size_t>(std::ceil(bar * kBarWidth - 0.25)), '#');
  }
  return column;
}

Layout LayOut(const ShownTable& table) {
  Layout layout;
  for (const ShownColumn& column : table.columns) {
    layout.columns.push_back({column});
    if (!column.bars.empty()) layout.columns.push_back({BarColumn(column.bars)});
  }
  for (auto& [shown, width] : layout.columns) {
    width = WidthOf(shown.heading);
    for (const std::string& cell : shown.cells) width = std::max(width, WidthOf(cell));
  }
  return layout;
}

void NarrowNames(Layout& layout, size_t least_width) {
  while (layout.Excess() > 0) {
    const auto name_width = [](const TextColumn& of) { return of.shown.is_text ? of.width : 0; };
    const auto widest =
        std::max_element(layout.columns.begin(), layout.columns.end(),
                         [&](auto& a, auto& b) { return name_width(a) < name_width(b); });
    if (name_width(*widest) <= least_width) return;
    widest->width = std::min(widest->width - 1, kPageWidth);
  }
}

// Gives up the least useful thing first: the end of very long names, then spare columns, then
// space.
void FitToPage(Layout& layout) {
  std::vector<TextColumn>& columns = layout.columns;
  NarrowNames(layout, kPageWidth / 2);
  for (auto index = std::ssize(columns) - 1; index >= 0 && layout.Excess() > 0; --index) {
    if (columns[index].shown.if_room) columns.erase(columns.begin() + index);
  }
  NarrowNames(layout, 2 * kLeastNameWidth);
  if (layout.Excess() > 0) layout.gap = 1;
  NarrowNames(layout, kLeastNameWidth);
}

void AppendLine(const Layout& layout, const auto& cell_of, std::string& out) {
  std::string line(kIndent);
  for (const auto& [shown, width] : layout.columns) {
    const std::string cell = Shorten(cell_of(shown), width);
    line += shown.is_text ? fmt::format("{:<{}}", cell, width) : fmt::format("{:>{}}", cell, width);
    line.append(layout.gap, ' ');
  }
  out.append(line, 0, line.find_last_not_of(' ') + 1);
  out += '\n';
}

void AppendGrid(const Layout& layout, size_t rows, std::string& out) {
  AppendLine(
      layout, [](const ShownColumn& column) { return column.heading; }, out);
  for (size_t row = 0; row < rows; ++row) {
    AppendLine(
        layout, [&](const ShownColumn& column) { return column.cells[row]; }, out);
  }
}

void AppendTable(const ShownTable& table, bool must_fit, std::string& out) {
  out += '\n';
  AppendWrapped("", table.title, out);
  // A lone column without a heading is a list. Its sentences stay whole, so that grep finds them.
  const bool is_list = table.columns.size() == 1 && table.columns.front().heading.empty();
  if (is_list) {
    for (const std::string& cell : table.columns.front().cells)
      out += fmt::format("{}{}\n", kIndent, cell);
  }
  Layout layout = is_list ? Layout() : LayOut(table);
  if (must_fit && !is_list) FitToPage(layout);
  // Columns that still do not fit go below, beside the first one again.
  while (!layout.columns.empty()) {
    Layout rest{.columns = {layout.columns.front()}, .gap = layout.gap};
    while (must_fit && layout.Excess() > 0 && layout.columns.size() > 2) {
      rest.columns.insert(rest.columns.begin() + 1, std::move(layout.columns.back()));
      layout.columns.pop_back();
    }
    AppendGrid(layout, table.rows, out);
    if (rest.columns.size() == 1) break;
    out += '\n';
    layout = std::move(rest);
  }
  AppendWrapped(kIndent, table.remark, out);
  AppendWrapped(kIndent, table.caption, out);
}

void AppendFacts(const std::vector<Fact>& facts, std::string& out) {
  size_t width = 0;
  for (const Fact& fact : facts) width = std::max(width, WidthOf(Printable(fact.name)));
  width = std::min(width, kPageWidth / 3);
  if (!facts.empty()) out += '\n';
  for (const Fact& fact : facts) {
    AppendWrapped(fmt::format("{}{:{}}  ", kIndent, Shorten(Printable(fact.name), width), width),
                  fact.value, out);
  }
}

}  // namespace

bool LooksLikeTextReport(std::string_view text) {
  const bool has_title = !TakeLine(text).empty() && TakeLine(text).empty();
  return has_title && (text.starts_with(kAlarmingMark) || text.starts_with(kPlainMark));
}

std::string RenderText(const Document& document, std::string_view only_table) {
  std::string out;
  AppendWrapped("", document.title, out);
  if (!document.headlines.empty()) out += '\n';
  for (const Headline& headline : document.headlines) {
    const bool alarming = headline.tone == Tone::kWarning || headline.tone == Tone::kBad;
    AppendWrapped(alarming ? kAlarmingMark : kPlainMark, headline.text, out);
  }
  AppendFacts(document.facts, out);
  for (const ShownTable& table : ShowTables(document, only_table)) {
    AppendTable(table, /*must_fit=*/only_table.empty(), out);
  }
  if (!document.notes.entries().empty()) out += "\nNotes\n";
  for (const Note& note : document.notes.entries()) AppendWrapped("  - ", ShowNote(note), out);
  return out;
}

}  // namespace commreplay
