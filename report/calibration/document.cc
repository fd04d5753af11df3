#include "report/calibration/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "report/result.h"
#include "report/statistics.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::CalibrationReport;
using results::MeasuredShape;
using results::MeasuredTime;

constexpr int kCalibrationFormatVersion = 1;
constexpr double kOutlierRatio = 1.5;
constexpr double kPoorMedianError = 0.15;

// Relative errors, without their sign.
struct Errors {
  std::vector<double> before;
  std::vector<double> uncorrected;
  std::vector<double> after;

  void Add(const MeasuredTime& time) {
    before.push_back(std::abs(time.before_us() / time.measured_us() - 1));
    uncorrected.push_back(std::abs(time.uncorrected_us() / time.measured_us() - 1));
    after.push_back(std::abs(time.after_us() / time.measured_us() - 1));
  }
};

results::PredictionError PercentilesOf(std::vector<double> errors) {
  results::PredictionError error;
  error.set_median(Percentile(errors, 50));
  error.set_p90(Percentile(errors, 90));
  return error;
}

// "link.ramp_us, nvls.*".
std::string ListOfUndetermined(const CalibrationReport& report) {
  std::vector<std::string> names;
  for (const std::string& name : report.undetermined()) {
    const std::string table = name.substr(0, name.rfind('.') + 1);
    const bool whole_table = std::ranges::none_of(
        report.parameters(), [&](const auto& fitted) { return fitted.name().starts_with(table); });
    const std::string listed = whole_table ? table + "*" : name;
    if (std::ranges::count(names, listed) == 0) names.push_back(listed);
  }
  return Join(names, ", ");
}

std::vector<Column> ShapeColumns() {
  return {{"op", "op"},
          {"ranks", "ranks", Unit::kCount},
          {"stride", "stride", Unit::kCount},
          {"gpus_per_node", "per node", Unit::kCount},
          {"fabric", "fabric"}};
}

Row ShapeRow(const MeasuredShape& shape) {
  return {std::string(shape.op()), static_cast<double>(shape.ranks()),
          KnownIf(shape.stride() != 1, shape.stride()),
          KnownIf(shape.has_gpus_per_node(), shape.gpus_per_node()),
          shape.has_fabric() ? Value(std::string(shape.fabric())) : Value()};
}

Table ShapesTable(const CalibrationReport& report) {
  Table table{.name = "shapes", .title = "Median error by op and ranks", .columns = ShapeColumns()};
  table.columns.insert(table.columns.end(), {{"points", "points", Unit::kCount},
                                             {"error_before", "before", Unit::kShare},
                                             {"error_after", "after", Unit::kShare}});
  for (const MeasuredShape& shape : report.shapes()) {
    Row& row = table.rows.emplace_back(ShapeRow(shape));
    row.insert(row.end(), {static_cast<double>(shape.points()), shape.error_before().median(),
                           shape.error_after().median()});
    table.row_weights.push_back(shape.error_after().median());
  }
  return table;
}

Table ParametersTable(const CalibrationReport& report) {
  Table table{.name = "parameters",
              .title = "Fitted parameters",
              .columns = {{"name", "name"},
                          {"base", "base", Unit::kNumber},
                          {"fitted", "fitted", Unit::kNumber},
                          {"standard_error", "standard error", Unit::kShare}}};
  for (const results::FittedValue& parameter : report.parameters()) {
    table.rows.push_back({std::string(parameter.name()), parameter.base(), parameter.fitted(),
                          parameter.standard_error()});
  }
  return table;
}

Table MeasurementsTable(const CalibrationReport& report) {
  Table table{.name = "measurements",
              .title = "Measurements",
              .columns = ShapeColumns(),
              .on_request = true};
  table.columns.insert(table.columns.end(),
                       {{"bytes", "size", Unit::kBytes},
                        {"measured_us", "measured", Unit::kMicroseconds},
                        {"before_us", "before", Unit::kMicroseconds},
                        {"after_us", "after", Unit::kMicroseconds},
                        {"uncorrected_us", "uncorrected", Unit::kMicroseconds}});
  for (const MeasuredTime& time : report.measurements()) {
    Row& row = table.rows.emplace_back(ShapeRow(report.shapes(time.shape())));
    row.insert(row.end(), {time.bytes(), time.measured_us(), time.before_us(), time.after_us(),
                           time.uncorrected_us()});
  }
  return table;
}

std::string Describe(const results::PredictionError& error) {
  return fmt::format("median {}, p90 {}", FormatNumber(error.median(), Unit::kShare),
                     FormatNumber(error.p90(), Unit::kShare));
}

}  // namespace

CalibrationReport ReportOfFit(CalibrationReport figures, Notes notes) {
  figures.set_report("calibration");
  figures.set_format_version(kCalibrationFormatVersion);
  Errors all;
  std::vector<Errors> by_shape(figures.shapes_size());
  int64_t outliers = 0;
  for (const MeasuredTime& time : figures.measurements()) {
    all.Add(time);
    by_shape.at(time.shape()).Add(time);
    const double ratio = time.uncorrected_us() / time.measured_us();
    if (ratio > kOutlierRatio || ratio < 1 / kOutlierRatio) ++outliers;
  }
  const auto store = [](const Errors& errors, auto& message) {
    *message.mutable_error_before() = PercentilesOf(errors.before);
    *message.mutable_error_after() = PercentilesOf(errors.after);
  };
  store(all, figures);
  for (int index = 0; index < figures.shapes_size(); ++index) {
    store(by_shape[index], *figures.mutable_shapes(index));
    figures.mutable_shapes(index)->set_points(static_cast<int32_t>(by_shape[index].after.size()));
  }
  *figures.mutable_error_uncorrected() = PercentilesOf(all.uncorrected);
  figures.set_poor_fit(figures.error_uncorrected().median() > kPoorMedianError);

  notes.Add(NoteId::kOutliersDownweighted,
            fmt::format("Measurements that are off by more than a factor of {} had little weight "
                        "in the parameters, but corrections follow those that others confirm; "
                        "check them with --table measurements.",
                        kOutlierRatio),
            outliers);
  if (!figures.undetermined().empty()) {
    notes.Add(NoteId::kParametersUndetermined,
              fmt::format("The data could not determine these, so they keep their base values: {}.",
                          ListOfUndetermined(figures)));
  }
  StoreNotes(notes, *figures.mutable_notes());
  return figures;
}

Document DocumentOf(const CalibrationReport& report) {
  Document document{
      .title = fmt::format("Calibrated {} to {}", report.system(),
                           Plural(report.measurements_size(), "measurement")),
      .facts = {{"Error before", Describe(report.error_before())},
                {"Error after", Describe(report.error_after())},
                {"Without corrections", Describe(report.error_uncorrected())}},
      .tables = {ShapesTable(report), ParametersTable(report), MeasurementsTable(report)},
      .notes = NotesOf(report.notes())};
  if (report.poor_fit()) {
    document.headlines.push_back(
        {Tone::kWarning,
         "The fit is poor. Check the base system, the ops and the ranks per node."});
  }
  return document;
}

}  // namespace commreplay
