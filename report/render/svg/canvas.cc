#include "report/render/svg/canvas.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/render/render.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::string_view kGridColour = "#e3e6eb";
constexpr std::string_view kZeroColour = "#8a94a3";
constexpr size_t kMostLabelCharacters = 54;
constexpr double kLineHeight = 14;

std::string Element(std::string_view name, std::string_view attributes, std::string_view tip) {
  if (tip.empty()) return fmt::format("<{} {}/>\n", name, attributes);
  return fmt::format("<{0} {1}><title>{2}</title></{0}>\n", name, attributes, EscapeMarkup(tip));
}

std::string Shortened(std::string_view label, size_t characters = kMostLabelCharacters) {
  if (label.size() <= characters) return std::string(label);
  return fmt::format("{:.{}}\u2026", Printable(label), characters - 1);
}

double WidestLabel(std::span<const std::string> labels) {
  size_t most = 0;
  for (const std::string& label : labels) most = std::max(most, label.size());
  // In the widest common font. A short label may be all digits; a long one has narrow letters too.
  const auto characters = static_cast<double>(std::min(most, kMostLabelCharacters));
  return 5.6 * characters + std::min(characters, 14.0);
}

// Calls `draw` with the middle of every slot that has room for its label.
void ForSpacedLabels(std::span<const std::string> labels, Interval stretch, double room,
                     const auto& draw) {
  const double slot = (stretch.high - stretch.low) / static_cast<double>(labels.size());
  const auto every = static_cast<size_t>(std::ceil(room / slot));
  for (size_t index = 0; index < labels.size(); index += every) {
    draw(stretch.low + (static_cast<double>(index) + 0.5) * slot, Shortened(labels[index]));
  }
}

std::string MarkerAt(double x, double y, size_t series, std::string_view tip) {
  // A circle, a square, a triangle, a diamond and an upturned triangle.
  constexpr std::array kShapes = {"m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z",
                                  "m0-5l4.5 8h-9z", "m0-5l5 5l-5 5l-5-5z", "m0 5l4.5-8h-9z"};
  return Element("path",
                 fmt::format(R"(d="M{:.1f} {:.1f}{}" fill="{}")", x, y,
                             kShapes[series % kShapes.size()], ColourOf(HueOf(series))),
                 tip);
}

std::string LegendEntry(std::string_view swatch, std::string_view name) {
  if (name.empty()) return {};
  return fmt::format("<span><svg viewBox=\"0 0 12 12\">{}</svg>{}</span>\n", swatch,
                     EscapeMarkup(name));
}

std::string LegendOf(std::string_view entries) {
  return entries.empty() ? "" : fmt::format("<div class=\"legend\">\n{}</div>\n", entries);
}

}  // namespace

void Canvas::Rectangle(Box box, std::string_view colour, std::string_view tip, double opacity) {
  body_ +=
      Element("rect",
              fmt::format(R"(x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"{})",
                          std::min(box.left, box.right), std::min(box.top, box.bottom),
                          std::abs(box.right - box.left), std::abs(box.bottom - box.top), colour,
                          opacity < 1 ? fmt::format(R"( opacity="{:.2f}")", opacity) : ""),
              tip);
}

void Canvas::Line(Box ends, std::string_view colour, bool dashed) {
  body_ += fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\"{}/>\n", ends.left,
                       ends.top, ends.right, ends.bottom, colour,
                       dashed ? R"( stroke-dasharray="4 3")" : "");
}

void Canvas::Text(double x, double y, Anchor anchor, std::string_view text) {
  constexpr std::array kAnchors = {"start", "middle", "end"};
  body_ +=
      fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" dy=\".35em\" text-anchor=\"{}\">{}</text>\n", x,
                  y, kAnchors[anchor], EscapeMarkup(text));
}

void Canvas::Heading(double x, double y, std::string_view text) {
  body_ += "<g font-weight=\"bold\">";
  Text(x, y, kStart, text);
  body_ += "</g>\n";
}

void Canvas::TextWithin(Box box, Hue hue, std::string_view text) {
  constexpr double kCharacterWidth = 6.4;
  constexpr size_t kFewestOfAShortened = 8;
  const auto room = static_cast<size_t>(std::max(0.0, box.right - box.left - 4) / kCharacterWidth);
  if (room < std::min(text.size(), kFewestOfAShortened)) return;
  const bool is_dark =
      hue == Hue::kBlue || hue == Hue::kRed || hue == Hue::kGreen || hue == Hue::kBlack;
  body_ += fmt::format("<g class=\"{}\">", is_dark ? "on-dark" : "on-light");
  Text((box.left + box.right) / 2, (box.top + box.bottom) / 2, kMiddle, Shortened(text, room));
  body_ += "</g>\n";
}

