#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/fill/schedule.h"

// Sends the bytes of some calls in other portions:
//
//   old   [ a ][ b ][      c      ]
//   new   [     x      ][ y ][ z  ]
//
// A new call is issued once its last byte is ready, and stands in the program where the old call
// that held this byte stood: here all three at c. Whatever waited for an old call waits for its
// heir, the new call that holds its last byte: x for a and b, and z for c.
namespace commreplay {

struct Recut {
  std::vector<OperationId> operations;  // Of one op, group and type, with sizes, in order.
  std::vector<int64_t> ends_bytes;      // Of the new ones. The last is the total.
};

// No operation may be in two. Only all_reduce operations can be split.
Trace RecutOperations(Schedule schedule, std::span<const Recut> recuts);

}  // namespace commreplay
