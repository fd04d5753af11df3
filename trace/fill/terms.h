#pragma once

#include <cstdint>

#include "trace/base/notes.h"
#include "trace/call.h"

namespace commreplay {

// What all members of an operation will do.
struct Terms {
  Maybe<int64_t> share_bytes;  // Unknown for an uneven all_to_all.
  Maybe<int32_t> root;
  // Where members differ: which matrix of splits, or which permutation, says what each does.
  Maybe<int32_t> table;
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;
};

// Takes from a member's call what the terms still lack.
void PoolTerms(const Call& call, int32_t group_size, Terms& terms);

// Assumes what no member recorded, other than the size.
void AssumeTerms(Op op, Terms& terms, Notes& notes);

// Makes a member's call keep to the terms, but for those in their table.
void ApplyTerms(const Terms& terms, int32_t group_size, Call& call);

// Gives a call of `program` these splits, and buffers that hold them.
void AttachSplits(Call& call, Splits splits, Program& program);

}  // namespace commreplay
