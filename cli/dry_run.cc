#include "cli/dry_run.h"

#include <algorithm>

#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "sim/engine.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

constexpr double kMaxSlowdown = 1000;

std::map<int32_t, double> SlowRanksFrom(const Arguments& arguments, int32_t world_size) {
  std::map<int32_t, double> slow_ranks;
  for (const std::string& word : arguments.List("slow-rank")) {
    const std::vector<std::string_view> parts = Split(word, ':');
    const std::optional<int64_t> rank = ParseInteger(parts.front());
    const std::optional<double> factor = ParseReal(parts.back());
    if (parts.size() != 2 || !rank || !factor || *factor < 1 || *factor > kMaxSlowdown) {
      throw Error("--slow-rank {}: expected a rank and a factor from 1 to {}, such as 3:1.5", word,
                  kMaxSlowdown);
    }
    if (*rank < 0 || *rank >= world_size) {
      throw Error("--slow-rank {}: the trace has ranks 0 to {}", word, world_size - 1);
    }
    if (!slow_ranks.emplace(*rank, *factor).second) {
      throw Error("--slow-rank names rank {} twice", *rank);
    }
  }
  return slow_ranks;
}

double PassUs(const Timings& timings) {
  int64_t longest_ns = 0;
  for (const RankTimes& rank : timings.passes[0].ranks) {
    longest_ns = std::max(longest_ns, *rank.total_ns);
  }
  return static_cast<double>(longest_ns) / 1e3;
}

Timings SimulateAsFlagged(const Arguments& arguments, const Schedule& schedule,
                          const System& system, Mode mode) {
  const SimulationOptions options{mode, SlowRanksFrom(arguments, schedule.trace.world_size),
                                  ProgressBar("simulating")};
  const double healthy_us =
      options.slow_ranks.empty() ? 0 : PassUs(Simulate(schedule, system, {.mode = mode}));
  Timings timings = Simulate(schedule, system, options);
  if (healthy_us > 0) {
    const std::string setting = Join(arguments.List("slow-rank"), ",");
    timings.environment.settings["slow-rank"] = setting;
    timings.notes.Add(
        NoteId::kSlowRankEffect,
        fmt::format("With --slow-rank {} a pass takes {} instead of {} ({:+.1f}%).", setting,
                    FormatMicroseconds(PassUs(timings)), FormatMicroseconds(healthy_us),
                    (PassUs(timings) / healthy_us - 1) * 100));
  }
  return timings;
}

}  // namespace

FlagGroup SimulateFlags() {
  FlagGroup group = SystemFlags();
  group.flags.push_back({.name = "slow-rank",
                         .value = "R:FACTOR",
                         .help = "Rank R computes and communicates FACTOR times slower.",
                         .count = Flag::kRepeatable});
  return group;
}

void RunDry(const Arguments& arguments, std::span<const std::string> paths, Mode mode) {
  // The system comes first, since a wrong name should not cost the reading of a large trace.
  Notes notes;
  const System system = SystemFrom(arguments, notes);
  const Schedule schedule = PrepareToRun(LoadTrace(arguments, paths));
  CheckRunReportFlags(arguments, schedule.trace);
  Timings timings = SimulateAsFlagged(arguments, schedule, system, mode);
  timings.notes.Merge(notes);
  WriteRunReport(arguments, schedule, timings);
}

}  // namespace commreplay
