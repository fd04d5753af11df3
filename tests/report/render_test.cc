#include "report/render/render.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "report/render/svg/scale.h"
#include "report/run/document.h"
#include "tests/report/timed_runs.h"
#include "tests/support/harness.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using enum DocumentFormat;

constexpr std::string_view kHostile = "</svg><script>x()</script><img src=x>\"' | *a* \x1B[2J";

Document WithTable(std::vector<Column> columns, std::vector<Row> rows) {
  return {.title = "Title", .tables = {{"t", "Table", "", std::move(columns), std::move(rows)}}};
}

Document WithNames(const std::vector<std::string>& names) {
  std::vector<Row> rows;
  for (const std::string& name : names) rows.push_back({name, -1.5});
  return WithTable({{"name", "name"}, {"time_us", "time", Unit::kMicroseconds}}, rows);
}

// Has `name` in every place that takes text, and a chart of every kind.
Document NamedEverywhere(const std::string& name) {
  const Axis axis{name, Unit::kMicroseconds};
  Document document{
      .title = name,
      .headlines = {{Tone::kBad, name}},
      .facts = {{name, name}},
      .charts = {{name, name, Histogram{name, axis, {{name, 1}}}},
                 {name, name, BarChart{axis, {name, name}, {{name, {2, -1}}}}},
                 {name, name, RangeChart{axis, {name}, {{name, 2, {1, 3}, Interval{0, 4}}}, {1}}},
                 {name, name, LineChart{axis, axis, {{name, {{1, 2}, {2, 3}}}}}},
                 {name, name, HeatMap{name, name, axis, {name}, {name}, {5}}},
                 {name, name,
                  TimelineChart{axis,
                                1,
                                1,
                                {name},
                                {Hue::kBlue},
                                {{name, name, {{{0, 1}}}, {{{0, 1}, 0, name}}}},
                                name}}},
      .tables = {{"t", name, name, {{name, name}}, {{name}}}}};
  for (Chart& chart : document.charts) chart.leads = true;  // So that none is left out.
  document.notes.Add(NoteId::kOther, name);
  return document;
}

// In characters, of which a Chinese one takes two columns.
size_t WidestLine(std::string_view text) {
  size_t widest = 0;
  while (!text.empty()) {
    size_t width = 0;
    for (const unsigned char c : TakeLine(text)) width += c == 0xE5 ? 2 : (c & 0xC0) != 0x80;
    widest = std::max(widest, width);
  }
  return widest;
}

TEST(Render, NumbersHaveUnitsThatPeopleRead) {
  EXPECT_EQ(FormatNumber(3427, Unit::kMicroseconds), "3.43 ms");
  EXPECT_EQ(FormatNumber(1234567, Unit::kCount), "1,234,567");
  EXPECT_EQ(FormatNumber(2.5, Unit::kCount), "2.50");
  EXPECT_EQ(FormatNumber(187.4, Unit::kGigabytesPerSecond), "187 GB/s");
  EXPECT_EQ(FormatNumber(0.0224, Unit::kGigabytesPerSecond), "22.4 MB/s");
  EXPECT_EQ(FormatNumber(0.123, Unit::kChange), "+12.3%");
  EXPECT_EQ(FormatValue({}, Unit::kBytes), "-");
}

TEST(Render, TextFitsAHundredColumnsWhateverItHolds) {
  std::string chinese;
  for (int count = 0; count < 200; ++count) chinese += "\u5C42";
  for (const std::string& name : {std::string(500, 'x'), chinese}) {
    EXPECT_LE(WidestLine(Render(NamedEverywhere(name), kText)), 100);
  }
  const std::vector<Column> columns(30, {"key", "heading", Unit::kBytes});
  const std::string text = Render(WithTable(columns, {Row(30, 2048.0)}), kText);
  EXPECT_LE(WidestLine(text), 100);
  EXPECT_GE(std::count(text.begin(), text.end(), 'K'), 30);
}

TEST(Render, TextKeepsANumberWithItsUnit) {
  const Document document{.title = std::string(95, 'x') + " 18.0 ms"};
  EXPECT_TRUE(Mentions(Render(document, kText), {"x\n18.0 ms"}));
}

