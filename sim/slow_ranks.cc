#include "sim/slow_ranks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {

void CheckSlowRanks(const SlowRanks& slow_ranks, int32_t world_size) {
  constexpr double kMaxFactor = 1000;
  for (const auto& [rank, factor] : slow_ranks) {
    if (std::isnan(factor) || factor < 1 || factor > kMaxFactor) {
      throw Error("--slow-rank {}:{}: expected a factor from 1 to {}, such as 3:1.5", rank, factor,
                  kMaxFactor);
    }
    if (rank < 0 || rank >= world_size) {
      throw Error("--slow-rank {}:{}: the trace has ranks 0 to {}", rank, factor, world_size - 1);
    }
  }
}

int64_t PassNs(const Timings& timings) {
  int64_t longest_ns = 0;
  for (const RankTimes& rank : timings.passes[0].ranks) {
    longest_ns = std::max(longest_ns, *rank.total_ns);
  }
  return longest_ns;
}

void NoteSlowRanks(const SlowRanks& slow_ranks, int64_t healthy_ns, Timings& timings) {
  if (healthy_ns == 0) return;
  std::vector<std::string> words;
  for (const auto& [rank, factor] : slow_ranks) words.push_back(fmt::format("{}:{}", rank, factor));
  const std::string setting = Join(words, ",");
  const double healthy_us = static_cast<double>(healthy_ns) / 1e3;
  const double slow_us = static_cast<double>(PassNs(timings)) / 1e3;
  timings.environment.settings["slow-rank"] = setting;
  timings.notes.Add(NoteId::kSlowRankEffect,
                    fmt::format("With --slow-rank {} a pass takes {} instead of {} ({:+.1f}%).",
                                setting, FormatMicroseconds(slow_us),
                                FormatMicroseconds(healthy_us), (slow_us / healthy_us - 1) * 100));
}

}  // namespace commreplay
