#include "sim/calibration/calibrate.h"

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/result.h"
#include "cli/flags/system.h"
#include "report/calibration/document.h"
#include "report/load_traces.h"
#include "sim/calibration/evidence.h"
#include "sim/calibration/figures.h"
#include "sim/calibration/result_measurements.h"
#include "sim/catalog.h"
#include "sim/system_file.h"
#include "trace/base/input_file.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

void AddEvidenceFrom(const Arguments& arguments, const System& base, Evidence& evidence) {
  const std::vector<std::string>& paths = arguments.operands();
  const LoadedResults loaded = LoadResultsOrTraces(
      paths, LogAssumptionsFrom(arguments),
      [&](const ListedFile& file) { return AddMeasurementCsv(file, evidence); });
  RequireAllRead(loaded, paths);
  evidence.notes.Merge(NotesOnOtherFiles(loaded));
  for (const LoadedResult& run : loaded.results) {
    AddMeasurementsOf(run.result, run.path, base, evidence);
  }
  ReviewEvidence(base, paths, evidence);
}

ExitStatus RunCalibrate(const Arguments& arguments) {
  Evidence evidence;
  const System base = SystemFrom(arguments, evidence.notes);
  arguments.Require("output");
  const std::string path = *arguments.Text("output");
  const Output output = StandardOutputFrom(arguments);
  OutputFile file(path);
  AddEvidenceFrom(arguments, base, evidence);

  Calibration calibration = Calibrate(base, evidence.measurements);
  const std::string_view file_name = FileName(path);
  calibration.system.name = Printable(file_name.substr(0, file_name.rfind(".toml")));
  evidence.notes.Merge(calibration.notes);
  const results::CalibrationReport report =
      ReportOfFit(FiguresOf(calibration, base, evidence.measurements), evidence.notes);
  file.Write(base.base.empty() ? FormatSystem(calibration.system)
                               : FormatSystem(calibration.system, BaseSystem(base.base)));
  file.Commit();
  WriteReport(output, {[&] { return DocumentOf(report); }, [&] { return ToJson(report); }});
  return ExitStatus::kDone;
}

}  // namespace

Command CalibrateCommand() {
  return {
      .name = "calibrate",
      .operands = "FILES...",
      .summary = "Fit a system to your own measurements",
      .description =
          "FILES are the logs, JSON or CSV of nccl-tests and rccl-tests, results of replay or "
          "stats, CSV files with the columns op,bytes,ranks,gpus_per_node,time_us, or folders of "
          "them; or else traces. Starting from --system, it fits what the data determine, keeps "
          "what the fit misses as corrections, and writes a system file with all that differs "
          "from its base.",
      .flags = {SystemFlags(),
                LogFlags(),
                {"Output",
                 {{"output", "FILE.toml", "Where to write the system.", {"o"}},
                  {"format", "text|json|csv|tsv|markdown|html",
                   "The form of the report on standard output."},
                  {"table", "shapes|parameters|measurements", "Print only this table, whole."}}}},
      .examples = {"commreplay calibrate traces/mpi-sweep.csv --system a100-sxm -o mine.toml"},
      .run = RunCalibrate};
}

}  // namespace commreplay