TEST(Render, TextDropsSpareAndEmptyColumnsButCsvKeepsThem) {
  const Document document = WithTable({{"a", "name"},
                                       {"b", std::string(60, 'b'), Unit::kCount, Column::kIfRoom},
                                       {"c", std::string(60, 'c'), Unit::kCount, Column::kIfRoom},
                                       {"d", "empty"},
                                       {"e", "hidden", Unit::kCount, Column::kDataOnly}},
                                      {{"x", 1.0, 2.0, {}, 0.1}});
  const std::string text = Render(document, kText);
  EXPECT_TRUE(Contains(text, "bbb"));
  EXPECT_FALSE(Contains(text, "ccc") || Contains(text, "empty") || Contains(text, "hidden"));
  EXPECT_EQ(Render(document, kCsv), "a,b,c,d,e\nx,1,2,,0.1\n");
  EXPECT_EQ(Render(document, kTsv), "a\tb\tc\td\te\nx\t1\t2\t\t0.1\n");
}

TEST(Render, ALongTableKeepsItsHeaviestRowsInOrderUnlessNamed) {
  Document document = WithNames({"first", "light", "last"});
  document.tables[0].brief_rows = 2;
  document.tables[0].row_weights = {2, 1, 3};
  for (const DocumentFormat format : {kText, kMarkdown}) {
    const std::string cut = Render(document, format);
    EXPECT_FALSE(Contains(cut, "light"));
    EXPECT_LT(cut.find("first"), cut.find("last"));
    EXPECT_TRUE(Mentions(cut, {"2 of 3 rows", "--table t"}));
    EXPECT_TRUE(Contains(Render(document, format, "t"), "light"));
  }
  EXPECT_TRUE(Mentions(ErrorOf([&] { Render(document, kCsv, "other"); }), {"other", "it has t"}));
}

TEST(Render, NamesStayTextInSpreadsheets) {
  EXPECT_EQ(Render(WithNames({"=1+1", " @SUM(A1)", "-x", "a,\"b\"", "a;=b", "a\nb"}), kCsv),
            "name,time_us\n'=1+1,-1.5\n' @SUM(A1),-1.5\n'-x,-1.5\n\"a,\"\"b\"\"\",-1.5\n"
            "\"a;=b\",-1.5\na\uFFFDb,-1.5\n");
  EXPECT_EQ(Render(WithNames({"a\t=b"}), kTsv), "name\ttime_us\na\uFFFD=b\t-1.5\n");
}

TEST(Render, NamesStayTextInMarkdown) {
  EXPECT_TRUE(Mentions(Render(WithNames({"a|b", "_x_ all_reduce", "![i](u)", "@team"}), kMarkdown),
                       {R"(| a\|b |)", R"(\_x\_ all_reduce)", R"(!\[i\](u))", "@&#8203;team"}));
}

TEST(Render, NamesStayTextInEveryPlace) {
  const Document document = NamedEverywhere(std::string(kHostile));
  for (const DocumentFormat format : {kText, kMarkdown, kHtml, kCsv, kTsv}) {
    const std::string rendered = Render(document, format);
    EXPECT_TRUE(Contains(rendered, "x()"));
    EXPECT_FALSE(Contains(rendered, "\x1B"));
    if (format != kHtml && format != kMarkdown) continue;
    EXPECT_FALSE(Contains(rendered, "<script") || Contains(rendered, "<img"));
  }
}

TEST(Render, AxesMarkRoundValuesWithTheirUnits) {
  const auto labels = [](const Axis& axis, const std::vector<double>& values) {
    const Scale scale(axis, values, 0, 100);
    std::vector<std::string> all;
    for (const Scale::Tick& tick : scale.ticks()) all.push_back(tick.label);
    return Join(all, "|");
  };
  EXPECT_EQ(labels({"", Unit::kMicroseconds}, {2300}), "0|500 us|1 ms|1.5 ms|2 ms|2.5 ms");
  EXPECT_EQ(labels({"", Unit::kBytes, true}, {0, 1024, 5000}), "1 KiB|2 KiB|4 KiB|8 KiB");
  EXPECT_EQ(labels({"", Unit::kChange}, {-0.04, 0.2}), "-5%|0|+5%|+10%|+15%|+20%");
  EXPECT_EQ(labels({"", Unit::kCount}, {2}), "0|1|2");
}

