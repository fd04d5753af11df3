#pragma once

#include <string_view>

namespace commreplay {

// Whether an environment variable steers NCCL, MPI or a network library under them, so that a
// result should hold it. Never one whose name suggests a secret.
bool IsSettingToRecord(std::string_view name);

}  // namespace commreplay
