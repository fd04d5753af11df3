#pragma once

#include <functional>
#include <span>
#include <string>

#include "record/job/environment.h"

namespace commreplay::record {

// Runs a command, found on the PATH, with these variables added, and returns what waitpid() says of
// it. Signals that come meanwhile are passed on, except that `own_signal` calls `on_own_signal`.
// If it cannot be started, it says why and exits with 126 or 127, as under a shell.
int RunChild(std::span<const std::string> command, const Variables& variables, int own_signal,
             const std::function<void()>& on_own_signal);

// Ends this process as the child ended: with its exit status, or by its signal.
[[noreturn]] void EndLike(int wait_status);

}  // namespace commreplay::record
