#pragma once

#include "proto/advice.pb.h"
#include "report/result.h"
#include "trace/transform/remedies.h"

namespace commreplay {

using results::Advice;

// A change that saves less of the step is left out.
inline constexpr double kLeastSavedShare = 0.01;

// Ranks the trials against `unchanged`, the paced dry run of `trace`.
Advice AdviceOf(const Trace& trace, const Result& unchanged, const Trials& trials);

}  // namespace commreplay
