#pragma once

#include <string>
#include <vector>

#include "report/document.h"
#include "report/result.h"
#include "report/run/document.h"

namespace commreplay {

// The parts of one run's document, one to a file.
std::vector<Headline> RunHeadlines(const Result& result);
std::vector<Chart> RunCharts(const Result& result);
std::vector<Table> RunTables(const Result& result,
                             Tables extent);  // The same names for any result.

// What the headlines and the tables begin with, where the work around the calls is known.
std::vector<Headline> StepHeadlines(const Result& result);
std::vector<Table> StepTables(const Result& result);

// Whether the step's headlines name this straggler, with its cause.
bool PathNames(const Result& result, const results::Straggler& straggler);
// " Rank 3 loses 1.20 s to a slow host.", or nothing.
std::string CauseSentence(const Result& result, const results::Straggler& straggler);

// "17%". Never rounds a part up to the whole.
std::string WholePercent(double share);

// "8" or, where ranks share a bin of the traffic map, "256-511".
std::string RanksOfBin(const Result& result, int32_t bin);

}  // namespace commreplay
