#pragma once

#include <cstddef>
#include <span>

#include "trace/formats/nccl/log/process.h"

namespace commreplay {

// Calls of one process that follow each other in a file: [begin, end) of its own.
struct Turn {
  const LoggedProcess* writer = nullptr;
  size_t begin = 0;
  size_t end = 0;
};

// An overwritten file is one process's calls, dealt to all by who happened to write last. Whether
// the turns are too orderly for that. It also holds if no process has two, as after `cat`.
bool TurnsRuleOutOverwriting(std::span<const Turn> turns);

}  // namespace commreplay
