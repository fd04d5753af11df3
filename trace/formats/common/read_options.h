#pragma once

namespace commreplay {

struct ReadOptions {
  bool salvage = false;           // Keep the whole records of a file that ends early.
  bool rank_from_name = false;    // Even if the contents give one.
  bool timeouts_suffice = false;  // A log with time-outs and no call is no error.
};

}  // namespace commreplay
