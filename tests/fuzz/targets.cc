// A libFuzzer target for each parser, chosen by --parser=NAME; without it, the names are printed.
// An Error or a Finding is a good answer to bad input. Anything else is a fault.

#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

#include "report/imbalance/expert_counts.h"
#include "report/load.h"
#include "report/nccl_tests/json.h"
#include "report/nccl_tests/rccl_records.h"
#include "report/render/render.h"
#include "report/run/document.h"
#include "report/summarise/summarise.h"
#include "sim/calibration/csv.h"
#include "sim/catalog.h"
#include "sim/engine.h"
#include "sim/system_file.h"
#include "tests/support/random_trace.h"
#include "tests/support/seeds.h"
#include "trace/base/content_stream.h"
#include "trace/base/error.h"
#include "trace/base/output_file.h"
#include "trace/fill/schedule.h"
#include "trace/formats/common/format.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/read.h"
#include "trace/json/records.h"
#include "trace/transform/fit.h"

namespace commreplay {
namespace {

using Target = std::function<void(std::string_view bytes)>;

// Inputs are written to the working folder.
std::string Saved(const std::string& name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

void RenderAll(const Result& result) {
  const Document document = DocumentOf(result);
  for (const auto format : {DocumentFormat::kText, DocumentFormat::kHtml}) Render(document, format);
}

// What one reader gives, the native readers must take: an Error here ends the run.
void CheckSurvivesSaving(const Trace& trace) noexcept {
  DecodeCtrace(EncodeCtrace(trace));
  DecodeCtraceJson(EncodeCtraceJson(trace));
}

void FuzzFormat(const Format& format, std::string_view bytes) {
  const ReadOptions options{.salvage = bytes.size() % 2 == 1};
  std::vector<std::string> paths;
  for (const std::string_view file : FilesIn(bytes)) {
    paths.push_back(Saved(fmt::format("rank-{}", paths.size()), file));
  }
  if (!format.recognize(InputFile(paths.front(), options.salvage))) return;
  const Trace trace = ReadTrace(paths, options);
  // A few bytes can describe a job that rightly takes long.
  constexpr int64_t kMaxRanks = 64;
  if (trace.world_size > kMaxRanks || CountCalls(trace) > 4 * std::ssize(bytes)) return;
  CheckSurvivesSaving(trace);
  const MatchedTrace recorded = MatchAsRecorded(trace);
  RenderAll(Summarise(recorded, RecordedTimings(recorded.trace)));
  static const System system = LoadSystem("h100-sxm");
  Simulate(PrepareToRun(trace), system, {.mode = Mode::kPaced});
  FitToRanks(trace, 1 + static_cast<int32_t>(bytes.size() % 12));
}

// Every system that parses must give a time.
void FuzzSystem(std::string_view bytes) {
  static const Schedule schedule = PrepareToRun(RandomTrace(1, {.ranks = 12}));
  Notes notes;
  const System system = ParseSystem(bytes, "file", BaseSystem, notes);
  FormatSystem(system);
  Simulate(schedule, system, {});
}

void FuzzResults(std::string_view bytes) {
  for (const LoadedResult& loaded : LoadResults(std::vector{Saved("result", bytes)}).results) {
    RenderAll(loaded.result);
  }
}

// Archives, gzip and zstd. A stream must give what a whole read does.
void FuzzPacking(std::string_view bytes) {
  const bool salvage = bytes.size() % 2 == 1;
  for (const ListedFile& listed : ListFiles(std::vector{Saved("packed", bytes)}, salvage)) {
    const InputFile file(listed, salvage);
    if (file.Stream().Read(file.bytes().size() + 1) != file.bytes()) std::abort();
  }
}

// The input follows a record and enough space to move the window.
void FuzzJsonWindow(std::string_view bytes) {
  const std::string text =
      R"([{"a":0},)" + std::string((320 << 10) - bytes.size() % 9000, ' ') + std::string(bytes);
  const auto count = [](const auto& input) {
    int64_t records = 0;
    ReadJsonRecords(input,
                    {.salvage = true, .repair = true, .on_record = [&](JsonValue) { ++records; }});
    return records;
  };
  if (count(InputFile(Saved("records", text))) != count(text)) std::abort();
}

std::map<std::string, Target> Targets() {
  std::map<std::string, Target> targets;
  for (const Format& format : Formats()) {
    targets.emplace(format.name, [&format](std::string_view bytes) { FuzzFormat(format, bytes); });
  }
  targets["results-and-nccl-tests"] = FuzzResults;
  targets["nccl-tests-json"] = [](std::string_view bytes) { ParseNcclTestsJson(bytes); };
  targets["rccl-tests-records"] = [](std::string_view bytes) { ParseRcclRecords(bytes); };
  targets["archives"] = FuzzPacking;
  targets["json-window"] = FuzzJsonWindow;
  targets["system"] = FuzzSystem;
  targets["measurements"] = [](std::string_view bytes) {
    Notes notes;
    ParseMeasurementCsv(bytes, "file", notes);
  };
  targets["sglang"] = [](std::string_view bytes) {
    ReadExpertCounts(std::vector{Saved("counts.json", bytes)});
  };
  targets["safetensors"] = [](std::string_view bytes) {
    ReadExpertCounts(
        std::vector{Saved("meta_info.json", R"({"num_experts": 4, "num_experts_per_token": 2})"),
                    Saved("rank0.safetensors", bytes)});
  };
  return targets;
}

Target chosen;

}  // namespace
}  // namespace commreplay

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const auto targets = commreplay::Targets();
  for (const std::string_view word : std::span(*argv, *argc)) {
    if (word.starts_with("--parser=")) {
      commreplay::chosen = targets.at(std::string(word.substr(word.find('=') + 1)));
      return 0;
    }
  }
  for (const auto& [name, target] : targets) commreplay::WriteStandardOutput(name + '\n');
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    commreplay::chosen({data, size});
  } catch (const commreplay::Error&) {
  } catch (const commreplay::Finding&) {
  }
  return 0;
}
