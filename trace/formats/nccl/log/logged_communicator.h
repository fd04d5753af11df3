#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "trace/formats/common/communicators.h"

namespace commreplay {

// What one process logged about one communicator, from its creation to its end.
struct LoggedCommunicator {
  Communicator communicator;
  uint64_t address = 0;
  Maybe<int32_t> parent;  // The slot of the one that it was split from.
  Maybe<int32_t> device;
  std::string_view bus_id;

  bool is_described = false;  // Some line other than a call's is about it.
  bool has_init_start = false;
  bool has_init_complete = false;

  Maybe<int32_t> thread_device;  // The "[3]" on its latest call.
  bool thread_device_varies = false;
  bool has_transfers = false;
  std::vector<Maybe<int64_t>> op_counts;  // One for each call.
};

}  // namespace commreplay
