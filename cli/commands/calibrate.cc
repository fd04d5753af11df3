#include "sim/calibration/calibrate.h"

#include "cli/calibration_document.h"
#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/result.h"
#include "cli/flags/system.h"
#include "cli/measurements.h"
#include "report/render/render.h"
#include "sim/system_file.h"
#include "trace/base/input_file.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

ExitStatus RunCalibrate(const Arguments& arguments) {
  Notes notes;
  const System base = SystemFrom(arguments, notes);
  arguments.Require("output");
  const std::string path = *arguments.Text("output");
  OutputFile file(path);
  const std::vector<Measurement> measurements =
      LoadMeasurements(arguments.operands(), LogAssumptionsFrom(arguments), base, notes);

  Calibration calibration = Calibrate(base, measurements);
  const std::string_view file_name = FileName(path);
  calibration.system.name = Printable(file_name.substr(0, file_name.rfind(".toml")));
  const Document document = DocumentOf(calibration, measurements, std::move(notes));
  const bool as_csv = arguments.Text("format") == "csv";
  const std::string report = Render(document, as_csv ? DocumentFormat::kCsv : DocumentFormat::kText,
                                    arguments.Text("table").value_or(""));
  if (as_csv) PrintWarningsAndNotes(document);
  file.Write(FormatSystem(calibration.system));
  file.Commit();
  WriteStandardOutput(report);
  return ExitStatus::kDone;
}

}  // namespace

Command CalibrateCommand() {
  return {
      .name = "calibrate",
      .operands = "FILES...",
      .summary = "Fit a system to your own measurements",
      .description =
          "FILES are nccl-tests logs, results of replay or stats, CSV files with the columns "
          "op,bytes,ranks,gpus_per_node,time_us, or folders of them. Starting from --system, it "
          "fits what the data determine, keeps the rest, and writes a whole system that holds "
          "any overrides too.",
      .flags = {SystemFlags(),
                LogFlags(),
                {"Output",
                 {{"output", "FILE.toml", "Where to write the system.", {"o"}},
                  {"format", "text|csv", "The form of the report on standard output."},
                  {"table", "shapes|parameters|measurements", "Print only this table, whole."}}}},
      .examples = {"commreplay calibrate traces/mpi-sweep.csv --system a100-sxm -o mine.toml"},
      .run = RunCalibrate};
}

}  // namespace commreplay
