#include "cli/calibration_document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/statistics.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

constexpr double kOutlierRatio = 1.5;
constexpr double kPoorMedianError = 0.15;

// Relative errors, without their sign.
struct Errors {
  std::vector<double> before;
  std::vector<double> after;

  void Add(const Calibration& calibration, size_t index, double measured_us) {
    before.push_back(std::abs(calibration.before_us[index] / measured_us - 1));
    after.push_back(std::abs(calibration.after_us[index] / measured_us - 1));
  }
};

const std::vector<Column>& ShapeColumns() {
  static const std::vector<Column> kColumns = {{"op", "op"},
                                               {"ranks", "ranks", Unit::kCount},
                                               {"stride", "stride", Unit::kCount},
                                               {"gpus_per_node", "per node", Unit::kCount},
                                               {"fabric", "fabric"}};
  return kColumns;
}

Row ShapeRow(const Shape& shape) {
  const Overrides& machine = shape.machine;
  return {std::string(shape.op == Op::kSend ? "sendrecv" : Name(shape.op)),
          static_cast<double>(shape.ranks), KnownIf(shape.stride != 1, shape.stride),
          KnownIf(machine.gpus_per_node.has_value(), machine.gpus_per_node.value_or(0)),
          machine.fabric ? Value(std::string(Name(*machine.fabric))) : Value()};
}

Table ShapesTable(const Calibration& calibration, std::span<const Measurement> measurements) {
  std::map<Shape, Errors> errors_of_shape;
  for (size_t index = 0; index < measurements.size(); ++index) {
    errors_of_shape[measurements[index].shape].Add(calibration, index, measurements[index].time_us);
  }
  Table table{.name = "shapes", .title = "Median error", .columns = ShapeColumns()};
  table.columns.insert(table.columns.end(), {{"points", "points", Unit::kCount},
                                             {"error_before", "before", Unit::kShare},
                                             {"error_after", "after", Unit::kShare}});
  for (const auto& [shape, errors] : errors_of_shape) {
    Row& row = table.rows.emplace_back(ShapeRow(shape));
    row.insert(row.end(), {static_cast<double>(errors.after.size()), Median(errors.before),
                           Median(errors.after)});
    table.row_weights.push_back(Median(errors.after));
  }
  return table;
}

Table ParametersTable(const Calibration& calibration) {
  Table table{.name = "parameters",
              .title = "Fitted parameters",
              .columns = {{"name", "name"},
                          {"base", "base", Unit::kNumber},
                          {"fitted", "fitted", Unit::kNumber},
                          {"standard_error", "standard error", Unit::kShare}}};
  for (const FittedParameter& parameter : calibration.fitted) {
    table.rows.push_back(
        {parameter.name, parameter.base, parameter.value, parameter.relative_error});
  }
  return table;
}

Table MeasurementsTable(const Calibration& calibration, std::span<const Measurement> measurements) {
  Table table{.name = "measurements",
              .title = "Measurements",
              .columns = ShapeColumns(),
              .on_request = true};
  table.columns.insert(table.columns.end(), {{"bytes", "size", Unit::kBytes},
                                             {"measured_us", "measured", Unit::kMicroseconds},
                                             {"before_us", "before", Unit::kMicroseconds},
                                             {"after_us", "after", Unit::kMicroseconds}});
  for (size_t index = 0; index < measurements.size(); ++index) {
    const Measurement& measurement = measurements[index];
    Row& row = table.rows.emplace_back(ShapeRow(measurement.shape));
    row.insert(row.end(), {static_cast<double>(measurement.bytes), measurement.time_us,
                           calibration.before_us[index], calibration.after_us[index]});
  }
  return table;
}

std::string Summary(std::vector<double> errors) {
  return fmt::format("median {}, p90 {}", FormatNumber(Percentile(errors, 50), Unit::kShare),
                     FormatNumber(Percentile(errors, 90), Unit::kShare));
}

// "link.ramp_us, nvls.*".
std::string ListOfUndetermined(const Calibration& calibration) {
  std::vector<std::string> names;
  for (const std::string& name : calibration.undetermined) {
    const std::string table = name.substr(0, name.rfind('.') + 1);
    const bool whole_table = std::ranges::none_of(
        calibration.fitted, [&](const auto& fitted) { return fitted.name.starts_with(table); });
    const std::string listed = whole_table ? table + "*" : name;
    if (std::ranges::count(names, listed) == 0) names.push_back(listed);
  }
  return Join(names, ", ");
}

}  // namespace

Document DocumentOf(const Calibration& calibration, std::span<const Measurement> measurements,
                    Notes notes) {
  Errors errors;
  int64_t outliers = 0;
  for (size_t index = 0; index < measurements.size(); ++index) {
    errors.Add(calibration, index, measurements[index].time_us);
    const double ratio = calibration.after_us[index] / measurements[index].time_us;
    outliers += ratio > kOutlierRatio || ratio < 1 / kOutlierRatio;
  }
  notes.Merge(calibration.notes);
  notes.Add(NoteId::kOutliersDownweighted,
            fmt::format("Measurements that are off by more than a factor of {} had little weight; "
                        "--table measurements shows them.",
                        kOutlierRatio),
            outliers);
  Document document{
      .title = fmt::format("Calibrated {} to {}", calibration.system.name,
                           Plural(std::ssize(measurements), "measurement")),
      .facts = {{"Error before", Summary(errors.before)}, {"Error after", Summary(errors.after)}},
      .tables = {ShapesTable(calibration, measurements), ParametersTable(calibration),
                 MeasurementsTable(calibration, measurements)}};
  if (Median(errors.after) > kPoorMedianError) {
    document.headlines.push_back(
        {Tone::kWarning,
         "The fit is poor. Check the base system, the ops and the ranks per node."});
  }
  if (!calibration.undetermined.empty()) {
    notes.Add(NoteId::kParametersUndetermined,
              fmt::format("The data could not determine these, so they keep their base values: {}.",
                          ListOfUndetermined(calibration)));
  }
  document.notes = std::move(notes);
  return document;
}

}  // namespace commreplay
