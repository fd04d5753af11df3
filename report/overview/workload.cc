#include "report/overview/workload.h"

#include <utility>

namespace commreplay {
namespace {

bool IsRankedByPass(const Result& result) {
  return result.total_time_us() > 0 && result.source() != Name(Source::kRecorded);
}

}  // namespace

Workload WorkloadOf(const Result& result) {
  std::vector<CellKey> cells;
  for (const auto& [key, cell] : CellsOf(result)) cells.push_back(key);
  Traits meaning = QuantityOf(result);
  meaning.merge(SourceOf(result));
  if (result.has_ranks_present())
    meaning["ranks recorded"] = std::to_string(result.ranks_present());
  return {result.fingerprint(), std::move(cells), result.world_size(), std::move(meaning),
          RunTimeKey(result)};
}

double RunTimeUs(const Result& result) {
  return IsRankedByPass(result) ? result.total_time_us() : result.time_per_rank_us();
}

std::string RunTimeKey(const Result& result) {
  return IsRankedByPass(result) ? "total_time_us" : "time_per_rank_us";
}

Traits SetupOf(const Result& result) {
  Traits traits = TraitsOf(result);
  if (!result.label().empty()) traits["label"] = result.label();
  return traits;
}

Differences DifferencesBetween(const Traits& before, const Traits& after) {
  Traits either = before;
  either.insert(after.begin(), after.end());
  Differences differences;
  for (const auto& [name, value] : either) {
    if (before.contains(name) && after.contains(name) && after.at(name) == value) continue;
    results::Difference& difference = *differences.Add();
    difference.set_name(name);
    if (before.contains(name)) difference.add_baseline(value);
    if (after.contains(name)) difference.add_candidate(after.at(name));
  }
  return differences;
}

}  // namespace commreplay
