#pragma once

#include <string>
#include <vector>

#include "report/compare/compare.h"
#include "report/document.h"

namespace commreplay {

// What a comparison comes to, in sentences: the verdict, what differs, and what to distrust.
std::vector<Headline> HeadlinesOf(const Comparison& comparison);

// Which cells to show when not all fit: those with a finding, then those that move most time.
double Importance(const Change& cell);

// A sentence on the share of each side's time that was compared.
std::string DescribeCoverage(const Comparison& comparison);

// "overall", "pass time", or a description of the cell.
std::string NameOf(const Change& change, const Comparison& comparison);

// "new/5.log on node5, node6".
std::string NameOf(const results::NamedRun& run);

// "+14.2% (+9.8% to +18.8%), from 1.20 ms to 1.37 ms".
std::string Describe(const Change& change);

}  // namespace commreplay
