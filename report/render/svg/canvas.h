#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/render/svg/scale.h"

namespace commreplay {

// In pixels, from the top left.
struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
};

// An SVG drawing. Everything written through it is escaped, and a `tip` shows under the pointer.
class Canvas {
 public:
  static constexpr double kWidth = 560;
  static constexpr double kWideWidth = 1160;  // Its text is then as large as in two side by side.
  static constexpr double kTop = 10;
  static constexpr double kRightMargin = 28;  // Leaves room for half of an axis's last label.
  static constexpr double kRowHeight = 22;
  static constexpr double kAxisHeight = 40;  // Of the labels under a drawing.
  enum Anchor : uint8_t { kStart, kMiddle, kEnd };

  explicit Canvas(double width = kWidth) : width_(width) {}

  void Rectangle(Box box, std::string_view colour, std::string_view tip = {}, double opacity = 1);
  void Line(Box ends, std::string_view colour, bool dashed = false);
  void Text(double x, double y, Anchor anchor, std::string_view text);
  void Heading(double x, double y, std::string_view text);
  // In the middle of a box of this hue. It is shortened to fit, or left out.
  void TextWithin(Box box, Hue hue, std::string_view text);
  void UprightText(double x, double y, std::string_view text);
  void Marker(double x, double y, size_t series, std::string_view tip);
  void Polyline(std::string_view points, size_t series);
  void Band(std::string_view points, size_t series);  // A pale polygon.
  void Stroke(std::string_view path_data, double width);

  // Grid lines across `plot`, their values and the axis's label.
  void LevelAxis(const Scale& scale, Box plot);
  void UprightAxis(const Scale& scale, Box plot);

  // Labels for equal slots side by side, or one above the other. Some are left out if crowded.
  void LabelColumns(std::span<const std::string> labels, Box plot);
  void LabelRows(std::span<const std::string> labels, Box plot);

  [[nodiscard]] std::string Finish(double height, std::string_view title) const;

 private:
  double width_;
  std::string body_;
};

inline constexpr std::string_view kInk = "#1c2430";

// Okabe and Ito's colours, which colour-blind readers can tell apart.
std::string_view ColourOf(Hue hue);
Hue HueOf(size_t series, std::span<const Hue> hues = {});

// Empty for a lone series without a name. `stroke` names what Canvas::Stroke drew.
std::string Legend(std::span<const std::string> series, std::span<const Hue> hues = {},
                   std::string_view stroke = {});
// Lines are told apart by marker as well as by colour.
std::string MarkerLegend(std::span<const std::string> series);

// The margin that LabelRows needs for these.
double RowLabelWidth(std::span<const std::string> labels);

}  // namespace commreplay
