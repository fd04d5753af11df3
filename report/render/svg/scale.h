#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/document.h"

namespace commreplay {

// Maps an axis's values to a stretch of the drawing, and chooses round values to mark on it.
class Scale {
 public:
  struct Tick {
    double value = 0;
    std::string label;
  };

  // Covers those of `values` that the axis can show, from pixel `from` to pixel `to`.
  Scale(Axis axis, std::span<const double> values, double from, double to);

  // Ends an even axis at this value, and not at the next round one.
  void EndAt(double value);

  [[nodiscard]] bool Shows(double value) const;
  // A value that it cannot show goes to the nearer end.
  [[nodiscard]] double operator()(double value) const;

  [[nodiscard]] const Axis& axis() const { return axis_; }
  [[nodiscard]] double from() const { return from_; }
  [[nodiscard]] double to() const { return to_; }
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  void ChooseEvenTicks(double least, double most);
  void ChooseLogarithmicTicks(double least, double most);
  void AddTick(double value);

  Axis axis_;
  double from_;
  double to_;
  std::vector<Tick> ticks_;
  Interval ends_;
};

}  // namespace commreplay
