// Reports a job's step as predicted on a system or, under mpiexec, as replayed over MPI:
//   step TRACE [SYSTEM]

#include <commreplay/replay/replay.h>
#include <commreplay/report/run/render.h>
#include <commreplay/report/summarise/summarise.h>
#include <commreplay/sim/catalog.h>
#include <commreplay/sim/predict.h>
#include <commreplay/trace/base/error.h>
#include <commreplay/trace/formats/read.h>

#include <iostream>

int main(int argc, char** argv) try {
  using namespace commreplay;
  if (argc < 2) throw Error("usage: step TRACE [SYSTEM]");
  const std::vector<std::string> paths = {argv[1]};
  if (argc > 2) {
    const Prediction run =
        Predict(ReadTrace(paths), LoadSystem(argv[2]), {.simulation = {.mode = Mode::kPaced}});
    const Result result = Summarise(run.schedule, run.timings, {.assumptions = run.assumptions});
    std::cout << RenderResult(result, DocumentFormat::kText);
    return 0;
  }
  Replay(
      {.options = [] { return ReplayOptions{.backend = BackendKind::kMpi, .mode = Mode::kPaced}; },
       .load = [&](int32_t /*ranks*/) { return PrepareToRun(ReadTrace(paths)); },
       .report =
           [](const auto& calls, const Timings& timings) {
             std::cout << ToJson(Summarise(calls, timings)) << std::flush;
           },
       .print = [](std::string_view message) { std::cerr << message << "\n"; }});
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
