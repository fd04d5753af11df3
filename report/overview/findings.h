#pragma once

#include <string>
#include <vector>

#include "proto/overview.pb.h"
#include "report/document.h"

namespace commreplay {

// How a summary shows its rankings and trends.

// One for each ranking.
std::vector<std::string> SentencesOnRankings(const results::Overview& overview);
Table RankingTable(const results::Overview& overview);

// One for each lasting change in that direction, the latest first.
enum class ChangeDirection : bool { kFaster, kSlower };
std::vector<std::string> SentencesOnChanges(const results::Overview& overview,
                                            ChangeDirection direction);
Table ChangesTable(const results::Overview& overview);
Table TrendTable(const results::Overview& overview);
std::vector<Chart> TrendCharts(const results::Overview& overview);

}  // namespace commreplay
