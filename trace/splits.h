#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "trace/call.h"

namespace commreplay {

// Gives one program's calls their splits, and stores equal splits once: a job repeats them in every
// microbatch, and each takes 16 bytes a member.
class SplitsPool {
 public:
  // The program must outlive the pool, and get all its splits from it.
  explicit SplitsPool(Program& program) : program_(program) {}

  // The place of these splits in the program.
  int32_t Add(const Splits& splits);

  // Makes the call the uneven all_to_all that the splits describe.
  void Set(const Splits& splits, Call& call);

 private:
  Program& program_;
  std::unordered_multimap<uint64_t, int32_t> by_hash_;
};

// Gives `program`, whose calls still index `old_splits`, those that they use: each once, and in
// order of first use, so that programs with equal calls are equal.
void KeepUsedSplits(const std::vector<Splits>& old_splits, Program& program);

}  // namespace commreplay
