#include "trace/splits.h"

#include "trace/base/hasher.h"

namespace commreplay {

int32_t SplitsPool::Add(const Splits& splits) {
  Hasher hasher;
  for (const int64_t bytes : splits.send_bytes) hasher.Add(bytes);
  for (const int64_t bytes : splits.recv_bytes) hasher.Add(bytes);
  for (auto [same, end] = by_hash_.equal_range(hasher.value()); same != end; ++same) {
    if (program_.splits[same->second] == splits) return same->second;
  }
  program_.splits.push_back(splits);
  return by_hash_.emplace(hasher.value(), program_.splits.size() - 1)->second;
}

void SplitsPool::Set(const Splits& splits, Call& call) {
  // Unsigned, so that impossible shares wrap around here and are refused by Validate().
  const auto total = [](const std::vector<int64_t>& shares) {
    uint64_t sum = 0;
    for (const int64_t share : shares) sum += static_cast<uint64_t>(share);
    return static_cast<int64_t>(sum);
  };
  call.even = false;
  call.in_bytes = total(splits.send_bytes);
  call.out_bytes = total(splits.recv_bytes);
  call.splits = Add(splits);
}

void KeepUsedSplits(const std::vector<Splits>& old_splits, Program& program) {
  program.splits.clear();
  SplitsPool pool(program);
  std::vector<Maybe<int32_t>> new_place(old_splits.size());
  for (Call& call : program.calls) {
    if (!call.splits) continue;
    Maybe<int32_t>& place = new_place.at(*call.splits);
    if (!place) place = pool.Add(old_splits[*call.splits]);
    call.splits = place;
  }
}

}  // namespace commreplay
