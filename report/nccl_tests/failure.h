#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "report/result.h"

namespace commreplay {

// Why a run gave no times, or not all of them.
struct RunFailure {
  std::string status;  // As in a Result.
  std::string reason;
};

// "failed" or "timed out" if nccl-tests, a launcher or a shell says so in this lower-case line.
std::optional<std::string_view> FailureToldBy(std::string_view lower);

// The first such line in any text.
std::optional<RunFailure> FindFailure(std::string_view text);

// Whether a text is written by or for people, who may mention a failure without having had one.
bool IsDocumentOrScript(std::string_view path, std::string_view text);

// A run that dies early leaves a file with no table in it. Skipping that would let a gate pass.
Result ResultOfDeadRun(const RunFailure& failure);

}  // namespace commreplay