TEST(Render, ChartsSurviveValuesThatCannotBeDrawn) {
  using Limits = std::numeric_limits<double>;
  for (const double value : {0.0, -1.0, 1e300, Limits::infinity(), Limits::quiet_NaN()}) {
    for (const bool logarithmic : {false, true}) {
      const Axis axis{"axis", Unit::kBytes, logarithmic};
      const TimelineChart::Lane lane{"", "", {{{value, value}, 0, value}}, {{{0, value}, 0, "a"}}};
      Document document{
          .charts = {
              {"", "", LineChart{axis, axis, {{"", {{value, value}}}}}},
              {"", "", HeatMap{"", "", axis, {"a"}, {"b"}, {value}}},
              {"", "", RangeChart{axis, {}, {{"r", value, {value, value}}}}},
              {"", "", BarChart{.x = axis, .bars = {{"b", {value, 1}}}, .with_figures = true}},
              {"", "", TimelineChart{axis, value, value, {"s"}, {}, {lane}}}}};
      for (Chart& chart : document.charts) chart.leads = true;
      const std::string page = Render(document, kHtml);
      EXPECT_FALSE(Contains(page, "nan\"") || Contains(page, "inf\"")) << value;
    }
  }
}

// Many ranks, sizes and blocks, with every rank late now and then.
Result LargeResult(int32_t ranks, int32_t sizes) {
  std::vector<int64_t> sizes_bytes;
  for (int64_t index = 1; index <= sizes; ++index) sizes_bytes.push_back(4 * index * index);
  Trace trace = AllReduces(ranks, sizes_bytes);
  for (Call& call : trace.programs[0].calls) {
    call.block = trace.blocks.Enter(kNoBlock, fmt::format("{} {}", kHostile, *call.in_bytes));
  }
  std::vector latencies_us(ranks, std::vector<int64_t>(sizes, 900));
  for (int32_t rank = 0; rank < ranks; ++rank) latencies_us[rank][rank % sizes] = 100;
  return ResultOf(trace, RecordingOf(latencies_us));
}

TEST(Page, StaysUnderTwoMegabytesAtAnyScale) {
  const Result wide = LargeResult(16'384, 4);
  EXPECT_EQ(wide.stragglers_size(), 16'384);
  EXPECT_LT(Render(DocumentOf(wide), kHtml).size(), 2'000'000);
  EXPECT_LT(Render(DocumentOf(LargeResult(2, 10'000)), kHtml).size(), 2'000'000);
}

// Reports what the browser made of a page.
constexpr std::string_view kProbe = R"(<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
const clipped = all('figure > svg text').filter((text) => {
  const inner = box(text), outer = box(text.closest('svg'));
  return inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.bottom > outer.bottom;
});
document.body.textContent = [
  'drawn=' + all('figure > svg').filter((svg) => box(svg).height > 50).length,
  'active=' + (all('script, img, link, iframe, a').length - 1),
  'clipped=' + clipped.map((text) => text.textContent),
  'sideways=' + (document.documentElement.scrollWidth > innerWidth),
  'named=' + all('td').some((cell) => cell.textContent.includes('<img src=x>')), ''].join(';');
</script>)";

TEST(Page, DrawsInARealBrowser) {
  if (RunProgram({"sh", "-c", "command -v chromium"}).status != 0) {
    GTEST_SKIP() << "chromium is not installed";
  }
  std::string page = Render(DocumentOf(LargeResult(100, 30)), kHtml);
  // Without its policy the page may run the probe, and must owe its safety to escaping alone.
  const std::string_view policy = "Content-Security-Policy";
  page.erase(page.find(policy), policy.size());
  const TempFolder folder;
  const Outcome browser = RunProgram(
      {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
       "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
       "--user-data-dir=" + folder.PathOf("profile"), "--window-size=1280,900", "--dump-dom",
       "file://" + folder.Write("page.html", page + std::string(kProbe))});
  EXPECT_TRUE(Mentions(browser.out, {"drawn=4;active=0;clipped=;sideways=false;named=true;"}))
      << browser.err;
}

}  // namespace
}  // namespace commreplay
