// Prints how long a trace's communication takes on each built-in system: predict TRACE...

#include <commreplay/report/summarise/summarise.h>
#include <commreplay/sim/catalog.h>
#include <commreplay/sim/engine.h>
#include <commreplay/trace/formats/read.h>
#include <fmt/format.h>

int main(int argc, char** argv) try {
  using namespace commreplay;
  const Schedule schedule =
      PrepareToRun(ReadTrace(std::vector<std::string>(argv + 1, argv + argc)));
  for (const BuiltInSystem& built_in : BuiltInSystems()) {
    const Timings timings = Simulate(schedule, LoadSystem(std::string(built_in.name)), {});
    fmt::print("{:12} {:10.1f} us\n", built_in.name, Summarise(schedule, timings).total_time_us());
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
