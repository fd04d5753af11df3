#include "trace/formats/nsight/tables.h"

#include <algorithm>

#include "trace/base/limits.h"

namespace commreplay {
namespace {

constexpr size_t kLongestString = 1024;
constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
constexpr int64_t kLongestCaptureNs = kMaxDurationNs / 4;
constexpr int64_t kLatestOriginNs = kLatestStartNs - kMaxDurationNs;

}  // namespace

NsightTables::NsightTables(const InputFile& file)
    : database_(file), strings_have_key_(database_.IsKey("StringIds", "id")) {
  database_.Scan("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs?"}, [&](const SqliteRow& row) {
    origin_ns_ = row.IfInteger(0).value_or(0);
    if (origin_ns_ < 0 || origin_ns_ > kLatestOriginNs) row.Refuse(0, "is an impossible time");
  });
  if (strings_have_key_) return;
  database_.Scan("StringIds", {"id", "value"}, [&](const SqliteRow& row) {
    strings_[row.Integer(0)] = row.Bytes(1).substr(0, kLongestString);
  });
}

std::string_view NsightTables::String(Maybe<int64_t> id) {
  if (!id) return {};
  const auto [entry, is_new] = strings_.try_emplace(*id);
  std::string& text = entry->second;
  if (is_new && strings_have_key_) {
    database_.Find("StringIds", "id", *id, {"value"},
                   [&](const SqliteRow& row) { text = row.Bytes(0).substr(0, kLongestString); });
  }
  return text;
}

int64_t NsightTables::TimeNs(const SqliteRow& row, int column) {
  int64_t time_ns = row.Integer(column);
  // With --ts-normalize, the times are Unix times already.
  if (time_ns >= kYear2001Ns && time_ns <= kLatestOriginNs) {
    if (origin_ns_ == 0) origin_ns_ = time_ns;
    time_ns -= origin_ns_;
  }
  if (time_ns < -kLongestCaptureNs || time_ns > kLongestCaptureNs) {
    row.Refuse(column, "is an impossible time");
  }
  return time_ns;
}

Extent NsightTables::ExtentOf(const SqliteRow& row) {
  const int64_t start_ns = TimeNs(row, 0);
  const int64_t end_ns = row.IfInteger(1) ? TimeNs(row, 1) : start_ns;
  return {LastPartOfGlobalId(row.IfInteger(2).value_or(0)), start_ns, std::max(start_ns, end_ns)};
}

Maybe<int32_t> AsSmallCount(Maybe<int64_t> number) {
  if (number.value_or(-1) < 0 || *number > kMaxRanks) return {};
  return static_cast<int32_t>(*number);
}

}  // namespace commreplay
