#pragma once

#include <string>

#include "tests/stand_in/exchange.h"

namespace stand_in {

// "window", "registered" or "plain": the least that holds for both of the call's buffers.
std::string MemoryOf(const Call& call);

// Where a collective's buffers lie in its symmetric window, on which its members must agree.
std::string OffsetsInWindow(const Call& call);

}  // namespace stand_in
