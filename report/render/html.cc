#include <fmt/core.h>

#include "report/render/formats.h"
#include "report/render/render.h"
#include "report/render/shown.h"
#include "report/render/svg/chart.h"

namespace commreplay {
namespace {

// A page scrolls, so it keeps this many times the rows that text does.
constexpr size_t kRoom = 8;

// The policy lets the page load nothing and run nothing, whatever a name in it may hold.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { margin: 0; background: #f6f7f9; color: #1c2430; font: 15px/1.45 system-ui, sans-serif; }
main { max-width: 1200px; margin: 0 auto; padding: 24px; overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0 0 14px; }
h2 { font-size: 16px; margin: 0 0 8px; }
section, figure, dl { background: #fff; border: 1px solid #dde1e7; border-radius: 6px;
  margin: 14px 0 0; padding: 12px 16px; }
.finding { background: #fff; border-left: 5px solid #8a94a3; margin: 0 0 6px; padding: 7px 12px; }
.finding b { margin-right: 6px; }
.good { border-color: #0072b2; background: #e8f3fa; }
.warning { border-color: #e69f00; background: #fdf4df; }
.bad { border-color: #b23c00; background: #fce9df; }
dl { display: flex; flex-wrap: wrap; gap: 6px 32px; }
dt, .caption { color: #566070; font-size: 13px; }
dd { margin: 0; }
.caption { margin: 6px 0 0; }
.charts { display: grid; gap: 0 14px; align-items: stretch;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 460px), 1fr)); }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; font-size: 13px; }
.legend svg { width: 14px; height: 14px; margin-right: 5px; vertical-align: -2px; }
figure > svg { display: block; width: 100%; max-width: 680px; }
.wide { grid-column: 1 / -1; overflow-x: auto; }
.wide > svg { max-width: none; min-width: 860px; }
svg text { font-size: 11px; fill: #3a4454; }
.on-dark text, .on-light text { font-size: 10px; fill: #10151c; pointer-events: none; }
.on-dark text { fill: #fff; }
.charts + .finding { margin-top: 14px; }
.scroll { overflow: auto; max-height: 640px; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 10px; text-align: right; white-space: nowrap; }
th { position: sticky; top: 0; background: #fff; box-shadow: inset 0 -1px #8a94a3; }
tbody tr:nth-child(even) { background: #f6f7f9; }
.text { text-align: left; }
.long { text-align: left; white-space: normal; min-width: 280px; max-width: 560px; }
th.barred { padding-right: 98px; }
.bar { display: inline-block; width: 80px; margin-left: 8px; }
.bar i { display: block; height: 10px; background: #56b4e9; }
ul { margin: 0; padding-left: 20px; }
@media print { .scroll { max-height: none; } figure { break-inside: avoid; } }
</style>
)";

void AppendCaption(std::string_view text, std::string& out) {
  if (!text.empty()) out += fmt::format("<p class=\"caption\">{}</p>\n", EscapeMarkup(text));
}

// A sign goes with each colour, for those who cannot tell the colours apart.
void AppendHeadline(const Headline& headline, std::string& out) {
  constexpr std::string_view kClasses[] = {"", " good", " warning", " bad"};
  constexpr std::string_view kMarks[] = {"", "<b>&#10003;</b>", "<b>!</b>", "<b>&#10007;</b>"};
  const auto tone = static_cast<size_t>(headline.tone);
  out += fmt::format("<p class=\"finding{}\">{}{}</p>\n", kClasses[tone], kMarks[tone],
                     EscapeMarkup(headline.text));
}

void AppendFacts(const std::vector<Fact>& facts, std::string& out) {
  if (facts.empty()) return;
  out += "<dl>\n";
  for (const Fact& fact : facts) {
    out += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", EscapeMarkup(fact.name),
                       EscapeMarkup(fact.value));
  }
  out += "</dl>\n";
}

// A page opens on its leading charts whatever they show: one stacked bar is still the breakdown.
void AppendCharts(const std::vector<Chart>& charts, bool leading, std::string& out) {
  std::string figures;
  for (const Chart& chart : charts) {
    if (chart.leads != leading || (!leading && !SaysSomething(chart))) continue;
    const std::string drawing = DrawChart(chart);
    if (drawing.empty()) continue;
    figures += fmt::format("<figure{}><h2>{}</h2>\n{}", chart.wide ? R"( class="wide")" : "",
                           EscapeMarkup(chart.title), drawing);
    AppendCaption(chart.caption, figures);
    figures += "</figure>\n";
  }
  if (!figures.empty()) out += fmt::format("<div class=\"charts\">\n{}</div>\n", figures);
}

// The leading charts come as early as they can, so that they are seen without scrolling.
void AppendOpening(const Document& document, bool with_charts, std::string& out) {
  std::string charts;
  if (with_charts) AppendCharts(document.charts, /*leading=*/true, charts);
  std::string later;
  for (const Headline& headline : document.headlines) {
    const bool leads = charts.empty() || headline.leads || headline.tone != Tone::kPlain;
    AppendHeadline(headline, leads ? out : later);
  }
  out += charts + later;
}

// Only a long name may wrap.
std::string_view ClassOf(const ShownColumn& column, std::string_view cell) {
  constexpr size_t kLongName = 40;
  if (!column.is_text) return "";
  return cell.size() > kLongName ? R"( class="long")" : R"( class="text")";
}

void AppendTable(const ShownTable& table, std::string& out) {
  out += fmt::format("<section><h2>{}</h2>\n<div class=\"scroll\"><table>\n<thead><tr>",
                     EscapeMarkup(table.title));
  for (const ShownColumn& column : table.columns) {
    out += fmt::format("<th{}>{}</th>",
                       column.bars.empty() ? ClassOf(column, column.heading) : R"( class="barred")",
                       EscapeMarkup(column.heading));
  }
  out += "</tr></thead>\n<tbody>\n";
  for (size_t row = 0; row < table.rows; ++row) {
    out += "<tr>";
    for (const ShownColumn& column : table.columns) {
      out += fmt::format("<td{}>{}", ClassOf(column, column.cells[row]),
                         EscapeMarkup(column.cells[row]));
      if (!column.bars.empty()) {
        out += fmt::format(R"(<span class="bar"><i style="width:{:.0f}%"></i></span>)",
                           100 * column.bars[row]);
      }
      out += "</td>";
    }
    out += "</tr>\n";
  }
  out += "</tbody></table></div>\n";
  AppendCaption(table.remark, out);
  AppendCaption(table.caption, out);
  out += "</section>\n";
}

void AppendNotes(const Notes& notes, std::string& out) {
  if (notes.entries().empty()) return;
  out += "<section><h2>Notes</h2><ul>\n";
  for (const Note& note : notes.entries()) {
    out += fmt::format("<li>{}</li>\n", EscapeMarkup(ShowNote(note)));
  }
  out += "</ul></section>\n";
}

}  // namespace

std::string RenderHtml(const Document& document, std::string_view only_table) {
  std::string out = fmt::format("{0}<title>{1}</title>\n</head>\n<body><main>\n<h1>{1}</h1>\n",
                                kHead, EscapeMarkup(document.title));
  AppendOpening(document, only_table.empty(), out);
  AppendFacts(document.facts, out);
  if (only_table.empty()) AppendCharts(document.charts, /*leading=*/false, out);
  for (const ShownTable& table : ShowTables(document, only_table, kRoom)) AppendTable(table, out);
  AppendNotes(document.notes, out);
  return out + "</main></body>\n</html>\n";
}

}  // namespace commreplay
