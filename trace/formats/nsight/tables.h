#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "trace/compute/profile/profile_work.h"
#include "trace/formats/nsight/database.h"

namespace commreplay {

// An export, with the conventions that all its tables share: strings, times and threads.
class NsightTables {
 public:
  explicit NsightTables(const InputFile& file);

  [[nodiscard]] const SqliteFile& database() const { return database_; }

  // The text of a StringIds id, cut if it is very long. Empty if there is none.
  std::string_view String(Maybe<int64_t> id);

  // From the capture's start.
  int64_t TimeNs(const SqliteRow& row, int column);
  // Of a row whose first columns are start, end and globalTid. Without an end it takes no time.
  Extent ExtentOf(const SqliteRow& row);

  // The capture's start as a Unix time, or 0.
  [[nodiscard]] int64_t origin_ns() const { return origin_ns_; }

 private:
  SqliteFile database_;
  bool strings_have_key_;
  std::unordered_map<int64_t, std::string> strings_;
  int64_t origin_ns_ = 0;
};

// A globalTid or a globalPid holds the machine, the process id and the thread id, in 16, 24 and 24
// bits. A process is known by the first two.
inline constexpr int kNsightIdBits = 24;
constexpr int64_t ProcessOfGlobalId(int64_t id) { return id >> kNsightIdBits; }
constexpr int64_t LastPartOfGlobalId(int64_t id) { return id & ((1 << kNsightIdBits) - 1); }

// Unknown unless the number can be a rank, a position, a size or a device.
Maybe<int32_t> AsSmallCount(Maybe<int64_t> number);

}  // namespace commreplay
