#include "report/render/svg/scale.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace commreplay {
namespace {

constexpr double kMostIntervals = 6;
constexpr double kTiny = 1e-9;

// Sizes and numbers of ranks are round in powers of two.
bool IsBinary(const Axis& axis) {
  return axis.unit == Unit::kBytes ||
         (axis.logarithmic && (axis.unit == Unit::kId || axis.unit == Unit::kCount));
}

double RoundStep(const Axis& axis, double least_step) {
  if (axis.unit == Unit::kBytes || axis.unit == Unit::kId || axis.unit == Unit::kCount) {
    least_step = std::max(least_step, 1.0);
  }
  if (IsBinary(axis)) return std::exp2(std::ceil(std::log2(least_step)));
  const double decade = std::pow(10, std::floor(std::log10(least_step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least_step * (1 - kTiny)) return factor * decade;
  }
  return 10 * decade;
}

// "2.50 ms" becomes "2.5 ms", and "4.00 MiB" "4 MiB".
std::string WithoutTrailingZeros(std::string label) {
  const size_t point = label.find('.');
  if (point == std::string::npos) return label;
  const size_t end = std::min(label.find_first_not_of("0123456789", point + 1), label.size());
  const size_t last = label.find_last_not_of('0', end - 1);
  const size_t keep = last == point ? point : last + 1;
  return label.erase(keep, end - keep);
}

}  // namespace

Scale::Scale(Axis axis, std::span<const double> values, double from, double to)
    : axis_(std::move(axis)), from_(from), to_(to) {
  std::vector<double> shown;
  std::copy_if(values.begin(), values.end(), std::back_inserter(shown),
               [&](double value) { return Shows(value); });
  if (shown.empty()) shown.push_back(1);
  const auto [least, most] = std::minmax_element(shown.begin(), shown.end());
  if (axis_.logarithmic) {
    ChooseLogarithmicTicks(*least, *most);
  } else {
    ChooseEvenTicks(*least, *most);
  }
  ends_ = {ticks_.front().value, ticks_.back().value};
}

void Scale::EndAt(double value) {
  if (!Shows(value) || value <= ends_.low) return;
  ends_.high = value;
  std::erase_if(ticks_, [&](const Tick& tick) { return tick.value > value; });
}

bool Scale::Shows(double value) const {
  return std::abs(value) < 1e30 && (!axis_.logarithmic || value > 1e-30);
}

double Scale::operator()(double value) const {
  const auto [low, high] = ends_;
  value = std::isnan(value) ? low : std::clamp(value, low, high);
  return std::lerp(from_, to_,
                   axis_.logarithmic ? std::log(value / low) / std::log(high / low)
                                     : (value - low) / (high - low));
}

void Scale::ChooseEvenTicks(double least, double most) {
  // Ids only name things. Any other axis starts at zero, so that lengths can be compared.
  if (axis_.unit != Unit::kId) {
    least = std::min(least, 0.0);
    most = std::max(most, 0.0);
  }
  if (most - least < kTiny) most = least + 1;
  const double step = RoundStep(axis_, std::max(most - least, most * kTiny) / kMostIntervals);
  const auto first = std::llround(std::floor(least / step + kTiny));
  const auto last = std::max(first + 1, std::llround(std::ceil(most / step - kTiny)));
  for (auto index = first; index <= last; ++index) AddTick(static_cast<double>(index) * step);
}

void Scale::ChooseLogarithmicTicks(double least, double most) {
  const double base = IsBinary(axis_) ? 2 : 10;
  const double low = std::floor(std::log(least) / std::log(base) + kTiny);
  const double high = std::max(low + 1, std::ceil(std::log(most) / std::log(base) - kTiny));
  const double stride = std::ceil((high - low) / kMostIntervals);
  for (int index = 0; low + (index - 1) * stride < high; ++index) {
    const double value = std::pow(base, low + index * stride);
    // Few decades leave room for marks between them.
    if (base == 10 && high - low <= 2 && index > 0) {
      for (const double part : {0.2, 0.5}) AddTick(value * part);
    }
    AddTick(value);
  }
}

void Scale::AddTick(double value) {
  const bool bare_zero = value == 0 && axis_.unit != Unit::kShare;
  ticks_.push_back(
      {value, bare_zero ? "0" : WithoutTrailingZeros(FormatNumber(value, axis_.unit))});
}

}  // namespace commreplay
