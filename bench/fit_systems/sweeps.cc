#include "bench/fit_systems/sweeps.h"

#include <algorithm>
#include <string_view>

#include "sim/calibration/csv.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/text.h"

namespace commreplay {

std::vector<SweepRow> ReadSweeps(const std::string& path, std::span<const StartingSystem> systems) {
  const InputFile file(path);
  Notes unused_columns;
  std::string_view text = file.bytes();
  const std::vector<Measurement> measurements = ParseMeasurementCsv(text, path, unused_columns);
  const std::vector<std::string_view> headings = Split(TakeLine(text), ',');
  std::vector<SweepRow> rows;
  for (const Measurement& measurement : measurements) {
    const std::vector<std::string_view> fields = Split(TakeLine(text), ',');
    const auto field = [&](std::string_view heading) {
      const auto column =
          static_cast<size_t>(std::ranges::find(headings, heading) - headings.begin());
      if (column >= fields.size())
        throw Error("{}: line {}: no {}", path, rows.size() + 2, heading);
      return std::string(fields[column]);
    };
    const auto system = std::ranges::find(systems, field("system"),
                                          [](const auto& one) { return one.system.name; });
    if (system == systems.end()) throw Error("{}: no system is called {}", path, field("system"));
    SweepRow row{field("sweep").substr(0, field("sweep").find('-')), field("use"),
                 static_cast<size_t>(system - systems.begin()), measurement};
    row.measurement.shape.machine.nccl_variables = {field("algo"), field("proto")};
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace commreplay
