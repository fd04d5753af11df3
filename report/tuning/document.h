#pragma once

#include <map>
#include <string>

#include "proto/tuning.pb.h"
#include "report/document.h"

namespace commreplay {

// proto/tuning.proto describes these.
using results::Tuning;
using results::TuningTrial;

inline constexpr const char* kTuningSettled = "settled";
inline constexpr const char* kTuningRoundLimit = "round limit";
inline constexpr const char* kTuningBudgetSpent = "budget spent";
inline constexpr const char* kTuningInterrupted = "interrupted";
inline constexpr const char* kTuningBaselineFailed = "baseline failed";

inline constexpr const char* kLibrariesStage = "libraries";
inline constexpr const char* kHelpsOutcome = "helps";
inline constexpr const char* kSlowerOutcome = "slower";
inline constexpr const char* kUnsettledOutcome = "unsettled";

// "A=1 B=2", or "baseline" for none.
std::string NameOfSettings(const std::map<std::string, std::string>& settings);

// Whether the exit status is 1: a library regressed, or the search could not go on.
bool IsFinding(const Tuning& tuning);

Document DocumentOf(const Tuning& tuning);

}  // namespace commreplay