void Canvas::UprightText(double x, double y, std::string_view text) {
  body_ += fmt::format("<g transform=\"rotate(-90 {:.1f} {:.1f})\">", x, y);
  Text(x, y, kMiddle, text);
  body_ += "</g>\n";
}

void Canvas::Marker(double x, double y, size_t series, std::string_view tip) {
  body_ += MarkerAt(x, y, series, tip);
}

void Canvas::Polyline(std::string_view points, size_t series) {
  body_ += fmt::format("<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"2\"/>\n",
                       points, ColourOf(HueOf(series)));
}

void Canvas::Band(std::string_view points, size_t series) {
  body_ += fmt::format("<polygon points=\"{}\" fill=\"{}\" fill-opacity=\"0.15\"/>\n", points,
                       ColourOf(HueOf(series)));
}

void Canvas::Stroke(std::string_view path_data, double width) {
  body_ += fmt::format("<path d=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{}\"/>\n",
                       path_data, kInk, width);
}

void Canvas::LevelAxis(const Scale& scale, Box plot) {
  double free_from = 0;
  for (const Scale::Tick& tick : scale.ticks()) {
    const double x = scale(tick.value);
    Line({x, plot.top, x, plot.bottom + 4}, tick.value == 0 ? kZeroColour : kGridColour);
    const double half_width = WidestLabel({&tick.label, 1}) / 2;
    if (x - half_width < free_from) continue;
    Text(x, plot.bottom + 12, kMiddle, tick.label);
    free_from = x + half_width;
  }
  Text((plot.left + plot.right) / 2, plot.bottom + 30, kMiddle, scale.axis().label);
}

void Canvas::UprightAxis(const Scale& scale, Box plot) {
  for (const Scale::Tick& tick : scale.ticks()) {
    const double y = scale(tick.value);
    Line({plot.left - 4, y, plot.right, y}, tick.value == 0 ? kZeroColour : kGridColour);
    Text(plot.left - 7, y, kEnd, tick.label);
  }
  UprightText(7, (plot.top + plot.bottom) / 2, scale.axis().label);
}

void Canvas::LabelColumns(std::span<const std::string> labels, Box plot) {
  ForSpacedLabels(labels, {plot.left, plot.right}, WidestLabel(labels) + 8,
                  [&](double x, std::string_view label) {
                    Line({x, plot.bottom, x, plot.bottom + 4}, kZeroColour);
                    Text(x, plot.bottom + 12, kMiddle, label);
                  });
}

void Canvas::LabelRows(std::span<const std::string> labels, Box plot) {
  ForSpacedLabels(labels, {plot.top, plot.bottom}, kLineHeight,
                  [&](double y, std::string_view label) { Text(plot.left - 6, y, kEnd, label); });
}

std::string Canvas::Finish(double height, std::string_view title) const {
  return fmt::format(
      "<svg viewBox=\"0 0 {:.0f} {:.0f}\" role=\"img\" aria-label=\"{}\">\n{}</svg>\n", width_,
      height, EscapeMarkup(title), body_);
}

std::string_view ColourOf(Hue hue) {
  constexpr std::array kColours = {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
                                   "#d55e00", "#000000", "#999999", "#f0c330", "#d0d5dc"};
  return kColours.at(static_cast<size_t>(hue));
}

Hue HueOf(size_t series, std::span<const Hue> hues) {
  // The last two are too pale for a thin line.
  constexpr auto kStrongHues = static_cast<size_t>(Hue::kYellow);
  return series < hues.size() ? hues[series] : static_cast<Hue>(series % kStrongHues);
}

std::string Legend(std::span<const std::string> series, std::span<const Hue> hues,
                   std::string_view stroke) {
  std::string entries;
  for (size_t index = 0; index < series.size(); ++index) {
    entries += LegendEntry(
        fmt::format(R"(<path d="M1 1h10v10H1z" fill="{}"/>)", ColourOf(HueOf(index, hues))),
        series[index]);
  }
  return LegendOf(entries +
                  LegendEntry(fmt::format(R"(<path d="M0 5h12v2H0z" fill="{}"/>)", kInk), stroke));
}

std::string MarkerLegend(std::span<const std::string> series) {
  std::string entries;
  for (size_t index = 0; index < series.size(); ++index) {
    entries += LegendEntry(MarkerAt(6, 6, index, {}), series[index]);
  }
  return LegendOf(entries);
}

double RowLabelWidth(std::span<const std::string> labels) { return WidestLabel(labels) + 10; }

}  // namespace commreplay
