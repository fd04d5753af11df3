#include "report/overview/ranking.h"

#include <algorithm>
#include <map>
#include <vector>

#include "report/compare/significance.h"
#include "report/overview/workload.h"

namespace commreplay {
namespace {

struct Entrant {
  int32_t configuration = 0;
  const Result* first = nullptr;
  RunTimes times;
};

void AddRanking(std::vector<Entrant>& entrants, results::Overview& overview) {
  std::ranges::stable_sort(entrants, {}, [](const Entrant& of) { return MeanUs(of.times); });
  const Entrant& best = entrants.front();
  // The fastest of many is also the luckiest, so the chance of a false win is shared among them.
  Criteria criteria;
  criteria.confidence = 1 - (1 - criteria.confidence) / static_cast<double>(entrants.size() - 1);
  results::Ranking& ranking = *overview.add_rankings();
  ranking.set_metric(RunTimeKey(*best.first));
  for (const Entrant& entrant : entrants) {
    results::RankedConfiguration& ranked = *ranking.add_configurations();
    ranked.set_configuration(entrant.configuration);
    ranked.set_time_us(MeanUs(entrant.times));
    if (&entrant == &best) continue;
    const Judgement judgement = JudgeTotal(
        {best.times, entrant.times, best.first->source() == Name(Source::kSimulated)}, criteria);
    ranked.set_change(judgement.change);
    ranked.set_is_slower(judgement.change_low > 0);
    *ranked.mutable_differences() =
        DifferencesBetween(SetupOf(*best.first), SetupOf(*entrant.first));
  }
}

}  // namespace

void AddRankings(results::Overview& overview) {
  std::map<int32_t, Entrant> entrants;
  for (const results::OverviewRun& run : overview.runs()) {
    if (!run.has_configuration() || run.dropped() || RunTimeUs(run.result()) <= 0) continue;
    Entrant& entrant =
        entrants.try_emplace(run.configuration(), Entrant{run.configuration(), &run.result()})
            .first->second;
    entrant.times.push_back({static_cast<int32_t>(entrant.times.size()), RunTimeUs(run.result())});
  }
  std::map<Workload, std::vector<Entrant>> by_workload;
  for (const auto& [id, entrant] : entrants)
    by_workload[WorkloadOf(*entrant.first)].push_back(entrant);
  for (auto& [workload, rivals] : by_workload) {
    if (rivals.size() > 1) AddRanking(rivals, overview);
  }
}

}  // namespace commreplay
