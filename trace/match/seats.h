#pragma once

#include <cstdint>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// By rank: a hash of its positions in those groups in which they matter. A position matters to a
// root, and to all members where some send to others directly or in unequal shares. In an
// all_reduce it does not, which is why a thousand replicas can be one class.
//
// Every rank must be present, and every group have its members.
std::vector<uint64_t> SeatsOf(const Trace& trace);

}  // namespace commreplay
