#pragma once

#include <string_view>

#include "report/compare/compare.h"
#include "report/compare/sides.h"

namespace commreplay {

// What a comparison tells beside its verdicts: how the sides differ, and what to distrust.

// The name of the difference between sides that ran different calls.
inline constexpr std::string_view kTrafficDifference = "traffic";

void AddDifferences(const Sides& sides, Comparison& comparison);

// Call it once the changes are judged.
void AddWarnings(const Sides& sides, const LoadedResults& candidate_files, Comparison& comparison);

// The notes of a side's runs and files, each marked with the side's name.
void AddNotes(const Side& side, const LoadedResults& files, Comparison& comparison);

}  // namespace commreplay
